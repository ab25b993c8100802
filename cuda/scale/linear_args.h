/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of scale_linear. Tables are given as offsets from `tables`. */
#pragma once

#include "scale/frame.h"

/* A thread makes 4 bytes of each row in a strip. */
#define CM_LINEAR_THREADS 128
#define CM_LINEAR_THREAD_BYTES 4
#define CM_LINEAR_ONE 2048

/* The most source rows and output rows of a strip. */
#define CM_LINEAR_SLOTS 8
#define CM_LINEAR_STRIP_ROWS 32

/* When shrinking, output rows share no source rows, and more threads are better than longer ones.
 */
#define CM_LINEAR_SPARSE_SLOTS 2

/* Two source rows, or two bytes of a row, and their weights out of CM_LINEAR_ONE. */
typedef struct {
    uint16_t first, second;
    uint16_t first_weight, second_weight;
} CmLinearTap;

/* Output rows from `top` on. Those before top + end[s] that no earlier slot took lie between source
 * rows row[s] and row[s + 1]. */
typedef struct __attribute__((aligned(32))) {
    uint16_t row[CM_LINEAR_SLOTS];
    uint8_t end[CM_LINEAR_SLOTS];
    int32_t top;
} CmLinearStrip;

typedef struct {
    int neutral; /* fill with 128 instead of reading a source */
    int row_bytes, height;
    int src_row_bytes, src_pitch, dst_pitch;
    int first_strip;
    uint32_t columns; /* a tap for each output byte, padded to whole warps */
    uint32_t rows;    /* a tap for each output row */
} CmLinearPlane;

typedef struct {
    const uint8_t *tables;
    uint32_t strips; /* of all planes; one for each row of the grid */
    int n_planes, n_frames;
    CmLinearPlane plane[CM_MAX_PLANES];
    CmScaleFrame frame[CM_MAX_BATCH];
} CmLinearArgs;

void cm_linear_twin(const void *args, int part, int parts);

CM_INLINE int cm_linear_across(int first, int second, int first_weight, int second_weight)
{
    return (first * first_weight + second * second_weight) >> 4;
}

/* From two results of cm_linear_across(). All steps fit 16 bits, which lets a loop use them. */
CM_INLINE uint8_t cm_linear_down(uint16_t upper, uint16_t lower, uint16_t upper_weight,
                                 uint16_t lower_weight)
{
    const uint16_t from_upper = (uint16_t)(((uint32_t)upper * upper_weight) >> 16);
    const uint16_t from_lower = (uint16_t)(((uint32_t)lower * lower_weight) >> 16);
    return (uint8_t)((uint16_t)(from_upper + from_lower + 2) >> 2);
}
