/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* NPP's resize, loaded at run time. */
#pragma once

#include "scale/scale.h"

/* Queues one BGR or RGBA64_LE frame. Returns false if NPP is missing or refuses the case. */
bool npp_resize(CmScaleMethod method, const CmLayout *in, const CmImage *src, const CmLayout *out,
                const CmImage *dst, void *stream);
