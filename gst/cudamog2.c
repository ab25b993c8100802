/* SPDX-License-Identifier: LGPL-2.1-or-later */
/**
 * SECTION:element-cudamog2
 *
 * Finds what moves in front of a fixed camera. The masks equal those of OpenCV's
 * BackgroundSubtractorMOG2: 0 for background, 255 for foreground and 127 for shadow.
 *
 * |[
 * gst-launch-1.0 videotestsrc pattern=ball ! cudamog2 learning-rate=0.05 ! fakesink
 * ]|
 */
#include "elements.h"
#include "mog2.h"
#include "settings.h"

typedef struct {
    GstCmBase parent;
    CmMog2Settings properties; /* under the object lock, like the next */
    gboolean reset_asked;
    CmMog2Settings latched;
    CmMog2 mog2;
} GstCudaMog2;

typedef GstCmBaseClass GstCudaMog2Class;

G_DEFINE_TYPE(GstCudaMog2, gst_cm_mog2, gst_cm_base_get_type())

static const GEnumValue color_spaces[] = {
    {CM_MOG2_RGB, "Red, green and blue; YUV is converted by its caps' matrix and range", "rgb"},
    {CM_MOG2_LUMA, "Brightness alone", "luma"},
    {0},
};

static const GEnumValue outputs[] = {
    {CM_MOG2_MASK, "0 for background, 255 for foreground, shadow-value for shadow", "mask"},
    {CM_MOG2_BACKGROUND, "The learned picture of the scene", "background"},
    {CM_MOG2_FOREGROUND, "The input, black where the mask is not 255", "foreground"},
    {0},
};

#define FIELD(name) .offset = offsetof(CmMog2Settings, name)
static const GstCmSetting settings[] = {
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
    {"output", "Output", GST_CM_ENUM, FIELD(output), .blurb = "What comes out",
     .enum_name = "GstCmMog2Output", .enum_values = outputs},
    {0},
};

static bool converts_to_mask(const CmFormat *in, const CmFormat *out)
{
    return out->model == CM_GRAY && out->depth == 8;
}

static bool converts_to_picture(const CmFormat *in, const CmFormat *out)
{
    return in == out || (in->model == CM_GRAY && out->model == CM_GRAY && in->depth == out->depth);
}

static GstCmRules get_rules(GstCmBase *base)
{
    const gboolean mask = ((GstCudaMog2 *)base)->properties.output == CM_MOG2_MASK;
    return (GstCmRules){.converts = mask ? converts_to_mask : converts_to_picture,
                        .max_side = CM_MOG2_MAX_SIDE};
}

static void restart(GstCmBase *base)
{
    cm_mog2_restart(&((GstCudaMog2 *)base)->mog2);
}

static void latch(GstCmBase *base)
{
    GstCudaMog2 *self = (GstCudaMog2 *)base;
    self->latched = self->properties;
    if (self->reset_asked)
        restart(base);
    self->reset_asked = FALSE;
}

static bool configure(GstCmBase *base, CmDevice *device, CmError *error)
{
    GstCudaMog2 *self = (GstCudaMog2 *)base;
    self->mog2.device = device;
    return cm_mog2_configure(&self->mog2, &self->latched, &base->in.layout, &base->out.layout,
                             error);
}

static bool process(gpointer element, const CmImage *src, const CmImage *dst, int count,
                    CmError *error)
{
    return cm_mog2_process(&((GstCudaMog2 *)element)->mog2, src, dst, count, error);
}

static void release(GstCmBase *base)
{
    cm_mog2_clear(&((GstCudaMog2 *)base)->mog2);
}

static void on_reset(GstCudaMog2 *self)
{
    GST_OBJECT_LOCK(self);
    self->reset_asked = self->parent.settings_changed = TRUE;
    GST_OBJECT_UNLOCK(self);
}

static void gst_cm_mog2_class_init(GstCudaMog2Class *klass)
{
    gst_cm_settings_install(G_OBJECT_CLASS(klass), settings, offsetof(GstCudaMog2, properties),
                            &cm_mog2_defaults);

    /* Makes the next frame that arrives the model's first. */
    g_signal_new_class_handler("reset", G_TYPE_FROM_CLASS(klass),
                               G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION, G_CALLBACK(on_reset), NULL,
                               NULL, NULL, G_TYPE_NONE, 0);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "CUDA background subtraction",
        "Filter/Analyzer/Effect/Video/Hardware",
        "Makes the motion masks of OpenCV's MOG2 on an NVIDIA GPU or the CPU", GST_CM_AUTHOR);
    klass->gains_from_batches = TRUE;
    klass->get_rules = get_rules;
    klass->latch = latch;
    klass->configure = configure;
    klass->process = process;
    klass->release = release;
    /* How many frames the model saw before a flush depends on timing; a restart does not. */
    klass->flushed = restart;
}

static void gst_cm_mog2_init(GstCudaMog2 *self)
{
    self->properties = cm_mog2_defaults;
}
