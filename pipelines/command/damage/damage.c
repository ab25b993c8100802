/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/damage/damage.h"

#include "app/app.h"
#include "codec/libav.h"
#include "command/damage/concealment.h"
#include "command/damage/container.h"
#include "command/damage/jpeg.h"
#include "command/damage/pictures.h"
#include "command/damage/transport.h"

#include <gst/base/gstbasesrc.h>

/* After an error, a decoder that has had nothing to do for so many waits gets no more. */
#define IDLE_WAITS 10

struct Damage {
    GstElement *pipeline;
    Findings *findings;
    Container *container;

    GMutex lock;
    GPtrArray *decoders;

    /* The caller's thread has these to itself. */
    GstMessage *error; /* the first that was taken */
    gboolean handed_back;
    guint64 frames; /* at the last wait */
    int idle_waits;
};

static void on_demuxer_pad(GstElement *demuxer, GstPad *pad, Damage *self)
{
    pictures_follow_demuxer(pad, self->findings);
}

static void on_element(GstBin *pipeline, GstBin *parent, GstElement *element, Damage *self)
{
    if (GST_IS_BASE_SRC(element)) {
        container_follow(self->container, GST_BASE_SRC_PAD(element));
    } else if (is_made_by(element, "tsdemux")) {
        container_dismiss(self->container);
        transport_follow(element->sinkpads->data, self->findings);
    } else if (is_made_by(element, "jpegparse")) {
        jpeg_follow_parser(element->srcpads->data, self->findings);
    } else if (is_of_class(element, "Demux")) {
        g_signal_connect(element, "pad-added", G_CALLBACK(on_demuxer_pad), self);
    } else if (GST_IS_VIDEO_DECODER(element)) {
        pictures_follow_decoder(element, self->findings);
        if (gst_cm_is_libav(element))
            concealment_follow(element, self->findings);
        g_mutex_lock(&self->lock);
        g_ptr_array_add(self->decoders, gst_object_ref(element));
        g_mutex_unlock(&self->lock);
    }
}

/* decodebin tries decoders until one takes the stream. */
static void on_element_removed(GstBin *pipeline, GstBin *parent, GstElement *element, Damage *self)
{
    g_mutex_lock(&self->lock);
    g_ptr_array_remove(self->decoders, element);
    g_mutex_unlock(&self->lock);
}

static void on_present_element(const GValue *element, gpointer data)
{
    on_element(NULL, NULL, g_value_get_object(element), data);
}

Damage *damage_new(GstElement *pipeline, const char *path)
{
    Damage *self = g_new(Damage, 1);
    *self = (Damage){.pipeline = gst_object_ref(pipeline),
                     .findings = findings_new(),
                     .container = container_new(path),
                     .decoders = g_ptr_array_new_with_free_func(gst_object_unref)};
    g_mutex_init(&self->lock);
    g_autoptr(GstIterator) present = gst_bin_iterate_recurse(GST_BIN(pipeline));
    gst_iterator_foreach(present, on_present_element, self);
    g_signal_connect(pipeline, "deep-element-added", G_CALLBACK(on_element), self);
    g_signal_connect(pipeline, "deep-element-removed", G_CALLBACK(on_element_removed), self);
    return self;
}

void damage_follow_packets(Damage *self, GstPad *pad)
{
    pictures_follow_parser(pad, self->findings);
}

void damage_free(Damage *self)
{
    g_signal_handlers_disconnect_by_data(self->pipeline, self);
    gst_clear_message(&self->error);
    g_ptr_array_unref(self->decoders);
    gst_object_unref(self->pipeline);
    container_free(self->container);
    findings_unref(self->findings);
    g_mutex_clear(&self->lock);
    g_free(self);
}

static GPtrArray *copy_decoders(Damage *self)
{
    g_mutex_lock(&self->lock);
    GPtrArray *copy = g_ptr_array_new_with_free_func(gst_object_unref);
    for (guint i = 0; i < self->decoders->len; i++)
        g_ptr_array_add(copy, gst_object_ref(self->decoders->pdata[i]));
    g_mutex_unlock(&self->lock);
    return copy;
}

static gboolean take_warning(Damage *self, GstMessage *message)
{
    GstObject *from = GST_MESSAGE_SRC(message);
    g_autoptr(GError) warning = NULL;
    gst_message_parse_warning(message, &warning, NULL);
    if (!g_error_matches(warning, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE) &&
        !g_error_matches(warning, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX))
        return FALSE;
    /* It also warns of the counters where recordings were joined. */
    if (is_made_by(from, "tsdemux"))
        return TRUE;
    /* A stream may begin with packets that refer to what was cut away. */
    const Place progress = findings_get_progress(self->findings);
    if (!GST_IS_VIDEO_DECODER(from) || progress.frame == 0)
        return FALSE;
    findings_add(self->findings, IN_DECODING, progress.frame, "Its decoder reports: %s",
                 warning->message);
    return TRUE;
}

