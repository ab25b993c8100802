/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MOG2 kernels. A warp has a tile of 32 columns by a few rows, and a block works in two steps.
 *
 * Most pixels have one mode, and it matches. First each thread takes its column through all frames
 * on that assumption, which needs few instructions and keeps many loads in flight. The pixels for
 * which it fails are left untouched and listed. Then the block shares out the lists, so that the
 * long general update runs with few idle threads. A block's tiles lie far apart, so that one moving
 * thing does not fill all its lists. */
#pragma once

#include "core/address.cuh"
#include "core/warp.cuh"
#include "mog2/mog2_args.h"
#include "mog2/pixel.cuh"

namespace mog2
{

constexpr int lanes = CM_MOG2_BLOCK_X;
constexpr int rows = CM_MOG2_TILE_ROWS;
constexpr int warps = CM_MOG2_BLOCK_Y;
constexpr int block_threads = lanes * warps;

/* Stands for a CmMog2Reader and a depth that are only known at run time. */
constexpr int any_reader = -1;

CM_INLINE void prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/* Where a column of `Rows` pixels is in each frame, and its samples in the latest one loaded. With
 * `Paired`, each two rows share their chroma. */
template <int Reader, int Rows, bool Paired = false> struct Source {
    static constexpr int components = Reader == CM_MOG2_READ_GRAY ? 1 : 3;
    uint32_t offset[components];
    int last; /* rows from here on repeat this one */
    int raw[Rows][3] = {};

    __device__ Source(const CmMog2Args &args, int x, int top) : last(args.height - 1 - top)
    {
#pragma unroll
        for (int c = 0; c < components; c++) {
            offset[c] = cm_sample_offset(&args.sampling[c], x, top);
            /* Or it would be worked out again for each frame. */
            asm("" : "+r"(offset[c]));
        }
    }

    __device__ void load(const CmMog2Args &args, const CmMog2Frame &frame)
    {
#pragma unroll
        for (int c = 0; c < components; c++) {
            const uint8_t *top = frame.src[c] + offset[c];
            const uint32_t shift =
                Reader == any_reader ? args.sampling[c].y_shift : Paired && c > 0;
#pragma unroll
            for (int r = 0; r < Rows; r++) {
                const uint8_t *at =
                    r == 0 ? top : advance(top, min(r, last) >> shift, args.sampling[c].pitch);
                raw[r][c] = Paired && c > 0 && r % 2 ? 0
                            : Reader == any_reader   ? cm_load_sample(at, args.depth.bytes)
                                                     : __ldg(at);
            }
        }
    }

    __device__ void convert(const CmMog2Args &args, int r, float (&sample)[3]) const
    {
        int value[3];
#pragma unroll
        for (int c = 0; c < 3; c++) {
            value[c] = raw[Paired && c > 0 ? r & ~1 : r][c];
            if (Reader == any_reader)
                value[c] = cm_to_8_bits(&args.depth, value[c]);
        }
        cm_mog2_convert(&args, Reader == any_reader ? args.reader : Reader, value, sample);
    }
};

/* Asks for the tile in the frames after the first, which would each wait for memory in turn. A lane
 * takes one row of one frame. Packed components are asked for at different columns. */
template <int Reader> CM_INLINE void prefetch_frames(const CmMog2Args &args, int left, int top)
{
    const int y = min(top + (int)threadIdx.x % rows, args.height - 1);
#pragma unroll 1
    for (int f = 1 + (int)threadIdx.x / rows; f < args.n_frames; f += lanes / rows) {
#pragma unroll
        for (int c = 0; c < Source<Reader, 1>::components; c++) {
            const int x = min(left + c * (lanes - 1) / 2, args.width - 1);
            prefetch(args.frame[f].src[c] + cm_sample_offset(&args.sampling[c], x, y));
        }
    }
}

/* The second step will want these. With few frames it would mostly wait for them. */
CM_INLINE void prefetch_weights(const CmMog2Model &model, uint32_t index, int state)
{
    const int count = state & CM_MOG2_COUNT_MASK;
    if (!in_any_lane(count > 1))
        return;
#pragma unroll
    for (int i = 0; i < CM_MOG2_FAST_MODES; i++)
        if (count > max(i, 1))
            prefetch(advance(cm_mog2_weight(&model, 0, index), model.plane, i * sizeof(float)));
}

/* Sets the tile's part of a plane to `value`, in every frame. A lane takes half a row. */
template <int Rows>
CM_INLINE void fill(const CmMog2Args &args, uint8_t *CmMog2Frame::*plane, uint32_t pitch, int left,
                    int top, int width, int height, uint8_t value)
{
    constexpr int bytes = lanes / 2, in_frame = 2 * Rows;
    const int x = left + (int)(threadIdx.x % 2) * bytes, y = top + (int)(threadIdx.x / 2 % Rows);
    const int count = y < height ? min(width - x, bytes) : 0;
    const uint32_t word = value * 0x01010101u;
#pragma unroll 1
    for (int f = (int)(threadIdx.x / in_frame); f < args.n_frames; f += lanes / in_frame) {
        uint8_t *out = args.frame[f].*plane + (y * pitch + x);
        if (count == bytes && (uintptr_t)out % bytes == 0) {
            *reinterpret_cast<uint4 *>(out) = {word, word, word, word};
            continue;
        }
#pragma unroll 1
        for (int i = 0; i < count; i++)
            out[i] = value;
    }
}

/* The first step, for the column at `x`. Reads each row's state, and says which rows it finished.
 * Beyond the picture's edge it works on the last pixel again, and stores nothing. */
template <int C, int Reader, bool Paired>
CM_INLINE void update_lone_modes(const CmMog2Args &args, const CmMog2Schedule &schedule, int x,
                                 int top, int (&state)[rows], bool (&finished)[rows])
{
    const int column = min(x, args.width - 1);
    Mode<C> mode[rows];
    uint32_t index[rows];
#pragma unroll
    for (int r = 0; r < rows; r++) {
        index[r] = min(top + r, args.height - 1) * args.model.pitch + column;
        state[r] = args.model.state[index[r]];
        mode[r] = mode_in_memory<C>(args, 0, index[r]);
    }
    Source<Reader, rows, Paired> source(args, column, top);
    source.load(args, args.frame[0]);
    if (args.n_frames > 1)
        prefetch_frames<Reader>(args, x - (int)threadIdx.x, top);

    if (args.n_frames <= 2) {
#pragma unroll
        for (int r = 0; r < rows; r++)
            prefetch_weights(args.model, index[r], state[r]);
    }

    /* Each keeps its sign bit while every distance is below the limit. NaN has none. */
    int calm[rows];
#pragma unroll
    for (int r = 0; r < rows; r++)
        calm[r] = top + r < args.height && x < args.width ? -1 : 0;
#pragma unroll 1
    for (int f = 0; f < args.n_frames; f++) {
        float sample[rows][3] = {};
        if (f > 0)
            source.load(args, args.frame[f]);
#pragma unroll
        for (int r = 0; r < rows; r++)
            source.convert(args, r, sample[r]);
        const float gain[2] = {schedule.step[f].lone_gain[0], schedule.step[f].lone_gain[1]};
#pragma unroll
        for (int r = 0; r < rows; r++) {
            const float distance = distance_to(mode[r].mean, sample[r]);
            calm[r] &= __float_as_int(distance - args.calm_threshold * mode[r].variance);
            learn(args, mode[r], sample[r], distance,
                  state[r] & CM_MOG2_WEIGHT_ONE ? gain[0] : gain[1]);
        }
    }

#pragma unroll
    for (int r = 0; r < rows; r++) {
        const int which = cm_mog2_lone_index(state[r]);
        const int next = which == 0   ? schedule.lone_state[0]
                         : which == 1 ? schedule.lone_state[1]
                                      : 0;
        finished[r] = (calm[r] >> 31 & next) != 0;
        if (finished[r])
            mode_in_memory<C>(args, 0, index[r]) = mode[r];
        if (finished[r] & (next != state[r]))
            args.model.state[index[r]] = (uint8_t)next;
    }
}

/* The second step, for one pixel in each lane. Its masks are 0 so far. */
template <int C, int K, int Reader, bool Steered>
CM_INLINE void update_pixel(const CmMog2Args &args, const CmMog2Schedule &schedule, int x, int y,
                            int state, bool stores)
{
    Source<Reader, 1> source(args, x, y);
    source.load(args, args.frame[0]);
    Pixel<C, K> pixel(args, y * args.model.pitch + x, state);

#pragma unroll 1
    for (int f = 0; f < args.n_frames; f++) {
        float sample[3] = {};
        source.convert(args, 0, sample);
        if (f + 1 < args.n_frames)
            source.load(args, args.frame[f + 1]);
        if (Steered && schedule.step[f].restart)
            pixel.forget();
        pixel.take(schedule.step[f], sample, [&](int label) {
            if (stores)
                args.frame[f].mask[y * args.mask_pitch + x] = (uint8_t)label;
        });
        /* This lets the compiler keep the frame's figures once for the warp. */
        __syncwarp();
    }
    if (stores)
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

/* The pixels that each warp's first step left over. An entry has a pixel's state byte, its lane,
 * and above those its row. */
struct Lists {
    uint32_t entry[warps][lanes * rows];
    int length[warps];

    __device__ int total() const
    {
        int sum = 0;
#pragma unroll
        for (const int own : length)
            sum += own;
        return sum;
    }

    /* As if the lists were one. */
    __device__ uint32_t at(int place) const
    {
        int owner = 0;
#pragma unroll
        for (int w = 0; w + 1 < warps; w++) {
            const bool later = (owner == w) & (place >= length[w]);
            place -= later ? length[w] : 0;
            owner += later;
        }
        return entry[owner][place];
    }
};

/* Clears the tile's masks, and lists the pixels that it could not finish. Returns how many. */
template <int C, int Reader>
CM_INLINE int begin_tile(const CmMog2Args &args, const CmMog2Schedule &schedule, int left, int top,
                         uint32_t *list)
{
    const int lane = (int)threadIdx.x;
    int state[rows] = {};
    bool finished[rows] = {};
    constexpr bool yuv = Reader == CM_MOG2_READ_YUV_AS_BGR;
    if (!args.first_frame && yuv && args.sampling[1].y_shift)
        update_lone_modes<C, Reader, yuv>(args, schedule, left + lane, top, state, finished);
    else if (!args.first_frame)
        update_lone_modes<C, Reader, false>(args, schedule, left + lane, top, state, finished);
    fill<rows>(args, &CmMog2Frame::mask, args.mask_pitch, left, top, args.width, args.height, 0);
    if (args.frame[0].chroma)
        fill<rows / 2>(args, &CmMog2Frame::chroma, args.chroma_pitch, left, top / 2,
                       (args.width + 1) & ~1, (args.height + 1) / 2, 128);

    int listed = 0;
#pragma unroll
    for (int r = 0; r < rows; r++) {
        const bool left_over = !finished[r] & (left + lane < args.width) & (top + r < args.height);
        const uint32_t voters = __ballot_sync(~0u, left_over);
        if (left_over)
            list[listed + __popc(voters & ((1u << lane) - 1))] =
                ((top + r) * lanes + lane) << 8 | state[r];
        listed += __popc(voters);
    }
    return listed;
}

template <int C, int K, int Reader, bool Steered> CM_INLINE void run(const CmMog2Args &args)
{
    const CmMog2Schedule &schedule = Steered ? steered_schedule(args) : args.schedule;
    __shared__ Lists lists;

    const int lane = (int)threadIdx.x, warp = own_warp(), left = (int)blockIdx.x * lanes;
    const uint32_t block_row = args.upwards ? gridDim.y - 1 - blockIdx.y : blockIdx.y;
    const int top = (int)(warp * gridDim.y + block_row) * rows;
    const int own =
        top < args.height ? begin_tile<C, Reader>(args, schedule, left, top, lists.entry[warp]) : 0;
    if (lane == 0)
        lists.length[warp] = own;
    __syncthreads();

    /* Lanes beyond the end follow the last pixel, so that the whole warp can vote. */
    const int listed = lists.total();
#pragma unroll 1
    for (int first = warp * lanes; first < listed; first += block_threads) {
        const uint32_t entry = lists.at(min(first + lane, listed - 1)), place = entry >> 8;
        update_pixel<C, K, Reader, Steered>(args, schedule, left + (int)(place % lanes),
                                            (int)(place / lanes), (int)(entry & 0xff),
                                            first + lane < listed);
    }
}

} // namespace mog2

/* The threads on a multiprocessor. With more, the model would spill from its registers. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define CM_MOG2_THREADS(reader, steered) ((reader) == mog2::any_reader || (steered) ? 768 : 1024)
#else
#define CM_MOG2_THREADS(reader, steered) 768
#endif

#define CM_MOG2_KERNEL(name, channels, modes, reader, steered)                                     \
    extern "C" __global__ void __launch_bounds__(                                                  \
        mog2::block_threads, CM_MOG2_THREADS(reader, steered) / mog2::block_threads)               \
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
