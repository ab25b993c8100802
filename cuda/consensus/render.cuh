/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread for each sample. The planes lie below one another in the grid. */
#pragma once

#include "consensus/render_args.h"

extern "C" __global__ void __launch_bounds__(CM_RENDER_BLOCK_X *CM_RENDER_BLOCK_Y)
    consensus_render(const __grid_constant__ CmRenderArgs args)
{
    const int x = (int)(blockIdx.x * CM_RENDER_BLOCK_X + threadIdx.x);
    int y = (int)(blockIdx.y * CM_RENDER_BLOCK_Y + threadIdx.y), p = 0;
    for (; p < args.n_planes && y >= args.plane[p].height; p++)
        y -= args.plane[p].height;
    if (p < args.n_planes && x < args.plane[p].width)
        cm_render_sample(&args, (int)blockIdx.z, p, x, y);
}
