/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Background subtraction that gives the masks of OpenCV's BackgroundSubtractorMOG2. */
#pragma once

#include "background/background.h"
#include "mog2/mog2_args.h"

#define CM_MOG2_MAX_SIDE 8192

typedef enum {
    CM_MOG2_RGB,
    CM_MOG2_LUMA,
} CmMog2ColorSpace;

typedef enum {
    CM_MOG2_MASK,
    CM_MOG2_BACKGROUND,
    CM_MOG2_FOREGROUND,
} CmMog2Output;

/* The meanings are OpenCV's. Thresholds and variances are not negative. */
typedef struct {
    int history;          /* 1 or more */
    double learning_rate; /* negative is automatic; 1 restarts the model on every frame */
    double var_threshold, var_threshold_gen;
    int n_mixtures; /* 1 to CM_MOG2_MAX_MODES */
    double background_ratio;
    double var_init, var_min, var_max;
    double complexity_reduction;
    int detect_shadows;
    int shadow_value;
    double shadow_threshold;
    int color_space; /* CmMog2ColorSpace */
    int output;      /* CmMog2Output */
    int cleanup;     /* the mask loses specks, gaps and shadows, and is 0 or 255 */
} CmMog2Settings;

extern const CmMog2Settings cm_mog2_defaults;

/* For a detector, which does not use `output`, `cleanup` and `shadow_value`. docs/numerics.md gives
 * the reasons for the differences. */
extern const CmMog2Settings cm_mog2_detecting_defaults;

extern const CmBackgroundKind cm_mog2_kind;

/* Start from CM_MOG2_INIT(). */
typedef struct {
    CmBackground background;
    CmMog2Settings settings;
    CmLayout out;
    CmMog2Model model;
    CmBlock model_memory;
    CmBlock scratch_mask; /* masks that are not the output */
    bool upwards;
} CmMog2;

#define CM_MOG2_INIT(device) ((CmMog2){.background = {&cm_mog2_kind, (device)}})

/* Takes new settings or layouts, while no work is queued. The model restarts if the input's
 * layout, the number of modes or the colour space changed.
 *
 * `out` has the size of `in`. It is grey for a mask, and otherwise has the format of `in` (any grey
 * format for a grey input). */
bool cm_mog2_configure(CmMog2 *mog2, const CmMog2Settings *settings, const CmLayout *in,
                       const CmLayout *out, CmError *error);

/* Queues `count` consecutive frames. How frames are grouped into calls changes no result. */
bool cm_mog2_process(CmMog2 *mog2, const CmImage *src, const CmImage *dst, int count,
                     CmError *error);

/* Queues one launch that writes raw masks, for at most CM_MAX_BATCH frames that share their
 * pitches.
 *
 * `lessons` is NULL, or is in device memory and takes the place of the learning rate. The
 * input then has 8 bits, and is grey or is modelled in colour. */
bool cm_mog2_update(CmMog2 *mog2, const CmImage *src, const CmImage *mask, int count,
                    const CmLesson *lessons, CmError *error);

/* Frees the memory, while no work is queued. */
void cm_mog2_clear(CmMog2 *mog2);
