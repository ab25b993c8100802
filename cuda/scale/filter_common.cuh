/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the kernels that scale by tables of weights share. */
#pragma once

#include "core/address.cuh"
#include "scale/bounds.cuh"
#include "scale/filter_args.h"

/* The types of a vertical sum, and of its value with CM_FILTER_MIDDLE_BITS. */
template <typename Sample> struct Widths {
    using Sum = int32_t;
    using Middle = int16_t;
};

template <> struct Widths<uint16_t> {
    using Sum = int64_t;
    using Middle = int32_t;
};

template <typename Sample> using Sum = typename Widths<Sample>::Sum;
template <typename Sample> using Middle = typename Widths<Sample>::Middle;

CM_INLINE void add_product(int32_t &sum, int a, int b)
{
    sum += a * b;
}

/* Seeing that `b` is not negative, the compiler would choose a longer, mixed multiplication. */
CM_INLINE void add_product(int64_t &sum, int a, int b)
{
    asm("" : "+r"(b));
    sum += (int64_t)a * b;
}

CM_INLINE int middle(int32_t sum, int bits)
{
    return cm_filter_middle(sum, bits);
}

CM_INLINE int middle(int64_t sum, int bits)
{
    return cm_filter_middle_deep(sum);
}

/* Of the block. */
CM_INLINE int index_of_pass(const CmFilterArgs &args)
{
    return args.n_passes > 1 && (int)blockIdx.y >= args.pass[1].first_block_row;
}

/* A pixel that is loaded or stored at once, where its size is a power of two. */
template <typename Sample, int Channels>
struct alignas(Channels == 3 ? sizeof(Sample) : Channels * sizeof(Sample)) Packed {
    Sample at[Channels];
};

template <typename Sample, int Channels, bool Aligned>
CM_INLINE Packed<Sample, Channels> load_pixel(const uint8_t *address)
{
    Packed<Sample, Channels> pixel;
    if constexpr (Aligned) {
        pixel = *reinterpret_cast<const Packed<Sample, Channels> *>(address);
    } else {
#pragma unroll
        for (int c = 0; c < Channels; c++)
            pixel.at[c] = reinterpret_cast<const Sample *>(address)[c];
    }
    return pixel;
}

/* Whether the pass is direct, and its pixels are aligned for Packed. */
template <typename Sample>
CM_INLINE bool is_direct(const CmFilterPass &pass, const CmScaleFrame &frame)
{
    const CmFilterSource &source = pass.source[0];
    const CmFilterOutput &output = pass.output[0];
    const uint32_t bits = (uint32_t)(uintptr_t)frame.src[source.plane] |
                          (uint32_t)(uintptr_t)frame.dst[output.plane] | source.pitch |
                          output.pitch;
    return pass.direct_weight != 0 &&
           (source.channels == 3 || (bits & (source.channels * sizeof(Sample) - 1)) == 0);
}

/* What cm_filter_store() comes to in a direct pass. */
template <typename Sample, int Channels>
CM_INLINE void store_direct(const CmFilterArgs &args, const CmFilterPass &pass,
                            const CmScaleFrame &frame, int x, int y, const float *input)
{
    const CmFilterOutput &output = pass.output[0];
    Packed<Sample, Channels> pixel;
#pragma unroll
    for (int c = 0; c < Channels; c++)
        pixel.at[c] =
            (Sample)cm_filter_sample(&args, output.constant + pass.direct_weight * input[c]);
    reinterpret_cast<Packed<Sample, Channels> *>(
        advance(frame.dst[output.plane], y, output.pitch))[x] = pixel;
}

/* Calls `function` with the number of channels as a type. */
template <int N> struct Count {
    static constexpr int value = N;
};

template <typename Function> CM_INLINE void with_channels(int channels, Function function)
{
    if (channels == 1)
        function(Count<1>());
    else if (channels == 2)
        function(Count<2>());
    else if (channels == 3)
        function(Count<3>());
    else
        function(Count<4>());
}
