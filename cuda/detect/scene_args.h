/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Judges the picture as a whole, before the model sees it: whether it has changed, and so how to
 * learn it. docs/numerics.md gives the rules. All of it is in integers, apart from the rates.
 *
 * It looks at probes of 2x2 pixels that are spread over the picture. Levels are in 1/256. */
#pragma once

#include "background/lesson.h"
#include "background/sampling.h"
#include "background/sight.h"
#include "core/color.h"
#include "mask/bits.h"

#include <math.h>

#define CM_SCENE_GRID 32
#define CM_SCENE_PROBES (CM_SCENE_GRID * CM_SCENE_GRID)
#define CM_SCENE_THREADS 512
#define CM_SCENE_LEVEL 256
#define CM_SCENE_PATCH 4 /* fewer probes could lose their colour by chance */

/* In frames. */
#define CM_SCENE_WARM_UP 10
#define CM_SCENE_LASTING 4 /* a shorter change is a flash */
#define CM_SCENE_MEMORY 32 /* the reference moves by 1 / this of its error */
#define CM_SCENE_STAY 64   /* a probe that differs for so long takes its new colour */

typedef struct {
    int32_t color[3]; /* the reference: blue, green and red, or grey three times */
    int32_t differed; /* for how many frames in a row */
} CmProbe;

typedef struct {
    int32_t age;       /* frames since the model restarted, up to CM_SCENE_WARM_UP */
    int32_t suspect;   /* changed frames in a row */
    int32_t reported;  /* the latest change was reported, and the light has not come to rest */
    int32_t tolerance; /* how far a probe may be from its reference */
} CmSceneState;

/* Model files hold this as it is. */
typedef struct {
    CmSceneState state;
    CmProbe probe[CM_SCENE_PROBES];
} CmScene;

typedef struct {
    CmScene *scene;
    CmLesson *lessons;       /* for each frame */
    CmVerdict *verdicts;     /* likewise */
    const uint32_t *ignored; /* a bit plane */
    int width, height;
    int first_frame; /* `scene` is to be ignored */
    int is_yuv;
    CmYuv yuv;
    CmSampling sampling[3];
    int least_tolerance;
    double rate, drift_rate; /* of learning: at rest, and the most while the light drifts */
    int n_frames;
    const uint8_t *src[CM_MAX_BATCH][3];
} CmSceneArgs;

/* What can be said of a probe in a frame. Only CM_PROBE_ANYWHERE is said of an ignored one. */
enum {
    CM_PROBE_ANYWHERE, /* it differs */
    CM_PROBE_DIFFERS,
    CM_PROBE_SAME,
    CM_PROBE_RESTLESS, /* off by over half the tolerance */
    CM_PROBE_RISEN,    /* brighter by as much */
    CM_PROBE_FALLEN,
    CM_PROBE_RISING, /* the same, but brighter by over a level */
    CM_PROBE_FALLING,
    CM_PROBE_WHITE, /* the same, and too bright to have risen */
    CM_PROBE_BLACK,
    CM_PROBE_COLORED,
    CM_PROBE_FADED,   /* it had colour, and has lost half */
    CM_PROBE_GRAYED,  /* it has faded, but is as bright as before */
    CM_PROBE_DRAINED, /* it had a tint, and is pure grey */
    CM_PROBE_FACTS,
};

/* One probe while a launch works on it. */
typedef struct {
    CmProbe probe;
    int x, y;
    int color[3]; /* in the frame at hand */
    bool ignored, differs;
} CmProbeWork;

typedef struct {
    CmVerdict verdict;
    bool restart, learn;
    int memory; /* the reference moves by 1 / this of its error */
    double rate;
} CmSceneDecision;

void cm_scene_twin(const void *args, int part, int parts);

/* The two functions that load take any stored values, as those may come from a file. */
CM_INLINE CmSceneState cm_scene_load(const CmSceneArgs *args)
{
    CmSceneState state = {0, 0, 0, args->least_tolerance};
    if (!args->first_frame) {
        const CmSceneState *stored = &args->scene->state;
        state.age = cm_clamp(stored->age, 1, CM_SCENE_WARM_UP);
        state.suspect = cm_clamp(stored->suspect, 0, CM_SCENE_LASTING - 1);
        state.reported = stored->reported != 0;
        state.tolerance =
            cm_clamp(stored->tolerance, args->least_tolerance, 4 * args->least_tolerance);
    }
    return state;
}

