/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A block cleans a tile, with a thread for each row. */
#pragma once

#include "mask/cleanup_args.h"

extern "C" __global__ void __launch_bounds__(CM_CLEANUP_ROWS)
    clean_mask(const __grid_constant__ CmCleanupArgs args)
{
    __shared__ CmCleanupTile tile;
    const CmCleanupFrame *frame = &args.frame[blockIdx.z];
    const int column = (int)blockIdx.x, r = (int)threadIdx.x;
    const int y = (int)blockIdx.y * CM_CLEANUP_OUTPUT_ROWS - CM_CLEANUP_MARGIN + r;

    cm_cleanup_load(&args, frame, column, y, &tile.foreground[r], &tile.changed[r]);
    const bool any = __syncthreads_or(tile.foreground[r] != 0);
    if (any) {
#pragma unroll
        for (int step = 0; step < CM_CLEANUP_STEPS; step++) {
            cm_cleanup_step(&tile, step, r);
            __syncthreads();
        }
    }
    if (r >= CM_CLEANUP_MARGIN && r < CM_CLEANUP_ROWS - CM_CLEANUP_MARGIN && y < args.height)
        cm_cleanup_store(&args, frame, column, y, any ? cm_cleanup_result(&tile, r) : 0);
}
