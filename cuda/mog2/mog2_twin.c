/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MOG2 in plain C. The order of every floating-point operation is part of the result. */
#include "mog2/mog2_args.h"

#include <math.h>
#include <string.h>

typedef struct {
    float weight, variance, mean[3];
} Mode;

typedef struct {
    int count;
    Mode mode[CM_MOG2_MAX_MODES];
} Pixel;

CM_INLINE void load_pixel(const CmMog2Model *model, int channels, uint32_t index, Pixel *pixel)
{
    const int state = model->state[index];
    pixel->count = state & CM_MOG2_COUNT_MASK;
    for (int i = 0; i < pixel->count; i++) {
        const float *stored = cm_mog2_mode(model, channels, i, index);
        Mode *mode = &pixel->mode[i];
        mode->weight =
            i == 0 ? cm_mog2_first_weight(model, index, state) : *cm_mog2_weight(model, i, index);
        for (int c = 0; c < channels; c++)
            mode->mean[c] = stored[c];
        mode->variance = stored[channels];
    }
}

CM_INLINE void store_pixel(const CmMog2Model *model, int channels, uint32_t index,
                           const Pixel *pixel)
{
    model->state[index] = 0;
    for (int i = 0; i < pixel->count; i++) {
        float *stored = cm_mog2_mode(model, channels, i, index);
        const Mode *mode = &pixel->mode[i];
        if (i == 0)
            model->state[index] =
                (uint8_t)cm_mog2_store_first_weight(model, index, pixel->count, mode->weight);
        else
            *cm_mog2_weight(model, i, index) = mode->weight;
        for (int c = 0; c < channels; c++)
            stored[c] = mode->mean[c];
        stored[channels] = mode->variance;
    }
}

CM_INLINE float distance_to(int channels, const float *mean, const float *sample)
{
    float sum = 0;
    for (int c = 0; c < channels; c++)
        sum += (mean[c] - sample[c]) * (mean[c] - sample[c]);
    return sum;
}

CM_INLINE void learn(const CmMog2Args *args, int channels, float *mean, float *variance,
                     const float *sample, float distance, float gain)
{
    for (int c = 0; c < channels; c++)
        mean[c] -= gain * (mean[c] - sample[c]);
    float moved = *variance + gain * (distance - *variance);
    moved = moved > args->var_min ? moved : args->var_min;
    *variance = moved < args->var_max ? moved : args->var_max;
}

CM_INLINE float reciprocal_of_total(float total)
{
    return fabsf(total) > FLT_EPSILON ? 1.0f / total : 0;
}

/* Moves a mode ahead of those that weigh no more than `weight`, and returns where it lands. */
CM_INLINE int promote(Pixel *pixel, int slot, float weight)
{
    for (; slot > 0 && !(weight < pixel->mode[slot - 1].weight); slot--) {
        const Mode passed = pixel->mode[slot - 1];
        pixel->mode[slot - 1] = pixel->mode[slot];
        pixel->mode[slot] = passed;
    }
    return slot;
}

CM_INLINE void add_mode(const CmMog2Args *args, const CmMog2Step *step, int channels, Pixel *pixel,
                        const float *sample)
{
    const int last = cm_min(pixel->count, args->model.max_modes - 1);
    pixel->count = last + 1;
    // NOLINTBEGIN(clang-analyzer-*): it cannot see that counts are not negative, and max_modes > 0
    for (int i = 0; i < last; i++)
        pixel->mode[i].weight *= step->keep;
    pixel->mode[last] = (Mode){.weight = last == 0 ? 1 : step->rate, .variance = args->var_init};
    for (int c = 0; c < channels; c++)
        pixel->mode[last].mean[c] = sample[c];
    promote(pixel, last, step->rate);
    // NOLINTEND(clang-analyzer-*)
}

/* Returns whether the sample is background. */
CM_INLINE bool update(const CmMog2Args *args, const CmMog2Step *step, int channels, Pixel *pixel,
                      const float *sample)
{
    bool background = false, matched = false;
    float total = 0;
    for (int i = 0; i < pixel->count; i++) {
        Mode *mode = &pixel->mode[i];
        float weight = step->keep * mode->weight - step->prune;
        int slot = i;
        if (!matched) {
            const float distance = distance_to(channels, mode->mean, sample);
            if (total < args->background_ratio && distance < args->var_threshold * mode->variance)
                background = true;
            if (distance < args->var_threshold_gen * mode->variance) {
                matched = true;
                weight += step->rate;
                learn(args, channels, mode->mean, &mode->variance, sample, distance,
                      step->rate / weight);
                slot = promote(pixel, i, weight);
            }
        }
        if (weight < step->prune) {
            /* Like OpenCV, this drops the last slot, whichever mode fell short. */
            weight = 0;
            pixel->count--;
        }
        pixel->mode[slot].weight = weight;
        total += weight;
    }

    const float scale = reciprocal_of_total(total);
    for (int i = 0; i < pixel->count; i++)
        pixel->mode[i].weight *= scale;
    if (!matched && step->rate > 0)
        add_mode(args, step, channels, pixel, sample);
    return background;
}

