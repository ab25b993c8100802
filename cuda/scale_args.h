/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of the scaling kernels. All arithmetic is in integers, so the order of a sum is
 * free and the twins give the same bytes. */
#pragma once

#include "image.h"

/* scale_linear: a thread makes 4 bytes of each row in a strip; a block has 4 strips. */
#define CM_LINEAR_THREAD_BYTES 4
#define CM_LINEAR_BLOCK_X 32
#define CM_LINEAR_BLOCK_Y 4
#define CM_LINEAR_ONE 2048

/* scale_filter: a block makes part of one row, from CM_FILTER_SPAN source bytes at a time. */
#define CM_FILTER_THREADS 128
#define CM_FILTER_THREAD_BYTES 16
#define CM_FILTER_SPAN (CM_FILTER_THREADS * CM_FILTER_THREAD_BYTES)
#define CM_FILTER_THREAD_OUTPUTS 4

/* Fraction bits of a value between the two directions, and of a horizontal weight. */
#define CM_FILTER_VALUE_BITS 8
#define CM_FILTER_COLUMN_BITS 22

/* Two source rows, or two bytes of a row, and their weights out of CM_LINEAR_ONE. */
typedef struct {
    uint16_t first, second;
    uint16_t first_weight, second_weight;
} CmLinearTap;

/* Output i is the sum over t < taps of weights[i * taps + t] times source starts[i] + t.
 * Starts never decrease, and no window leaves the source. */
typedef struct {
    const int32_t *starts;
    const int32_t *weights;
    int taps;
    int bits; /* the weights of one output add up to 1 << bits */
} CmFilterAxis;

/* What is done for one plane of the output. */
typedef struct {
    int neutral; /* fill with 128 instead of reading a source */
    int channels;
    int src_row_bytes, dst_row_bytes, dst_rows;
    int src_pitch, dst_pitch;
    int first_block, blocks_across; /* its share of the grid */

    const CmLinearTap *linear_columns; /* one for each output byte, padded to whole threads */
    const CmLinearTap *linear_rows;
    int strip_rows;

    CmFilterAxis columns, rows;
    int block_columns; /* output pixels of one block */
    int expand_range;  /* from 16..235 to 0..255 */
} CmScalePlane;

typedef struct {
    const uint8_t *src[CM_MAX_PLANES];
    uint8_t *dst[CM_MAX_PLANES];
} CmScaleFrame;

typedef struct {
    int n_planes, n_blocks, n_frames;
    CmScalePlane plane[CM_MAX_PLANES];
    CmScaleFrame frame[CM_MAX_BATCH];
} CmScaleArgs;

void cm_scale_linear_twin(const void *args, int part, int parts);
void cm_scale_filter_twin(const void *args, int part, int parts);

CM_INLINE int cm_scale_plane_of_block(const CmScaleArgs *args, int block)
{
    int plane = 0;
    for (int i = 1; i < CM_MAX_PLANES; i++)
        plane += i < args->n_planes && block >= args->plane[i].first_block;
    return plane;
}

CM_INLINE int cm_linear_across(int first, int second, int first_weight, int second_weight)
{
    return (first * first_weight + second * second_weight) >> 4;
}

/* From a vertical sum to a value with CM_FILTER_VALUE_BITS. */
CM_INLINE int cm_filter_narrow(int sum, int bits)
{
    return (sum + (1 << (bits - CM_FILTER_VALUE_BITS - 1))) >> (bits - CM_FILTER_VALUE_BITS);
}

/* From a horizontal sum to the output sample. */
CM_INLINE uint8_t cm_filter_finish(int64_t sum, int expand_range)
{
    const int one = 1 << CM_FILTER_VALUE_BITS;
    int value = (int)(sum >> CM_FILTER_COLUMN_BITS);
    if (expand_range)
        value = (value - 16 * one) * 255 / 219;
    return (uint8_t)cm_clamp((value + one / 2) >> CM_FILTER_VALUE_BITS, 0, 255);
}
