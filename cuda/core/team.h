/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For a kernel that is written once, as a series of passes over a small picture.
 *
 * On a GPU a team of threads shares each pass, and a barrier separates it from the next. The team
 * is a cluster of blocks from Hopper on, and the first block of the grid before. In the twin the
 * team is one thread, and the passes are loops that the compiler vectorises.
 *
 * The turns of a loop have to be independent, and all threads have to reach each barrier. */
#pragma once

#include "core/common.h"

#define CM_TEAM_BLOCKS 8
#define CM_TEAM_THREADS 1024 /* in a block, at most */

#ifdef __CUDACC__

#if __CUDA_ARCH__ >= 900
#define CM_TEAM_KERNEL __cluster_dims__(CM_TEAM_BLOCKS, 1, 1) __launch_bounds__(CM_TEAM_THREADS)
#define CM_TEAM_WIDTH CM_TEAM_BLOCKS
#else
#define CM_TEAM_KERNEL __launch_bounds__(CM_TEAM_THREADS)
#define CM_TEAM_WIDTH 1
#endif
#define CM_TEAM_SIZE (CM_TEAM_WIDTH * (int)blockDim.x)
#define CM_ROW_LANES 32
#define CM_INDEPENDENT
#define CM_UNROLLED _Pragma("unroll")

CM_INLINE bool cm_in_team(void)
{
    return blockIdx.x < CM_TEAM_WIDTH;
}

CM_INLINE int cm_team_lane(void)
{
    return (int)threadIdx.x % CM_ROW_LANES;
}

/* Consecutive warps are in different blocks, so that a short loop uses them all. */
CM_INLINE int cm_team_warp(void)
{
    return (int)(threadIdx.x / CM_ROW_LANES * CM_TEAM_WIDTH + blockIdx.x);
}

CM_INLINE void cm_team_sync(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
#else
    __syncthreads();
#endif
}

/* Between two loops over one row. */
CM_INLINE void cm_row_sync(void)
{
    __syncwarp();
}

CM_INLINE void cm_team_add(int32_t *total, int32_t value)
{
    if (value != 0)
        atomicAdd(total, value);
}

CM_INLINE void cm_team_min(int32_t *least, int32_t value)
{
    atomicMin(least, value);
}

CM_INLINE bool cm_team_replace(int32_t *at, int32_t expected, int32_t value)
{
    return atomicCAS(at, expected, value) == expected;
}

#else

#define CM_TEAM_SIZE 1
#define CM_ROW_LANES 1
#define CM_UNROLLED _Pragma("GCC unroll 16")
#ifdef __clang__
#define CM_INDEPENDENT
#else
#define CM_INDEPENDENT _Pragma("GCC ivdep")
#endif

CM_INLINE int cm_team_lane(void)
{
    return 0;
}

CM_INLINE int cm_team_warp(void)
{
    return 0;
}

CM_INLINE void cm_team_sync(void)
{
}

CM_INLINE void cm_row_sync(void)
{
}

CM_INLINE void cm_team_add(int32_t *total, int32_t value)
{
    *total += value;
}

CM_INLINE void cm_team_min(int32_t *least, int32_t value)
{
    *least = cm_min(*least, value);
}

CM_INLINE bool cm_team_replace(int32_t *at, int32_t expected, int32_t value)
{
    if (*at != expected)
        return false;
    *at = value;
    return true;
}

#endif

CM_INLINE int cm_team_rank(void)
{
    return cm_team_warp() * CM_ROW_LANES + cm_team_lane();
}

/* The one thread that decides for the team. */
CM_INLINE bool cm_team_leads(void)
{
    return cm_team_rank() == 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare

/* The whole team shares these turns. */
#define CM_EACH(i, count)                                                                          \
    for (int i = cm_team_rank(), i##_end = (count); i < i##_end; i += CM_TEAM_SIZE)

/* A warp takes a row, and shares the turns of the two loops below. */
#define CM_EACH_ROW(y, count)                                                                      \
    for (int y = cm_team_warp(), y##_end = (count); y < y##_end; y += CM_TEAM_SIZE / CM_ROW_LANES)

/* Its turns may add to a total. */
#define CM_EACH_IN_ROW(x, first, end)                                                              \
    for (int x = (first) + cm_team_lane(), x##_end = (end); x < x##_end; x += CM_ROW_LANES)

/* No turn reads what another writes. */
#define CM_ALONG_ROW(x, first, end)                                                                \
    CM_INDEPENDENT                                                                                 \
    CM_EACH_IN_ROW (x, first, end)

// NOLINTEND(bugprone-macro-parentheses)
