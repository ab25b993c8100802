/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/events.h"

#include "detect/gaps.h"

/* For a stream with no timestamps, durations or frame rate. */
#define ASSUMED_DURATION (GST_SECOND / 25)

/* Timestamps are rounded, so six frames at 30 a second can fall just short of 0.2 seconds. */
#define ROUNDING GST_USECOND

static GstClockTime duration_of(const GstCmEvents *events, GstBuffer *frame)
{
    if (GST_BUFFER_DURATION_IS_VALID(frame) && GST_BUFFER_DURATION(frame) > 0)
        return GST_BUFFER_DURATION(frame);
    if (events->info->fps_n > 0)
        return gst_util_uint64_scale_int(GST_SECOND, events->info->fps_d, events->info->fps_n);
    return ASSUMED_DURATION;
}

static GstCmTimes times_of(const GstSegment *segment, GstClockTime timestamp)
{
    if (segment->format != GST_FORMAT_TIME)
        return (GstCmTimes){timestamp, GST_CLOCK_TIME_NONE, GST_CLOCK_TIME_NONE};
    return (GstCmTimes){timestamp, gst_segment_to_running_time(segment, GST_FORMAT_TIME, timestamp),
                        gst_segment_to_stream_time(segment, GST_FORMAT_TIME, timestamp)};
}

static GstClockTime latest_end(const GstCmEvents *events)
{
    return events->position + MIN(events->duration, GST_CLOCK_TIME_NONE - 1 - events->position);
}

/* Where the latest frame's successor is expected. */
static GstClockTime next_position(const GstCmEvents *events)
{
    const GstSegment *segment = events->segment;
    if (!events->running)
        return segment->format == GST_FORMAT_TIME ? segment->start : 0;
    if (segment->rate < 0)
        return events->position - MIN(events->duration, events->position);
    return latest_end(events);
}

/* Time passes as the timestamps say. Where they are missing, stand still or jump back, it passes by
 * the duration of a frame. A guess is never compared with the first real timestamp, which may be
 * hours from it. */
static void advance_clock(GstCmEvents *events, GstBuffer *frame)
{
    const GstClockTime timestamp = GST_BUFFER_PTS(frame);
    const gboolean stamped = GST_CLOCK_TIME_IS_VALID(timestamp);
    const GstClockTime position = stamped ? timestamp : next_position(events);
    const gboolean reverse = events->segment->rate < 0;
    const GstClockTime earlier = reverse ? position : events->position;
    const GstClockTime later = reverse ? events->position : position;
    events->now += events->anchored && later > earlier ? later - earlier : events->duration;
    events->running = TRUE;
    events->anchored |= stamped;
    events->position = position;
    events->duration = duration_of(events, frame);
    events->times = times_of(events->segment, timestamp);
}

static gboolean has_passed(const GstCmEvents *events, GstClockTime since, double seconds)
{
    return (double)(events->now - since) + ROUNDING >= seconds * GST_SECOND;
}

static void post(const GstCmEvents *events, GstStructure *report)
{
    gst_element_post_message(events->element,
                             gst_message_new_element(GST_OBJECT(events->element), report));
}

static void post_frame(const GstCmEvents *events, const char *name, const CmMotion *motion)
{
    g_auto(GValue) names = G_VALUE_INIT;
    gst_cm_add_zone_names(gst_value_array_init(&names, 0), events->zones, motion->zones);
    post(events, gst_cm_report_new(name, &events->times, motion, &names));
}

static void open_event(GstCmEvents *events, const CmMotion *motion)
{
    events->open = TRUE;
    events->opened = events->now;
    events->peak = *motion;
    gst_value_array_init(&events->zone_names, 0);
    post_frame(events, "motion-start", motion);
}

static void close_event(GstCmEvents *events)
{
    GstStructure *report =
        gst_cm_report_new("motion-stop", &events->times, &events->peak, &events->zone_names);
    gst_structure_set(report, "duration", G_TYPE_UINT64, events->now - events->opened, NULL);
    g_value_unset(&events->zone_names);
    events->open = FALSE;
    post(events, report);
}