CM_INLINE CmProbeWork cm_probe_load(const CmSceneArgs *args, int index)
{
    /* Each has its own place in its cell of the grid, so that a regular pattern cannot fool all. */
    uint32_t hash = (uint32_t)(index + 1) * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    const int across = index % CM_SCENE_GRID * 256 + (int)(hash >> 24);
    const int down = index / CM_SCENE_GRID * 256 + (int)(hash >> 16 & 255);

    CmProbeWork work = {{{0}}};
    work.x = across * args->width / (CM_SCENE_GRID * 256);
    work.y = down * args->height / (CM_SCENE_GRID * 256);
    work.ignored = cm_bit_at(args->ignored + (size_t)work.y * cm_row_words(args->width), work.x);
    if (!args->first_frame) {
        const CmProbe *stored = &args->scene->probe[index];
        for (int c = 0; c < 3; c++)
            work.probe.color[c] = cm_clamp(stored->color[c], 0, 255 * CM_SCENE_LEVEL);
        work.probe.differed = cm_clamp(stored->differed, 0, CM_SCENE_STAY - 1);
    }
    return work;
}

CM_INLINE void cm_probe_read(const CmSceneArgs *args, int frame, CmProbeWork *work)
{
    int sum[3] = {0, 0, 0};
    for (int i = 0; i < 4; i++) {
        const int x = cm_min(work->x + i % 2, args->width - 1);
        const int y = cm_min(work->y + i / 2, args->height - 1);
        int value[3];
        for (int c = 0; c < 3; c++)
            value[c] = args->src[frame][c][cm_sample_offset(&args->sampling[c], x, y)];
        if (args->is_yuv)
            cm_yuv_to_bgr(&args->yuv, value[0], value[1], value[2], value);
        for (int c = 0; c < 3; c++)
            sum[c] += value[c];
    }
    for (int c = 0; c < 3; c++)
        work->color[c] = sum[c] * (CM_SCENE_LEVEL / 4);
}

CM_INLINE int cm_colorfulness(const int color[3])
{
    return cm_max(cm_max(color[0], color[1]), color[2]) -
           cm_min(cm_min(color[0], color[1]), color[2]);
}

CM_INLINE int cm_luma(const int color[3])
{
    return (29 * color[0] + 150 * color[1] + 77 * color[2]) / 256;
}

CM_INLINE int cm_apart(int a, int b)
{
    return a > b ? a - b : b - a;
}

/* Returns a bit for each fact that holds. */
CM_INLINE int cm_probe_facts(const CmSceneState *state, CmProbeWork *work)
{
    int64_t squares = 0;
    int shift = 0;
    for (int c = 0; c < 3; c++) {
        const int error = work->color[c] - work->probe.color[c];
        squares += (int64_t)error * error;
        shift += error;
    }
    const int64_t limit = (int64_t)3 * state->tolerance * state->tolerance;
    const bool differs = work->differs = squares > limit;
    if (work->ignored)
        return differs << CM_PROBE_ANYWHERE;

    const int now = cm_colorfulness(work->color), before = cm_colorfulness(work->probe.color);
    const int luma = cm_luma(work->probe.color);
    const bool faded = before > 2 * state->tolerance && 2 * now < before;
    /* The lumas of BT.601 and BT.709 are up to an eighth of the colourfulness apart. */
    const bool as_bright = cm_apart(cm_luma(work->color), luma) <= state->tolerance + before / 8;
    return differs << CM_PROBE_ANYWHERE | differs << CM_PROBE_DIFFERS | !differs << CM_PROBE_SAME |
           (!differs && shift > 3 * CM_SCENE_LEVEL) << CM_PROBE_RISING |
           (!differs && shift < -3 * CM_SCENE_LEVEL) << CM_PROBE_FALLING |
           (2 * shift > 3 * state->tolerance) << CM_PROBE_RISEN |
           (2 * shift < -3 * state->tolerance) << CM_PROBE_FALLEN |
           (4 * squares > limit) << CM_PROBE_RESTLESS |
           (now > 2 * state->tolerance) << CM_PROBE_COLORED |
           (!differs && 2 * (255 * CM_SCENE_LEVEL - luma) <= state->tolerance) << CM_PROBE_WHITE |
           (!differs && 2 * luma <= state->tolerance) << CM_PROBE_BLACK | faded << CM_PROBE_FADED |
           (faded && as_bright) << CM_PROBE_GRAYED |
           (before > 4 * CM_SCENE_LEVEL && now <= CM_SCENE_LEVEL) << CM_PROBE_DRAINED;
}