/* The thread that feeds an element also reports when that refuses a format. */
static gboolean is_refusal(GstMessage *message)
{
    const GstStructure *details = NULL;
    int flow = GST_FLOW_ERROR;
    gst_message_parse_error_details(message, &details);
    if (details)
        gst_structure_get_int(details, "flow-return", &flow);
    return flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED;
}

static gboolean take_error(Damage *self, GstMessage *message)
{
    GstObject *from = GST_MESSAGE_SRC(message);
    g_autoptr(GError) error = NULL;
    gst_message_parse_error(message, &error, NULL);
    if (self->handed_back)
        return FALSE;
    /* Each thread that the first error stops has one of its own. */
    if (self->error && g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED) &&
        !GST_IS_BIN(from))
        return TRUE;

    g_autoptr(GPtrArray) decoders = copy_decoders(self);
    const gboolean reads =
        GST_IS_BASE_SRC(from) || is_made_by(from, "typefind") || is_of_class(from, "Demux") ||
        is_of_class(from, "Parser") ||
        (is_of_class(from, "Decoder") && findings_get_progress(self->findings).frame > 0);
    if (!reads || decoders->len == 0 || is_refusal(message) ||
        (error->domain != GST_STREAM_ERROR &&
         !g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_READ)))
        return FALSE;
    if (!self->error)
        self->error = gst_message_ref(message);
    return TRUE;
}

static gboolean is_idle(GstElement *decoder)
{
    GstPad *pad = GST_VIDEO_DECODER_SINK_PAD(decoder);
    if (!GST_PAD_STREAM_TRYLOCK(pad))
        return FALSE;
    GST_PAD_STREAM_UNLOCK(pad);
    return TRUE;
}

static void end_stream(GstElement *decoder, gpointer unused)
{
    gst_pad_send_event(GST_VIDEO_DECODER_SINK_PAD(decoder), gst_event_new_eos());
}

/* Most elements end the stream after their error, but not all, and a queue may not pass that on. */
static void see_to_the_end(Damage *self)
{
    g_autoptr(GPtrArray) decoders = copy_decoders(self);
    const guint64 frames = findings_get_progress(self->findings).frame;
    gboolean idle = frames == self->frames;
    for (guint i = 0; i < decoders->len; i++)
        idle &= is_idle(decoders->pdata[i]);
    self->frames = frames;
    self->idle_waits = idle ? self->idle_waits + 1 : 0;
    if (self->idle_waits == IDLE_WAITS)
        for (guint i = 0; i < decoders->len; i++)
            gst_element_call_async(decoders->pdata[i], end_stream, NULL, NULL);
    if (self->idle_waits == 2 * IDLE_WAITS && frames == 0) {
        self->handed_back = TRUE;
        gst_element_post_message(self->pipeline, gst_message_ref(self->error));
    }
}

gboolean damage_take(Damage *self, GstMessage *message)
{
    if (!message && self->error)
        see_to_the_end(self);
    if (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING)
        return take_warning(self, message);
    return message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && take_error(self, message);
}

static int compare_to_a_quitter(gconstpointer value, gconstpointer unused)
{
    GstElement *element = g_value_get_object(value);
    g_autoptr(GstPad) sink = gst_element_get_static_pad(element, "sink");
    return !(sink && is_of_class(element, "Demux") && element->numsrcpads == 0 &&
             gst_pad_get_task_state(sink) == GST_TASK_PAUSED);
}

gboolean damage_demuxer_gave_up(Damage *self)
{
    g_autoptr(GstIterator) elements = gst_bin_iterate_recurse(GST_BIN(self->pipeline));
    g_auto(GValue) found = G_VALUE_INIT;
    return gst_iterator_find_custom(elements, compare_to_a_quitter, &found, NULL);
}

gboolean damage_pipe_has_ended(Damage *self)
{
    return container_has_run_dry(self->container);
}

char *damage_describe(Damage *self)
{
    container_conclude(self->container, self->findings);
    if (self->error) {
        g_autoptr(GError) error = NULL;
        gst_message_parse_error(self->error, &error, NULL);
        findings_add(self->findings, IN_ERROR, 0, "Reading ended with an error: %s%s",
                     error->message, g_str_has_suffix(error->message, ".") ? "" : ".");
    }
    return findings_describe(self->findings);
}
