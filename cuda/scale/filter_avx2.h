/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The filter's twin for 8-bit samples in AVX2. Compilers do not find its multiplications of pairs
 * or its saturating packs by themselves. Call it only where cm_cpu_has_avx2(). */
#pragma once

#include "core/cpu.h"
#include "scale/filter_twin.h"

#if CM_AVX2_BUILT

/* As cm_filter_across(). Returns false for what it leaves to that: deep samples, very long windows
 * and very narrow outputs. */
CM_AVX2 bool cm_filter_across_avx2(const CmFilterArgs *args, const CmFilterSource *source,
                                   const uint8_t *src, CmRect tile, CmTileInput *inputs);

/* Writes 8-bit samples from column `left` on. Returns false if `count` is less than a vector. */
CM_AVX2 bool cm_filter_mix_avx2(const CmTileMix *mix, int row, int left, uint8_t *out, int count);

#endif
