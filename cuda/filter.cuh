/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling by a separable filter of any length.
 *
 * The vertical step comes first, because it reads whole source rows with wide, independent loads
 * and leaves the horizontal step only the output's rows to work on, in shared memory. */
#pragma once

#include "filter_common.cuh"

namespace filter
{

constexpr int bytes = CM_FILTER_THREAD_BYTES;

/* Source rows that a thread has on their way at once. */
constexpr int ahead = 4;

/* Adds four bytes of two rows to four sums. The weights are the halves of `weights`. */
CM_INLINE void accumulate_pair(int32_t *sum, uint32_t upper, uint32_t lower, uint32_t weights)
{
    const uint32_t left = __byte_perm(upper, lower, 0x5140),
                   right = __byte_perm(upper, lower, 0x7362);
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum[0]) : "r"(weights), "r"(left));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum[1]) : "r"(weights), "r"(left));
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum[2]) : "r"(weights), "r"(right));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum[3]) : "r"(weights), "r"(right));
}

CM_INLINE void accumulate_rows(int32_t (&sum)[16], const uint4 *row, const int *weight)
{
    const uint32_t weights = __byte_perm(weight[0], weight[1], 0x5410);
    accumulate_pair(sum, row[0].x, row[1].x, weights);
    accumulate_pair(sum + 4, row[0].y, row[1].y, weights);
    accumulate_pair(sum + 8, row[0].z, row[1].z, weights);
    accumulate_pair(sum + 12, row[0].w, row[1].w, weights);
}

CM_INLINE void accumulate_rows(int64_t (&sum)[8], const uint4 *row, const int *weight)
{
#pragma unroll
    for (int r = 0; r < 2; r++) {
        const uint32_t words[] = {row[r].x, row[r].y, row[r].z, row[r].w};
#pragma unroll
        for (int i = 0; i < 8; i++)
            sum[i] +=
                (int64_t)weight[r] * (int)(i % 2 ? words[i / 2] >> 16 : words[i / 2] & 0xffff);
    }
}

template <typename Sample> struct alignas(16) Middles {
    Middle<Sample> at[bytes / sizeof(Sample)];
};

/* The vertical step of output row `y`, for the 16 source bytes from `left` on. Those outside the
 * row are not read. */
template <typename Sample>
CM_INLINE Middles<Sample> down(const CmFilterArgs &args, const CmFilterSource &source,
                               const uint8_t *src, int y, int left)
{
    constexpr int samples = bytes / sizeof(Sample);
    const CmFilterAxis &rows = source.rows;
    const int32_t *weights = cm_filter_table(&args, rows.weights) + y;
    const uint32_t pitch = source.pitch;
    const uint8_t *in = src + __ldg(cm_filter_table(&args, rows.starts) + y) * pitch + left;
    Sum<Sample> sum[samples] = {};

    if (left >= 0 && left + bytes <= source.row_bytes && pitch % bytes == 0) {
#pragma unroll 1
        for (int t = 0; t < rows.taps; t += ahead) {
            uint4 row[ahead] = {};
            int weight[ahead] = {};
#pragma unroll
            for (int i = 0; i < ahead; i++) {
                if (t + i < rows.taps) {
                    row[i] = __ldg(reinterpret_cast<const uint4 *>(in + (t + i) * pitch));
                    weight[i] = __ldg(weights + (t + i) * rows.outputs);
                }
            }
#pragma unroll
            for (int i = 0; i < ahead; i += 2)
                if (t + i < rows.taps)
                    accumulate_rows(sum, row + i, weight + i);
        }
    } else {
#pragma unroll 2
        for (int t = 0; t < rows.taps; t++, in += pitch) {
            const Sum<Sample> weight = __ldg(weights + t * rows.outputs);
#pragma unroll
            for (int i = 0; i < samples; i++)
                if ((uint32_t)(left + i * (int)sizeof(Sample)) < (uint32_t)source.row_bytes)
                    sum[i] += weight * (int)__ldg(reinterpret_cast<const Sample *>(in) + i);
        }
    }

    Middles<Sample> result;
#pragma unroll
    for (int i = 0; i < samples; i++)
        result.at[i] = (Middle<Sample>)middle(sum[i], rows.bits);
    return result;
}

/* The horizontal step of one pixel whose window starts at `window`. */
template <int Channels, typename Value>
CM_INLINE void across(const CmFilterAxis &columns, const int32_t *weights, const Value *window,
                      float (*inputs)[CM_FILTER_TILE], int pixel)
{
    int64_t sum[Channels] = {};
#pragma unroll 4
    for (int t = 0; t < columns.taps; t++) {
        const int weight = __ldg(weights + t * columns.outputs);
#pragma unroll
        for (int c = 0; c < Channels; c++)
            sum[c] += (int64_t)weight * (int)window[t * Channels + c];
    }
#pragma unroll
    for (int c = 0; c < Channels; c++)
        inputs[c][pixel] = cm_filter_result(sum[c]);
}