static void follow_motion(GstCmEvents *events, const CmMotion *motion)
{
    const gboolean moves = motion->moving > 0;
    if (moves && !events->moving)
        events->moving_since = events->now;
    events->moving = moves;
    if (!moves) {
        if (events->open && has_passed(events, events->last_motion, events->settings->hold_time))
            close_event(events);
        return;
    }

    events->last_motion = events->now;
    if (!events->open && has_passed(events, events->moving_since, events->settings->min_duration))
        open_event(events, motion);
    if (!events->open)
        return;
    gst_cm_add_zone_names(&events->zone_names, events->zones, motion->zones);
    if (gst_cm_score(motion) > gst_cm_score(&events->peak))
        events->peak = *motion;
}

static void rescale(int32_t *start, int32_t *length, int from, int to)
{
    const int end = (int)gst_util_uint64_scale_int_ceil(*start + *length, to, from);
    *start = (int)gst_util_uint64_scale_int(*start, to, from);
    *length = end - *start;
}

/* An event outlasts a change of size, and the boxes that it ends with have to fit the picture. */
static void follow_size(GstCmEvents *events)
{
    const GstVideoInfo *info = events->info;
    for (guint i = 0; events->open && i < events->peak.n_boxes; i++) {
        CmBox *box = &events->peak.box[i];
        rescale(&box->x, &box->width, events->width, info->width);
        rescale(&box->y, &box->height, events->height, info->height);
    }
    events->width = info->width;
    events->height = info->height;
}

/* The detector sees only the part of a frame that a crop meta names. */
static void place_in_frame(CmMotion *motion, GstBuffer *frame)
{
    const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(frame);
    for (guint i = 0; crop && i < motion->n_boxes; i++) {
        motion->box[i].x += (int)crop->x;
        motion->box[i].y += (int)crop->y;
    }
}

static void owe_gap(GstCmEvents *events)
{
    const GstClockTime start = events->position, end = latest_end(events);
    events->gap_start = events->owes_gap ? MIN(events->gap_start, start) : start;
    events->gap_end = events->owes_gap ? MAX(events->gap_end, end) : end;
    events->owes_gap = TRUE;
}

static void send_owed_gap(GstCmEvents *events)
{
    if (events->owes_gap)
        gst_pad_push_event(events->srcpad, gst_event_new_gap(events->gap_start,
                                                             events->gap_end - events->gap_start));
    events->owes_gap = FALSE;
}

/* A gap needs a time, and a sink needs the gap to finish its preroll. An encoder would only pile
 * gaps up until its next frame, so it gets one for all of them then. */
static GstMiniObject *replace_with_gap(GstCmEvents *events, GstBuffer *frame)
{
    const GstClockTime duration = GST_BUFFER_DURATION(frame);
    gst_buffer_unref(frame);
    if (gst_cm_feeds_only_encoders(events->srcpad)) {
        owe_gap(events);
        return NULL;
    }
    send_owed_gap(events);
    return GST_MINI_OBJECT_CAST(gst_event_new_gap(events->position, duration));
}

GstMiniObject *gst_cm_events_take_frame(GstCmEvents *events, GstBuffer *frame,
                                        const CmMotion *result)
{
    CmMotion motion = *result;
    place_in_frame(&motion, frame);
    follow_size(events);
    advance_clock(events, frame);
    if (motion.scene_change)
        post_frame(events, "scene-change", &motion);
    follow_motion(events, &motion);
    if (events->settings->frame_messages)
        post_frame(events, "motion-frame", &motion);

    const gboolean follows_gap = events->dropping;
    events->dropping = events->settings->drop_still && !events->open;
    if (events->dropping)
        return replace_with_gap(events, frame);
    send_owed_gap(events);
    if (follows_gap)
        GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_DISCONT);
    gst_cm_report_on_frame(frame, &motion, events->zones, events->open);
    return GST_MINI_OBJECT_CAST(frame);
}

void gst_cm_events_end(GstCmEvents *events)
{
    if (events->open)
        close_event(events);
    events->running = events->anchored = events->moving = events->owes_gap = FALSE;
}
