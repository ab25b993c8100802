/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shrinking by a separable filter, as two matrix products on the tensor cores.
 *
 * Down, each warp takes 128 bytes of all the source rows under a tile, straight from memory, so a
 * byte is loaded once however many windows it is in. Across, a warp makes 8 pixels of the tile's
 * rows at a time, while its next source rows are on their way. */
#pragma once

#include "core/warp.cuh"
#include "scale/filter_common.cuh"
#include "scale/matrix_down.cuh"

#include <cuda_pipeline_primitives.h>

namespace matrix
{

/* 16 columns as a B. Each of the first 16 lanes names one. */
CM_INLINE products::B load_columns(const Column &named)
{
    products::B b;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(b.at[0]), "=r"(b.at[1])
                 : "r"((uint32_t)__cvta_generic_to_shared(&named))
                 : "memory");
    return b;
}

template <typename T> CM_INLINE const T *table(const CmMatrixArgs &args, uint32_t offset)
{
    return reinterpret_cast<const T *>(args.filter.tables + offset);
}

CM_INLINE CmSpan load_span(const CmMatrixArgs &args, uint32_t offset, int index)
{
    const int2 span = __ldg(table<int2>(args, offset) + index);
    return {span.x, span.y};
}

/* From L1, the weights across would queue behind the rows that are on their way. */
template <typename Sample> struct Shared {
    Columns<Sample> columns;
    uint4 weights[CM_MATRIX_MOST_STEPS][32];
    CmSpan groups[CM_MATRIX_MOST_STEPS];
};

