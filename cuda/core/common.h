/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small definitions that C and CUDA sources share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function that both a kernel and its twin compile. */
#ifdef __CUDACC__
#define CM_INLINE static __device__ __forceinline__
#else
#define CM_INLINE static inline __attribute__((always_inline, unused))
#endif

/* Has the compiler make a second copy of a twin's loop for processors with AVX2. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define CM_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define CM_VECTORISED
#endif

/* The most frames that one launch takes. */
#define CM_MAX_BATCH 16

#define CM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

CM_INLINE int cm_min(int a, int b)
{
    return a < b ? a : b;
}

CM_INLINE int cm_max(int a, int b)
{
    return a > b ? a : b;
}

CM_INLINE int cm_clamp(int value, int low, int high)
{
    return cm_min(cm_max(value, low), high);
}

CM_INLINE int cm_div_up(int value, int divisor)
{
    return (value + divisor - 1) / divisor;
}

CM_INLINE size_t cm_align(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Where part `part` begins when `total` items are cut into `parts` nearly equal runs. */
CM_INLINE int cm_part_start(int total, int part, int parts)
{
    return (int)((int64_t)total * part / parts);
}
