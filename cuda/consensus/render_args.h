/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Enlarges masks of cells to the size of the frames, and makes the outputs from them. */
#pragma once

#include "core/image.h"
#include "scale/frame.h"

#define CM_RENDER_BLOCK_X 32
#define CM_RENDER_BLOCK_Y 8

typedef enum {
    CM_PUT_NOTHING,
    CM_PUT_INPUT,
    CM_PUT_BLACK,
    CM_PUT_WHITE,
} CmPut;

typedef struct {
    int width, height, step; /* as in CmPlaneSize */
    int x_shift, y_shift;
    uint32_t src_pitch, dst_pitch;
    int put[2]; /* a CmPut for the background, and one for the foreground */
    uint8_t black[8];
} CmRenderPlane;

typedef struct {
    int across, down, mask_pitch;
    int x_stride, y_stride; /* cells for each pixel, in 1/65536 */
    int n_planes;
    CmRenderPlane plane[CM_MAX_PLANES];
    int n_frames;
    CmScaleFrame frame[CM_MAX_BATCH];
    const uint8_t *mask[CM_MAX_BATCH];
} CmRenderArgs;

void cm_render_twin(const void *args, int part, int parts);

/* The two cells around a pixel's centre, and the weight of the second in 1/256. */
typedef struct {
    int first, second, weight;
} CmBetween;

CM_INLINE CmBetween cm_between_cells(int pixel, int stride, int cells)
{
    const int at = cm_max(pixel * stride + stride / 2 - 32768, 0) >> 8;
    const CmBetween between = {cm_min(at >> 8, cells - 1), cm_min((at >> 8) + 1, cells - 1),
                               at & 255};
    return between;
}

/* A sample that pixels share goes with the first of them. */
CM_INLINE bool cm_renders_foreground(const CmRenderArgs *args, int f, int p, int x, int y)
{
    const CmBetween across =
        cm_between_cells(x << args->plane[p].x_shift, args->x_stride, args->across);
    const CmBetween down =
        cm_between_cells(y << args->plane[p].y_shift, args->y_stride, args->down);
    const uint8_t *above = args->mask[f] + (size_t)down.first * args->mask_pitch;
    const uint8_t *below = args->mask[f] + (size_t)down.second * args->mask_pitch;
    const int left = above[across.first] * (256 - down.weight) + below[across.first] * down.weight;
    const int right =
        above[across.second] * (256 - down.weight) + below[across.second] * down.weight;
    return left * (256 - across.weight) + right * across.weight >= 128 * 256;
}

/* Writes `count` samples of a row from `x` on. */
CM_INLINE void cm_render_put(const CmRenderArgs *args, int f, int p, int x, int y, int count,
                             int put)
{
    const CmRenderPlane *plane = &args->plane[p];
    const int step = plane->step, bytes = count * step;
    uint8_t *dst = args->frame[f].dst[p] + (size_t)y * plane->dst_pitch + (size_t)x * step;
    if (put == CM_PUT_INPUT) {
        const uint8_t *src =
            args->frame[f].src[p] + (size_t)y * plane->src_pitch + (size_t)x * step;
        for (int i = 0; i < bytes; i++)
            dst[i] = src[i];
    } else if (put != CM_PUT_NOTHING && step == 1) {
        const uint8_t level = put == CM_PUT_WHITE ? 255 : plane->black[0];
        for (int i = 0; i < bytes; i++)
            dst[i] = level;
    } else if (put != CM_PUT_NOTHING) {
        for (int i = 0; i < bytes; i += step)
            for (int k = 0; k < step; k++)
                dst[i + k] = plane->black[k];
    }
}

CM_INLINE void cm_render_sample(const CmRenderArgs *args, int f, int p, int x, int y)
{
    const int *put = args->plane[p].put;
    cm_render_put(args, f, p, x, y, 1,
                  put[put[0] != put[1] && cm_renders_foreground(args, f, p, x, y)]);
}
