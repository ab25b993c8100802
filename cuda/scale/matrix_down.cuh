/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The vertical step of scale_matrix: from a warp's source rows to columns in shared memory. */
#pragma once

#include "core/address.cuh"
#include "scale/matrix_args.h"
#include "scale/products.cuh"

namespace matrix
{

using products::Sums;

constexpr int lane_rows = CM_MATRIX_ROUND_ROWS / 4;

CM_INLINE int lane_group()
{
    return (int)(threadIdx.x / 4);
}

CM_INLINE int lane_in_group()
{
    return (int)(threadIdx.x % 4);
}

/* A column of the tile's 8 rows after the vertical step, as two signed digits each. 16-bit samples
 * have a third digit, in a second plane. */
struct alignas(16) Column {
    uint16_t row[CM_MATRIX_ROWS];
};

template <typename Sample> struct Columns {
    static constexpr int in_lane = CM_FILTER_THREAD_BYTES / sizeof(Sample);
    static constexpr int in_warp = CM_MATRIX_WARP_BYTES / sizeof(Sample);

    /* A gap after each lane's columns spreads the lanes over the banks. A last step may read past
     * the end, at weight 0. */
    static constexpr int count = CM_MATRIX_WARPS * in_warp + 4 * CM_MATRIX_STEP;
    Column plane[sizeof(Sample)][count + count / in_lane];

    static __device__ int place(int column)
    {
        return column + (int)((uint32_t)column / in_lane);
    }
};

/* What is not wanted has weight 0, so it is left undefined, which saves clearing it. */
CM_INLINE uint4 load_if(bool wanted, const uint8_t *address)
{
    uint4 bytes;
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0;"
                 "@p ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4]; }"
                 : "=r"(bytes.x), "=r"(bytes.y), "=r"(bytes.z), "=r"(bytes.w)
                 : "l"(address), "r"((int)wanted));
    return bytes;
}

/* 16 bytes of every fourth row, and their weights in the group's output row. */
template <typename Sample> struct Round {
    uint32_t word[4][lane_rows];
    uint4 weights[sizeof(Sample)];
};

/* From four rows of four bytes to four columns. */
CM_INLINE uint4 transposed(const uint32_t *row)
{
    const uint32_t a = __byte_perm(row[0], row[1], 0x5140), b = __byte_perm(row[0], row[1], 0x7362);
    const uint32_t c = __byte_perm(row[2], row[3], 0x5140), d = __byte_perm(row[2], row[3], 0x7362);
    return {__byte_perm(a, c, 0x5410), __byte_perm(a, c, 0x7632), __byte_perm(b, d, 0x5410),
            __byte_perm(b, d, 0x7632)};
}

template <typename Sample> struct Down;

/* The source is A, two columns at a time, and each byte of the weights is a B. */
template <> struct Down<uint8_t> {
    static constexpr int pairs = CM_FILTER_THREAD_BYTES / 2;
    Sums sums[pairs];
    int shift;

    /* The sums start with the rounding, and with the 128 that makes a signed digit. */
    __device__ explicit Down(int bits) : shift(bits - CM_FILTER_MIDDLE_BITS)
    {
        const int start = 257 << (shift - 1);
#pragma unroll
        for (Sums &pair : sums)
            pair = {{start, start}, {start, start}};
    }

    __device__ void add(const Round<uint8_t> &round)
    {
        const uint4 weights = round.weights[0];
        const products::B low = {{weights.x, weights.y}}, high = {{weights.z, weights.w}};
#pragma unroll
        for (int w = 0; w < 4; w++) {
            const uint4 a = transposed(round.word[w]), b = transposed(round.word[w] + 4);
            const int pair = 2 * w;
            add_pair(sums[pair], {{a.x, b.x}, {a.y, b.y}}, low, high);
            add_pair(sums[pair + 1], {{a.z, b.z}, {a.w, b.w}}, low, high);
        }
    }

    static __device__ void add_pair(Sums &sums, const products::A &samples, const products::B &low,
                                    const products::B &high)
    {
        Sums large = {};
        products::add<false, true>(large, samples, high);
        products::add<false, false>(sums, samples, low);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            sums.upper[i] += large.upper[i] * 256;
            sums.lower[i] += large.lower[i] * 256;
        }
    }

    /* The lane has two rows of its group's 16 columns. */
    __device__ void store(Columns<uint8_t> &columns, int first) const
    {
        Column *own = &columns.plane[0][columns.place(first + lane_group() * columns.in_lane)];
#pragma unroll
        for (int i = 0; i < 2 * pairs; i++) {
            const int *rows = i % 2 ? sums[i / 2].lower : sums[i / 2].upper;
            reinterpret_cast<uint32_t *>(own + i)[lane_in_group()] =
                __byte_perm(rows[0] >> shift, rows[1] >> shift, 0x5410) ^ 0x800080;
        }
    }
};