/* A block's part of the output, and its shared memory. The threads are in `height` groups, one for
 * each row. */
template <typename Sample> struct Tile {
    const CmFilterArgs &args;
    Middles<Sample> *middles; /* the group's */
    float (*inputs)[CM_FILTER_TILE];
    int left, width, y, first_pixel;
    int member, group_size;
    bool has_row;

    __device__ const Middle<Sample> *values() const
    {
        return reinterpret_cast<const Middle<Sample> *>(middles);
    }

    /* Fills the group's memory from source byte `begin` on, up to `end`. */
    __device__ void fill(const CmFilterSource &source, const uint8_t *src, int begin, int end) const
    {
        if (has_row && begin + member * bytes < end)
            middles[member] = down<Sample>(args, source, src, y, begin + member * bytes);
        __syncthreads();
    }

    __device__ void filter(const CmFilterSource &source, const uint8_t *src) const
    {
        const CmFilterAxis &columns = source.columns;
        const int32_t *starts = cm_filter_table(&args, columns.starts) + left;
        const int32_t *weights = cm_filter_table(&args, columns.weights) + left;
        const int step = source.channels * (int)sizeof(Sample);
        const int first = __ldg(starts) * step,
                  end = (__ldg(starts + width - 1) + columns.taps) * step;
        const int begin = first - (int)((uintptr_t)(src + first) % bytes);
        if (end - begin > group_size * bytes) {
            filter_long_window(source, src, weights, begin, first, end);
            return;
        }

        fill(source, src, begin, end);
        float (*to)[CM_FILTER_TILE] = inputs + source.first_input;
        for (int x = member; has_row && x < width; x += group_size) {
            const Middle<Sample> *window =
                values() + (__ldg(starts + x) * step - begin) / (int)sizeof(Sample);
            if (source.channels == 1)
                across<1>(columns, weights + x, window, to, first_pixel + x);
            else if (source.channels == 2)
                across<2>(columns, weights + x, window, to, first_pixel + x);
            else if (source.channels == 3)
                across<3>(columns, weights + x, window, to, first_pixel + x);
            else
                across<4>(columns, weights + x, window, to, first_pixel + x);
        }
    }

    /* For a tile one pixel wide whose window does not fit at once. A thread takes each channel. */
    __device__ void filter_long_window(const CmFilterSource &source, const uint8_t *src,
                                       const int32_t *weights, int begin, int first, int end) const
    {
        const int step = source.channels * (int)sizeof(Sample), span = group_size * bytes;
        const bool works = has_row && member < source.channels;
        int at = first + member * (int)sizeof(Sample);
        int64_t sum = 0;
#pragma unroll 1
        for (; begin < end; begin += span) {
            fill(source, src, begin, end);
            for (; works && at < min(begin + span, end);
                 at += step, weights += source.columns.outputs)
                sum += (int64_t)__ldg(weights) * values()[(at - begin) / (int)sizeof(Sample)];
            __syncthreads();
        }
        if (works)
            inputs[source.first_input + member][first_pixel] = cm_filter_result(sum);
        __syncthreads();
    }
};

template <typename Sample> CM_INLINE void run(const CmFilterArgs &args)
{
    __shared__ Middles<Sample> middles[CM_FILTER_THREADS];
    __shared__ float inputs[4][CM_FILTER_TILE];

    const CmFilterPass &pass = pass_of_block(args);
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int left = (int)blockIdx.x * pass.tile_width;
    if (left >= pass.width)
        return;
    const int group_size = CM_FILTER_THREADS >> (__ffs(pass.tile_height) - 1);
    const int member = (int)threadIdx.x & (group_size - 1);
    const int group = (int)threadIdx.x >> (__ffs(group_size) - 1);
    const int y = ((int)blockIdx.y - pass.first_block_row) * pass.tile_height + group;
    const Tile<Sample> tile = {args,
                               middles + group * group_size,
                               inputs,
                               left,
                               min(pass.tile_width, pass.width - left),
                               y,
                               group * pass.tile_width,
                               member,
                               group_size,
                               y < pass.height};

#pragma unroll 1
    for (int s = 0; s < pass.n_sources; s++) {
        if (s > 0)
            __syncthreads();
        tile.filter(pass.source[s], frame.src[pass.source[s].plane]);
    }

    /* Each thread finds the inputs that it wrote itself. */
    for (int x = member; tile.has_row && x < tile.width; x += group_size) {
        float input[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            input[i] = i < pass.n_inputs ? inputs[i][tile.first_pixel + x] : 0;
        cm_filter_store(&args, &pass, &frame, left + x, y, input);
    }
}

} // namespace filter

extern "C" __global__ void __launch_bounds__(CM_FILTER_THREADS, 4)
    scale_filter(const __grid_constant__ CmFilterArgs args)
{
    filter::run<uint8_t>(args);
}

extern "C" __global__ void __launch_bounds__(CM_FILTER_THREADS, 4)
    scale_filter_deep(const __grid_constant__ CmFilterArgs args)
{
    filter::run<uint16_t>(args);
}
