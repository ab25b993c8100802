/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensor/pack_args.h"

#include <string.h>

/* `bytes` is a constant, which gives each type a loop of its own. */
CM_INLINE void pack_row(const CmPackArgs *args, const CmPackFrame *frame, int c, int y, int bytes)
{
    const int64_t x_stride = args->channel[c].x_stride, stride = args->pixel_stride;
    const int width = args->width;
    const uint32_t *table = args->table;
    const uint8_t *src = frame->src[c] + y * args->channel[c].y_stride;
    uint8_t *dst = frame->dst + (args->channel[c].first + stride * width * y) * bytes;
    if (bytes == 1 && x_stride == 1 && stride == 1)
        memcpy(dst, src, width);
    else
        for (int x = 0; x < width; x++)
            cm_pack_element(dst, x * stride, bytes, table, c, src[x * x_stride]);
}

void cm_pack_twin(const void *untyped, int part, int parts)
{
    const CmPackArgs *args = untyped;
    const int end = cm_part_start(args->height, part + 1, parts);
    for (const CmPackFrame *frame = args->frame; frame < args->frame + args->n_frames; frame++) {
        for (int y = cm_part_start(args->height, part, parts); y < end; y++) {
            for (int c = 0; c < args->n_channels; c++) {
                if (args->element_bytes == 1)
                    pack_row(args, frame, c, y, 1);
                else if (args->element_bytes == 2)
                    pack_row(args, frame, c, y, 2);
                else
                    pack_row(args, frame, c, y, 4);
            }
        }
    }
}
