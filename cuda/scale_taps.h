/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which source samples make each output sample along one axis, and with what weights. */
#pragma once

#include "scale.h"

typedef struct {
    CmScaleMethod method;
    bool antialias;
    int src_size, dst_size;
} CmScaleAxis;

/* The taps of cv2.resize for output `index`. It treats the edges of the two directions apart. */
CmLinearTap cm_linear_tap(const CmScaleAxis *axis, int index, bool horizontal);

/* The length of every output's window. */
int cm_filter_taps(const CmScaleAxis *axis);

/* The most fraction bits at which every weight fits in 16 bits and a sum of bytes in 32. */
int cm_filter_short_bits(const CmScaleAxis *axis);

/* Fills the tables of a CmFilterAxis. */
void cm_filter_fill(const CmScaleAxis *axis, int bits, int32_t *starts, int32_t *weights);
