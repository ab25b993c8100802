/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/mog2settings.h"

static const GEnumValue color_spaces[] = {
    {CM_MOG2_RGB, "Red, green and blue; YUV is converted by its caps' matrix and range", "rgb"},
    {CM_MOG2_LUMA, "Brightness alone", "luma"},
    {0},
};

#define FIELD(name) .offset = offsetof(CmMog2Settings, name)
const GstCmSetting gst_cm_mog2_settings[] = {
    {"history", "History", GST_CM_INT, FIELD(history), .min = 1, .max = G_MAXINT,
     .blurb = "The automatic learning rate settles at 1 / history"},
    {"learning-rate", "Learning rate", GST_CM_DOUBLE, FIELD(learning_rate), .min = -1, .max = 1,
     .blurb = "The weight of each new frame. Negative is automatic, 0 freezes the model, and 1 "
              "restarts it on every frame"},
    {"var-threshold", "Variance threshold", GST_CM_DOUBLE, FIELD(var_threshold), .max = G_MAXFLOAT,
     .blurb = "Squared distance, in variances, within which a pixel is background"},
    {"var-threshold-gen", "Variance threshold for new modes", GST_CM_DOUBLE,
     FIELD(var_threshold_gen), .max = G_MAXFLOAT,
     .blurb = "Squared distance, in variances, beyond which a pixel starts a new mode"},
    {"n-mixtures", "Number of mixtures", GST_CM_INT, FIELD(n_mixtures), .min = 1,
     .max = CM_MOG2_MAX_MODES,
     .blurb = "The most modes a pixel has; more than 5 is slower. A change restarts the model"},
    {"background-ratio", "Background ratio", GST_CM_DOUBLE, FIELD(background_ratio), .max = 1,
     .blurb = "The heaviest modes, up to this total weight, are background"},
    {"var-init", "Initial variance", GST_CM_DOUBLE, FIELD(var_init), .max = G_MAXFLOAT,
     .blurb = "The variance of a new mode"},
    {"var-min", "Least variance", GST_CM_DOUBLE, FIELD(var_min), .max = G_MAXFLOAT,
     .blurb = "The lower limit of a learned variance"},
    {"var-max", "Greatest variance", GST_CM_DOUBLE, FIELD(var_max), .max = G_MAXFLOAT,
     .blurb = "The upper limit of a learned variance; reversed limits are exchanged"},
    {"complexity-reduction", "Complexity reduction", GST_CM_DOUBLE, FIELD(complexity_reduction),
     .max = 1, .blurb = "How fast unused modes are dropped; 0 keeps them"},
    {"detect-shadows", "Detect shadows", GST_CM_BOOLEAN, FIELD(detect_shadows),
     .blurb = "Label darkened background as shadow instead of foreground"},
    {"shadow-value", "Shadow value", GST_CM_INT, FIELD(shadow_value), .max = 255,
     .blurb = "The label of shadow in the mask"},
    {"shadow-threshold", "Shadow threshold", GST_CM_DOUBLE, FIELD(shadow_threshold), .max = 1,
     .blurb = "A shadow has at least this share of the background's brightness"},
    {"color-space", "Colour space", GST_CM_ENUM, FIELD(color_space),
     .blurb = "What is modelled. A change restarts the model, unless the input is grey",
     .enum_name = "GstCmMog2ColorSpace", .enum_values = color_spaces},
    {0},
};
