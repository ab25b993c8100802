/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One pixel's MOG2 model on the GPU. A thread takes it through all frames of a launch in
 * registers, so the model crosses memory once however many frames there are.
 *
 * Nearly always the first mode matches. The other modes then need only their weights, so their
 * means and variances stay in memory until a frame calls for them.
 *
 * A whole warp goes through each frame on one path, and the threads differ only in what they
 * select. Were each to branch by itself, the warp would run every path, and the learning once for
 * each mode.
 *
 * Compile with -fmad=false: each operation has to round as it does in mog2_twin.c. */
#pragma once

#include "core/warp.cuh"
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

template <int C> CM_INLINE Mode<C> either(bool first, const Mode<C> &a, const Mode<C> &b)
{
    Mode<C> chosen;
#pragma unroll
    for (int c = 0; c < C; c++)
        chosen.mean[c] = first ? a.mean[c] : b.mean[c];
    chosen.variance = first ? a.variance : b.variance;
    return chosen;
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

    /* Learns a frame, and calls `mark` with its label unless that is background. */
    template <typename Mark>
    __device__ void take(const CmMog2Step step, const float (&sample)[3], Mark mark)
    {
        const float distance = distance_to(mode[0].mean, sample);
        const float grown = step.keep * weight[0] - step.prune + step.rate;
        const bool calm = (count > 0) & (distance < args.calm_threshold * mode[0].variance) &
                          (grown >= step.prune);
        if (!in_any_lane(!calm)) {
            update_calm(step, sample, distance, grown);
            return;
        }
        if (!calm)
            load_other_modes();
        if (!update(step, sample))
            mark(args.detect_shadows && is_shadow(sample) ? args.shadow_value : 255);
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

    /* Gives slot `i` its new weight, and returns what that adds to the total. */
    __device__ float weigh(const CmMog2Step &step, int i, float w)
    {
        const bool live = i < count, falls_short = w < step.prune;
        count -= live & falls_short;
        return weight[i] = live & !falls_short ? w : 0;
    }

    static __device__ float reciprocal(float total)
    {
        const bool usable = fabsf(total) > FLT_EPSILON;
        const float inverse = __frcp_rn(usable ? total : 1);
        return usable ? inverse : 0;
    }

    /* update() for a first mode that matches, is background and survives with weight `grown`. Slots
     * beyond the count hold nothing, so they can be scaled along with the rest. */
    __device__ void update_calm(const CmMog2Step &step, const float (&sample)[3], float distance,
                                float grown)
    {
        learn(args, mode[0], sample, distance, step.rate / grown);
        float total = weight[0] = grown;
#pragma unroll unroll
        for (int i = 1; i < K; i++) {
            if (i > 1 && !in_any_lane(i < count))
                break;
            total += weigh(step, i, step.keep * weight[i] - step.prune);
        }
        const float scale = reciprocal(total);
#pragma unroll unroll
        for (int i = 0; i < K; i++)
            weight[i] *= scale;
    }

    /* The mode that a frame changes: the one that matches, or a new one. */
    struct Changed {
        int slot; /* -1 for none */
        Mode<C> mode;
        float distance, weight;
    };

    /* Returns whether the sample is background. */
    __device__ bool update(const CmMog2Step &step, const float (&sample)[3])
    {
        Changed changed = {-1, {{}, args.var_init}, 0, 1};
#pragma unroll
        for (int c = 0; c < C; c++)
            changed.mode.mean[c] = sample[c];
        bool background = false;
        float total = 0;
#pragma unroll unroll
        for (int i = 0; i < K; i++) {
            if (i > 1 && !in_any_lane(i < count))
                break;
            float w = step.keep * weight[i] - step.prune;
            const bool seeks = (i < count) & (changed.slot < 0);
            if (i < 2 || in_any_lane(seeks)) {
                const float distance = distance_to(mode[i].mean, sample);
                background |= seeks & (total < args.background_ratio) &
                              (distance < args.var_threshold * mode[i].variance);
                if (seeks & (distance < args.var_threshold_gen * mode[i].variance))
                    changed = {i, mode[i], distance, w += step.rate};
            }
            total += weigh(step, i, w);
        }
        settle(step, sample, changed, reciprocal(total));
        return background;
    }

    /* Multiplies the weights by `scale`, and puts the changed mode ahead of those that weigh no
     * more. A match is compared before that scaling, and a new mode after it. */
    __device__ void settle(const CmMog2Step &step, const float (&sample)[3], Changed changed,
                           float scale)
    {
        const bool matched = changed.slot >= 0, adds = !matched & (step.rate > 0);
        if (matched)
            learn(args, changed.mode, sample, changed.distance, step.rate / changed.weight);
        if (adds) {
            count = min(count + 1, args.model.max_modes);
            changed.slot = count - 1;
            changed.weight = step.rate;
        }
        const float survived = changed.weight < step.prune ? 0 : changed.weight;
        const float final_weight = matched ? survived * scale : count == 1 ? 1 : step.rate;
        const float kept = adds ? step.keep : 1;

        bool vacant = false;
        float own = weight[K - 1] * scale * kept;
#pragma unroll unroll
        for (int i = K - 1; i >= 0; i--) {
            const int j = max(i - 1, 0);
            const float ahead = weight[j] * scale * kept;
            vacant |= i == changed.slot;
            const bool passes =
                vacant & (i > 0) & !(changed.weight < (matched ? weight[j] : ahead));
            weight[i] = passes ? ahead : vacant ? final_weight : own;
            if (i < 2 || in_any_lane(vacant))
                mode[i] = either(vacant, either(passes, mode[j], changed.mode), mode[i]);
            vacant = passes;
            own = ahead;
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
