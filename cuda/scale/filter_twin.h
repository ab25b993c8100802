/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the steps of cm_filter_twin() share. They work on tiles of the output that fit on the
 * stack. */
#pragma once

#include "scale/filter_args.h"

#define CM_CACHE_LINE 64

#define CM_TILE_WIDTH 256
#define CM_TILE_ROWS 8

/* The most samples of a source row that the vertical step takes at once. */
#define CM_TILE_SPAN 512

typedef struct {
    _Alignas(32) float at[CM_TILE_ROWS][CM_TILE_WIDTH];
} CmTileInput;

/* An output's row of the matrix, without the terms that add zero. */
typedef struct {
    int n_terms;
    const CmTileInput *input[4];
    float weight[4], constant;
    int max, shift;
} CmTileMix;

/* A stretch of outputs whose windows repeat. Each takes the next source pixel as it is, unless the
 * stretch `doubles`: then each pair moves on by a pixel, and has these weights for its two taps. */
typedef struct {
    int from, to;
    bool doubles;
    int quarters[2][2];
} CmRegularColumns;

/* A tile visits too many rows for the processor to foresee which bytes come next. */
CM_INLINE void cm_tile_prefetch(const uint8_t *from, int bytes)
{
    for (int at = 0; at < bytes; at += CM_CACHE_LINE)
        __builtin_prefetch(from + at, 0, 2);
}

/* The vertical step of output row `y`, for `count` samples from `src` on, which is in row 0. */
void cm_filter_down(const CmFilterArgs *args, const CmFilterSource *source, const uint8_t *src,
                    int y, int32_t *middle, int count);

/* The stretch around the middle of the row. It may be empty. */
CmRegularColumns cm_filter_regular_columns(const CmFilterArgs *args, const CmFilterSource *source);

/* Filters a source plane down and across, and writes an input for each of its channels. */
void cm_filter_across(const CmFilterArgs *args, const CmFilterSource *source,
                      const CmRegularColumns *regular, const uint8_t *src, CmRect tile,
                      CmTileInput *inputs);
