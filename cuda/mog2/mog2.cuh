/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MOG2 kernels. A warp updates a tile of 32 columns by a few rows, in two steps.
 *
 * Most pixels have one mode, and it matches. First each thread takes its column through all frames
 * on that assumption, which needs few instructions and keeps many loads in flight. The pixels for
 * which it fails are left untouched and listed. Then the warp shares out the list, so that the long
 * general update runs with few idle threads. */
#pragma once

#include "mog2/mog2_args.h"
#include "mog2/pixel.cuh"

namespace mog2
{

constexpr int lanes = CM_MOG2_BLOCK_X;
constexpr int rows = CM_MOG2_TILE_ROWS;
constexpr int block_threads = lanes * CM_MOG2_BLOCK_Y;

/* Stands for a CmMog2Reader and a depth that are only known at run time. */
constexpr int any_reader = -1;

CM_INLINE void prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/* Where one pixel is in each frame. */
template <int Reader> struct Source {
    static constexpr int components = Reader == CM_MOG2_READ_GRAY ? 1 : 3;
    uint32_t offset[components];
    int raw[3] = {};

    __device__ void locate(const CmMog2Args &args, int x, int y)
    {
#pragma unroll
        for (int c = 0; c < components; c++)
            offset[c] = cm_sample_offset(&args.sampling[c], x, y);
    }

    __device__ void load(const CmMog2Args &args, const CmMog2Frame &frame)
    {
#pragma unroll
        for (int c = 0; c < components; c++)
            raw[c] = Reader == any_reader
                         ? cm_load_sample(frame.src[c] + offset[c], args.depth.bytes)
                         : __ldg(frame.src[c] + offset[c]);
    }

    __device__ void convert(const CmMog2Args &args, float (&sample)[3]) const
    {
        int value[3];
#pragma unroll
        for (int c = 0; c < 3; c++)
            value[c] = Reader == any_reader ? cm_to_8_bits(&args.depth, raw[c]) : raw[c];
        cm_mog2_convert(&args, Reader == any_reader ? args.reader : Reader, value, sample);
    }
};

/* Sets the tile's part of a plane to `value`, in every frame. */
template <int Rows>
CM_INLINE void fill(const CmMog2Args &args, uint8_t *CmMog2Frame::*plane, uint32_t pitch, int left,
                    int top, int width, int height, uint8_t value)
{
    constexpr int words_in_row = lanes / 4;
    const int x = left + (int)threadIdx.x % words_in_row * 4;
#pragma unroll
    for (int r = (int)threadIdx.x / words_in_row; r < Rows; r += 4) {
        if (x >= width || top + r >= height)
            return;
        const uint32_t offset = (top + r) * pitch + x;
#pragma unroll 1
        for (int f = 0; f < args.n_frames; f++) {
            uint8_t *out = args.frame[f].*plane + offset;
            if (x + 4 <= width && (uintptr_t)out % 4 == 0)
                *reinterpret_cast<uint32_t *>(out) = value * 0x01010101u;
            else
                for (int i = 0; i < min(4, width - x); i++)
                    out[i] = value;
        }
    }
}

/* The first step, for the column at `x`. Reads each row's state, and says which rows it finished.
 * Beyond the picture's edge it works on the last pixel again, and stores nothing. */
template <int C, int Reader>
CM_INLINE void update_lone_modes(const CmMog2Args &args, const CmMog2Schedule &schedule, int x,
                                 int top, int (&state)[rows], bool (&finished)[rows])
{
    Source<Reader> source[rows];
    Mode<C> mode[rows];
    const int column = min(x, args.width - 1);
#pragma unroll
    for (int r = 0; r < rows; r++) {
        const int y = min(top + r, args.height - 1);
        const uint32_t index = y * args.model.pitch + column;
        state[r] = args.model.state[index];
        mode[r] = mode_in_memory<C>(args, 0, index);
        source[r].locate(args, column, y);
        source[r].load(args, args.frame[0]);
        finished[r] = true;
    }

    /* The second step will want these, and would otherwise wait for memory a second time. */
#pragma unroll
    for (int r = 0; r < rows; r++) {
        const int count = state[r] & CM_MOG2_COUNT_MASK;
#pragma unroll 1
        for (int i = 0; i < (count > 1 ? count : 0); i++)
            prefetch(cm_mog2_weight(&args.model, i,
                                    min(top + r, args.height - 1) * args.model.pitch + column));
    }

#pragma unroll 1
    for (int f = 0; f < args.n_frames; f++) {
        float sample[rows][3] = {};
#pragma unroll
        for (int r = 0; r < rows; r++)
            source[r].convert(args, sample[r]);
        /* The next frame's loads run while this one is worked on. */
        if (f + 1 < args.n_frames) {
#pragma unroll
            for (int r = 0; r < rows; r++)
                source[r].load(args, args.frame[f + 1]);
        }
        const float gain[2] = {schedule.step[f].lone_gain[0], schedule.step[f].lone_gain[1]};
#pragma unroll
        for (int r = 0; r < rows; r++) {
            const float distance = distance_to(mode[r].mean, sample[r]);
            finished[r] &= distance < args.calm_threshold * mode[r].variance;
            learn(args, mode[r], sample[r], distance,
                  state[r] & CM_MOG2_WEIGHT_ONE ? gain[0] : gain[1]);
        }
    }

#pragma unroll
    for (int r = 0; r < rows; r++) {
        const int which = cm_mog2_lone_index(state[r]);
        const int next = which == 0 ? schedule.lone_state[0] : schedule.lone_state[1];
        finished[r] &= which >= 0 && next != 0 && x < args.width && top + r < args.height;
        if (finished[r]) {
            const uint32_t index = (top + r) * args.model.pitch + x;
            mode_in_memory<C>(args, 0, index) = mode[r];
            if (next != state[r])
                args.model.state[index] = (uint8_t)next;
        }
    }
}

/* The second step, for one pixel. Its masks are 0 so far. */
template <int C, int K, int Reader, bool Steered>
CM_INLINE void update_pixel(const CmMog2Args &args, const CmMog2Schedule &schedule, int x, int y,
                            int state)
{
    Source<Reader> source;
    source.locate(args, x, y);
    source.load(args, args.frame[0]);
    Pixel<C, K> pixel(args, y * args.model.pitch + x, state);

#pragma unroll 1
    for (int f = 0; f < args.n_frames; f++) {
        float sample[3] = {};
        source.convert(args, sample);
        if (f + 1 < args.n_frames)
            source.load(args, args.frame[f + 1]);
        if (Steered && schedule.step[f].restart)
            pixel.forget();
        const int label = pixel.label(schedule.step[f], sample);
        if (label != 0)
            args.frame[f].mask[y * args.mask_pitch + x] = (uint8_t)label;
    }
    pixel.store();
}

/* Each block makes its own, which is quicker than a launch that would make one for all. */
CM_INLINE const CmMog2Schedule &steered_schedule(const CmMog2Args &args)
{
    __shared__ CmMog2Schedule schedule;
    if (threadIdx.x == 0 && threadIdx.y == 0)
        cm_mog2_follow_lessons(&args, &schedule);
    __syncthreads();
    return schedule;
}

template <int C, int K, int Reader, bool Steered> CM_INLINE void run(const CmMog2Args &args)
{
    const CmMog2Schedule &schedule = Steered ? steered_schedule(args) : args.schedule;

    /* An entry is a pixel's place in the tile, and above that its state byte. */
    __shared__ uint16_t lists[CM_MOG2_BLOCK_Y][lanes * rows];
    static_assert(lanes * rows <= 256, "a place in the tile has to fit in a byte");
    uint16_t *list = lists[threadIdx.y];

    const int lane = (int)threadIdx.x, left = (int)blockIdx.x * lanes;
    const uint32_t block_row = args.upwards ? gridDim.y - 1 - blockIdx.y : blockIdx.y;
    const int top = (int)(block_row * CM_MOG2_BLOCK_Y + threadIdx.y) * rows;
    if (top >= args.height)
        return;

    int state[rows] = {};
    bool finished[rows] = {};
    if (!args.first_frame)
        update_lone_modes<C, Reader>(args, schedule, left + lane, top, state, finished);
    fill<rows>(args, &CmMog2Frame::mask, args.mask_pitch, left, top, args.width, args.height, 0);
    if (args.frame[0].chroma)
        fill<rows / 2>(args, &CmMog2Frame::chroma, args.chroma_pitch, left, top / 2,
                       (args.width + 1) & ~1, (args.height + 1) / 2, 128);

    int listed = 0;
#pragma unroll
    for (int r = 0; r < rows; r++) {
        const bool left_over = !finished[r] && left + lane < args.width && top + r < args.height;
        const uint32_t voters = __ballot_sync(~0u, left_over);
        if (left_over)
            list[listed + __popc(voters & ((1u << lane) - 1))] =
                (uint16_t)(state[r] << 8 | (r * lanes + lane));
        listed += __popc(voters);
    }
    __syncwarp();

#pragma unroll 1
    for (int i = lane; i < listed; i += lanes) {
        const int entry = list[i], place = entry & 0xff;
        update_pixel<C, K, Reader, Steered>(args, schedule, left + place % lanes,
                                            top + place / lanes, entry >> 8);
    }
}

} // namespace mog2

