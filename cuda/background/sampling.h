/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How the kernels that look at single pixels find their three components. */
#pragma once

#include "core/image.h"

typedef struct {
    uint32_t pitch, step, x_shift, y_shift;
} CmSampling;

CM_INLINE uint32_t cm_sample_offset(const CmSampling *sampling, uint32_t x, uint32_t y)
{
    return (y >> sampling->y_shift) * sampling->pitch + (x >> sampling->x_shift) * sampling->step;
}

#ifndef __CUDACC__
/* The components are Y, U and V, or grey three times, or blue, green and red, so that a picture
 * gives one result in any byte order. */
static inline void cm_sampling_locate(const CmFormat *format, const CmImage *image,
                                      CmSampling sampling[3], const uint8_t *origin[3])
{
    for (int c = 0; c < 3; c++) {
        const int index = format->model == CM_GRAY ? 0 : format->model == CM_RGB ? 2 - c : c;
        const CmComponent *component = &format->component[index];
        sampling[c] = (CmSampling){image->pitch[component->plane], component->step,
                                   component->x_shift, component->y_shift};
        origin[c] = image->data[component->plane] + component->offset;
    }
}
#endif
