/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "app/app.h"
#include "command/command.h"
#include "command/watch/attempt.h"
#include "command/watch/report.h"
#include "common/newfile.h"

#define CUDA_CONTEXT "gst.cuda.context"

/* Boxes are in pixels, so a reader has to hear of each size. */
static void report_picture(Attempt *attempt, GstPad *pad)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    int width = 0, height = 0;
    if (caps)
        gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                          G_TYPE_INT, &height, NULL);
    if (attempt->first_frame && width == attempt->width && height == attempt->height)
        return;
    attempt->width = width;
    attempt->height = height;
    g_autofree char *backend = active_backend_of(attempt->detector);
    g_autoptr(GstStructure) event = gst_structure_new(
        attempt->first_frame ? "camera-resize" : "camera-start", "width", G_TYPE_INT, width,
        "height", G_TYPE_INT, height, "decoder", G_TYPE_STRING, attempt->decoder, "memory",
        G_TYPE_STRING, caps && in_cuda_memory(caps) ? "cuda" : "system", "backend", G_TYPE_STRING,
        backend, NULL);
    camera_report(attempt->camera, event);
}

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Attempt *attempt = data;
    attempt->last_frame = g_get_monotonic_time();
    attempt->camera->decoded++;
    report_picture(attempt, pad);
    if (!attempt->first_frame)
        attempt->first_frame = attempt->last_frame;
    return GST_PAD_PROBE_OK;
}

/* GStreamer asks for a context and announces a new one under one lock for the whole process, so
 * cameras that start together still make only one. */
static void share_context(Watch *watch, GstMessage *message)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_NEED_CONTEXT) {
        const char *type = NULL;
        if (gst_message_parse_context_type(message, &type) && g_str_equal(type, CUDA_CONTEXT) &&
            watch->cuda_context)
            gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(message)), watch->cuda_context);
        return;
    }
    GstContext *context = NULL, *none = NULL;
    gst_message_parse_have_context(message, &context);
    if (!gst_context_has_context_type(context, CUDA_CONTEXT) ||
        !atomic_compare_exchange_strong(&watch->cuda_context, &none, context))
        gst_context_unref(context);
}

static void add_snapshot(Attempt *attempt, GstStructure *event)
{
    g_autoptr(GstSample) frame = NULL;
    guint64 first_motion = 0;
    guint id = 0;
    gst_structure_get(event, "id", G_TYPE_UINT, &id, "first-motion", G_TYPE_UINT64, &first_motion,
                      "peak-frame", GST_TYPE_SAMPLE, &frame, NULL);
    gst_structure_remove_field(event, "peak-frame");
    const gboolean live = attempt->input.pace != PACE_RECORDING;
    g_autofree char *stem = gst_cm_event_stem(
        attempt->camera->prefix, live ? captured_at(&attempt->captured, first_motion) : 0,
        first_motion, id);
    g_autofree char *path =
        frame ? snapshots_save(attempt->camera->snapshots, frame, stem, live) : NULL;
    gst_structure_set(event, "snapshot", G_TYPE_STRING, path, NULL);
}

/* For a message of the detector or the recorder. */
static void report_with_time(Attempt *attempt, const GstStructure *message, const char *field)
{
    g_autoptr(GstStructure) event = gst_structure_copy(message);
    guint64 stream_time = GST_CLOCK_TIME_NONE;
    gst_structure_get_uint64(event, field, &stream_time);
    const gint64 time = captured_at(&attempt->captured, stream_time);
    g_autofree char *captured = time ? format_time(time) : NULL;
    gst_structure_set(event, "captured", G_TYPE_STRING, captured, NULL);
    if (attempt->camera->snapshots && gst_structure_has_name(event, "motion-stop"))
        add_snapshot(attempt, event);
    camera_report(attempt->camera, event);
}

static void report_overload(Attempt *attempt, const GstStructure *message, gboolean starts)
{
    g_autoptr(GstStructure) event = gst_structure_copy(message);
    attempt->overloaded = starts;
    gst_structure_set_name(event, starts ? "camera-overloaded" : "camera-recovered");
    if (starts)
        complain("%s: Frames are left out to stay on time; clips keep all. Lower --fps, or watch "
                 "fewer or smaller streams.",
                 attempt->camera->name);
    camera_report(attempt->camera, event);
}

static void take_report(Attempt *attempt, GstMessage *message)
{
    const GstStructure *fields = gst_message_get_structure(message);
    const gboolean starts = gst_message_has_name(message, "overload-start");
    if (GST_MESSAGE_SRC(message) == GST_OBJECT(attempt->detector))
        report_with_time(attempt, fields, "stream-time");
    else if (gst_message_has_name(message, "clip-saved"))
        report_with_time(attempt, fields, "start");
    else if (starts || gst_message_has_name(message, "overload-stop"))
        report_overload(attempt, fields, starts);
}

static gboolean is_ours(const Attempt *attempt, GstMessage *message)
{
    const GstElement *source = (GstElement *)GST_MESSAGE_SRC(message);
    return source == attempt->detector || (source && source == attempt->recorder);
}

gboolean messages_is_loss(GstMessage *message)
{
    if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_WARNING ||
        !is_made_by(message->src, "cudaparalleldec"))
        return FALSE;
    g_autoptr(GError) warning = NULL;
    gst_message_parse_warning(message, &warning, NULL);
    return g_error_matches(warning, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE);
}

GstClockTime messages_time_of_loss(GstMessage *message)
{
    const GstStructure *details = NULL;
    GstClockTime time = GST_CLOCK_TIME_NONE;
    gst_message_parse_warning_details(message, &details);
    if (details)
        gst_structure_get_clock_time(details, "timestamp", &time);
    return time;
}

/* Events are reported on the thread that posts them, so a full output holds the camera back and
 * nothing piles up. */
static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data)
{
    Attempt *attempt = data;
    const GstMessageType type = GST_MESSAGE_TYPE(message);
    if (type == GST_MESSAGE_ERROR || type == GST_MESSAGE_EOS || messages_is_loss(message) ||
        (type == GST_MESSAGE_WARNING && attempt->damage && !is_ours(attempt, message)))
        return GST_BUS_PASS;
    if (type == GST_MESSAGE_NEED_CONTEXT || type == GST_MESSAGE_HAVE_CONTEXT) {
        share_context(attempt->camera->watch, message);
    } else if (type == GST_MESSAGE_ELEMENT) {
        take_report(attempt, message);
    } else if (type == GST_MESSAGE_WARNING && is_ours(attempt, message)) {
        g_autoptr(GError) warning = NULL;
        gst_message_parse_warning(message, &warning, NULL);
        if (!g_error_matches(warning, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND))
            complain("%s: %s", attempt->camera->name, warning->message);
        else if (!atomic_exchange(&attempt->camera->watch->warned, TRUE))
            complain("%s", warning->message);
    }
    gst_message_unref(message);
    return GST_BUS_DROP;
}

void messages_listen(Attempt *attempt)
{
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(attempt->pipeline), on_message, attempt, NULL);
    gst_pad_add_probe(attempt->detector->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_frame,
                      attempt, NULL);
}
