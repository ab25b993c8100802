/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of the scale_rgb kernels: nearest and two-tap bilinear scaling of packed RGB that
 * keeps its format. They give the bytes that scale_linear and scale_gather would. */
#pragma once

#include "scale/filter_args.h"
#include "scale/linear_args.h"

#define CM_RGB_THREADS 320

/* Two source rows, or two pixels of a row. `second` is `first` or the one after it. */
typedef struct __attribute__((aligned(8))) {
    uint16_t first, second;
    /* For 8 bits, the two weights of a CmLinearTap, the first's in the low half. For 16 bits, the
     * second's weight, with CM_FILTER_WEIGHT_BITS. */
    uint32_t weights;
} CmRgbTap;

typedef struct {
    const uint8_t *src;
    uint8_t *dst;
} CmRgbFrame;

typedef struct {
    const uint8_t *tables;
    uint32_t columns, rows; /* offsets from `tables`, of a tap for each output pixel */
    int width, height;
    int src_row_bytes, src_pitch, dst_pitch;
    int pixel_bytes, taps, n_frames;
    bool aligned; /* every pixel can be loaded and stored at once; never with 3 bytes */
    CmRgbFrame frame[CM_MAX_BATCH];
} CmRgbArgs;

void cm_rgb_twin(const void *args, int part, int parts);

CM_INLINE int64_t cm_rgb_mix(int first, int second, CmRgbTap tap)
{
    int step = second - first;
#ifdef __CUDACC__
    asm("" : "+r"(step)); /* or the compiler multiplies all 64 bits */
#endif
    return (int64_t)first * (1 << CM_FILTER_WEIGHT_BITS) + (int64_t)step * (int)tap.weights;
}

/* From the four 16-bit samples around an output sample. */
CM_INLINE uint16_t cm_rgb_deep(int upper_left, int upper_right, int lower_left, int lower_right,
                               CmRgbTap column, CmRgbTap row)
{
    const int drop = CM_FILTER_WEIGHT_BITS + CM_FILTER_MIDDLE_BITS;
    const int left = cm_filter_middle_deep(cm_rgb_mix(upper_left, lower_left, row));
    const int right = cm_filter_middle_deep(cm_rgb_mix(upper_right, lower_right, row));
    return (uint16_t)((cm_rgb_mix(left, right, column) + (1 << (drop - 1))) >> drop);
}
