/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "consensus/render.h"

#include "consensus/render_args.h"
#include "core/color.h"

#include <string.h>

static void describe_planes(const CmConsensus *model, CmRenderArgs *args)
{
    static const int puts[][2] = {[CM_CONSENSUS_MASK] = {CM_PUT_BLACK, CM_PUT_WHITE},
                                  [CM_CONSENSUS_BACKGROUND] = {CM_PUT_INPUT, CM_PUT_NOTHING},
                                  [CM_CONSENSUS_FOREGROUND] = {CM_PUT_BLACK, CM_PUT_INPUT}};
    const CmFormat *format = model->out.format;
    uint8_t black[CM_MAX_PLANES][8] = {{0}};
    cm_color_samples(&model->out, 0xff000000, black);
    for (int c = 0; c < format->n_components; c++) {
        const CmComponent *component = &format->component[c];
        const CmPlaneSize size = cm_plane_size(&model->out, component->plane);
        CmRenderPlane *plane = &args->plane[component->plane];
        *plane = (CmRenderPlane){size.width, size.height, size.step, component->x_shift,
                                 component->y_shift};
        const bool holds_nothing = c > 0 && format->model == CM_GRAY;
        for (int label = 0; label < 2; label++)
            plane->put[label] = holds_nothing ? CM_PUT_BLACK : puts[model->settings.output][label];
        memcpy(plane->black, black[component->plane], sizeof plane->black);
        if (holds_nothing)
            memset(plane->black, 128, sizeof plane->black);
    }
}

bool cm_render_launch(const CmConsensus *model, const CmImage *src, const CmImage *masks,
                      const CmImage *dst, int count, CmError *error)
{
    const CmLayout *out = &model->out, *small = &model->small;
    CmRenderArgs args = {.across = small->width,
                         .down = small->height,
                         .mask_pitch = masks->pitch[0],
                         .x_stride = (small->width * 65536 + out->width / 2) / out->width,
                         .y_stride = (small->height * 65536 + out->height / 2) / out->height,
                         .n_planes = out->format->n_planes,
                         .n_frames = count};
    describe_planes(model, &args);
    int rows = 0;
    for (int p = 0; p < args.n_planes; p++) {
        args.plane[p].src_pitch = src->pitch[p];
        args.plane[p].dst_pitch = dst->pitch[p];
        rows += args.plane[p].height;
        for (int i = 0; i < count; i++) {
            args.frame[i].src[p] = src[i].data[p];
            args.frame[i].dst[p] = dst[i].data[p];
            args.mask[i] = masks[i].data[0];
        }
    }
    const CmLaunch launch = {
        .kernel = CM_KERNEL_consensus_render,
        .args = &args,
        .grid = {cm_div_up(out->width, CM_RENDER_BLOCK_X), cm_div_up(rows, CM_RENDER_BLOCK_Y),
                 count},
        .block = {CM_RENDER_BLOCK_X, CM_RENDER_BLOCK_Y},
    };
    CmDevice *device = model->background.device;
    return device->ops->launch(device, &launch, error);
}
