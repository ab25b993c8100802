/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread for each cell. */
#pragma once

#include "mog2/picture_args.h"

extern "C" __global__ void __launch_bounds__(CM_MOG2_BLOCK_X *CM_MOG2_BLOCK_Y)
    mog2_picture(const __grid_constant__ CmMog2PictureArgs args)
{
    const int left = 2 * (int)(blockIdx.x * CM_MOG2_BLOCK_X + threadIdx.x);
    const int top = 2 * (int)(blockIdx.y * CM_MOG2_BLOCK_Y + threadIdx.y);
    if (left < args.width && top < args.height)
        cm_mog2_picture_cell(&args, left, top);
}
