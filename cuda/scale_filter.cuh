/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling by a separable filter of any length.
 *
 * The vertical step comes first, because it reads whole source rows with wide, independent loads
 * and leaves the horizontal step only one row to work on, in shared memory. */
#pragma once

#include "scale_args.h"

namespace filter
{

constexpr int bytes = CM_FILTER_THREAD_BYTES;

/* Adds weight * byte to each of four sums. The dot product takes the byte out of its word free. */
CM_INLINE void accumulate(int *sum, uint32_t word, int weight)
{
    const int low = weight & 0xffff, high = (int)((uint32_t)weight << 16);
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum[0]) : "r"(low), "r"(word));
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum[1]) : "r"(high), "r"(word));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum[2]) : "r"(low), "r"(word));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum[3]) : "r"(high), "r"(word));
}

/* The vertical step of output row `y` for the thread's source bytes, from `left` on. */
CM_INLINE void down(const CmScalePlane &plane, const uint8_t *src, int y, int left, int *values)
{
    const CmFilterAxis &rows = plane.rows;
    const int32_t *weights = rows.weights + (size_t)y * rows.taps;
    const uint8_t *in = src + (size_t)__ldg(rows.starts + y) * plane.src_pitch + left;
    const int count = plane.src_row_bytes - left;
    int sum[bytes] = {};

    if (count >= bytes && ((uintptr_t)in | plane.src_pitch) % bytes == 0) {
#pragma unroll 4
        for (int t = 0; t < rows.taps; t++, in += plane.src_pitch) {
            const uint4 words = __ldg(reinterpret_cast<const uint4 *>(in));
            const int weight = __ldg(weights + t);
            accumulate(sum, words.x, weight);
            accumulate(sum + 4, words.y, weight);
            accumulate(sum + 8, words.z, weight);
            accumulate(sum + 12, words.w, weight);
        }
    } else {
#pragma unroll 1
        for (int t = 0; t < rows.taps; t++, in += plane.src_pitch) {
            const int weight = __ldg(weights + t);
#pragma unroll
            for (int i = 0; i < bytes; i++)
                sum[i] += i < count ? weight * __ldg(in + i) : 0;
        }
    }
#pragma unroll
    for (int i = 0; i < bytes; i++)
        values[i] = cm_filter_narrow(sum[i], rows.bits);
}

} // namespace filter

extern "C" __global__ void __launch_bounds__(CM_FILTER_THREADS)
    scale_filter(const __grid_constant__ CmScaleArgs args)
{
    using namespace filter;
    __shared__ __align__(16) int values[CM_FILTER_SPAN];

    const int p = cm_scale_plane_of_block(&args, (int)blockIdx.x);
    const CmScalePlane &plane = args.plane[p];
    const CmFilterAxis &columns = plane.columns;
    const int thread = (int)threadIdx.x, channels = plane.channels;
    const int block = (int)blockIdx.x - plane.first_block, y = block / plane.blocks_across;
    const int left = block % plane.blocks_across * plane.block_columns;
    const int width = min(plane.block_columns, plane.dst_row_bytes / channels - left);
    uint8_t *out =
        args.frame[blockIdx.y].dst[p] + (size_t)y * plane.dst_pitch + (size_t)left * channels;
    if (plane.neutral) {
        for (int i = thread; i < width * channels; i += CM_FILTER_THREADS)
            out[i] = 128;
        return;
    }

    const int begin = __ldg(columns.starts + left) * channels / bytes * bytes;
    const int end = (__ldg(columns.starts + left + width - 1) + columns.taps) * channels;
    int64_t sum[CM_FILTER_THREAD_OUTPUTS] = {};
    /* More than one round only when a single window is longer than the span. */
    for (int span = begin; span < end; span += CM_FILTER_SPAN) {
        if (span != begin)
            __syncthreads();
        if (span + thread * bytes < end)
            down(plane, args.frame[blockIdx.y].src[p], y, span + thread * bytes,
                 &values[thread * bytes]);
        __syncthreads();

#pragma unroll
        for (int k = 0; k < CM_FILTER_THREAD_OUTPUTS; k++) {
            const int i = k * CM_FILTER_THREADS + thread;
            if (i >= width * channels)
                break;
            const int x = left + i / channels;
            const int32_t *weights = columns.weights + (size_t)x * columns.taps;
            const int first = __ldg(columns.starts + x) * channels + i % channels - span;
            const int from = first >= 0 ? 0 : cm_div_up(-first, channels);
            const int to = min(columns.taps, cm_div_up(max(CM_FILTER_SPAN - first, 0), channels));
            for (int t = from; t < to; t++)
                sum[k] += (int64_t)__ldg(weights + t) * values[first + t * channels];
        }
    }

#pragma unroll
    for (int k = 0; k < CM_FILTER_THREAD_OUTPUTS; k++) {
        const int i = k * CM_FILTER_THREADS + thread;
        if (i < width * channels)
            out[i] = cm_filter_finish(sum[k], plane.expand_range);
    }
}