/* 768 threads on a multiprocessor leave each 80 registers; with fewer the model spills. */
#define CM_MOG2_KERNEL(name, channels, modes, reader, steered)                                     \
    extern "C" __global__ void __launch_bounds__(mog2::block_threads, 768 / mog2::block_threads)   \
        name(const __grid_constant__ CmMog2Args args)                                              \
    {                                                                                              \
        mog2::run<channels, modes, reader, steered>(args);                                         \
    }

CM_MOG2_KERNEL(mog2_gray, 1, CM_MOG2_FAST_MODES, CM_MOG2_READ_GRAY, false)
CM_MOG2_KERNEL(mog2_rgb, 3, CM_MOG2_FAST_MODES, CM_MOG2_READ_BGR, false)
CM_MOG2_KERNEL(mog2_rgb_gray, 1, CM_MOG2_FAST_MODES, CM_MOG2_READ_BGR_AS_GRAY, false)
CM_MOG2_KERNEL(mog2_yuv, 3, CM_MOG2_FAST_MODES, CM_MOG2_READ_YUV_AS_BGR, false)
CM_MOG2_KERNEL(mog2_deep_gray, 1, CM_MOG2_FAST_MODES, mog2::any_reader, false)
CM_MOG2_KERNEL(mog2_deep_color, 3, CM_MOG2_FAST_MODES, mog2::any_reader, false)
CM_MOG2_KERNEL(mog2_any_gray, 1, CM_MOG2_MAX_MODES, mog2::any_reader, false)
CM_MOG2_KERNEL(mog2_any_color, 3, CM_MOG2_MAX_MODES, mog2::any_reader, false)
CM_MOG2_KERNEL(mog2_steered_gray, 1, CM_MOG2_FAST_MODES, CM_MOG2_READ_GRAY, true)
CM_MOG2_KERNEL(mog2_steered_rgb, 3, CM_MOG2_FAST_MODES, CM_MOG2_READ_BGR, true)
CM_MOG2_KERNEL(mog2_steered_yuv, 3, CM_MOG2_FAST_MODES, CM_MOG2_READ_YUV_AS_BGR, true)
CM_MOG2_KERNEL(mog2_steered_any_gray, 1, CM_MOG2_MAX_MODES, mog2::any_reader, true)
CM_MOG2_KERNEL(mog2_steered_any_color, 3, CM_MOG2_MAX_MODES, mog2::any_reader, true)
