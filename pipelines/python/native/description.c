/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of a pipeline that the user describes. */
#include "base/negotiation.h"
#include "codec/pipe.h"
#include "demux/stock.h"
#include "python/native/cursor.h"
#include "python/native/gpu.h"

#define USUAL_FRAME_DURATION (GST_SECOND / 25)
#define LAST_NAME "reader-end"

typedef struct {
    GstCmPipe *pipe;
    Cursor *cursor;
    gint64 start, end;
    int every;

    /* The streaming thread's. */
    Frame frame; /* what the next is like */
    GstSegment segment;
    GstClockTime next_pts, frame_duration;
    guint64 in_range;
} Description;

static void on_event(gpointer data, GstEvent *event)
{
    Description *self = data;
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
        GstCaps *caps = NULL;
        gst_event_parse_caps(event, &caps);
        gst_caps_replace(&self->frame.caps, caps);
        int frames = 0, seconds = 1;
        gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
        self->frame_duration = frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames)
                                          : USUAL_FRAME_DURATION;
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
        gst_event_copy_segment(event, &self->segment);
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
        cursor_end(self->cursor, NULL);
    } else {
        gst_cm_parse_orientation(event, &self->frame.orientation);
    }
}

static void on_error(gpointer data)
{
    const Description *self = data;
    CmError error;
    gst_cm_pipe_check(self->pipe, &error);
    cursor_end(self->cursor, &error);
}

/* Bare streams have no timestamps, so their frames are counted. G_MININT64 is outside the segment.
 */
static gint64 time_of(Description *self, GstBuffer *buffer)
{
    const GstClockTime pts =
        GST_BUFFER_PTS_IS_VALID(buffer) ? GST_BUFFER_PTS(buffer) : self->next_pts;
    self->next_pts = pts + self->frame_duration;
    if (self->segment.format != GST_FORMAT_TIME)
        return (gint64)pts;
    if (GST_CLOCK_TIME_IS_VALID(self->segment.stop) && pts >= self->segment.stop)
        return G_MININT64;
    guint64 time = 0;
    const int sign = gst_segment_to_stream_time_full(&self->segment, GST_FORMAT_TIME, pts, &time);
    return sign ? sign * (gint64)time : G_MININT64;
}

static GstFlowReturn on_frame(gpointer data, GstBuffer *buffer)
{
    Description *self = data;
    Frame *frame = &self->frame;
    frame->buffer = buffer;
    frame->time = time_of(self, buffer);
    GstFlowReturn flow = GST_FLOW_OK;
    if (!frame->caps) {
        flow = GST_FLOW_NOT_NEGOTIATED;
    } else if (self->end >= 0 && frame->time >= self->end) {
        cursor_end(self->cursor, NULL);
        flow = GST_FLOW_EOS;
    } else if (frame->time >= self->start && self->in_range++ % self->every == 0 &&
               !cursor_add(self->cursor, frame)) {
        flow = GST_FLOW_FLUSHING;
    }
    gst_buffer_unref(buffer);
    return flow;
}

static void run(Cursor *cursor, gpointer data)
{
    Description *self = data;
    CmError error;
    if (!gst_cm_pipe_start(self->pipe, &error))
        cursor_end(cursor, &error);
    cursor_await_end(cursor);
}

static void free_description(gpointer data)
{
    Description *self = data;
    gst_cm_pipe_free(self->pipe);
    gst_clear_caps(&self->frame.caps);
    g_free(self);
}

static bool parse(GstCmPipe *pipe, const char *description, int device, CmError *error)
{
    g_autofree char *whole = g_strconcat(description, " ! capsfilter name=" LAST_NAME, NULL);
    g_autoptr(GError) problem = NULL;
    GstElement *pipeline =
        gst_parse_launch_full(whole, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &problem);
    if (!pipeline)
        return cm_fail(error, CM_ERROR_READ, "%s",
                       problem ? problem->message : "It does not parse.");
    gst_cm_pipe_adopt(pipe, pipeline);
    g_autoptr(GstElement) last =
        GST_IS_BIN(pipeline) ? gst_bin_get_by_name(GST_BIN(pipeline), LAST_NAME) : NULL;
    if (!last)
        return cm_fail(error, CM_ERROR_READ, "It has a quote that is not closed.");
    gpu_give_context(pipeline, device);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(last, "src");
    gst_pad_link_full(pad, pipe->tail, GST_PAD_LINK_CHECK_NOTHING);
    return true;
}

Cursor *cursor_new_for_description(const char *description, gint64 start, gint64 end, int every,
                                   int device, CmError *error)
{
    static const Maker maker = {run, free_description};
    Description *self = g_new(Description, 1);
    *self = (Description){gst_cm_pipe_new(), NULL, start, end, every, {.may_be_gray = true}};
    gst_segment_init(&self->segment, GST_FORMAT_UNDEFINED);
    GstCmPipe *pipe = self->pipe;
    pipe->takes = gst_cm_all_caps_by_preference(device != CPU_DEVICE);
    pipe->held = CURSOR_FRAMES;
    if (!parse(pipe, description, device, error)) {
        free_description(self);
        return NULL;
    }
    self->cursor = cursor_new(&maker, self, device);
    pipe->data = self;
    pipe->on_buffer = on_frame;
    pipe->on_event = on_event;
    pipe->on_error = on_error;
    return self->cursor;
}