CM_INLINE bool is_shadow(const CmMog2Args *args, int channels, const Pixel *pixel,
                         const float *sample)
{
    float total = 0;
    for (int i = 0; i < pixel->count; i++) {
        const Mode *mode = &pixel->mode[i];
        float along = 0, length = 0;
        for (int c = 0; c < channels; c++) {
            along += sample[c] * mode->mean[c];
            length += mode->mean[c] * mode->mean[c];
        }
        if (length == 0)
            return false;
        if (along <= length && along >= args->shadow_threshold * length) {
            const float dimming = along / length;
            float dimmed[3];
            for (int c = 0; c < channels; c++)
                dimmed[c] = dimming * mode->mean[c];
            if (distance_to(channels, dimmed, sample) <
                args->var_threshold * mode->variance * dimming * dimming)
                return true;
        }
        total += mode->weight;
        if (total > args->background_ratio)
            return false;
    }
    return false;
}

CM_INLINE uint8_t label_pixel(const CmMog2Args *args, const CmMog2Step *step, int channels,
                              uint32_t index, const float *sample)
{
    Pixel pixel;
    load_pixel(&args->model, channels, index, &pixel);
    const bool background = update(args, step, channels, &pixel, sample);
    store_pixel(&args->model, channels, index, &pixel);
    if (background)
        return 0;
    return args->detect_shadows && is_shadow(args, channels, &pixel, sample)
               ? (uint8_t)args->shadow_value
               : 255;
}

/* What update() does to a pixel whose only mode matches is the same all over a
 * frame, apart from the mode's own mean and variance. */
typedef struct {
    int state; /* that it ends in; 0 if the short cut does not apply */
    float gain;
} LoneMode;

static LoneMode lone_mode_for(const CmMog2Step *step, float weight)
{
    LoneMode lone = {0};
    if (cm_mog2_advance_lone_mode(step, &weight, &lone.gain))
        lone.state = cm_mog2_lone_state(weight);
    return lone;
}

CM_INLINE void update_row(const CmMog2Args *restrict args, const CmMog2Frame *frame,
                          const CmMog2Step *step, int reader, int channels, int y)
{
    const LoneMode lone[] = {lone_mode_for(step, 1.0f), lone_mode_for(step, CM_MOG2_NEARLY_ONE)};
    uint8_t *restrict mask = frame->mask + (size_t)y * args->mask_pitch;
    const uint8_t *row[3];
    for (int c = 0; c < 3; c++)
        row[c] = frame->src[c] + cm_sample_offset(&args->sampling[c], 0, y);

    for (int x = 0; x < args->width; x++) {
        int raw[3];
        float sample[3];
        for (int c = 0; c < 3; c++) {
            const uint8_t *at = row[c] + cm_sample_offset(&args->sampling[c], x, 0);
            raw[c] =
                args->depth.bytes == 1 ? *at : cm_to_8_bits(&args->depth, cm_load_sample(at, 2));
        }
        cm_mog2_convert(args, reader, raw, sample);

        const uint32_t index = (uint32_t)y * args->model.pitch + x;
        const int which = cm_mog2_lone_index(args->model.state[index]);
        if (which >= 0 && lone[which].state) {
            float *mode = cm_mog2_mode(&args->model, channels, 0, index);
            const float distance = distance_to(channels, mode, sample);
            if (distance < args->calm_threshold * mode[channels]) {
                learn(args, channels, mode, &mode[channels], sample, distance, lone[which].gain);
                args->model.state[index] = (uint8_t)lone[which].state;
                mask[x] = 0;
                continue;
            }
        }
        mask[x] = label_pixel(args, step, channels, index, sample);
    }
}

void cm_mog2_twin(const void *untyped, int part, int parts)
{
    const CmMog2Args *args = untyped;
    CmMog2Schedule schedule = args->schedule;
    if (args->lessons)
        cm_mog2_follow_lessons(args, &schedule);
    const int end = cm_part_start(args->height, part + 1, parts);
    for (int y = cm_part_start(args->height, part, parts); y < end; y++) {
        /* All frames of one row together, while its model is in the cache. */
        for (int f = 0; f < args->n_frames; f++) {
            const CmMog2Frame *frame = &args->frame[f];
            const CmMog2Step *step = &schedule.step[f];
            if (step->restart || (args->first_frame && f == 0))
                memset(args->model.state + (size_t)y * args->model.pitch, 0, args->width);
            if (args->reader == CM_MOG2_READ_GRAY)
                update_row(args, frame, step, CM_MOG2_READ_GRAY, 1, y);
            else if (args->reader == CM_MOG2_READ_BGR_AS_GRAY)
                update_row(args, frame, step, CM_MOG2_READ_BGR_AS_GRAY, 1, y);
            else if (args->reader == CM_MOG2_READ_BGR)
                update_row(args, frame, step, CM_MOG2_READ_BGR, 3, y);
            else
                update_row(args, frame, step, CM_MOG2_READ_YUV_AS_BGR, 3, y);
            if (frame->chroma && y % 2 == 0)
                memset(frame->chroma + (size_t)(y / 2) * args->chroma_pitch, 128,
                       cm_align(args->width, 2));
        }
    }
}