/* The weights are A, and the source is B, a column at a time. */
template <> struct Down<uint16_t> {
    static constexpr int samples = CM_FILTER_THREAD_BYTES / 2;
    static_assert(CM_FILTER_WEIGHT_BITS - CM_FILTER_MIDDLE_BITS == 16, "the shift is two digits");
    uint32_t fractions[samples]; /* of both sums, 16 bits each */
    int whole[samples][2];

    __device__ explicit Down(int)
    {
#pragma unroll
        for (int s = 0; s < samples; s++) {
            fractions[s] = 0x80008000;
            whole[s][0] = whole[s][1] = 0;
        }
    }

    __device__ void add(const Round<uint16_t> &round)
    {
        const products::WideWeights weights[2] = {products::WideWeights(round.weights[0]),
                                                  products::WideWeights(round.weights[1])};
#pragma unroll
        for (int s = 0; s < samples; s++) {
            Sums low = {}, high = {};
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const uint32_t *row = &round.word[s / 2][half ? 4 : 0];
                const uint32_t pick = s % 2 ? 0x7632 : 0x5410;
                const products::B column = {
                    {__byte_perm(row[0], row[1], pick), __byte_perm(row[2], row[3], pick)}};
                products::add<true, false>(low, weights[half].low, column);
                products::add<true, false>(high, weights[half].high, column);
            }
            int carried[2];
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int fraction = (int)(i ? fractions[s] >> 16 : fractions[s] & 0xffff);
                carried[i] = fraction + low.upper[i] + low.lower[i] * 256;
                whole[s][i] += high.upper[i] + high.lower[i] * 256 + (carried[i] >> 16);
            }
            fractions[s] = __byte_perm(carried[0], carried[1], 0x5410);
        }
    }

    /* The lane has its group's row, of the columns that two other groups loaded. */
    __device__ void store(Columns<uint16_t> &columns, int first) const
    {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const int own = columns.place(first + (2 * lane_in_group() + i) * samples);
#pragma unroll
            for (int s = 0; s < samples; s++) {
                const uint32_t digits = cm_signed_digits(whole[s][i]);
                columns.plane[0][own + s].row[lane_group()] = (uint16_t)digits;
                columns.plane[1][own + s].row[lane_group()] = (uint16_t)(digits >> 16);
            }
        }
    }
};

/* Loads a warp's rounds, one after the other. */
template <typename Sample> struct Reader {
    const uint8_t *column; /* the lane's bytes in the source's first row */
    const uint4 *weights;  /* the lane's in the next round */
    uint32_t pitch;
    bool inside;
    CmSpan tile_rows; /* lane i has those of the block's tile i */

    __device__ void load(Round<Sample> &round, int tile, int first_row)
    {
        const int skipped = first_row + lane_in_group();
        const int row = __shfl_sync(~0u, tile_rows.first, tile) + skipped;
        const int left = __shfl_sync(~0u, tile_rows.count, tile) - skipped,
                  rows = inside ? left : 0;
        const uint8_t *in = advance(column, row, pitch);
#pragma unroll
        for (int i = 0; i < lane_rows; i++) {
            const uint4 bytes = load_if(4 * i < rows, advance(in, pitch, 4 * i));
            round.word[0][i] = bytes.x;
            round.word[1][i] = bytes.y;
            round.word[2][i] = bytes.z;
            round.word[3][i] = bytes.w;
        }
#pragma unroll
        for (uint4 &own : round.weights) {
            own = __ldg(weights);
            weights += 32;
        }
    }
};

} // namespace matrix
