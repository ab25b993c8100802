/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/common.h"

/* base + count * step bytes in global memory, as one multiply-add. The empty statement hides what
 * `base` is a sum of; the compiler would regroup that and spend three instructions. */
template <typename T> CM_INLINE T *advance(T *base, uint32_t count, uint32_t step)
{
    asm("" : "+l"(base));
    __builtin_assume(__isGlobal(base));
    return (T *)((const char *)base + (uint64_t)count * step);
}
