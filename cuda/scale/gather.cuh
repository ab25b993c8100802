/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling by short filters: each thread reads the few samples of its own pixel. That has the least
 * latency, and touches only a part of a much larger source. */
#pragma once

#include "scale/filter_common.cuh"

namespace gather
{

/* Taps past the end of a shorter window read its last sample again, at weight 0. */
template <int Taps> struct Window {
    uint32_t at[Taps];
    int weight[Taps];

    __device__ Window(const CmFilterArgs &args, const CmFilterAxis &axis, int index)
    {
        const int start = __ldg(cm_filter_table(&args, axis.starts) + index);
        const int32_t *weights = cm_filter_table(&args, axis.weights) + index;
#pragma unroll
        for (int t = 0; t < Taps; t++) {
            at[t] = start + min(t, axis.taps - 1);
            weight[t] = Taps == 1 ? 1 << axis.bits : __ldg(advance(weights, axis.outputs, t * 4));
        }
    }
};

template <typename Sample, int Across, int Down, int Channels, bool Aligned>
CM_INLINE void read(const CmFilterArgs &args, const CmFilterSource &source, const uint8_t *src,
                    int x, int y, float (&value)[4])
{
    const Window<Across> columns(args, source.columns, x);
    const Window<Down> rows(args, source.rows, y);
    int64_t sum[Channels] = {};
#pragma unroll
    for (int i = 0; i < Across; i++) {
        const uint8_t *column = advance(src, columns.at[i], Channels * sizeof(Sample));
        Sum<Sample> down[Channels] = {};
#pragma unroll
        for (int j = 0; j < Down; j++) {
            const auto pixel =
                load_pixel<Sample, Channels, Aligned>(advance(column, rows.at[j], source.pitch));
#pragma unroll
            for (int c = 0; c < Channels; c++)
                add_product(down[c], rows.weight[j], pixel.at[c]);
        }
#pragma unroll
        for (int c = 0; c < Channels; c++)
            add_product(sum[c], columns.weight[i], middle(down[c], source.rows.bits));
    }
#pragma unroll
    for (int c = 0; c < Channels; c++)
        value[c] = cm_filter_result(sum[c]);
}

template <typename Sample, int Taps>
CM_INLINE void convert_pixel(const CmFilterArgs &args, const CmFilterPass &pass,
                             const CmScaleFrame &frame, int x, int y)
{
    /* Only the last source has more than one channel. It comes first, and each further one pushes
     * the inputs up a place, which keeps all indices constant. */
    float input[4] = {};
#pragma unroll 1
    for (int s = pass.n_sources - 1; s >= 0; s--) {
        const CmFilterSource &source = pass.source[s];
        input[2] = input[1];
        input[1] = input[0];
        with_channels(source.channels, [&](auto channels) {
            read<Sample, Taps, Taps, channels.value, false>(args, source, frame.src[source.plane],
                                                            x, y, input);
        });
    }
    cm_filter_store(&args, &pass, &frame, x, y, input);
}

template <typename Sample, int Taps> CM_INLINE void run(const CmFilterArgs &args)
{
    const CmFilterPass &pass = args.pass[index_of_pass(args)];
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int x = (int)(blockIdx.x * CM_GATHER_BLOCK_X + threadIdx.x);
    const int y = (int)((blockIdx.y - pass.first_block_row) * CM_GATHER_BLOCK_Y + threadIdx.y);
    const bool inside = x < pass.width && y < pass.height;
    if (!is_direct<Sample>(pass, frame)) {
        if (inside && !cm_rect_contains(&pass.hole, x, y))
            convert_pixel<Sample, Taps>(args, pass, frame, x, y);
        return;
    }

    const CmFilterSource &source = pass.source[0];
    with_channels(source.channels, [&](auto channels) {
        if (!inside)
            return;
        float input[4];
        const uint8_t *src = frame.src[source.plane];
        if (max(source.columns.taps, source.rows.taps) < Taps)
            read<Sample, Taps - 1, Taps - 1, channels.value, true>(args, source, src, x, y, input);
        else if (Taps > 2 && source.rows.taps < Taps)
            read<Sample, Taps, Taps - 1, channels.value, true>(args, source, src, x, y, input);
        else
            read<Sample, Taps, Taps, channels.value, true>(args, source, src, x, y, input);
        store_direct<Sample, channels.value>(args, pass, frame, x, y, input);
    });
}

} // namespace gather

#define CM_GATHER_KERNEL(name, sample, taps, blocks)                                               \
    extern "C" __global__ void __launch_bounds__(CM_GATHER_BLOCK_X *CM_GATHER_BLOCK_Y, blocks)     \
        name(const __grid_constant__ CmFilterArgs args)                                            \
    {                                                                                              \
        gather::run<sample, taps>(args);                                                           \
    }

/* With two taps the kernel needs few registers, and latency hides behind more threads. */
CM_GATHER_KERNEL(scale_gather2, uint8_t, 2, CM_BLOCKS_THAT_FIT(12))
CM_GATHER_KERNEL(scale_gather2_deep, uint16_t, 2, CM_BLOCKS_THAT_FIT(12))
CM_GATHER_KERNEL(scale_gather4, uint8_t, CM_GATHER_TAPS, 8)
CM_GATHER_KERNEL(scale_gather4_deep, uint16_t, CM_GATHER_TAPS, CM_BLOCKS_FROM(1200, 6, 8))
