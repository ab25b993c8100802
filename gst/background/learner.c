/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file goes into the model only when a frame is launched: caps alone do not give the picture's
 * size, as a frame can be cropped. */
#include "background/learner.h"
#include "common/errors.h"

#include <stdlib.h>

enum {
    PROP_LOCATION = 1,
};

G_DEFINE_ABSTRACT_TYPE(GstCmLearner, gst_cm_learner, gst_cm_base_get_type())

static const GstCmLearnerClass *class_of(const GstCmLearner *self)
{
    return (GstCmLearnerClass *)G_OBJECT_GET_CLASS(self);
}

static gboolean succeeded(GstCmLearner *self, bool ok, const CmError *error)
{
    if (!ok)
        gst_cm_post_error(GST_ELEMENT(self), error);
    return ok;
}

/* Leaves `from` empty. */
static void move_file(GstCmModelFile *to, GstCmModelFile *from)
{
    gst_cm_model_file_clear(to);
    *to = *from;
    *from = (GstCmModelFile){0};
}

/* Makes the next frame start from the file at `location`, if there is one. */
static gboolean read_location(GstCmLearner *self)
{
    if (!self->location)
        return TRUE;
    GstCmModelFile file;
    CmError error;
    const bool ok = gst_cm_model_file_read(self->location, true, &file, &error);

    g_mutex_lock(&self->lock);
    self->may_replace = ok && (self->may_replace || !file.bytes);
    gst_cm_model_file_clear(&self->stored);
    if (!self->may_replace)
        self->stored = (GstCmModelFile){.name = g_strdup(file.name), .header = file.header};
    if (!self->next.bytes) {
        move_file(&self->next, &file);
        self->next_is_optional = TRUE;
    }
    g_mutex_unlock(&self->lock);
    gst_cm_model_file_clear(&file);
    return succeeded(self, ok, &error);
}

static bool configure(GstCmBase *base, CmDevice *device, CmError *error)
{
    GstCmLearner *self = (GstCmLearner *)base;
    g_mutex_lock(&self->lock);
    if (self->asked) {
        move_file(&self->next, &self->asked_file);
        self->next_is_optional = FALSE;
        if (!self->next.bytes)
            class_of(self)->restart(base);
        gst_cm_clock_end(&self->clock);
        self->asked = FALSE;
    }
    if (self->next.bytes && !(self->next_is_optional && self->backend))
        self->loaded_kind = self->next.header.kind;
    const bool ok = class_of(self)->configure(base, device, error);
    /* A failure may have left the model half made. */
    self->backend = ok ? base->backend : NULL;
    g_mutex_unlock(&self->lock);
    return ok;
}

static bool fits(const GstCmLearner *self, const GstCmModelFile *file, CmError *error)
{
    return cm_model_fits(&file->header, file->name, self->model, self->scene, error);
}

/* With the lock held. */
static bool take_files(GstCmLearner *self, CmError *error)
{
    /* It has to fit even if a signal has replaced its model, as the stop will write over it. */
    if (self->stored.name) {
        if (!fits(self, &self->stored, error))
            return false;
        gst_cm_model_file_clear(&self->stored);
        self->may_replace = TRUE;
    }
    if (!self->next.bytes)
        return true;
    const uint8_t *data = g_bytes_get_data(self->next.bytes, NULL);
    const bool ok = fits(self, &self->next, error)
                        ? cm_model_import(data, self->model, self->scene, error)
                        : self->next_is_optional;
    gst_cm_model_file_clear(&self->next);
    return ok;
}

static int ticks_before(GstCmLearner *self, GstBuffer *frame)
{
    const GstCmBase *base = &self->parent;
    const GstClockTime tick = GST_SECOND / CM_TICKS_A_SECOND;
    const GstClockTime elapsed =
        gst_cm_clock_advance(&self->clock, frame, &base->segment, &base->in.info);
    return (int)((MIN(elapsed, CM_MOST_TICKS * tick) + tick / 2) / tick);
}

