/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling by a separable filter of any length.
 *
 * The vertical step comes first, because it reads whole source rows with wide, independent loads
 * and leaves the horizontal step only the output's rows to work on, in shared memory. */
#pragma once

#include "scale/filter_common.cuh"

namespace filter
{

constexpr int bytes = CM_FILTER_THREAD_BYTES;
constexpr int tile_rows = CM_FILTER_ROWS;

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
            add_product(sum[i], weight[r],
                        (int)(i % 2 ? words[i / 2] >> 16 : words[i / 2] & 0xffff));
    }
}

template <typename Sample> struct alignas(16) Middles {
    Middle<Sample> at[bytes / sizeof(Sample)];
};

/* Adds `Count` rows from tap `t` on. The last may be one too many, and then has weight 0. */
template <int Count, typename Sums>
CM_INLINE void accumulate_group(Sums &sum, const CmFilterSource &source, const uint8_t *in,
                                const int32_t *weights, int t)
{
    uint4 row[Count];
    int weight[Count];
#pragma unroll
    for (int i = 0; i < Count; i++) {
        const int tap = i + 1 < Count ? t + i : min(t + i, source.rows.taps - 1);
        row[i] = __ldg(reinterpret_cast<const uint4 *>(advance(in, tap, source.pitch)));
        weight[i] = __ldg(advance(weights, t + i, source.rows.outputs * sizeof(int32_t)));
    }
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        accumulate_rows(sum, row + i, weight + i);
}

/* The vertical step of output row `y`, for the 16 source bytes from `left` on. Those outside the
 * row are not read. */
template <typename Sample>
CM_INLINE Middles<Sample> down(const CmFilterArgs &args, const CmFilterSource &source,
                               const uint8_t *src, int y, int left)
{
    constexpr int samples = bytes / sizeof(Sample);
    /* The rows that are on their way at once. Sums of 64 bits leave fewer registers for them. */
    constexpr int ahead = sizeof(Sample) == 1 ? 6 : 4;
    const int taps = source.rows.taps;
    const uint32_t pitch = source.pitch, weight_pitch = source.rows.outputs * sizeof(int32_t);
    const int32_t *weights = cm_filter_table(&args, source.rows.weights) + y;
    const uint8_t *in =
        advance(src + left, __ldg(cm_filter_table(&args, source.rows.starts) + y), pitch);
    Sum<Sample> sum[samples] = {};

    if (left >= 0 && left + bytes <= source.row_bytes && ((uintptr_t)in | pitch) % bytes == 0) {
        int t = 0;
#pragma unroll 1
        for (; t + ahead - 1 <= taps; t += ahead)
            accumulate_group<ahead>(sum, source, in, weights, t);
        if (ahead > 4 && taps - t > 2)
            accumulate_group<4>(sum, source, in, weights, t);
        else if (taps > t)
            accumulate_group<2>(sum, source, in, weights, t);
    } else {
#pragma unroll 1
        for (int t = 0; t < taps; t++, in += pitch) {
            const int weight = __ldg(advance(weights, t, weight_pitch));
#pragma unroll
            for (int i = 0; i < samples; i++)
                if ((uint32_t)(left + i * (int)sizeof(Sample)) < (uint32_t)source.row_bytes)
                    add_product(sum[i], weight, __ldg(reinterpret_cast<const Sample *>(in) + i));
        }
    }

    Middles<Sample> result;
#pragma unroll
    for (int i = 0; i < samples; i++)
        result.at[i] = (Middle<Sample>)middle(sum[i], source.rows.bits);
    return result;
}

