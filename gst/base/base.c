/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The common properties, the states, and the choice of back end. The data flow is in base_pads.c.
 */
#include "base/base.h"

#include "common/errors.h"
#include "common/log.h"
#include "config.h"
#include "gpu/context.h"

#define DEFAULT_QUEUE_DEPTH 8
#define MAX_QUEUE_DEPTH 32

enum {
    PROP_QUEUE_DEPTH = 1,
    PROP_BACKEND,
    PROP_ACTIVE_BACKEND,
    PROP_DEVICE_ID,
    PROP_STATS,
    PROP_MEASURE_GPU_TIME,
};

G_DEFINE_ABSTRACT_TYPE(GstCmBase, gst_cm_base, GST_TYPE_ELEMENT)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstCmBase *self = GST_CM_BASE(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_QUEUE_DEPTH:
        self->queue_depth = g_value_get_uint(value);
        self->settings_changed = TRUE;
        break;
    case PROP_BACKEND:
        self->backend_choice = g_value_get_enum(value);
        break;
    case PROP_DEVICE_ID:
        self->device_id = g_value_get_int(value);
        break;
    case PROP_MEASURE_GPU_TIME:
        self->stats.timing = g_value_get_boolean(value);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstCmBase *self = GST_CM_BASE(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_QUEUE_DEPTH:
        g_value_set_uint(value, self->queue_depth);
        break;
    case PROP_BACKEND:
        g_value_set_enum(value, (int)self->backend_choice);
        break;
    case PROP_ACTIVE_BACKEND:
        g_value_set_enum(value, (int)self->active_backend);
        break;
    case PROP_DEVICE_ID:
        g_value_set_int(value, self->device_id);
        break;
    case PROP_STATS:
        g_value_take_boxed(value, gst_cm_stats_describe(&self->stats));
        break;
    case PROP_MEASURE_GPU_TIME:
        g_value_set_boolean(value, self->stats.timing);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static int get_device_id(GstCmBase *self)
{
    GST_OBJECT_LOCK(self);
    const int device_id = self->device_id;
    GST_OBJECT_UNLOCK(self);
    return device_id;
}

static void set_active_backend(GstCmBase *self, GstCmBackendChoice active)
{
    GST_OBJECT_LOCK(self);
    self->active_backend = active;
    GST_OBJECT_UNLOCK(self);
    g_object_notify(G_OBJECT(self), "active-backend");
}

static void warn_of_fallback(GstCmBase *self, const CmError *reason)
{
    if (gst_cm_first_to_fall_back(GST_ELEMENT(self)))
        GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND,
                            ("Running on the CPU, which gives the same results more slowly. %s "
                             "Set backend=cpu to run there without this warning.",
                             reason->text),
                            (NULL));
}

static GstCmBackend *open_cuda(GstCmBase *self, GstBuffer *input, CmError *error)
{
    g_autoptr(GstObject) context =
        gst_cm_context_find(GST_ELEMENT(self), input, get_device_id(self), &self->context, error);
#if HAVE_CUDA
    if (context)
        return gst_cm_cuda_backend_open(context, error);
#endif
    return NULL;
}

static GstCmBackend *open_chosen(GstCmBase *self, CmError *error)
{
    GST_OBJECT_LOCK(self);
    const GstCmBackendChoice choice = self->backend_choice;
    GST_OBJECT_UNLOCK(self);

    if (choice != GST_CM_BACKEND_CPU) {
        GstCmBackend *backend = open_cuda(self, NULL, error);
        if (backend)
            return backend;
        if (choice == GST_CM_BACKEND_CUDA) {
            g_strlcat(error->text,
                      " With backend=auto or backend=cpu the element runs without one.",
                      sizeof error->text);
            return NULL;
        }
        warn_of_fallback(self, error);
    }
    return gst_cm_cpu_backend_open(error);
}

static void use_backend(GstCmBase *self, GstCmBackend *backend)
{
    backend->in = &self->in;
    backend->out = &self->out;
    backend->process = GST_CM_BASE_GET_CLASS(self)->process;
    backend->result_size = GST_CM_BASE_GET_CLASS(self)->result_size;
    backend->element = GST_ELEMENT(self);
    backend->stats = &self->stats;
    self->backend = self->flight.backend = backend;
    self->flight.conclude = GST_CM_BASE_GET_CLASS(self)->conclude;
}

void gst_cm_base_drop_output(GstCmBase *self)
{
    gst_cm_flight_free_jobs(&self->flight);
    if (self->pool)
        gst_buffer_pool_set_active(self->pool, FALSE);
    gst_clear_object(&self->pool);
    gst_cm_pad_format_clear(&self->out);
    self->configured = FALSE;
}

static void close_backend(GstCmBase *self)
{
    GstCmBackend *backend = self->backend;
    backend->ops->quiesce(backend);
    gst_cm_base_drop_output(self);

    CmError error;
    const bool entered = backend->ops->enter(backend, &error);
    GST_CM_BASE_GET_CLASS(self)->release(self);
    gst_cm_backend_release(backend);
    if (entered)
        backend->ops->leave(backend);
    backend->ops->close(backend);
    gst_cm_stats_set(&self->stats, GST_CM_STAT_GPU_MEMORY, 0);
    gst_cm_stats_set(&self->stats, GST_CM_STAT_GPU_MEMORY_LENT, 0);
    self->backend = self->flight.backend = NULL;
}

bool gst_cm_base_adopt(GstCmBase *self, GstBuffer *input, CmError *error)
{
    GST_INFO_OBJECT(self, "moving to the CUDA context of the input");
    GstCmBackend *backend = open_cuda(self, input, error);
    if (!backend)
        return false;
    close_backend(self);
    use_backend(self, backend);
    return true;
}

static gboolean start(GstCmBase *self)
{
    CmError error;
    GstCmBackend *backend = open_chosen(self, &error);
    if (!backend) {
        gst_cm_post_error(GST_ELEMENT(self), &error);
        return FALSE;
    }
    gst_cm_stats_reset(&self->stats);
    gst_segment_init(&self->segment, GST_FORMAT_UNDEFINED);
    use_backend(self, backend);
    set_active_backend(self, backend->ops->uses_cuda ? GST_CM_BACKEND_CUDA : GST_CM_BACKEND_CPU);
    return TRUE;
}

void gst_cm_base_end_stream(GstCmBase *self)
{
    if (GST_CM_BASE_GET_CLASS(self)->stream_ends)
        GST_CM_BASE_GET_CLASS(self)->stream_ends(self);
}

static void stop(GstCmBase *self)
{
    if (!self->backend)
        return;
    gst_cm_flight_discard(&self->flight);
    gst_cm_flight_drop_events(&self->flight);
    gst_cm_base_end_stream(self);
    close_backend(self);
    gst_cm_pad_format_clear(&self->in);
    gst_clear_caps(&self->pending_caps);
    self->passthrough = self->transparent = self->allocation_answered = FALSE;
    set_active_backend(self, GST_CM_BACKEND_AUTO);
}

/* The back end opens on the way to PAUSED. By then a decoder has made its context, on its own GPU,
 * and the element can follow it. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstCmBase *self = GST_CM_BASE(element);
    const gboolean starting = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
    if (starting && !start(self))
        return GST_STATE_CHANGE_FAILURE;
    gst_cm_flight_set_prerolling(&self->flight, starting);

    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_cm_base_parent_class)->change_state(element, transition);

    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
        (starting && result == GST_STATE_CHANGE_FAILURE))
        stop(self);
    else if (transition == GST_STATE_CHANGE_READY_TO_NULL)
        gst_cm_context_drop(GST_ELEMENT(self), &self->context);
    return result;
}

static void set_context(GstElement *element, GstContext *context)
{
    GstCmBase *self = GST_CM_BASE(element);
    gst_cm_context_offer(element, context, get_device_id(self), &self->context);
    GST_ELEMENT_CLASS(gst_cm_base_parent_class)->set_context(element, context);
}

static void finalize(GObject *object)
{
    GstCmBase *self = GST_CM_BASE(object);
    gst_cm_context_drop(GST_ELEMENT(self), &self->context);
    gst_cm_flight_clear(&self->flight);
    G_OBJECT_CLASS(gst_cm_base_parent_class)->finalize(object);
}

static GParamSpec *new_depth_spec(guint depth)
{
    return g_param_spec_uint("queue-depth", "Queue depth",
                             "The most frames accepted and not yet finished. It never changes a "
                             "result, and no frame waits for a later one",
                             1, MAX_QUEUE_DEPTH, depth, GST_CM_PARAM_LIVE);
}

void gst_cm_base_class_add_settings(GstCmBaseClass *klass, const GstCmSetting *table, size_t offset,
                                    const void *defaults)
{
    gst_cm_settings_install(G_OBJECT_CLASS(klass), table, offset, defaults,
                            offsetof(GstCmBase, settings_changed));
}

void gst_cm_base_class_set_default_depth(GstCmBaseClass *klass, guint depth)
{
    gst_cm_settings_install_field(G_OBJECT_CLASS(klass), new_depth_spec(depth),
                                  offsetof(GstCmBase, queue_depth),
                                  offsetof(GstCmBase, settings_changed));
}

static void install_properties(GObjectClass *klass)
{
    static const GEnumValue backends[] = {
        {GST_CM_BACKEND_AUTO, "CUDA if a GPU can be opened, otherwise the CPU", "auto"},
        {GST_CM_BACKEND_CUDA, "An NVIDIA GPU", "cuda"},
        {GST_CM_BACKEND_CPU, "The processor's cores", "cpu"},
        {0},
    };
    const GType backend_type = gst_cm_enum_type("GstCmBackendChoice", backends);
    const GParamFlags when_stopped =
        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;

    g_object_class_install_property(klass, PROP_QUEUE_DEPTH, new_depth_spec(DEFAULT_QUEUE_DEPTH));
    g_object_class_install_property(
        klass, PROP_BACKEND,
        g_param_spec_enum("backend", "Back end", "Where the work is done. Both give the same bytes",
                          backend_type, GST_CM_BACKEND_AUTO, when_stopped));
    g_object_class_install_property(
        klass, PROP_ACTIVE_BACKEND,
        g_param_spec_enum("active-backend", "Active back end",
                          "The back end in use, or auto while the element is stopped", backend_type,
                          GST_CM_BACKEND_AUTO, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
    g_object_class_install_property(
        klass, PROP_DEVICE_ID,
        g_param_spec_int("cuda-device-id", "CUDA device ID",
                         "The GPU to use; -1 follows the neighbouring elements", -1, G_MAXINT, -1,
                         when_stopped));
    g_object_class_install_property(
        klass, PROP_STATS,
        g_param_spec_boxed("stats", "Statistics",
                           "Frames, waits, copies and memory since the element started; times are "
                           "in nanoseconds",
                           GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
    g_object_class_install_property(
        klass, PROP_MEASURE_GPU_TIME,
        g_param_spec_boolean("measure-gpu-time", "Measure GPU time",
                             "Time kernels and copies for stats, at the cost of some driver calls",
                             FALSE, GST_CM_PARAM_LIVE));
}

void gst_cm_add_pad_template(GstElementClass *klass, GstPadDirection direction)
{
    g_autoptr(GstCaps) caps = gst_cm_all_caps(HAVE_CUDA);
    GST_MINI_OBJECT_FLAG_SET(caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
    const char *name = direction == GST_PAD_SINK ? "sink" : "src";
    gst_element_class_add_pad_template(klass,
                                       gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps));
}

static void gst_cm_base_class_init(GstCmBaseClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    install_properties(object_class);

    GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
    element_class->change_state = change_state;
    element_class->set_context = set_context;

    gst_cm_add_pad_template(element_class, GST_PAD_SINK);
    gst_cm_add_pad_template(element_class, GST_PAD_SRC);
    gst_type_mark_as_plugin_api(G_TYPE_FROM_CLASS(klass), 0);
}

static void gst_cm_base_init(GstCmBase *self)
{
    self->queue_depth = DEFAULT_QUEUE_DEPTH;
    self->device_id = -1;
    gst_cm_base_init_pads(self);
    gst_cm_flight_init(&self->flight, GST_ELEMENT(self), self->srcpad, &self->stats);
}
