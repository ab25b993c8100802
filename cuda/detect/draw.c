/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/draw.h"

#include "core/color.h"

#include <string.h>

static void mix_inks(const CmLayout *layout, CmDrawArgs *args)
{
    static const uint32_t colors[CM_INKS] = {
        [CM_INK_WATCHED] = 0xff00ff00, [CM_INK_IGNORED] = 0xffff0000, [CM_INK_BOX] = 0xffffff00};
    const CmFormat *format = layout->format;
    for (int c = 0; c < format->n_components; c++) {
        const CmComponent *component = &format->component[c];
        args->plane[component->plane].x_shift = component->x_shift;
        args->plane[component->plane].y_shift = component->y_shift;
    }
    for (int ink = 0; ink < CM_INKS; ink++) {
        uint8_t bytes[CM_MAX_PLANES][8] = {{0}};
        cm_color_samples(layout, colors[ink], bytes);
        for (int p = 0; p < format->n_planes; p++)
            memcpy(args->plane[p].ink[ink], bytes[p], sizeof bytes[p]);
    }
}

bool cm_draw_launch(CmDevice *device, CmDrawArgs *args, const CmLayout *layout, const CmImage *src,
                    const CmImage *dst, int count, CmError *error)
{
    args->width = layout->width;
    args->height = layout->height;
    args->n_planes = layout->format->n_planes;
    args->n_frames = count;
    int widest = 0, rows = 0;
    for (int p = 0; p < args->n_planes; p++) {
        const CmPlaneSize size = cm_plane_size(layout, p);
        args->plane[p] = (CmDrawPlane){.row_bytes = size.row_bytes,
                                       .height = size.height,
                                       .step = size.step,
                                       .holds_nothing = p > 0 && layout->format->model == CM_GRAY,
                                       .src_pitch = src->pitch[p],
                                       .dst_pitch = dst->pitch[p]};
        widest = cm_max(widest, size.row_bytes);
        rows += size.height;
        for (int i = 0; i < count; i++) {
            args->frame[i].src[p] = src[i].data[p];
            args->frame[i].dst[p] = dst[i].data[p];
        }
    }
    mix_inks(layout, args);

    const CmLaunch launch = {
        .kernel = CM_KERNEL_draw_overlay,
        .args = args,
        .grid = {cm_div_up(widest, CM_DRAW_BLOCK_X * CM_CHUNK_BYTES),
                 cm_div_up(rows, CM_DRAW_BLOCK_Y), count},
        .block = {CM_DRAW_BLOCK_X, CM_DRAW_BLOCK_Y},
    };
    return device->ops->launch(device, &launch, error);
}
