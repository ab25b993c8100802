/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exact sums of products on the tensor cores, which multiply bytes and add them up in 32 bits.
 *
 * A warp multiplies A, of 16 by 32, with B, of 32 by 8. Lane 4g + t has rows g and g + 8 of A and
 * column g of B, each at 8 of the 32 places of the sum. Of the result it gets rows g and g + 8, at
 * columns 2t and 2t + 1. The order of a sum is free, so a lane may fill its places with any terms
 * that A and B agree on. */
#pragma once

#include "core/common.h"

namespace products
{

struct A {
    uint32_t upper[2], lower[2]; /* rows g and g + 8 */
};

struct B {
    uint32_t at[2];
};

struct Sums {
    int upper[2], lower[2];
};

/* Turing multiplies a quarter at a time. Its PTX serves the cards that are newer than the toolkit.
 */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define CM_MULTIPLY_QUARTER(types, sums, a, b)                                                     \
    asm("mma.sync.aligned.m8n8k16.row.col.s32." types ".s32 {%0, %1}, {%2}, {%3}, {%0, %1};"       \
        : "+r"((sums)[0]), "+r"((sums)[1])                                                         \
        : "r"(a), "r"(b))
#define CM_MULTIPLY(types)                                                                         \
    for (int half = 0; half < 2; half++) {                                                         \
        CM_MULTIPLY_QUARTER(types, sums.upper, a.upper[half], b.at[half]);                         \
        CM_MULTIPLY_QUARTER(types, sums.lower, a.lower[half], b.at[half]);                         \
    }
#else
#define CM_MULTIPLY(types)                                                                         \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 {%0, %1, %2, %3}, "                   \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+r"(sums.upper[0]), "+r"(sums.upper[1]), "+r"(sums.lower[0]), "+r"(sums.lower[1])       \
        : "r"(a.upper[0]), "r"(a.lower[0]), "r"(a.upper[1]), "r"(a.lower[1]), "r"(b.at[0]),        \
          "r"(b.at[1]));
#endif

template <bool SignedA, bool SignedB> CM_INLINE void add(Sums &sums, const A &a, const B &b)
{
    if constexpr (SignedA && SignedB) {
        CM_MULTIPLY("s8.s8")
    } else if constexpr (SignedA) {
        CM_MULTIPLY("s8.u8")
    } else if constexpr (SignedB) {
        CM_MULTIPLY("u8.s8")
    } else {
        CM_MULTIPLY("u8.u8")
    }
}

/* For weights of three digits times numbers of two, which B holds side by side. The products are
 * sorted by their power of 256: `low` makes the sums for 0 and 1, and `high` those for 2 and 3. */
struct WideWeights {
    A low, high;

    /* Each word has a weight's digits, as cm_signed_digits() gives them. */
    __device__ explicit WideWeights(uint4 four)
    {
        set(0, four.x, four.y);
        set(1, four.z, four.w);
    }

    __device__ void set(int half, uint32_t first, uint32_t second)
    {
        low.upper[half] = __byte_perm(first, second, 0x7430);
        low.lower[half] = __byte_perm(first, second, 0x4501);
        high.upper[half] = __byte_perm(first, second, 0x5612);
        high.lower[half] = __byte_perm(first, second, 0x6723);
    }
};

} // namespace products
