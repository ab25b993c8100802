/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Nearest and bilinear scaling of packed RGB, with a thread or two for each pixel.
 *
 * These launches are so short that the general kernels' choices of plane, channels and taps take a
 * tenth of their time. Here each is a constant. */
#pragma once

#include "scale/filter_common.cuh"
#include "scale/rgb_args.h"

namespace rgb
{

/* Where a thread reads and writes. */
struct Place {
    CmRgbTap column, row;
    const uint8_t *line[2]; /* the source's upper and lower row */
    uint8_t *out;
};

/* An 8-bit pixel is a word, whose top byte means nothing if it has three channels. Loads are marked
 * as streaming, which measures 0.3 us faster. */
template <int Bytes> CM_INLINE uint32_t load(const CmRgbArgs &args, const uint8_t *line, uint32_t x)
{
    const uint8_t *at = advance(line, x, Bytes);
    if (Bytes == 4 && args.aligned)
        return __ldcs(reinterpret_cast<const uint32_t *>(at));
    uint32_t pixel = 0;
#pragma unroll
    for (int c = 0; c < Bytes; c++)
        pixel |= (uint32_t)__ldcs(at + c) << (8 * c);
    return pixel;
}

/* Takes both 3-byte pixels of each row from two or three aligned words, if those are in the row. */
CM_INLINE bool load_from_words(const CmRgbArgs &args, const Place &place, uint32_t (&pixel)[2][2])
{
    const int first = place.column.first * 3, lead = (int)((uintptr_t)(place.line[0] + first) % 4);
    const int start = first - lead;
    if (start < 0 || start + 12 > args.src_row_bytes || args.src_pitch % 4 != 0)
        return false;
    uint32_t word[2][3];
#pragma unroll
    for (int r = 0; r < 2; r++) {
        const uint32_t *in = reinterpret_cast<const uint32_t *>(advance(place.line[r], start, 1));
#pragma unroll
        for (int i = 0; i < 3; i++)
            word[r][i] = i < 2 || lead == 3 ? __ldcs(in + i) : 0;
    }
#pragma unroll
    for (int r = 0; r < 2; r++) {
        pixel[r][0] = __funnelshift_r(word[r][0], word[r][1], 8 * lead);
        pixel[r][1] =
            __funnelshift_r(pixel[r][0], __funnelshift_r(word[r][1], word[r][2], 8 * lead),
                            24 * (place.column.second - place.column.first));
    }
    return true;
}

template <int Bytes> CM_INLINE uint32_t bilinear(const CmRgbArgs &args, const Place &place)
{
    uint32_t pixel[2][2];
    if (Bytes == 4 || !load_from_words(args, place, pixel)) {
#pragma unroll
        for (int r = 0; r < 2; r++) {
            pixel[r][0] = load<Bytes>(args, place.line[r], place.column.first);
            pixel[r][1] = load<Bytes>(args, place.line[r], place.column.second);
        }
    }
    uint32_t result = 0;
#pragma unroll
    for (int c = 0; c < Bytes; c++) {
        /* cm_linear_across(), as one dot product. */
        const auto across = [&](int r) {
            const uint32_t pairs = __byte_perm(pixel[r][0], pixel[r][1], c < 2 ? 0x5140 : 0x7362);
            return (c % 2 ? __dp2a_hi(place.column.weights, pairs, 0U)
                          : __dp2a_lo(place.column.weights, pairs, 0U)) >>
                   4;
        };
        result |= (uint32_t)cm_linear_down(across(0), across(1), place.row.weights & 0xffff,
                                           place.row.weights >> 16)
                  << (8 * c);
    }
    return result;
}

template <int Bytes, int Taps> CM_INLINE void scale(const CmRgbArgs &args, const Place &place)
{
    const uint32_t pixel = Taps == 1 ? load<Bytes>(args, place.line[0], place.column.first)
                                     : bilinear<Bytes>(args, place);
    if (Bytes == 4 && args.aligned) {
        *reinterpret_cast<uint32_t *>(place.out) = pixel;
        return;
    }
#pragma unroll
    for (int c = 0; c < Bytes; c++)
        place.out[c] = (uint8_t)(pixel >> (8 * c));
}

template <bool Aligned, int Channels>
CM_INLINE void store_deep(uint8_t *out, const Packed<uint16_t, Channels> &samples)
{
    if constexpr (Aligned) {
        *reinterpret_cast<Packed<uint16_t, Channels> *>(out) = samples;
    } else {
#pragma unroll
        for (int c = 0; c < Channels; c++)
            reinterpret_cast<uint16_t *>(out)[c] = samples.at[c];
    }
}

template <int Taps, bool Aligned> CM_INLINE void scale_deep(const Place &place)
{
    using Pixel = Packed<uint16_t, 4>;
    const auto at = [&](int r, uint32_t x) {
        return load_pixel<uint16_t, 4, Aligned>(advance(place.line[r], x, sizeof(Pixel)));
    };
    Pixel pixel = at(0, place.column.first);
    if constexpr (Taps == 2) {
        const Pixel right = at(0, place.column.second), below = at(1, place.column.first),
                    opposite = at(1, place.column.second);
#pragma unroll
        for (int c = 0; c < 4; c++)
            pixel.at[c] = cm_rgb_deep(pixel.at[c], right.at[c], below.at[c], opposite.at[c],
                                      place.column, place.row);
    }
    store_deep<Aligned>(place.out, pixel);
}

CM_INLINE CmRgbTap tap_at(const CmRgbArgs &args, uint32_t table, uint32_t index)
{
    const uint2 words = __ldg(reinterpret_cast<const uint2 *>(args.tables + table) + index);
    return {(uint16_t)words.x, (uint16_t)(words.x >> 16), words.y};
}

template <int Bytes, int Taps> CM_INLINE void run(const CmRgbArgs &args)
{
    const uint32_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if ((int)x >= args.width)
        return;
    const CmRgbTap column = tap_at(args, args.columns, x), row = tap_at(args, args.rows, y);
    const uint8_t *src = args.frame[blockIdx.z].src;
    uint8_t *dst = args.frame[blockIdx.z].dst;
    const Place place = {
        column,
        row,
        {advance(src, row.first, args.src_pitch), advance(src, row.second, args.src_pitch)},
        advance(advance(dst, x, Bytes), y, args.dst_pitch)};

    if constexpr (Bytes < 8)
        scale<Bytes, Taps>(args, place);
    else if (args.aligned)
        scale_deep<Taps, true>(place);
    else
        scale_deep<Taps, false>(place);
}

/* Two channels to a word. */
template <bool Aligned> CM_INLINE uint2 load_deep(const uint8_t *at)
{
    if (Aligned)
        return __ldcs(reinterpret_cast<const uint2 *>(at));
    const uint16_t *sample = reinterpret_cast<const uint16_t *>(at);
    return {sample[0] | (uint32_t)sample[1] << 16, sample[2] | (uint32_t)sample[3] << 16};
}

/* Two lanes load a window's row together, so memory is asked for it once. Each ends up with two
 * channels. Beyond the picture's edge they make its last pixel again. */
template <bool Aligned> CM_INLINE void run_paired(const CmRgbArgs &args)
{
    constexpr int bytes = sizeof(uint2);
    const uint32_t half = blockIdx.x * blockDim.x + threadIdx.x, x = half / 2, y = blockIdx.y;
    const bool second = half % 2;
    const CmRgbTap column = tap_at(args, args.columns, min((int)x, args.width - 1));
    const CmRgbTap row = tap_at(args, args.rows, y);
    const CmRgbFrame &frame = args.frame[blockIdx.z];
    const uint8_t *top = advance(frame.src, second ? column.second : column.first, bytes);
    const uint2 pixel[2] = {load_deep<Aligned>(advance(top, row.first, args.src_pitch)),
                            load_deep<Aligned>(advance(top, row.second, args.src_pitch))};
    uint32_t left[2], right[2];
#pragma unroll
    for (int r = 0; r < 2; r++) {
        const uint32_t traded = __shfl_xor_sync(~0u, second ? pixel[r].x : pixel[r].y, 1);
        left[r] = second ? traded : pixel[r].x;
        right[r] = second ? pixel[r].y : traded;
    }
    if ((int)x >= args.width)
        return;
    Packed<uint16_t, 2> result;
#pragma unroll
    for (int c = 0; c < 2; c++) {
        const auto of = [&](uint32_t word) { return (uint16_t)(word >> (16 * c)); };
        result.at[c] =
            cm_rgb_deep(of(left[0]), of(right[0]), of(left[1]), of(right[1]), column, row);
    }
    uint8_t *out = advance(advance(frame.dst, half, sizeof result), y, args.dst_pitch);
    store_deep<Aligned>(out, result);
}

} // namespace rgb

#define CM_RGB_KERNEL(name, bytes, taps)                                                           \
    extern "C" __global__ void __launch_bounds__(CM_RGB_THREADS)                                   \
        name(const __grid_constant__ CmRgbArgs args)                                               \
    {                                                                                              \
        rgb::run<bytes, taps>(args);                                                               \
    }

CM_RGB_KERNEL(scale_rgb24_nearest, 3, 1)
CM_RGB_KERNEL(scale_rgb24_bilinear, 3, 2)
CM_RGB_KERNEL(scale_rgb32_nearest, 4, 1)
CM_RGB_KERNEL(scale_rgb32_bilinear, 4, 2)
CM_RGB_KERNEL(scale_rgb64_nearest, 8, 1)
CM_RGB_KERNEL(scale_rgb64_bilinear, 8, 2)

extern "C" __global__ void __launch_bounds__(CM_RGB_THREADS)
    scale_rgb64_paired(const __grid_constant__ CmRgbArgs args)
{
    if (args.aligned)
        rgb::run_paired<true>(args);
    else
        rgb::run_paired<false>(args);
}
