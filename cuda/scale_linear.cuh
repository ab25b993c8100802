/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Nearest and two-tap bilinear scaling, with the rounding of cv2.resize.
 *
 * A row is treated as plain bytes, whatever its channels. A thread walks down a strip of output
 * rows and keeps the two source rows that it has already interpolated across. */
#pragma once

#include "scale_args.h"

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

extern "C" __global__ void __launch_bounds__(CM_LINEAR_BLOCK_X *CM_LINEAR_BLOCK_Y)
    scale_linear(const __grid_constant__ CmScaleArgs args)
{
    using namespace linear;
    const int p = cm_scale_plane_of_block(&args, (int)blockIdx.x);
    const CmScalePlane &plane = args.plane[p];
    const unsigned block = blockIdx.x - plane.first_block;
    const int left = (int)(block % plane.blocks_across * CM_LINEAR_BLOCK_X + threadIdx.x) * bytes;
    const int top =
        (int)(block / plane.blocks_across * CM_LINEAR_BLOCK_Y + threadIdx.y) * plane.strip_rows;
    const int bottom = min(top + plane.strip_rows, plane.dst_rows);
    const int count = min(bytes, plane.dst_row_bytes - left);
    if (count <= 0 || top >= bottom)
        return;

    uint8_t *out = args.frame[blockIdx.y].dst[p] + (size_t)top * plane.dst_pitch + left;
    const bool whole = count == bytes && ((uintptr_t)out | plane.dst_pitch) % bytes == 0;
    if (plane.neutral) {
        for (int y = top; y < bottom; y++, out += plane.dst_pitch)
            store(out, 0x80808080, whole, count);
        return;
    }

    const uint8_t *src = args.frame[blockIdx.y].src[p];
    const Taps taps = *reinterpret_cast<const Taps *>(plane.linear_columns + left);
    const uint2 *row_taps = reinterpret_cast<const uint2 *>(plane.linear_rows);
    Row upper = {}, lower = {};
    uint32_t held = UINT32_MAX; /* the numbers of the two rows, packed as in a tap */
#pragma unroll 1
    for (int y = top; y < bottom; y++, out += plane.dst_pitch) {
        const uint2 tap = __ldg(row_taps + y);
        if (tap.x != held) {
            const uint32_t first = tap.x & 0xffff, second = tap.x >> 16;
            upper =
                first == held >> 16 ? lower : across(src + (size_t)first * plane.src_pitch, taps);
            lower = across(src + (size_t)second * plane.src_pitch, taps);
            held = tap.x;
        }
        store(out, down(upper, lower, tap.y & 0xffff, tap.y >> 16), whole, count);
    }
}
