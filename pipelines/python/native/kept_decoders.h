/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chains that are kept between clips, because making an NVDEC decoder takes longer than decoding a
 * short clip. nvcodec keeps its decoder through a flush and new caps, and reconfigures it for any
 * size up to its first. */
#pragma once

#include "python/native/chain.h"
#include "python/native/source.h"

/* Returns a kept chain that can decode `source` without a new decoder, or NULL. */
Chain *kept_decoders_take(const char *decoder, int device, const Source *source);

/* Keeps a chain that has finished with `source`. Returns one that the caller has to free instead:
 * the oldest, `chain` itself if its kind is not kept, or NULL. */
Chain *kept_decoders_put(Chain *chain, const Source *source);

void kept_decoders_clear(void);
