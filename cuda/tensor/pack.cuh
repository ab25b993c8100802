/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread takes pixels that lie a warp apart, and loads all their samples before it stores any. */
#pragma once

#include "tensor/pack_args.h"

template <typename Level> CM_INLINE void pack_pixels(const CmPackArgs &args)
{
    const int left = (int)(blockIdx.x * CM_PACK_BLOCK_X * CM_PACK_PIXELS + threadIdx.x);
    const int y = (int)(blockIdx.y * CM_PACK_BLOCK_Y + threadIdx.y);
    if (y >= args.height)
        return;
    const CmPackFrame &frame = args.frame[blockIdx.z];

    Level level[CM_PACK_PIXELS][CM_PACK_CHANNELS] = {};
#pragma unroll
    for (int i = 0; i < CM_PACK_PIXELS; i++) {
        const int x = left + i * CM_PACK_BLOCK_X;
#pragma unroll
        for (int c = 0; c < CM_PACK_CHANNELS; c++)
            if (x < args.width && c < args.n_channels)
                level[i][c] = *(const Level *)(frame.src[c] + y * args.channel[c].y_stride +
                                               x * args.channel[c].x_stride);
    }

#pragma unroll
    for (int i = 0; i < CM_PACK_PIXELS; i++) {
        const int x = left + i * CM_PACK_BLOCK_X;
        const int64_t pixel = ((int64_t)y * args.width + x) * args.pixel_stride;
#pragma unroll
        for (int c = 0; c < CM_PACK_CHANNELS; c++)
            if (x < args.width && c < args.n_channels)
                cm_pack_store(
                    frame.dst, args.channel[c].first + pixel, args.element_bytes,
                    cm_pack_element(&args, c, level[i][c], sizeof(Level), args.element_bytes));
    }
}

extern "C" __global__ void __launch_bounds__(CM_PACK_BLOCK_X *CM_PACK_BLOCK_Y)
    pack_tensor(const __grid_constant__ CmPackArgs args)
{
    pack_pixels<uint8_t>(args);
}

extern "C" __global__ void __launch_bounds__(CM_PACK_BLOCK_X *CM_PACK_BLOCK_Y)
    pack_tensor_deep(const __grid_constant__ CmPackArgs args)
{
    pack_pixels<uint16_t>(args);
}
