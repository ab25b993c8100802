/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling by short filters: each thread reads the few samples of its own pixel. That has the least
 * latency, and touches only a part of a much larger source. */
#pragma once

#include "filter_common.cuh"

namespace gather
{

/* Taps past the end of a shorter window read its last sample again, at weight 0. */
template <int Taps> struct Window {
    uint32_t offset[Taps];
    int weight[Taps];

    __device__ Window(const CmFilterArgs &args, const CmFilterAxis &axis, int index, uint32_t step)
    {
        const int start = __ldg(cm_filter_table(&args, axis.starts) + index);
        const int32_t *weights = cm_filter_table(&args, axis.weights) + index;
#pragma unroll
        for (int t = 0; t < Taps; t++) {
            offset[t] = (start + min(t, axis.taps - 1)) * step;
            weight[t] = t < axis.taps ? __ldg(weights + t * axis.outputs) : 0;
        }
    }
};

template <typename Sample, int Taps, int Channels>
CM_INLINE void read(const CmFilterArgs &args, const CmFilterSource &source, const uint8_t *src,
                    int x, int y, float (&value)[4])
{
    const Window<Taps> columns(args, source.columns, x, Channels * sizeof(Sample));
    const Window<Taps> rows(args, source.rows, y, source.pitch);
    int64_t sum[Channels] = {};
#pragma unroll
    for (int i = 0; i < Taps; i++) {
        Sum<Sample> down[Channels] = {};
#pragma unroll
        for (int j = 0; j < Taps; j++) {
            const Sample *pixel =
                reinterpret_cast<const Sample *>(src + (rows.offset[j] + columns.offset[i]));
#pragma unroll
            for (int c = 0; c < Channels; c++)
                down[c] += (Sum<Sample>)rows.weight[j] * (int)__ldg(pixel + c);
        }
#pragma unroll
        for (int c = 0; c < Channels; c++)
            sum[c] += (int64_t)columns.weight[i] * middle(down[c], source.rows.bits);
    }
#pragma unroll
    for (int c = 0; c < Channels; c++)
        value[c] = cm_filter_result(sum[c]);
}

template <typename Sample, int Taps>
CM_INLINE void read_any(const CmFilterArgs &args, const CmFilterSource &source, const uint8_t *src,
                        int x, int y, float (&value)[4])
{
    if (source.channels == 1)
        read<Sample, Taps, 1>(args, source, src, x, y, value);
    else if (source.channels == 2)
        read<Sample, Taps, 2>(args, source, src, x, y, value);
    else if (source.channels == 3)
        read<Sample, Taps, 3>(args, source, src, x, y, value);
    else
        read<Sample, Taps, 4>(args, source, src, x, y, value);
}

template <typename Sample> CM_INLINE void run(const CmFilterArgs &args)
{
    const CmFilterPass &pass = pass_of_block(args);
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int x = (int)(blockIdx.x * CM_GATHER_BLOCK_X + threadIdx.x);
    const int y = (int)((blockIdx.y - pass.first_block_row) * CM_GATHER_BLOCK_Y + threadIdx.y);
    if (x >= pass.width || y >= pass.height || cm_rect_contains(&pass.hole, x, y))
        return;

    /* Only the last source has more than one channel. It comes first, and each further one pushes
     * the inputs up a place, which keeps all indices constant. */
    float input[4] = {};
#pragma unroll 1
    for (int s = pass.n_sources - 1; s >= 0; s--) {
        const CmFilterSource &source = pass.source[s];
        const uint8_t *src = frame.src[source.plane];
        input[2] = input[1];
        input[1] = input[0];
        const int taps = max(source.columns.taps, source.rows.taps);
        if (taps == 1)
            read_any<Sample, 1>(args, source, src, x, y, input);
        else if (taps == 2)
            read_any<Sample, 2>(args, source, src, x, y, input);
        else if (taps == 3)
            read_any<Sample, 3>(args, source, src, x, y, input);
        else
            read_any<Sample, CM_GATHER_TAPS>(args, source, src, x, y, input);
    }
    cm_filter_store(&args, &pass, &frame, x, y, input);
}

} // namespace gather

extern "C" __global__ void __launch_bounds__(CM_GATHER_BLOCK_X *CM_GATHER_BLOCK_Y, 8)
    scale_gather(const __grid_constant__ CmFilterArgs args)
{
    gather::run<uint8_t>(args);
}

extern "C" __global__ void __launch_bounds__(CM_GATHER_BLOCK_X *CM_GATHER_BLOCK_Y, 8)
    scale_gather_deep(const __grid_constant__ CmFilterArgs args)
{
    gather::run<uint16_t>(args);
}
