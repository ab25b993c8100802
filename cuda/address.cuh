/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common.h"

/* base + count * step bytes, in one instruction. Left alone, the compiler shares the product and
 * spends two on each address. */
template <typename T> CM_INLINE T *advance(T *base, uint32_t count, uint32_t step)
{
    T *result = nullptr;
    asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(result) : "r"(count), "r"(step), "l"(base));
    __builtin_assume(__isGlobal(result));
    return result;
}
