/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Nearest and two-tap bilinear scaling of 8-bit planes, with the rounding of cv2.resize.
 *
 * A row is treated as plain bytes, whatever its channels. A thread first interpolates across all
 * source rows of its strip, with loads that do not wait for one another, and then walks down the
 * strip's output rows in registers. */
#pragma once

#include "address.cuh"
#include "linear_args.h"

namespace linear
{

constexpr int bytes = CM_LINEAR_THREAD_BYTES;

/* 128 after the horizontal step. */
constexpr uint32_t neutral = 128 * CM_LINEAR_ONE >> 4;

struct alignas(16) Taps {
    CmLinearTap at[bytes];
};

struct Row {
    uint32_t at[bytes];
};

/* Where a thread's taps are in the source's first row. */
struct Columns {
    const uint8_t *first[bytes], *second[bytes];
};

CM_INLINE Row across(const Columns &columns, const Taps &taps, uint32_t row, uint32_t pitch)
{
    Row result;
#pragma unroll
    for (int i = 0; i < bytes; i++)
        result.at[i] = cm_linear_across(__ldg(advance(columns.first[i], row, pitch)),
                                        __ldg(advance(columns.second[i], row, pitch)),
                                        taps.at[i].first_weight, taps.at[i].second_weight);
    return result;
}

/* (at[i] * weight) >> 16 for i and i + 1, side by side in one word. */
CM_INLINE uint32_t weigh_pair(const Row &row, int i, uint32_t weight)
{
    return __byte_perm(row.at[i] * weight, row.at[i + 1] * weight, 0x7632);
}

CM_INLINE uint32_t down(const Row &upper, const Row &lower, uint32_t upper_weight,
                        uint32_t lower_weight)
{
    constexpr uint32_t round = 0x00020002;
    const uint32_t low =
        weigh_pair(upper, 0, upper_weight) + weigh_pair(lower, 0, lower_weight) + round;
    const uint32_t high =
        weigh_pair(upper, 2, upper_weight) + weigh_pair(lower, 2, lower_weight) + round;
    return __byte_perm(low >> 2, high >> 2, 0x6420);
}

/* `Whole` is for a warp in which each thread has an aligned word to store. */
template <bool Whole> CM_INLINE void store(uint8_t *out, uint32_t word, int count)
{
    if constexpr (Whole) {
        *reinterpret_cast<uint32_t *>(out) = word;
    } else {
#pragma unroll
        for (int i = 0; i < bytes; i++)
            if (i < count)
                out[i] = (uint8_t)(word >> (8 * i));
    }
}

/* Each lane has one output row's two weights in `held`, for the whole warp. */
template <int Slots, bool Whole>
CM_INLINE void walk_down(const CmLinearStrip &strip, const Row (&source)[Slots], uint32_t held,
                         uint8_t *out, uint32_t pitch, int count)
{
    int y = 0;
#pragma unroll
    for (int s = 0; s < Slots; s++) {
        const Row &lower = source[s + 1 < Slots ? s + 1 : s];
#pragma unroll 1
        for (; y < strip.end[s]; y++, out += pitch) {
            const uint32_t weights = __shfl_sync(~0u, held, y);
            store<Whole>(out, down(source[s], lower, weights & 0xffff, weights >> 16), count);
        }
    }
}

template <int Slots> CM_INLINE void run(const CmLinearArgs &args)
{
    int p = 0;
#pragma unroll
    for (int i = 1; i < CM_MAX_PLANES; i++)
        p += i < args.n_planes && (int)blockIdx.y >= args.plane[i].first_strip;
    const CmLinearPlane &plane = args.plane[p];
    const int lane = (int)threadIdx.x % 32;
    const int left = (int)(blockIdx.x * CM_LINEAR_THREADS + threadIdx.x) * bytes;
    if (left - lane * bytes >= plane.row_bytes)
        return;

    const CmLinearStrip strip =
        reinterpret_cast<const CmLinearStrip *>(args.tables + args.strips)[blockIdx.y];
    const Taps taps = reinterpret_cast<const Taps *>(args.tables + plane.columns)[left / bytes];
    const uint2 *row_taps = reinterpret_cast<const uint2 *>(args.tables + plane.rows);
    const uint32_t held = __ldg(&row_taps[min(strip.top + lane, plane.height - 1)].y);

    Row source[Slots];
    if (plane.neutral) {
#pragma unroll
        for (int s = 0; s < Slots; s++)
            source[s] = {{neutral, neutral, neutral, neutral}};
    } else {
        const uint8_t *src = args.frame[blockIdx.z].src[p];
        Columns columns;
#pragma unroll
        for (int i = 0; i < bytes; i++) {
            columns.first[i] = src + taps.at[i].first;
            columns.second[i] = src + taps.at[i].second;
        }
#pragma unroll
        for (int s = 0; s < Slots; s++)
            source[s] = across(columns, taps, strip.row[s], plane.src_pitch);
    }

    const int count = plane.row_bytes - left;
    uint8_t *out = advance(args.frame[blockIdx.z].dst[p] + left, strip.top, plane.dst_pitch);
    const bool whole = count >= bytes && ((uintptr_t)out | plane.dst_pitch) % bytes == 0;
    if (__all_sync(~0u, whole))
        walk_down<Slots, true>(strip, source, held, out, plane.dst_pitch, count);
    else
        walk_down<Slots, false>(strip, source, held, out, plane.dst_pitch, count);
}

} // namespace linear

/* The bound allows the registers that it takes to have most of a strip's loads in flight. */
extern "C" __global__ void __launch_bounds__(CM_LINEAR_THREADS, 640 / CM_LINEAR_THREADS)
    scale_linear(const __grid_constant__ CmLinearArgs args)
{
    linear::run<CM_LINEAR_SLOTS>(args);
}

extern "C" __global__ void __launch_bounds__(CM_LINEAR_THREADS)
    scale_linear_sparse(const __grid_constant__ CmLinearArgs args)
{
    linear::run<CM_LINEAR_SPARSE_SLOTS>(args);
}
