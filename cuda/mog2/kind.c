/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MOG2 as one of the detector's background models. */
#include "mask/cleanup_args.h"
#include "mog2/file.h"
#include "mog2/mog2.h"

#include <math.h>

const CmMog2Settings cm_mog2_detecting_defaults = {
    .history = 500,
    .learning_rate = -1,
    .var_threshold = 16,
    .var_threshold_gen = 9,
    .n_mixtures = 3,
    .background_ratio = 0.9,
    .var_init = 50,
    .var_min = 16,
    .var_max = 200,
    .complexity_reduction = 0.05,
    .detect_shadows = false,
    .shadow_value = CM_CLEANUP_SHADOW,
    .shadow_threshold = 0.5,
    .color_space = CM_MOG2_RGB,
};

static bool ignores_color(const void *settings)
{
    return ((const CmMog2Settings *)settings)->color_space == CM_MOG2_LUMA;
}

static bool configure(CmBackground *background, const void *settings, double sensitivity,
                      const CmLayout *in, CmBackgroundHabits *habits, CmError *error)
{
    CmMog2 *mog2 = (CmMog2 *)background;
    CmMog2Settings s = *(const CmMog2Settings *)settings;
    s.var_threshold = fmin(s.var_threshold * pow(16, 0.5 - sensitivity), FLT_MAX);
    s.shadow_value = CM_CLEANUP_SHADOW;
    s.output = CM_MOG2_MASK;
    s.cleanup = false;
    const CmLayout mask = {cm_format_find("GRAY8"), in->width, in->height};
    if (!cm_mog2_configure(mog2, &s, in, &mask, error))
        return false;

    const bool automatic = s.learning_rate < 0;
    *habits = (CmBackgroundHabits){
        .least_difference =
            sqrt(s.var_threshold * fmin(s.var_min, s.var_max) / mog2->model.channels),
        .rate = automatic ? 1.0 / s.history : fmin(s.learning_rate, 1),
        .may_hasten = automatic,
    };
    return true;
}

static bool update(CmBackground *background, const CmImage *src, const CmImage *mask, int count,
                   const CmLesson *lessons, CmError *error)
{
    return cm_mog2_update((CmMog2 *)background, src, mask, count, lessons, error);
}

static void clear(CmBackground *background)
{
    cm_mog2_clear((CmMog2 *)background);
}

const CmBackgroundKind cm_mog2_kind = {
    .name = "MOG2",
    .size = sizeof(CmMog2),
    .file = &cm_mog2_file,
    .ignores_color = ignores_color,
    .configure = configure,
    .update = update,
    .clear = clear,
};
