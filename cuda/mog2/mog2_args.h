/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The MOG2 model in memory, and the argument of the kernels that update it.
 * docs/numerics.md specifies the arithmetic. */
#pragma once

#include "background/lesson.h"
#include "background/sampling.h"
#include "core/color.h"

#include <float.h>

#define CM_MOG2_MAX_MODES 16

/* The kernels that hold a pixel's model in registers take up to this many modes. */
#define CM_MOG2_FAST_MODES 5

/* The threads of a block, and the rows of the tile that each of its warps updates. */
#define CM_MOG2_BLOCK_X 32
#define CM_MOG2_BLOCK_Y 4
#define CM_MOG2_TILE_ROWS 4

/* A pixel's state byte holds its number of modes and says where the first mode's weight is. Most
 * pixels have one mode, whose normalised weight is 1 or the float just below; naming those two
 * values here keeps the weight planes out of the memory traffic. */
enum {
    CM_MOG2_COUNT_MASK = 0x1f,
    CM_MOG2_WEIGHT_ONE = 0x20,
    CM_MOG2_WEIGHT_NEARLY_ONE = 0x40,
};
#define CM_MOG2_NEARLY_ONE 0.99999994f

/* Planes by mode, so that modes which no pixel nearby uses are never touched. Pixel (x, y) has the
 * index y * pitch + x. Slots beyond a pixel's number of modes are undefined. */
typedef struct {
    float *modes;   /* [mode][index][mean of each channel, then variance] */
    float *weights; /* [mode][index] */
    uint8_t *state; /* [index] */
    uint32_t plane; /* indices in one plane */
    int pitch;
    int channels; /* 1, or 3 in the order blue, green, red */
    int max_modes;
} CmMog2Model;

/* What the three source components are, and what is made of them. */
typedef enum {
    CM_MOG2_READ_GRAY,
    CM_MOG2_READ_BGR,
    CM_MOG2_READ_YUV_AS_BGR,
    CM_MOG2_READ_BGR_AS_GRAY,
} CmMog2Reader;

typedef struct {
    const uint8_t *src[3];
    uint8_t *mask;
    uint8_t *chroma; /* an NV12 chroma plane to fill with 128, or NULL */
} CmMog2Frame;

/* How one frame is learned. */
typedef struct {
    float rate, keep, prune; /* a, 1 - a and a * c */
    float lone_gain[2];      /* see lone_state */
    int restart;             /* the model is emptied first; only in a steered launch */
} CmMog2Step;

typedef struct {
    /* A lone mode that matches every frame of the launch has the same weights wherever it is. Index
     * 0 is for one that starts at weight 1, and index 1 for one just below: the state that it ends
     * in, or 0 if it does not survive, and in each frame its learning gain. */
    int lone_state[2];
    CmMog2Step step[CM_MAX_BATCH];
} CmMog2Schedule;

typedef struct {
    CmMog2Model model;
    int width, height;
    int first_frame; /* the model in memory is to be ignored */
    int upwards;     /* blocks go from the bottom to the top */
    int reader;      /* CmMog2Reader */
    CmSampling sampling[3];
    uint32_t mask_pitch, chroma_pitch;
    CmDepth depth;
    CmYuv yuv;
    float var_threshold, var_threshold_gen, background_ratio;
    /* Within this many variances, the first mode both matches and is background. */
    float calm_threshold;
    float var_init, var_min, var_max;
    float shadow_threshold;
    int detect_shadows, shadow_value;
    CmMog2Schedule schedule;
    /* A steered launch makes its schedule of these instead. */
    const CmLesson *lessons;
    float complexity_reduction;
    int n_frames;
    CmMog2Frame frame[CM_MAX_BATCH];
} CmMog2Args;

void cm_mog2_twin(const void *args, int part, int parts);

CM_INLINE float *cm_mog2_weight(const CmMog2Model *model, int mode, uint32_t index)
{
    return model->weights + (mode * model->plane + index);
}

CM_INLINE float *cm_mog2_mode(const CmMog2Model *model, int channels, int mode, uint32_t index)
{
    return model->modes + (size_t)(mode * model->plane + index) * (channels + 1);
}

