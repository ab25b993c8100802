/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of the kernels that scale by any separable filter and convert in the same pass.
 *
 * Each source component is filtered down and then across, in integers, so the order of a sum is
 * free. A matrix then turns the filtered components into the output's. Tables are given as offsets
 * from `tables`. */
#pragma once

#include "core/color.h"
#include "scale/frame.h"

#include <math.h>

/* scale_filter: a block makes tiles of a few rows, with at most a column for each thread. A
 * thread reads 16 bytes of several source rows at a time. */
#define CM_FILTER_THREADS 128
#define CM_FILTER_ROWS 3
#define CM_FILTER_THREAD_BYTES 16
#define CM_FILTER_SPAN (CM_FILTER_THREADS * CM_FILTER_THREAD_BYTES)

/* The blocks that a multiprocessor has the registers for. */
#define CM_FILTER_BLOCKS 8
#define CM_FILTER_DEEP_BLOCKS 9

/* A table of weights goes on with zeros for this many taps, so that kernels can read in groups. */
#define CM_FILTER_SPARE_TAPS 3

/* scale_gather: a thread makes a pixel, from at most this many taps each way. */
#define CM_GATHER_TAPS 4
#define CM_GATHER_BLOCK_X 32
#define CM_GATHER_BLOCK_Y 4

/* Direct passes of four 16-bit channels have two more kernels that gather. scale_rgba64_long takes
 * windows of 5 or 6 columns and 3 to 5 rows. scale_rgba64_sparse has a thread for each column of a
 * window, for those of CM_GATHER_TAPS that lie far apart. */
#define CM_LONG_COLUMNS 6
#define CM_LONG_FEWEST_ROWS 3
#define CM_LONG_ROWS 5

/* Fraction bits of a sample after the vertical step, and after both. */
#define CM_FILTER_MIDDLE_BITS 6
#define CM_FILTER_RESULT_BITS 8

/* Fraction bits of a weight. Those that go down 8-bit samples may have fewer, to fit 16 bits. */
#define CM_FILTER_WEIGHT_BITS 22

/* Output i is the sum over t < taps of weights[t * outputs + i] times source starts[i] + t. Starts
 * never decrease, and no window leaves the source. Both tables are of int32_t. */
typedef struct {
    uint32_t starts, weights;
    int outputs, taps, bits;
} CmFilterAxis;

/* A source plane. Its channels are the pass's inputs from `first_input` on. */
typedef struct {
    int plane, pitch, row_bytes;
    int channels, first_input;
    CmFilterAxis columns, rows;
} CmFilterSource;

typedef struct {
    int plane, pitch, offset, step;
    float weight[4], constant; /* of the inputs, which have CM_FILTER_RESULT_BITS */
} CmFilterOutput;

/* Makes the output components that share one grid: those at full size, or subsampled chroma. */
typedef struct {
    int width, height;
    CmRect hole; /* scale_gather leaves this part alone */
    int first_block_row;
    int block_width, block_height; /* in pixels */
    int row_threads; /* scale_filter: those that share a row in the vertical step; 32, 64 or 128 */
    /* The one source's channels go unmixed to the same places in one plane, all by output[0]'s
     * constant and by `direct_weight`. 0 where that is not so. */
    float direct_weight;
    int n_sources, n_inputs, n_outputs;
    CmFilterSource source[3];
    CmFilterOutput output[4];
} CmFilterPass;

typedef struct {
    const uint8_t *tables;
    int src_bytes, dst_bytes; /* in a sample */
    int dst_max, dst_shift;
    int n_passes, n_frames;
    CmFilterPass pass[2];
    CmScaleFrame frame[CM_MAX_BATCH];
} CmFilterArgs;

void cm_filter_twin(const void *args, int part, int parts);

CM_INLINE const int32_t *cm_filter_table(const CmFilterArgs *args, uint32_t offset)
{
    return (const int32_t *)(args->tables + offset);
}

/* From a vertical sum to CM_FILTER_MIDDLE_BITS. */
CM_INLINE int cm_filter_middle(int sum, int bits)
{
    return (sum + (1 << (bits - CM_FILTER_MIDDLE_BITS - 1))) >> (bits - CM_FILTER_MIDDLE_BITS);
}

CM_INLINE int cm_filter_middle_deep(int64_t sum)
{
    const int drop = CM_FILTER_WEIGHT_BITS - CM_FILTER_MIDDLE_BITS;
    return (int)((sum + (1 << (drop - 1))) >> drop);
}

/* From a horizontal sum to an input of the matrix. */
CM_INLINE float cm_filter_result(int64_t sum)
{
    return (float)(int)(sum >>
                        (CM_FILTER_WEIGHT_BITS + CM_FILTER_MIDDLE_BITS - CM_FILTER_RESULT_BITS));
}

CM_INLINE int cm_filter_sample(const CmFilterArgs *args, float level)
{
    return cm_clamp((int)level, 0, args->dst_max) << args->dst_shift;
}

/* Applies the matrix and writes pixel (x, y). Inputs that the pass does not have are 0. */
CM_INLINE void cm_filter_store(const CmFilterArgs *args, const CmFilterPass *pass,
                               const CmScaleFrame *frame, int x, int y, const float input[4])
{
    for (int c = 0; c < 4; c++) {
        if (c >= pass->n_outputs)
            break;
        const CmFilterOutput *output = &pass->output[c];
        float level = output->constant;
        for (int i = 0; i < 4; i++)
            level += output->weight[i] * input[i];
        const uint32_t offset = (uint32_t)y * output->pitch + x * output->step + output->offset;
        cm_store_sample(frame->dst[output->plane] + offset, args->dst_bytes,
                        cm_filter_sample(args, level));
    }
}

CM_INLINE bool cm_rect_contains(const CmRect *rect, int x, int y)
{
    return (uint32_t)(x - rect->x) < (uint32_t)rect->width &&
           (uint32_t)(y - rect->y) < (uint32_t)rect->height;
}
