/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread for each chunk. The planes lie below one another in the grid. */
#pragma once

#include "detect/draw_args.h"

extern "C" __global__ void __launch_bounds__(CM_DRAW_BLOCK_X *CM_DRAW_BLOCK_Y)
    draw_overlay(const __grid_constant__ CmDrawArgs args)
{
    const int first = (int)(blockIdx.x * CM_DRAW_BLOCK_X + threadIdx.x) * CM_CHUNK_BYTES;
    int y = (int)(blockIdx.y * CM_DRAW_BLOCK_Y + threadIdx.y), p = 0;
    for (; p < args.n_planes && y >= args.plane[p].height; p++)
        y -= args.plane[p].height;
    if (p < args.n_planes && first < args.plane[p].row_bytes)
        cm_draw_chunk(&args, (int)blockIdx.z, p, first, y);
}
