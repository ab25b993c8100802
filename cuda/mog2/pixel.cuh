/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One pixel's MOG2 model on the GPU. A thread takes it through all frames of a launch in
 * registers, so the model crosses memory once however many frames there are.
 *
 * Nearly always the first mode matches. The other modes then need only their weights, so their
 * means and variances stay in memory until a frame calls for them.
 *
 * Compile with -fmad=false: each operation has to round as it does in mog2_twin.c. */
#pragma once

#include "mog2/mog2_args.h"

namespace mog2
{

template <int C> struct alignas(4 * (C + 1)) Mode {
    float mean[C];
    float variance;
};

template <int C> CM_INLINE float distance_to(const float (&mean)[C], const float (&sample)[3])
{
    float sum = (mean[0] - sample[0]) * (mean[0] - sample[0]);
#pragma unroll
    for (int c = 1; c < C; c++)
        sum += (mean[c] - sample[c]) * (mean[c] - sample[c]);
    return sum;
}

template <int C>
CM_INLINE void learn(const CmMog2Args &args, Mode<C> &m, const float (&sample)[3], float distance,
                     float gain)
{
#pragma unroll
    for (int c = 0; c < C; c++)
        m.mean[c] -= gain * (m.mean[c] - sample[c]);
    const float moved = m.variance + gain * (distance - m.variance);
    m.variance = fminf(fmaxf(moved, args.var_min), args.var_max);
}

template <int C> CM_INLINE Mode<C> &mode_in_memory(const CmMog2Args &args, int mode, uint32_t index)
{
    return *reinterpret_cast<Mode<C> *>(cm_mog2_mode(&args.model, C, mode, index));
}

template <typename T> CM_INLINE void exchange(T &a, T &b)
{
    const T held = a;
    a = b;
    b = held;
}

/* C channels and room for K modes. Loops over modes are unrolled, which keeps the arrays in
 * registers, unless K is too large for that. */
template <int C, int K> class Pixel
{
  public:
    __device__ Pixel(const CmMog2Args &args, uint32_t index, int state) : args(args), index(index)
    {
        if (args.first_frame)
            return;
        stored_state = state;
        mode[0] = stored_mode(0);
        count = stored_state & CM_MOG2_COUNT_MASK;
        if (count > 0)
            weight[0] = cm_mog2_first_weight(&args.model, index, stored_state);
        if (count > 1) {
#pragma unroll unroll
            for (int i = 1; i < K; i++)
                if (i < count)
                    weight[i] = *cm_mog2_weight(&args.model, i, index);
        }
    }

    __device__ void forget()
    {
        count = 0;
    }

    __device__ int label(const CmMog2Step &step, const float (&sample)[3])
    {
        if (update_calm(step, sample))
            return 0;
        load_other_modes();
        if (update(step, sample))
            return 0;
        return args.detect_shadows && is_shadow(sample) ? args.shadow_value : 255;
    }

    __device__ void store()
    {
        stored_mode(0) = mode[0];
        const int state = cm_mog2_store_first_weight(&args.model, index, count, weight[0]);
        if (state != stored_state)
            args.model.state[index] = (uint8_t)state;
        if (count > 1) {
#pragma unroll unroll
            for (int i = 1; i < K; i++) {
                if (i < count)
                    *cm_mog2_weight(&args.model, i, index) = weight[i];
                if (i < count && all_loaded)
                    stored_mode(i) = mode[i];
            }
        }
    }

  private:
    static constexpr int unroll = K <= CM_MOG2_FAST_MODES ? K : 1;

    const CmMog2Args &args;
    const uint32_t index;
    int stored_state = -1;
    int count = 0;
    bool all_loaded = false;
    float weight[K] = {};
    Mode<C> mode[K] = {};

    __device__ Mode<C> &stored_mode(int i) const
    {
        return mode_in_memory<C>(args, i, index);
    }

    __device__ void load_other_modes()
    {
        if (all_loaded)
            return;
        all_loaded = true;
#pragma unroll unroll
        for (int i = 1; i < K; i++)
            if (i < count)
                mode[i] = stored_mode(i);
    }

    __device__ float pruned(const CmMog2Step &step, float w)
    {
        if (!(w < step.prune))
            return w;
        count--;
        return 0;
    }

    /* Slots beyond the count hold nothing, so they can be scaled along with the rest. */
    __device__ void normalise(float total)
    {
        const float scale = fabsf(total) > FLT_EPSILON ? __frcp_rn(total) : 0;
#pragma unroll unroll
        for (int i = 0; i < K; i++)
            weight[i] *= scale;
    }

    /* update() for a first mode that matches, is background and survives. Changes nothing and
     * returns false otherwise. */
    __device__ bool update_calm(const CmMog2Step &step, const float (&sample)[3])
    {
        const float distance = distance_to(mode[0].mean, sample);
        const float first = step.keep * weight[0] - step.prune + step.rate;
        if (!(count > 0 && distance < args.calm_threshold * mode[0].variance &&
              first >= step.prune))
            return false;

        learn(args, mode[0], sample, distance, step.rate / first);
        float total = weight[0] = first;
#pragma unroll unroll
        for (int i = 1; i < K; i++) {
            if (i >= count)
                break;
            weight[i] = pruned(step, step.keep * weight[i] - step.prune);
            total += weight[i];
        }
        normalise(total);
        return true;
    }

    /* Moves mode `slot` ahead of those that weigh no more than `w`. */
    __device__ void promote(int slot, float w)
    {
        bool moving = false;
#pragma unroll unroll
        for (int i = K - 1; i > 0; i--) {
            moving = (moving || i == slot) && !(w < weight[i - 1]);
            if (moving) {
                exchange(weight[i], weight[i - 1]);
                exchange(mode[i], mode[i - 1]);
            }
        }
    }

    /* Returns whether the sample is background. A match and a new mode both end by moving one mode
     * forward, and nothing before that depends on the order, so threads share one promote(). */
    __device__ bool update(const CmMog2Step &step, const float (&sample)[3])
    {
        bool background = false;
        int moved = -1;
        float total = 0, moved_weight = 0;
#pragma unroll unroll
        for (int i = 0; i < K; i++) {
            if (i >= count)
                break;
            float w = step.keep * weight[i] - step.prune;
            if (moved < 0) {
                const float distance = distance_to(mode[i].mean, sample);
                background |= total < args.background_ratio &&
                              distance < args.var_threshold * mode[i].variance;
                if (distance < args.var_threshold_gen * mode[i].variance) {
                    moved = i;
                    moved_weight = w += step.rate;
                    learn(args, mode[i], sample, distance, step.rate / w);
                }
            }
            weight[i] = pruned(step, w);
            total += weight[i];
        }

        const bool matched = moved >= 0;
        if (!matched) {
            normalise(total);
            if (step.rate > 0) {
                add_mode(step, sample);
                moved = count - 1;
                moved_weight = step.rate;
            }
        }
        promote(moved, moved_weight);
        if (matched)
            normalise(total);
        return background;
    }

    __device__ void add_mode(const CmMog2Step &step, const float (&sample)[3])
    {
        count = min(count + 1, args.model.max_modes);
#pragma unroll unroll
        for (int i = 0; i < K; i++) {
            /* Writing the empty slots too keeps every index constant. */
            const bool fresh = i >= count - 1;
            weight[i] = fresh ? (i == 0 ? 1 : step.rate) : weight[i] * step.keep;
            mode[i].variance = fresh ? args.var_init : mode[i].variance;
#pragma unroll
            for (int c = 0; c < C; c++)
                mode[i].mean[c] = fresh ? sample[c] : mode[i].mean[c];
        }
    }

    __device__ bool is_shadow(const float (&sample)[3]) const
    {
        float total = 0;
#pragma unroll unroll
        for (int i = 0; i < K; i++) {
            if (i >= count)
                break;
            const Mode<C> &m = mode[i];
            float along = sample[0] * m.mean[0], length = m.mean[0] * m.mean[0];
#pragma unroll
            for (int c = 1; c < C; c++) {
                along += sample[c] * m.mean[c];
                length += m.mean[c] * m.mean[c];
            }
            if (length == 0)
                break;
            if (along <= length && along >= args.shadow_threshold * length) {
                const float dimming = along / length;
                float dimmed[C];
#pragma unroll
                for (int c = 0; c < C; c++)
                    dimmed[c] = dimming * m.mean[c];
                if (distance_to(dimmed, sample) <
                    args.var_threshold * m.variance * dimming * dimming)
                    return true;
            }
            total += weight[i];
            if (total > args.background_ratio)
                break;
        }
        return false;
    }
};

} // namespace mog2
