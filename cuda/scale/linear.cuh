/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Nearest and two-tap bilinear scaling of 8-bit planes, with the rounding of cv2.resize.
 *
 * A row is treated as plain bytes, whatever its channels. A thread first interpolates across all
 * source rows of its strip, with loads that do not wait for one another, and then walks down the
 * strip's output rows in registers. */
#pragma once

#include "core/address.cuh"
#include "scale/bounds.cuh"
#include "scale/linear_args.h"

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

/* Reads each tap on its own. */
struct ByteReader {
    const Taps &taps;
    const uint8_t *first[bytes], *second[bytes]; /* in the source's first row */

    __device__ ByteReader(const Taps &own, const uint8_t *src) : taps(own)
    {
#pragma unroll
        for (int i = 0; i < bytes; i++) {
            first[i] = src + taps.at[i].first;
            second[i] = src + taps.at[i].second;
        }
    }

    __device__ Row across(uint32_t row, uint32_t pitch) const
    {
        Row result;
#pragma unroll
        for (int i = 0; i < bytes; i++)
            result.at[i] = cm_linear_across(__ldg(advance(first[i], row, pitch)),
                                            __ldg(advance(second[i], row, pitch)),
                                            taps.at[i].first_weight, taps.at[i].second_weight);
        return result;
    }
};

/* Reads two aligned words and picks the taps from them, where a small ratio keeps them that close.
 */
struct WordReader {
    const uint32_t *words; /* in the source's first row */
    uint32_t pick[2] = {}, weights[bytes];
    bool reaches; /* all taps, and nothing beyond the row */

    __device__ WordReader(const Taps &taps, const uint8_t *src, const CmLinearPlane &plane)
    {
        int start = plane.src_row_bytes - 8;
#pragma unroll
        for (int i = 0; i < bytes; i++)
            start = min(start, (int)taps.at[i].first);
        start &= -4;
        words = reinterpret_cast<const uint32_t *>(src + start);

        uint32_t places = 0;
#pragma unroll
        for (int i = 0; i < bytes; i++) {
            const CmLinearTap tap = taps.at[i];
            weights[i] = tap.first_weight | (uint32_t)tap.second_weight << 16;
            pick[i / 2] |= ((tap.first - start) | (tap.second - start) << 4) << (i % 2 * 8);
            places |= (tap.first - start) | (tap.second - start);
        }
        reaches = places < 8 && start >= 0 && ((uintptr_t)src | plane.src_pitch) % 4 == 0;
    }

    __device__ Row across(uint32_t row, uint32_t pitch) const
    {
        const uint32_t *in = advance(words, row, pitch);
        const uint32_t low = __ldg(in), high = __ldg(in + 1);
        Row result;
#pragma unroll
        for (int i = 0; i < bytes; i += 2) {
            const uint32_t pairs = __byte_perm(low, high, pick[i / 2]);
            result.at[i] = __dp2a_lo(weights[i], pairs, 0U) >> 4;
            result.at[i + 1] = __dp2a_hi(weights[i + 1], pairs, 0U) >> 4;
        }
        return result;
    }
};

/* sum + floor(value * weight). Small integers have the bits of subnormal floats, whose spacing is
 * even, so one multiply-add that rounds down does it. */
CM_INLINE uint32_t add_weighed(uint32_t sum, uint32_t value, float weight)
{
    return __float_as_uint(__fmaf_rd(__uint_as_float(value), weight, __uint_as_float(sum)));
}

CM_INLINE uint32_t down(const Row &upper, const Row &lower, float2 weights)
{
    uint32_t sum[bytes];
#pragma unroll
    for (int i = 0; i < bytes; i++)
        sum[i] = add_weighed(add_weighed(2, upper.at[i], weights.x), lower.at[i], weights.y);
    return __byte_perm(__byte_perm(sum[0], sum[1], 0x5410) >> 2,
                       __byte_perm(sum[2], sum[3], 0x5410) >> 2, 0x6420);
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
    const float2 own = {(float)(held & 0xffff) / 65536, (float)(held >> 16) / 65536};
    const auto weights_of = [&](int y) {
        return make_float2(__shfl_sync(~0u, own.x, y), __shfl_sync(~0u, own.y, y));
    };
    int y = 0;
    float2 weights = weights_of(0);
#pragma unroll
    for (int s = 0; s < Slots; s++) {
        const Row &lower = source[s + 1 < Slots ? s + 1 : s];
#pragma unroll 1
        for (; y < strip.end[s]; y++, out += pitch) {
            const uint32_t word = down(source[s], lower, weights);
            weights = weights_of(y + 1);
            store<Whole>(out, word, count);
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
    const auto read_with = [&](const auto &reader) {
#pragma unroll
        for (int s = 0; s < Slots; s++)
            source[s] = reader.across(strip.row[s], plane.src_pitch);
    };
    const uint8_t *src = args.frame[blockIdx.z].src[p];
    const WordReader words(taps, src, plane);
    if (plane.neutral) {
#pragma unroll
        for (int s = 0; s < Slots; s++)
            source[s] = {{neutral, neutral, neutral, neutral}};
    } else if (Slots > CM_LINEAR_SPARSE_SLOTS && __all_sync(~0u, words.reaches)) {
        read_with(words);
    } else {
        read_with(ByteReader(taps, src));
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

/* The bounds allow the registers that it takes to have most of a strip's loads in flight. */
extern "C" __global__ void __launch_bounds__(CM_LINEAR_THREADS, 640 / CM_LINEAR_THREADS)
    scale_linear(const __grid_constant__ CmLinearArgs args)
{
    linear::run<CM_LINEAR_SLOTS>(args);
}

extern "C" __global__ void __launch_bounds__(CM_LINEAR_THREADS, CM_BLOCKS_THAT_FIT(12))
    scale_linear_sparse(const __grid_constant__ CmLinearArgs args)
{
    linear::run<CM_LINEAR_SPARSE_SLOTS>(args);
}
