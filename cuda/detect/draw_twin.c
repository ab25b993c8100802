/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/draw_args.h"

void cm_draw_twin(const void *untyped, int part, int parts)
{
    const CmDrawArgs *args = untyped;
    for (int f = 0; f < args->n_frames; f++) {
        for (int p = 0; p < args->n_planes; p++) {
            const CmDrawPlane *plane = &args->plane[p];
            const int end = cm_part_start(plane->height, part + 1, parts);
            for (int y = cm_part_start(plane->height, part, parts); y < end; y++)
                for (int first = 0; first < plane->row_bytes; first += CM_CHUNK_BYTES)
                    cm_draw_chunk(args, f, p, first, y);
        }
    }
}
