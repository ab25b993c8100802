/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gathering pixels of four 16-bit channels, which are large enough to be worth it in more cases. */
#pragma once

#include "scale/gather.cuh"

namespace gather_rgba64
{

constexpr int channels = 4;
constexpr int pixel_bytes = channels * sizeof(uint16_t);

/* The vertical step, for the column at `offset` from each of the window's rows. */
template <int Down, bool Aligned>
CM_INLINE void down(const gather::Window<Down> &window, const uint8_t *const (&rows)[Down],
                    int offset, int (&middles)[channels])
{
    int64_t sum[channels] = {};
#pragma unroll
    for (int j = 0; j < Down; j++) {
        const auto pixel = load_pixel<uint16_t, channels, Aligned>(rows[j] + offset);
#pragma unroll
        for (int c = 0; c < channels; c++)
            add_product(sum[c], window.weight[j], pixel.at[c]);
    }
#pragma unroll
    for (int c = 0; c < channels; c++)
        middles[c] = cm_filter_middle_deep(sum[c]);
}

/* The window of one output pixel, from its column `first` on. */
template <int Down> struct Place {
    const CmFilterAxis &columns;
    gather::Window<Down> window;
    const uint8_t *rows[Down];
    const int32_t *weights;

    __device__ Place(const CmFilterArgs &args, int x, int y, int first)
        : columns(args.pass[0].source[0].columns), window(args, args.pass[0].source[0].rows, y),
          weights(cm_filter_table(&args, columns.weights) + x)
    {
        const int start = __ldg(cm_filter_table(&args, columns.starts) + x) + first;
        const uint8_t *corner = advance(args.frame[blockIdx.z].src[0], start, pixel_bytes);
#pragma unroll
        for (int j = 0; j < Down; j++)
            rows[j] = advance(corner, window.at[j], args.pass[0].source[0].pitch);
    }

    __device__ int weight(int column) const
    {
        return __ldg(advance(weights, columns.outputs, column * sizeof(int32_t)));
    }
};

template <int Down, bool Aligned>
CM_INLINE void read_long(const CmFilterArgs &args, int x, int y, float (&value)[channels])
{
    const Place<Down> place(args, x, y, 0);
    int64_t sum[channels] = {};
#pragma unroll
    for (int i = 0; i < CM_LONG_COLUMNS; i++) {
        if (i > CM_GATHER_TAPS && i >= place.columns.taps)
            break;
        int middles[channels];
        down<Down, Aligned>(place.window, place.rows, i * pixel_bytes, middles);
        const int weight = place.weight(i);
#pragma unroll
        for (int c = 0; c < channels; c++)
            add_product(sum[c], weight, middles[c]);
    }
#pragma unroll
    for (int c = 0; c < channels; c++)
        value[c] = cm_filter_result(sum[c]);
}

CM_INLINE void run_long(const CmFilterArgs &args)
{
    const CmFilterPass &pass = args.pass[0];
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int x = (int)(blockIdx.x * CM_GATHER_BLOCK_X + threadIdx.x);
    const int y = (int)(blockIdx.y * CM_GATHER_BLOCK_Y + threadIdx.y);
    if (x >= pass.width || y >= pass.height)
        return;
    float input[channels];
    if (!is_direct<uint16_t>(pass, frame)) {
        read_long<CM_LONG_ROWS, false>(args, x, y, input);
        cm_filter_store(&args, &pass, &frame, x, y, input);
        return;
    }
    const int taps = pass.source[0].rows.taps;
    if (taps == CM_LONG_FEWEST_ROWS)
        read_long<CM_LONG_FEWEST_ROWS, true>(args, x, y, input);
    else if (taps < CM_LONG_ROWS)
        read_long<CM_LONG_ROWS - 1, true>(args, x, y, input);
    else
        read_long<CM_LONG_ROWS, true>(args, x, y, input);
    store_direct<uint16_t, channels>(args, pass, frame, x, y, input);
}

/* Of two sums, a lane keeps one and gets its partner's share of it. */
CM_INLINE int64_t trade(int64_t first, int64_t second, int partner)
{
    const bool keeps_second = threadIdx.x & partner;
    return (keeps_second ? second : first) +
           __shfl_xor_sync(~0u, keeps_second ? first : second, partner);
}

/* Four lanes load a window's row together, so memory is asked for each piece of it once. Each ends
 * up with one channel. Beyond the picture's edge they make its last pixel again. */
CM_INLINE void run_sparse(const CmFilterArgs &args)
{
    static_assert(CM_GATHER_TAPS == channels, "a lane has a column first, and then a channel");
    const CmFilterPass &pass = args.pass[0];
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int own = (int)(threadIdx.x % channels);
    const int x = (int)((blockIdx.x * blockDim.x + threadIdx.x) / channels);
    const int y = (int)(blockIdx.y * blockDim.y + threadIdx.y);
    if (y >= pass.height)
        return;

    const Place<CM_GATHER_TAPS> place(args, min(x, pass.width - 1), y, own);
    const int weight = place.weight(own);
    int middles[channels];
    if (is_direct<uint16_t>(pass, frame))
        down<CM_GATHER_TAPS, true>(place.window, place.rows, 0, middles);
    else
        down<CM_GATHER_TAPS, false>(place.window, place.rows, 0, middles);
    int64_t sum[channels] = {};
#pragma unroll
    for (int c = 0; c < channels; c++)
        add_product(sum[c], weight, middles[c]);

    const float input =
        cm_filter_result(trade(trade(sum[0], sum[1], 1), trade(sum[2], sum[3], 1), 2));
    if (x < pass.width)
        store_direct<uint16_t, 1>(args, pass, frame, x * channels + own, y, &input);
}

} // namespace gather_rgba64

extern "C" __global__ void __launch_bounds__(CM_GATHER_BLOCK_X *CM_GATHER_BLOCK_Y,
                                             CM_BLOCKS_FROM(1200, 5, 6))
    scale_rgba64_long(const __grid_constant__ CmFilterArgs args)
{
    gather_rgba64::run_long(args);
}

extern "C" __global__ void __launch_bounds__(CM_GATHER_BLOCK_X *CM_GATHER_BLOCK_Y,
                                             CM_BLOCKS_THAT_FIT(12))
    scale_rgba64_sparse(const __grid_constant__ CmFilterArgs args)
{
    gather_rgba64::run_sparse(args);
}