template <typename Sample> struct Block {
    static constexpr int size = sizeof(Sample);

    const CmMatrixArgs &args;
    const CmFilterPass &pass;
    const CmMatrixPass &matrix;
    const CmScaleFrame &frame;
    Shared<Sample> &shared;
    int warp, left, top, width, bottom;

    __device__ Reader<Sample> reader(int s) const
    {
        const CmMatrixSource &source = matrix.source[s];
        const CmSpan bytes = load_span(args, source.bytes, (int)blockIdx.x);
        const int own = (warp - source.first_warp) * CM_MATRIX_WARP_BYTES +
                        lane_group() * CM_FILTER_THREAD_BYTES;
        const int tiles = matrix.tiles_in_block,
                  first_tile = ((int)blockIdx.y - pass.first_block_row) * tiles;
        return {frame.src[pass.source[s].plane] + (bytes.first + own),
                table<uint4>(args, source.down) +
                    (first_tile * matrix.rounds * size * 32 + threadIdx.x),
                (uint32_t)pass.source[s].pitch, own < bytes.count,
                load_span(args, source.rows, first_tile + min((int)threadIdx.x, tiles - 1))};
    }

    __device__ void fetch_weights() const
    {
        const int own = warp * 32 + (int)threadIdx.x, groups = pass.n_sources * matrix.groups;
        if (own < groups)
            __pipeline_memcpy_async(
                &shared.groups[own],
                table<CmSpan>(args, matrix.windows) + (blockIdx.x * groups + own), sizeof(CmSpan));
        const uint32_t before = blockIdx.x * matrix.steps * 32;
        const uint4 *weights = table<uint4>(args, matrix.across) + before;
#pragma unroll 1
        for (int i = own; i < matrix.steps * 32; i += CM_MATRIX_WARPS * 32)
            __pipeline_memcpy_async(shared.weights[0] + i, weights + i, sizeof(uint4));
        __pipeline_commit();
    }

    /* The lane gets two rows of its pixel of the tile's group `group`, from channel `From` on. */
    template <int Channels, int From = 0>
    __device__ void across(int s, int group, float (&input)[2][4]) const
    {
        /* There are no registers for the sums of more 16-bit channels. */
        constexpr int count = size > 1 && Channels - From > 2 ? 2 : Channels - From;
        const Columns<Sample> &columns = shared.columns;
        const CmMatrixSource &source = matrix.source[s];
        const CmSpan steps = shared.groups[s * matrix.groups + group];
        const uint4 *next = &shared.weights[source.first_step + group * source.steps][threadIdx.x];
        const int first = steps.first + (int)(threadIdx.x % CM_MATRIX_STEP) * Channels + From;
        const Column *named[count];
#pragma unroll
        for (int c = 0; c < count; c++)
            named[c] = columns.plane[0] + columns.place(first + c);

        /* By the power of 256, two in each. */
        Sums sums[count][size + 1] = {};
        int remaining = steps.count;
#pragma unroll 1
        do {
            const products::WideWeights weights(*next);
            next += 32;
#pragma unroll
            for (int c = 0; c < count; c++) {
#pragma unroll
                for (int p = 0; p < size; p++) {
                    const products::B b = load_columns(named[c][p * columns.place(columns.count)]);
                    products::add<true, true>(sums[c][p], weights.low, b);
                    products::add<true, true>(sums[c][p + 1], weights.high, b);
                }
                named[c] += columns.place(CM_MATRIX_STEP * Channels);
            }
        } while (--remaining > 0);

#pragma unroll
        for (int c = 0; c < count; c++)
#pragma unroll
            for (int r = 0; r < 2; r++)
                input[r][From + c] = result_of(sums[c], r);
        if constexpr (From + count < Channels)
            across<Channels, From + count>(s, group, input);
    }

    /* cm_filter_result(), a digit at a time. */
    static __device__ float result_of(const Sums (&sum)[size + 1], int r)
    {
        static_assert(CM_FILTER_WEIGHT_BITS + CM_FILTER_MIDDLE_BITS - CM_FILTER_RESULT_BITS == 20);
        const int carried = ((sum[0].upper[r] >> 8) + sum[0].lower[r]) >> 8;
        const int deep = size > 1 ? sum[size].upper[r] * 4096 : 0;
        return (float)(((carried + sum[1].upper[r]) >> 4) + sum[1].lower[r] * 16 + deep);
    }

    __device__ void make_group(int group, int tile_top, bool direct) const
    {
        const int x = group * CM_MATRIX_GROUP + lane_group(), y = tile_top + 2 * lane_in_group();
        const int rows = x < width ? min(tile_top + matrix.tile_height, bottom) - y : 0;
        float input[2][4] = {};
        if (direct) {
            with_channels(pass.source[0].channels, [&](auto channels) {
                across<channels.value>(0, group, input);
#pragma unroll
                for (int r = 0; r < 2; r++)
                    if (r < rows)
                        store_direct<Sample, channels.value>(args.filter, pass, frame, left + x,
                                                             y + r, input[r]);
            });
            return;
        }

        /* As in gather::convert_pixel(), each further source pushes the inputs up a place. */
#pragma unroll 1
        for (int s = pass.n_sources - 1; s >= 0; s--) {
#pragma unroll
            for (float *row : input) {
                row[2] = row[1];
                row[1] = row[0];
            }
            with_channels(pass.source[s].channels,
                          [&](auto channels) { across<channels.value>(s, group, input); });
        }
#pragma unroll
        for (int r = 0; r < 2; r++)
            if (r < rows)
                cm_filter_store(&args.filter, &pass, &frame, left + x, y + r, input[r]);
    }

    __device__ void run() const
    {
        int s = 0;
#pragma unroll
        for (int i = 1; i < CM_MAX_PLANES; i++)
            s += i < pass.n_sources && warp >= matrix.source[i].first_warp;
        Reader<Sample> source = reader(s);
        Round<Sample> round;
        source.load(round, 0, 0);
        fetch_weights();
        const bool direct = is_direct<Sample>(pass, frame);

#pragma unroll 1
        for (int tile = 0, tile_top = top; tile_top < bottom;
             tile++, tile_top += matrix.tile_height) {
            Down<Sample> down(pass.source[s].rows.bits);
            down.add(round);
#pragma unroll 1
            for (int r = 1; r < matrix.rounds; r++) {
                source.load(round, tile, r * CM_MATRIX_ROUND_ROWS);
                down.add(round);
            }
            const bool more = tile_top + matrix.tile_height < bottom;
            if (more && size == 1)
                source.load(round, tile + 1, 0);
            if (tile > 0)
                __syncthreads();
            down.store(shared.columns, warp * shared.columns.in_warp);
            /* Only now are there registers for them. */
            if (more && size > 1)
                source.load(round, tile + 1, 0);
            if (tile == 0)
                __pipeline_wait_prior(0);
            __syncthreads();
#pragma unroll 1
            for (int group = warp; group * CM_MATRIX_GROUP < width; group += CM_MATRIX_WARPS)
                make_group(group, tile_top, direct);
        }
    }
};

template <typename Sample> CM_INLINE void run(const CmMatrixArgs &args)
{
    __shared__ Shared<Sample> shared;

    const int p = index_of_pass(args.filter);
    const CmFilterPass &pass = args.filter.pass[p];
    const CmMatrixPass &matrix = args.pass[p];
    const int left = (int)blockIdx.x * pass.block_width;
    const int block_row = (int)blockIdx.y - pass.first_block_row,
              top = block_row * pass.block_height;
    if (left >= pass.width)
        return;
    const int width = min(pass.block_width, pass.width - left);
    const int bottom = min(top + pass.block_height, pass.height);
    const CmScaleFrame &frame = args.filter.frame[blockIdx.z];
    Block<Sample>{args, pass, matrix, frame, shared, own_warp(), left, top, width, bottom}.run();
}

} // namespace matrix

#define CM_MATRIX_KERNEL(name, sample, blocks)                                                     \
    extern "C" __global__ void __launch_bounds__(32 * CM_MATRIX_WARPS, blocks)                     \
        name(const __grid_constant__ CmMatrixArgs args)                                            \
    {                                                                                              \
        matrix::run<sample>(args);                                                                 \
    }

CM_MATRIX_KERNEL(scale_matrix, uint8_t, CM_MATRIX_BLOCKS)
CM_MATRIX_KERNEL(scale_matrix_deep, uint16_t, CM_BLOCKS_FROM(1000, 1, CM_MATRIX_BLOCKS))
