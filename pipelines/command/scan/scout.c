/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/scan/scout.h"

#include "command/scan/feed.h"
#include "command/watch/attempt.h"
#include "common/notice.h"

#define POLL_INTERVAL (100 * G_TIME_SPAN_MILLISECOND)

/* No decoder holds a frame back for so many later ones. */
#define LONGEST_DELAY 40

/* An encoder holds noise still from frame to frame, but not from key frame to key frame. So the
 * scout has to be keener to see as much. Its false alarms only cost time. */
#define MORE_SENSITIVITY 0.2
#define SHARE_OF_AREA 0.5

struct Scout {
    Camera *owner;
    Camera camera;
    Attempt attempt;
    GstPad *feed;
    GstClockTime recent[LONGEST_DELAY]; /* the times of the latest frames, as a ring */
    guint64 added;
    GstClockTime flushed_until; /* the decoder has been told to give up all before this */
    gboolean has_failed;

    GMutex lock;
    GCond told;
    GArray *clear;             /* times, rising */
    GstClockTime judged_until; /* there will be no further word on frames before this */
};

static gboolean print_nothing(gpointer editor, GstStructure *line)
{
    return FALSE;
}

static void judge_until(Scout *self, GstClockTime time, gboolean is_clear)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    if (is_clear)
        g_array_append_val(self->clear, time);
    self->judged_until = MAX(self->judged_until, time + 1);
    g_cond_signal(&self->told);
}

static gboolean take_notice(GstPad *pad, GstObject *parent, GstEvent *event)
{
    GstCmNotice notice;
    if (gst_cm_notice_parse(event, &notice) && GST_CLOCK_TIME_IS_VALID(notice.now))
        judge_until(gst_pad_get_element_private(pad), notice.now, notice.is_clear);
    gst_event_unref(event);
    return TRUE;
}

static GstPadProbeReturn on_result(GstPad *pad, GstPadProbeInfo *info, gpointer scout)
{
    gint64 position = 0;
    if (GST_EVENT_TYPE(info->data) == GST_EVENT_SEGMENT_DONE) {
        gst_event_parse_segment_done(info->data, NULL, &position);
        judge_until(scout, position, FALSE);
    }
    return GST_PAD_PROBE_OK;
}

Scout *scout_new(Camera *camera)
{
    Scout *self = g_new(Scout, 1);
    *self = (Scout){camera,
                    {camera->watch, camera->name, camera->address,
                     .settings = gst_structure_copy(camera->settings), .told_of_software = TRUE,
                     .edit_line = print_nothing},
                    {&self->camera, .input = {&camera->address, .pace = PACE_RECORDING}},
                    feed_new(),
                    .clear = g_array_new(FALSE, FALSE, sizeof(GstClockTime))};
    gst_structure_remove_fields(self->camera.settings, "model-location", "frame-messages", NULL);
    g_mutex_init(&self->lock);
    g_cond_init(&self->told);
    gst_pad_set_element_private(self->feed, self);
    gst_pad_set_event_function(self->feed, take_notice);
    gst_pad_set_query_function(self->feed, gst_cm_notice_listen_to_each_frame);
    return self;
}

void scout_free(Scout *self)
{
    if (self->attempt.pipeline)
        g_free(attempt_stop(&self->attempt));
    self->owner->decoded += self->camera.decoded;
    gst_object_unref(self->feed);
    gst_structure_free(self->camera.settings);
    g_array_unref(self->clear);
    g_cond_clear(&self->told);
    g_mutex_clear(&self->lock);
    g_free(self);
}

/* What fails here fails in the camera's own pipeline too, which says so. */
static gboolean start(Scout *self, const GstCaps *caps)
{
    Attempt *attempt = &self->attempt;
    if (!attempt_build(attempt, NULL))
        return FALSE;
    double sensitivity = 0, min_area = 0;
    g_object_get(attempt->detector, "sensitivity", &sensitivity, "min-area", &min_area, NULL);
    g_object_set(attempt->detector, "sensitivity", MIN(sensitivity + MORE_SENSITIVITY, 1.0),
                 "min-area", min_area * SHARE_OF_AREA, NULL);
    gst_pad_add_probe(attempt->detector->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                      on_result, self, NULL);
    GstElement *queue = gst_element_factory_make_full(
        "queue", "max-size-buffers", 0U, "max-size-bytes", 0U, "max-size-time", (guint64)0, NULL);
    gst_bin_add(GST_BIN(attempt->pipeline), queue);
    gst_pad_link(self->feed, queue->sinkpads->data);
    if (gst_element_set_state(attempt->pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
        return FALSE;
    route_video(attempt, queue->srcpads->data, caps);
    return TRUE;
}

void scout_add(Scout *self, GstBuffer *key, GstCaps *caps)
{
    if (self->added == 0)
        self->has_failed = !start(self, caps);
    self->recent[self->added++ % LONGEST_DELAY] = GST_BUFFER_PTS(key);
    if (self->has_failed) {
        gst_buffer_unref(key);
        return;
    }
    feed_prepare(self->feed, caps);
    self->has_failed = gst_pad_push(self->feed, key) != GST_FLOW_OK;
}

static void flush_decoder_for(Scout *self, GstClockTime time)
{
    const GstClockTime oldest = self->recent[self->added % LONGEST_DELAY],
                       latest = self->recent[(self->added - 1) % LONGEST_DELAY];
    if (time < oldest || time < self->flushed_until)
        return;
    self->flushed_until = latest + 1;
    gst_pad_push_event(self->feed, gst_event_new_segment_done(GST_FORMAT_TIME, (gint64)latest));
}

gboolean scout_finds_clear(Scout *self, GstClockTime time)
{
    if (self->has_failed)
        return FALSE;
    flush_decoder_for(self, time);
    const Watch *watch = self->camera.watch;
    const gint64 since = g_get_monotonic_time();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    while (self->judged_until <= time && !self->has_failed) {
        const gint64 now = g_get_monotonic_time();
        if (!g_cond_wait_until(&self->told, &self->lock, now + POLL_INTERVAL))
            self->has_failed = watch->stopping ||
                               gst_bus_have_pending(GST_ELEMENT_BUS(self->attempt.pipeline)) ||
                               (double)(now - since) / G_USEC_PER_SEC > watch->timeout;
    }
    guint past = 0;
    while (past < self->clear->len && g_array_index(self->clear, GstClockTime, past) < time)
        past++;
    g_array_remove_range(self->clear, 0, past);
    return self->clear->len > 0 && g_array_index(self->clear, GstClockTime, 0) == time;
}
