/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What scale_filter and scale_gather share. */
#pragma once

#include "filter_args.h"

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

CM_INLINE int middle(int32_t sum, int bits)
{
    return cm_filter_middle(sum, bits);
}

CM_INLINE int middle(int64_t sum, int bits)
{
    return cm_filter_middle_deep(sum);
}

CM_INLINE const CmFilterPass &pass_of_block(const CmFilterArgs &args)
{
    return args.pass[args.n_passes > 1 && (int)blockIdx.y >= args.pass[1].first_block_row];
}
