/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What any background model offers: to the detector, masks; to the model file, its contents.
 *
 * A model's struct begins with a CmBackground. It starts from all zero, with `kind` and `device`
 * set. All functions are for a time when no work is queued, apart from update(), watch(), save()
 * and load().
 */
#pragma once

#include "background/lesson.h"
#include "background/sight.h"
#include "core/device.h"
#include "core/image.h"

typedef struct CmBackgroundKind CmBackgroundKind;
typedef struct CmModelFormat CmModelFormat;

typedef struct {
    const CmBackgroundKind *kind;
    CmDevice *device;
    CmLayout in;
    int64_t frames_seen; /* since the model last started; at 0 its memory is undefined */
} CmBackground;

/* What a configured model tells the detector that steers it. */
typedef struct {
    double least_difference; /* that it calls foreground, in levels of each channel */
    double rate;             /* of learning, while the scene is at rest */
    bool may_hasten;         /* it may be taught faster while the light drifts */
} CmBackgroundHabits;

struct CmBackgroundKind {
    const char *name; /* for messages */
    size_t size;      /* of the model's struct */
    const CmModelFormat *file;

    /* A kind has either the next three, and is steered by the detector, or the two after them, and
     * judges frames by itself. `settings` is the kind's own struct. */
    bool (*ignores_color)(const void *settings);

    /* `in` is GRAY8, NV12 or BGR. `sensitivity` is from 0 to 1, and at 0.5 leaves the settings as
     * they are. The model restarts only if it cannot go on from what it has learned. */
    bool (*configure)(CmBackground *background, const void *settings, double sensitivity,
                      const CmLayout *in, CmBackgroundHabits *habits, CmError *error);

    /* Queues the raw masks of mask/cleanup_args.h, for at most CM_MAX_BATCH frames that share their
     * pitches. `lessons` is in device memory, and has one for each frame. */
    bool (*update)(CmBackground *background, const CmImage *src, const CmImage *mask, int count,
                   const CmLesson *lessons, CmError *error);

    /* Like configure(), for the source itself. `most_runs` gets the limit for a row of a sight. */
    bool (*aim)(CmBackground *background, const void *settings, double sensitivity,
                const CmLayout *source, const CmView *view, int *most_runs, CmError *error);

    /* Like update(). `elapsed` has the ticks from the frame before to each frame. */
    bool (*watch)(CmBackground *background, const CmImage *src, const int *elapsed,
                  const CmSight *sight, int count, CmError *error);

    /* Frees the memory, and leaves the struct as it started. */
    void (*clear)(CmBackground *background);
};

/* A kind of model, and its settings. */
typedef struct {
    const CmBackgroundKind *kind;
    const void *settings;
} CmBackgroundChoice;

/* All kinds, and then NULL. */
extern const CmBackgroundKind *const cm_background_kinds[];

/* Makes `*background`, which may be NULL, a model of `kind`. One of that kind stays as it is. */
bool cm_background_ensure(CmBackground **background, const CmBackgroundKind *kind, CmDevice *device,
                          CmError *error);

/* For the result of cm_background_ensure(). Leaves NULL. */
void cm_background_free(CmBackground **background);

/* Makes the next frame a first frame. */
static inline void cm_background_restart(CmBackground *background)
{
    background->frames_seen = 0;
}