/* The part of the output that a block makes at once, and its shared memory. */
template <typename Sample> struct Tile {
    static constexpr int size = sizeof(Sample), taps_ahead = 4 / size;

    const CmFilterArgs &args;
    const CmFilterPass &pass;
    const CmScaleFrame &frame;
    Middles<Sample> (*middles)[CM_FILTER_THREADS];
    float (*inputs)[tile_rows][CM_FILTER_THREADS];
    int left, top, width, height;

    __device__ const Middle<Sample> *values(int row) const
    {
        return reinterpret_cast<const Middle<Sample> *>(middles[row]);
    }

    /* The vertical step of all rows, from source byte `begin` up to `end`. Rows below the picture
     * repeat its last one. */
    __device__ void fill(const CmFilterSource &source, int begin, int end) const
    {
        const int shift = __ffs(pass.row_threads) - 1,
                  member = (int)threadIdx.x & (pass.row_threads - 1);
        if (begin + member * bytes < end) {
#pragma unroll 1
            for (int r = (int)threadIdx.x >> shift; r < tile_rows; r += CM_FILTER_THREADS >> shift)
                middles[r][member] = down<Sample>(args, source, frame.src[source.plane],
                                                  top + min(r, height - 1), begin + member * bytes);
        }
        __syncthreads();
    }

    /* The horizontal step of the thread's column, whose window begins at sample `start` of the
     * shared rows. All rows share the weights. */
    template <int Channels>
    __device__ void across(const CmFilterSource &source, int start, bool direct) const
    {
        const int x = left + (int)threadIdx.x;
        const int32_t *weights = cm_filter_table(&args, source.columns.weights) + x;
        int64_t sum[tile_rows][Channels] = {};
#pragma unroll taps_ahead
        for (int t = 0; t < source.columns.taps; t++) {
            const int weight = __ldg(advance(weights, t, source.columns.outputs * sizeof(int32_t)));
#pragma unroll
            for (int r = 0; r < tile_rows; r++) {
                const auto pixel = reinterpret_cast<const Packed<Middle<Sample>, Channels> *>(
                    values(r) + start)[t];
#pragma unroll
                for (int c = 0; c < Channels; c++)
                    add_product(sum[r][c], weight, pixel.at[c]);
            }
        }

#pragma unroll
        for (int r = 0; r < tile_rows; r++) {
            float input[Channels];
#pragma unroll
            for (int c = 0; c < Channels; c++) {
                input[c] = cm_filter_result(sum[r][c]);
                if (!direct)
                    inputs[source.first_input + c][r][threadIdx.x] = input[c];
            }
            if (direct && r < height)
                store_direct<Sample, Channels>(args, pass, frame, x, top + r, input);
        }
    }

    /* Leaves the source's inputs in shared memory, or if `direct` may store the output at once.
     * Returns whether it did that. */
    __device__ bool filter(const CmFilterSource &source, bool direct) const
    {
        const int32_t *starts = cm_filter_table(&args, source.columns.starts) + left;
        const int step = source.channels * size;
        const int own = __ldg(starts + min((int)threadIdx.x, width - 1)) * step;
        const int first = __ldg(starts) * step;
        const int end = (__ldg(starts + width - 1) + source.columns.taps) * step;
        /* Reading starts at an aligned address, unless that would misalign the shared pixels. */
        const int lead = (int)((uintptr_t)(frame.src[source.plane] + first) % bytes);
        const int begin = first - (source.channels == 3 ? lead : lead & -step);
        if (end - begin > CM_FILTER_SPAN) {
            filter_long_window(source, begin, first, end);
            return false;
        }

        fill(source, begin, end);
        if ((int)threadIdx.x < width)
            with_channels(source.channels, [&](auto channels) {
                across<channels.value>(source, (own - begin) / size, direct);
            });
        return direct;
    }

    /* For a tile one pixel wide whose window does not fit at once. A thread takes each channel of
     * each row. */
    __device__ void filter_long_window(const CmFilterSource &source, int begin, int first,
                                       int end) const
    {
        const int row = (int)threadIdx.x % tile_rows, channel = (int)threadIdx.x / tile_rows;
        const bool works = channel < source.channels;
        const int32_t *weight = cm_filter_table(&args, source.columns.weights) + left;
        int at = first + channel * size;
        int64_t sum = 0;
#pragma unroll 1
        for (; begin < end; begin += CM_FILTER_SPAN) {
            fill(source, begin, end);
#pragma unroll 1
            for (; works && at < min(begin + CM_FILTER_SPAN, end); at += source.channels * size) {
                add_product(sum, __ldg(weight), values(row)[(at - begin) / size]);
                weight += source.columns.outputs;
            }
            __syncthreads();
        }
        if (works)
            inputs[source.first_input + channel][row][0] = cm_filter_result(sum);
    }
};

template <typename Sample> CM_INLINE void make_tile(const Tile<Sample> &tile)
{
    const CmFilterPass &pass = tile.pass;
    bool stored = false;
#pragma unroll 1
    for (int s = 0; s < pass.n_sources; s++) {
        stored = tile.filter(pass.source[s], is_direct<Sample>(pass, tile.frame));
        __syncthreads();
    }

#pragma unroll 1
    for (int r = 0; !stored && r < tile.height && (int)threadIdx.x < tile.width; r++) {
        float input[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            input[i] = i < pass.n_inputs ? tile.inputs[i][r][threadIdx.x] : 0;
        cm_filter_store(&tile.args, &pass, &tile.frame, tile.left + (int)threadIdx.x, tile.top + r,
                        input);
    }
}

template <typename Sample> CM_INLINE void run(const CmFilterArgs &args)
{
    __shared__ Middles<Sample> middles[tile_rows][CM_FILTER_THREADS];
    __shared__ float inputs[4][tile_rows][CM_FILTER_THREADS];

    const CmFilterPass &pass = args.pass[index_of_pass(args)];
    const CmScaleFrame &frame = args.frame[blockIdx.z];
    const int left = (int)blockIdx.x * pass.block_width;
    const int first = ((int)blockIdx.y - pass.first_block_row) * pass.block_height;
    const int bottom = min(first + pass.block_height, pass.height);
    if (left >= pass.width)
        return;
#pragma unroll 1
    for (int top = first; top < bottom; top += tile_rows)
        make_tile<Sample>({args, pass, frame, middles, inputs, left, top,
                           min(pass.block_width, pass.width - left), min(tile_rows, bottom - top)});
}

} // namespace filter

extern "C" __global__ void __launch_bounds__(CM_FILTER_THREADS,
                                             CM_BLOCKS_FROM(1200, 7, CM_FILTER_BLOCKS))
    scale_filter(const __grid_constant__ CmFilterArgs args)
{
    filter::run<uint8_t>(args);
}

extern "C" __global__ void __launch_bounds__(CM_FILTER_THREADS,
                                             CM_BLOCKS_THAT_FIT(CM_FILTER_DEEP_BLOCKS))
    scale_filter_deep(const __grid_constant__ CmFilterArgs args)
{
    filter::run<uint16_t>(args);
}
