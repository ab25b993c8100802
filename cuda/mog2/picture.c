/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mog2/picture.h"

#include "mog2/picture_args.h"

#include <string.h>

bool cm_mog2_picture_launch(CmMog2 *mog2, const CmImage *src, const CmImage *dst, CmError *error)
{
    const CmFormat *format = mog2->out.format;
    CmMog2PictureArgs args = {
        .model = mog2->model,
        .mask = mog2->scratch_mask.data,
        .src = *src,
        .dst = *dst,
        .width = mog2->background.in.width,
        .height = mog2->background.in.height,
        .foreground = mog2->settings.output == CM_MOG2_FOREGROUND,
        .color_model = (int)format->model,
        .n_components = format->n_components,
        .depth = cm_depth_for(&mog2->background.in),
        .yuv = cm_yuv_for(&mog2->background.in),
        .background_ratio = (float)mog2->settings.background_ratio,
    };
    memcpy(args.component, format->component, sizeof args.component);

    const CmLaunch launch = {
        .kernel = CM_KERNEL_mog2_picture,
        .args = &args,
        .grid = {cm_div_up(args.width, 2 * CM_MOG2_BLOCK_X),
                 cm_div_up(args.height, 2 * CM_MOG2_BLOCK_Y), 1},
        .block = {CM_MOG2_BLOCK_X, CM_MOG2_BLOCK_Y},
    };
    return mog2->background.device->ops->launch(mog2->background.device, &launch, error);
}
