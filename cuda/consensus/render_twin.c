/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "consensus/render_args.h"

#define SPAN 64

/* 0 or 1 if all cells around these samples are that, and else -1. */
static int common_label(const CmRenderArgs *args, int f, int p, int x, int y, int count)
{
    const CmRenderPlane *plane = &args->plane[p];
    const CmBetween down = cm_between_cells(y << plane->y_shift, args->y_stride, args->down);
    const uint8_t *above = args->mask[f] + (size_t)down.first * args->mask_pitch;
    const uint8_t *below = args->mask[f] + (size_t)down.second * args->mask_pitch;
    const int first = cm_between_cells(x << plane->x_shift, args->x_stride, args->across).first;
    const int last =
        cm_between_cells((x + count - 1) << plane->x_shift, args->x_stride, args->across).second;
    uint8_t any = 0, all = 1;
    for (int cell = first; cell <= last; cell++) {
        any |= above[cell] | below[cell];
        all &= above[cell] & below[cell];
    }
    return any == all ? all : -1;
}

static void render_row(const CmRenderArgs *args, int f, int p, int y)
{
    const CmRenderPlane *plane = &args->plane[p];
    for (int x = 0; x < plane->width; x += SPAN) {
        const int count = cm_min(SPAN, plane->width - x);
        const int label =
            plane->put[0] == plane->put[1] ? 0 : common_label(args, f, p, x, y, count);
        if (label >= 0)
            cm_render_put(args, f, p, x, y, count, plane->put[label]);
        for (int i = 0; label < 0 && i < count; i++)
            cm_render_sample(args, f, p, x + i, y);
    }
}

void cm_render_twin(const void *untyped, int part, int parts)
{
    const CmRenderArgs *args = untyped;
    for (int f = 0; f < args->n_frames; f++) {
        for (int p = 0; p < args->n_planes; p++) {
            const int height = args->plane[p].height, end = cm_part_start(height, part + 1, parts);
            for (int y = cm_part_start(height, part, parts); y < end; y++)
                render_row(args, f, p, y);
        }
    }
}
