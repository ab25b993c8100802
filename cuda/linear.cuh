/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Nearest and two-tap bilinear scaling of 8-bit planes, with the rounding of cv2.resize.
 *
 * A row is treated as plain bytes, whatever its channels. A thread first interpolates across all
 * source rows of its strip, with loads that do not wait for one another, and then walks down the
 * strip's output rows in registers. */
#pragma once

#include "linear_args.h"

namespace linear
{

constexpr int bytes = CM_LINEAR_THREAD_BYTES;

struct alignas(16) Taps {
    CmLinearTap at[bytes];
};

struct Row {
    uint32_t at[bytes];
};

CM_INLINE Row across(const uint8_t *row, const Taps &taps)
{
    Row result;
#pragma unroll
    for (int i = 0; i < bytes; i++) {
        const CmLinearTap &tap = taps.at[i];
        result.at[i] = cm_linear_across(__ldg(row + tap.first), __ldg(row + tap.second),
                                        tap.first_weight, tap.second_weight);
    }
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

CM_INLINE void store(uint8_t *out, uint32_t word, bool whole, int count)
{
    if (whole) {
        *reinterpret_cast<uint32_t *>(out) = word;
        return;
    }
#pragma unroll 1
    for (int i = 0; i < count; i++)
        out[i] = (uint8_t)(word >> (8 * i));
}

} // namespace linear

extern "C" __global__ void __launch_bounds__(CM_LINEAR_THREADS)
    scale_linear(const __grid_constant__ CmLinearArgs args)
{
    using namespace linear;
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
    const int count = min(bytes, plane.row_bytes - left);
    uint8_t *out = args.frame[blockIdx.z].dst[p] + (size_t)strip.top * plane.dst_pitch + left;
    const bool whole = count == bytes && ((uintptr_t)out | plane.dst_pitch) % bytes == 0;
    if (plane.neutral) {
        for (int y = 0; y < strip.end[CM_LINEAR_SLOTS - 1]; y++, out += plane.dst_pitch)
            store(out, 0x80808080, whole, count);
        return;
    }

    /* Each lane holds one output row's two weights for the whole warp. */
    const uint2 *row_taps = reinterpret_cast<const uint2 *>(args.tables + plane.rows);
    const uint32_t held = __ldg(&row_taps[min(strip.top + lane, plane.height - 1)].y);
    const Taps taps = reinterpret_cast<const Taps *>(args.tables + plane.columns)[left / bytes];
    Row source[CM_LINEAR_SLOTS];
#pragma unroll
    for (int s = 0; s < CM_LINEAR_SLOTS; s++)
        source[s] =
            across(args.frame[blockIdx.z].src[p] + strip.row[s] * (uint32_t)plane.src_pitch, taps);

    int y = 0;
#pragma unroll
    for (int s = 0; s < CM_LINEAR_SLOTS; s++) {
        const Row &lower = source[s + 1 < CM_LINEAR_SLOTS ? s + 1 : s];
#pragma unroll 1
        for (; y < strip.end[s]; y++, out += plane.dst_pitch) {
            const uint32_t weights = __shfl_sync(~0u, held, y);
            store(out, down(source[s], lower, weights & 0xffff, weights >> 16), whole, count);
        }
    }
}