static bool process(gpointer element, GstBuffer *const *input, const CmImage *src,
                    const CmImage *dst, void *const *result, int count, CmError *error)
{
    GstCmLearner *self = element;
    g_mutex_lock(&self->lock);
    int elapsed[CM_MAX_BATCH];
    for (int i = 0; i < count; i++)
        elapsed[i] = ticks_before(self, input[i]);
    bool ok = take_files(self, error);
    if (ok && !class_of(self)->process(element, src, elapsed, dst, result, count, error)) {
        /* Frames may have been counted that the model never saw. */
        class_of(self)->restart(element);
        ok = false;
    }
    g_mutex_unlock(&self->lock);
    return ok;
}

/* With the lock held. */
static gboolean has_learned(const GstCmLearner *self)
{
    return self->backend && self->model->frames_seen > 0;
}

/* With the lock held. The result is for write_export(). */
static GBytes *export_model(GstCmLearner *self, CmError *error)
{
    if (!self->backend->ops->enter(self->backend, error))
        return NULL;
    size_t size = 0;
    uint8_t *data = cm_model_export(self->model, self->scene, &size, error);
    self->backend->ops->leave(self->backend);
    return data ? g_bytes_new_with_free_func(data, size, free, data) : NULL;
}

static bool write_export(const char *path, GBytes *bytes, CmError *error)
{
    cm_model_seal((uint8_t *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return gst_cm_model_file_write(path, bytes, error);
}

static void release(GstCmBase *base)
{
    GstCmLearner *self = (GstCmLearner *)base;
    g_mutex_lock(&self->lock);
    if (self->stopping && self->may_replace && has_learned(self)) {
        self->last = export_model(self, &self->last_error);
        self->last_failed = !self->last;
    }
    class_of(self)->release(base);
    self->backend = NULL;
    g_mutex_unlock(&self->lock);
}

/* How many frames the model saw before a flush depends on timing; a new start does not. */
static void flushed(GstCmBase *base)
{
    GstCmLearner *self = (GstCmLearner *)base;
    g_mutex_lock(&self->lock);
    class_of(self)->restart(base);
    g_mutex_unlock(&self->lock);
    read_location(self);
}

static void stream_ends(GstCmBase *base)
{
    gst_cm_clock_end(&((GstCmLearner *)base)->clock);
}

static gboolean start(GstCmLearner *self)
{
    GST_OBJECT_LOCK(self);
    const char *location = self->location_property;
    self->location = location && *location ? g_strdup(location) : NULL;
    GST_OBJECT_UNLOCK(self);

    /* Better to hear of a wrong folder now than after a day of learning. */
    CmError error;
    return read_location(self) &&
           succeeded(self, !self->location || gst_cm_model_file_can_write(self->location, &error),
                     &error);
}

/* Saves what release() has left, and forgets the run. */
static void finish(GstCmLearner *self)
{
    g_autofree char *location = g_steal_pointer(&self->location);
    g_autoptr(GBytes) last = g_steal_pointer(&self->last);
    const bool failed = self->last_failed;
    g_mutex_lock(&self->lock);
    gst_cm_model_file_clear(&self->next);
    gst_cm_model_file_clear(&self->stored);
    self->loaded_kind = NULL;
    self->may_replace = self->stopping = self->last_failed = FALSE;
    g_mutex_unlock(&self->lock);

    if (failed)
        g_strlcat(self->last_error.text, " The model was not saved.", sizeof self->last_error.text);
    succeeded(self, last ? write_export(location, last, &self->last_error) : !failed,
              &self->last_error);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstCmLearner *self = (GstCmLearner *)element;
    const gboolean starting = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
    const gboolean stopping = transition == GST_STATE_CHANGE_PAUSED_TO_READY;
    if (stopping) {
        g_mutex_lock(&self->lock);
        self->stopping = TRUE;
        self->asked = FALSE;
        gst_cm_model_file_clear(&self->asked_file);
        g_mutex_unlock(&self->lock);
    }

    const GstStateChangeReturn result =
        starting && !start(self)
            ? GST_STATE_CHANGE_FAILURE
            : GST_ELEMENT_CLASS(gst_cm_learner_parent_class)->change_state(element, transition);
    if (stopping || (starting && result == GST_STATE_CHANGE_FAILURE))
        finish(self);
    return result;
}

/* Makes the next frame that arrives start from `file`, which it takes. */
static void ask_for(GstCmLearner *self, GstCmModelFile *file)
{
    g_mutex_lock(&self->lock);
    self->asked = TRUE;
    move_file(&self->asked_file, file);
    g_mutex_unlock(&self->lock);

    GST_OBJECT_LOCK(self);
    self->parent.settings_changed = TRUE;
    GST_OBJECT_UNLOCK(self);
}

static void on_reset(GstCmLearner *self)
{
    ask_for(self, &(GstCmModelFile){0});
}

static bool check_path(const char *path, CmErrorKind kind, CmError *error)
{
    return (path && *path) ||
           cm_fail(error, kind, "No model file was named. Give the signal the path of one.");
}

static gboolean on_load(GstCmLearner *self, const char *path)
{
    GstCmModelFile file;
    CmError error;
    const bool ok = check_path(path, CM_ERROR_READ, &error) &&
                    gst_cm_model_file_read(path, false, &file, &error);
    if (ok)
        ask_for(self, &file);
    return succeeded(self, ok, &error);
}

static gboolean on_save(GstCmLearner *self, const char *path)
{
    CmError error;
    if (!succeeded(self, check_path(path, CM_ERROR_WRITE, &error), &error))
        return FALSE;

    g_mutex_lock(&self->lock);
    GBytes *loaded = self->asked ? self->asked_file.bytes : self->next.bytes;
    const gboolean learned = !loaded && !self->asked && has_learned(self);
    g_autoptr(GBytes) bytes = learned ? export_model(self, &error) : NULL;
    if (loaded)
        bytes = g_bytes_ref(loaded);
    g_mutex_unlock(&self->lock);

    if (learned)
        return succeeded(self, bytes && write_export(path, bytes, &error), &error);
    if (bytes)
        return succeeded(self, gst_cm_model_file_write(path, bytes, &error), &error);
    GST_ELEMENT_WARNING(self, RESOURCE, WRITE,
                        ("There is no model to save. Save after the first frame and before the "
                         "element stops, or set model-location."),
                        (NULL));
    return FALSE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstCmLearner *self = (GstCmLearner *)object;
    GST_OBJECT_LOCK(self);
    g_free(self->location_property);
    self->location_property = g_value_dup_string(value);
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    g_value_set_string(value, ((GstCmLearner *)object)->location_property);
    GST_OBJECT_UNLOCK(object);
}

static void finalize(GObject *object)
{
    GstCmLearner *self = (GstCmLearner *)object;
    g_free(self->location_property);
    gst_cm_model_file_clear(&self->asked_file);
    g_mutex_clear(&self->lock);
    G_OBJECT_CLASS(gst_cm_learner_parent_class)->finalize(object);
}

static void gst_cm_learner_class_init(GstCmLearnerClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    g_object_class_install_property(
        object_class, PROP_LOCATION,
        g_param_spec_string("model-location", "Model location",
                            "A file to load the model from at the start, if it exists, and to "
                            "save it to at the stop",
                            NULL,
                            G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));

    const GType type = G_TYPE_FROM_CLASS(klass);
    const GSignalFlags action = G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION;
    g_signal_new_class_handler("reset", type, action, G_CALLBACK(on_reset), NULL, NULL, NULL,
                               G_TYPE_NONE, 0);
    g_signal_new_class_handler("load-model", type, action, G_CALLBACK(on_load), NULL, NULL, NULL,
                               G_TYPE_BOOLEAN, 1, G_TYPE_STRING);
    g_signal_new_class_handler("save-model", type, action, G_CALLBACK(on_save), NULL, NULL, NULL,
                               G_TYPE_BOOLEAN, 1, G_TYPE_STRING);

    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    klass->parent.configure = configure;
    klass->parent.process = process;
    klass->parent.release = release;
    klass->parent.flushed = flushed;
    klass->parent.stream_ends = stream_ends;
    gst_type_mark_as_plugin_api(type, 0);
}

static void gst_cm_learner_init(GstCmLearner *self)
{
    g_mutex_init(&self->lock);
}