/* For a pixel that has at least one mode. */
CM_INLINE float cm_mog2_first_weight(const CmMog2Model *model, uint32_t index, int state)
{
    if (state > CM_MOG2_COUNT_MASK)
        return state & CM_MOG2_WEIGHT_ONE ? 1.0f : CM_MOG2_NEARLY_ONE;
    return *cm_mog2_weight(model, 0, index);
}

/* The index into lone_state for a pixel in `state`, or -1 if it is not a lone mode. */
CM_INLINE int cm_mog2_lone_index(int state)
{
    if (state == (1 | CM_MOG2_WEIGHT_ONE))
        return 0;
    return state == (1 | CM_MOG2_WEIGHT_NEARLY_ONE) ? 1 : -1;
}

CM_INLINE int cm_mog2_lone_state(float weight)
{
    return 1 | (weight == 1.0f ? CM_MOG2_WEIGHT_ONE : CM_MOG2_WEIGHT_NEARLY_ONE);
}

/* Takes a lone mode's weight through a frame that it matches. Returns whether it is still a lone
 * mode with a weight that the state byte can name. */
CM_INLINE bool cm_mog2_advance_lone_mode(const CmMog2Step *step, float *weight, float *gain)
{
    const float grown = step->keep * *weight - step->prune + step->rate;
    if (grown < step->prune || !(grown > FLT_EPSILON))
        return false;
    *gain = step->rate / grown;
    *weight = grown * (1.0f / grown);
    return *weight == 1.0f || *weight == CM_MOG2_NEARLY_ONE;
}

/* A launch's schedule is made frame by frame. `lone_state` starts as CM_MOG2_LONE_STATES, and after
 * the last frame is the schedule's. */
#define CM_MOG2_LONE_STATES {1 | CM_MOG2_WEIGHT_ONE, 1 | CM_MOG2_WEIGHT_NEARLY_ONE}

CM_INLINE CmMog2Step cm_mog2_next_step(double rate, float complexity_reduction, bool restart,
                                       int lone_state[2])
{
    CmMog2Step step = {
        (float)rate, 1.0f - (float)rate, (float)(rate * complexity_reduction), {0, 0}, restart};
    for (int i = 0; i < 2; i++) {
        float weight = lone_state[i] & CM_MOG2_WEIGHT_ONE ? 1.0f : CM_MOG2_NEARLY_ONE;
        const bool survives = lone_state[i] != 0 && !restart &&
                              cm_mog2_advance_lone_mode(&step, &weight, &step.lone_gain[i]);
        lone_state[i] = survives ? cm_mog2_lone_state(weight) : 0;
    }
    return step;
}

CM_INLINE void cm_mog2_follow_lessons(const CmMog2Args *args, CmMog2Schedule *schedule)
{
    int lone_state[2] = CM_MOG2_LONE_STATES;
    for (int f = 0; f < args->n_frames; f++)
        schedule->step[f] = cm_mog2_next_step(args->lessons[f].rate, args->complexity_reduction,
                                              args->lessons[f].restart, lone_state);
    for (int i = 0; i < 2; i++)
        schedule->lone_state[i] = lone_state[i];
}

/* Stores the first weight if the state byte cannot name it, and returns that byte. */
CM_INLINE int cm_mog2_store_first_weight(const CmMog2Model *model, uint32_t index, int count,
                                         float weight)
{
    if (weight == 1.0f)
        return count | CM_MOG2_WEIGHT_ONE;
    if (weight == CM_MOG2_NEARLY_ONE)
        return count | CM_MOG2_WEIGHT_NEARLY_ONE;
    *cm_mog2_weight(model, 0, index) = weight;
    return count;
}

/* Turns 8-bit source components into the model's channels. */
CM_INLINE void cm_mog2_convert(const CmMog2Args *args, int reader, const int raw[3], float *sample)
{
    if (reader == CM_MOG2_READ_GRAY) {
        sample[0] = (float)raw[0];
    } else if (reader == CM_MOG2_READ_BGR_AS_GRAY) {
        sample[0] = (float)cm_bgr_to_gray(raw[0], raw[1], raw[2]);
    } else {
        int bgr[3] = {raw[0], raw[1], raw[2]};
        if (reader == CM_MOG2_READ_YUV_AS_BGR)
            cm_yuv_to_bgr(&args->yuv, raw[0], raw[1], raw[2], bgr);
        for (int c = 0; c < 3; c++)
            sample[c] = (float)bgr[c];
    }
}
