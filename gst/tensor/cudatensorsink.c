/* SPDX-License-Identifier: LGPL-2.1-or-later */
/**
 * SECTION:element-cudatensorsink
 *
 * Gathers frames into tensors, which the application pulls in DLPack's form.
 *
 * |[
 * gst-launch-1.0 videotestsrc num-buffers=25 ! cudatensorsink sequence-length=0 dtype=float16
 * ]|
 */
/* It needs both our base class and GstBaseSink, so it is a bin of two elements. To the outside it
 * is one: it has their properties, and their errors are its own. */
#include "base/base.h"
#include "common/elements.h"
#include "tensor/packer.h"

enum {
    PROP_SYNC = 1,
    PROP_ASYNC,
    PROP_FIRST_OF_PACKER,
};

typedef struct {
    GstBin parent;
    GstElement *packer;
    GstCmTensorQueue *queue;
} GstCudaTensorSink;

typedef GstBinClass GstCudaTensorSinkClass;

G_DEFINE_TYPE(GstCudaTensorSink, gst_cm_tensor_sink, GST_TYPE_BIN)

static guint new_tensor_signal;

static GObject *owner_of(GObject *object, guint id)
{
    GstCudaTensorSink *self = (GstCudaTensorSink *)object;
    return id < PROP_FIRST_OF_PACKER ? G_OBJECT(self->queue) : G_OBJECT(self->packer);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    g_object_set_property(owner_of(object, id), spec->name, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    g_object_get_property(owner_of(object, id), spec->name, value);
}

/* An override would do, but gst-inspect-1.0 does not list those. */
static GParamSpec *copy_spec(GParamSpec *spec)
{
    const char *name = spec->name, *nick = g_param_spec_get_nick(spec);
    const char *blurb = g_param_spec_get_blurb(spec);
    const GValue *value = g_param_spec_get_default_value(spec);
    if (G_IS_PARAM_SPEC_BOOLEAN(spec))
        return g_param_spec_boolean(name, nick, blurb, g_value_get_boolean(value), spec->flags);
    if (G_IS_PARAM_SPEC_INT(spec))
        return g_param_spec_int(name, nick, blurb, G_PARAM_SPEC_INT(spec)->minimum,
                                G_PARAM_SPEC_INT(spec)->maximum, g_value_get_int(value),
                                spec->flags);
    if (G_IS_PARAM_SPEC_UINT(spec))
        return g_param_spec_uint(name, nick, blurb, G_PARAM_SPEC_UINT(spec)->minimum,
                                 G_PARAM_SPEC_UINT(spec)->maximum, g_value_get_uint(value),
                                 spec->flags);
    if (G_IS_PARAM_SPEC_ENUM(spec))
        return g_param_spec_enum(name, nick, blurb, spec->value_type, g_value_get_enum(value),
                                 spec->flags);
    if (GST_IS_PARAM_SPEC_ARRAY_LIST(spec))
        return gst_param_spec_array(name, nick, blurb,
                                    GST_PARAM_SPEC_ARRAY_LIST(spec)->element_spec, spec->flags);
    return g_param_spec_boxed(name, nick, blurb, spec->value_type, spec->flags);
}

static void install_properties(GObjectClass *klass)
{
    g_object_class_install_property(
        klass, PROP_SYNC,
        g_param_spec_boolean("sync", "Sync",
                             "Deliver tensors by the clock, instead of as fast as possible", FALSE,
                             GST_CM_PARAM_LIVE));
    g_object_class_install_property(
        klass, PROP_ASYNC,
        g_param_spec_boolean("async", "Async", "Wait for the first frame on the way to PAUSED",
                             TRUE, GST_CM_PARAM_LIVE));

    GObjectClass *packer = g_type_class_ref(gst_cm_tensor_packer_get_type());
    guint count = 0;
    GParamSpec **specs = g_object_class_list_properties(packer, &count);
    for (guint i = 0; i < count; i++)
        if (g_type_is_a(specs[i]->owner_type, gst_cm_base_get_type()))
            g_object_class_install_property(klass, PROP_FIRST_OF_PACKER + i, copy_spec(specs[i]));
    g_free((gpointer)specs);
    g_type_class_unref(packer);
}

static int pull_tensor(GstCudaTensorSink *self, guint64 timeout, CudaMotionTensor **tensor)
{
    g_return_val_if_fail(tensor != NULL, CUDAMOTION_PULL_ERROR);
    return (int)gst_cm_tensor_queue_pull(self->queue, timeout, tensor);
}

static void announce(GstObject *self)
{
    g_signal_emit(self, new_tensor_signal, 0);
}

static void pass_on_notification(GObject *packer, GParamSpec *spec, gpointer self)
{
    g_object_notify(self, spec->name);
}

static void handle_message(GstBin *bin, GstMessage *message)
{
    const GstMessageType type = GST_MESSAGE_TYPE(message);
    if (type == GST_MESSAGE_ERROR || type == GST_MESSAGE_WARNING) {
        message = gst_message_make_writable(message);
        gst_object_replace(&GST_MESSAGE_SRC(message), GST_OBJECT(bin));
    }
    GST_BIN_CLASS(gst_cm_tensor_sink_parent_class)->handle_message(bin, message);
    /* Afterwards, so that whoever wakes finds the message. */
    if (type == GST_MESSAGE_ERROR)
        gst_cm_tensor_queue_fail(((GstCudaTensorSink *)bin)->queue);
}

static void gst_cm_tensor_sink_class_init(GstCudaTensorSinkClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    install_properties(object_class);
    klass->handle_message = handle_message;

    const GType type = G_TYPE_FROM_CLASS(klass);
    new_tensor_signal =
        g_signal_new("new-tensor", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
    g_signal_new_class_handler("pull-tensor", type, G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION,
                               G_CALLBACK(pull_tensor), NULL, NULL, NULL, G_TYPE_INT, 2,
                               G_TYPE_UINT64, G_TYPE_POINTER);

    gst_cm_add_pad_template(GST_ELEMENT_CLASS(klass), GST_PAD_SINK);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "CUDA tensor sink", "Sink/Video/Hardware",
        "Hands sequences of frames to the application as DLPack tensors, on an NVIDIA GPU or the "
        "CPU",
        GST_CM_AUTHOR);
}

static void gst_cm_tensor_sink_init(GstCudaTensorSink *self)
{
    self->queue = gst_cm_tensor_queue_new(announce);
    self->packer = gst_cm_tensor_packer_new(self->queue);
    GstElement *queue = GST_ELEMENT(self->queue);
    gst_bin_add_many(GST_BIN(self), self->packer, queue, NULL);
    gst_element_link_pads_full(self->packer, "src", queue, "sink", GST_PAD_LINK_CHECK_NOTHING);
    g_signal_connect(self->packer, "notify::active-backend", G_CALLBACK(pass_on_notification),
                     self);

    GstPadTemplate *template = gst_element_get_pad_template(GST_ELEMENT(self), "sink");
    gst_element_add_pad(
        GST_ELEMENT(self),
        gst_ghost_pad_new_from_template("sink", GST_CM_BASE(self->packer)->sinkpad, template));
}