/* `count` has the number of probes for which each fact holds. Traffic can make a third of them
 * differ, and move the camera's exposure too, so each rule asks for more than that. */
CM_INLINE bool cm_scene_changed(const int count[CM_PROBE_FACTS])
{
    const int differ = count[CM_PROBE_DIFFERS], probes = differ + count[CM_PROBE_SAME];
    const int one_way = cm_apart(count[CM_PROBE_RISEN], count[CM_PROBE_FALLEN]);
    /* A white sky cannot show that there is more light, nor a black corner that there is less. */
    const bool brighter = count[CM_PROBE_RISEN] > count[CM_PROBE_FALLEN];
    const int able = probes - (brighter ? count[CM_PROBE_WHITE] : count[CM_PROBE_BLACK]);
    const bool wide = 2 * count[CM_PROBE_ANYWHERE] > CM_SCENE_PROBES;
    const bool replaced = wide && 4 * differ > 3 * probes;
    const bool relit = wide && 5 * differ > 3 * able && 5 * one_way > 3 * able;
    const bool exposed = 4 * count[CM_PROBE_ANYWHERE] > CM_SCENE_PROBES && 4 * differ > able &&
                         5 * one_way > 4 * able;
    const bool faded = 8 * count[CM_PROBE_FADED] > CM_SCENE_PROBES &&
                       count[CM_PROBE_FADED] > 8 * count[CM_PROBE_COLORED];
    const bool grayed = count[CM_PROBE_GRAYED] >= CM_SCENE_PATCH &&
                        2 * count[CM_PROBE_GRAYED] > count[CM_PROBE_FADED] &&
                        count[CM_PROBE_GRAYED] > 8 * count[CM_PROBE_COLORED];
    const bool drained = 2 * count[CM_PROBE_DRAINED] > CM_SCENE_PROBES;
    return replaced || relit || exposed || faded || grayed || drained;
}

CM_INLINE CmSceneDecision cm_scene_decide(const CmSceneArgs *args, CmSceneState *state,
                                          const int count[CM_PROBE_FACTS])
{
    const bool changed = cm_scene_changed(count);
    const int same = count[CM_PROBE_SAME], probes = count[CM_PROBE_DIFFERS] + same;
    const int lean = cm_apart(count[CM_PROBE_RISING], count[CM_PROBE_FALLING]);

    const int least = args->least_tolerance, step = least / CM_SCENE_MEMORY;
    const bool restless = state->age > 0 && 5 * count[CM_PROBE_RESTLESS] > 3 * probes;
    state->tolerance = cm_clamp(state->tolerance + (restless ? step : -step), least, 4 * least);

    CmSceneDecision decision = {{0, 1}, false, !changed, CM_SCENE_MEMORY, args->rate};
    if (state->age < CM_SCENE_WARM_UP) {
        decision.restart = changed || state->age == 0;
        decision.memory = state->age = decision.restart ? 1 : state->age + 1;
        decision.rate = 1.0 / state->age;
    } else if (!changed) {
        decision.verdict.settling = 0;
        /* Full speed when half of the probes lean one way. */
        const double haste = (double)cm_min(2 * lean, same) / cm_max(same, 1);
        decision.rate = fmax(args->rate, haste * args->drift_rate);
        state->suspect = 0;
        state->reported = state->reported && 2 * lean > same;
    } else if (++state->suspect == CM_SCENE_LASTING) {
        decision.verdict.scene_change = !state->reported;
        decision.restart = true;
        decision.rate = 1;
        state->age = state->reported = 1;
        state->suspect = 0;
    }
    return decision;
}

/* What passes in front of a probe leaves no trace in its reference. */
CM_INLINE void cm_probe_learn(const CmSceneDecision *decision, CmProbeWork *work)
{
    CmProbe *probe = &work->probe;
    if (decision->learn)
        probe->differed = work->differs ? probe->differed + 1 : 0;
    const bool replace = decision->restart || probe->differed == CM_SCENE_STAY;
    if (replace)
        probe->differed = 0;
    for (int c = 0; c < 3; c++) {
        if (replace)
            probe->color[c] = work->color[c];
        else if (decision->learn && !work->differs)
            probe->color[c] += (work->color[c] - probe->color[c]) / decision->memory;
    }
}

CM_INLINE void cm_scene_publish(const CmSceneArgs *args, int frame, const CmSceneDecision *decision)
{
    args->verdicts[frame] = decision->verdict;
    args->lessons[frame].rate = decision->rate;
    args->lessons[frame].restart = decision->restart;
}
