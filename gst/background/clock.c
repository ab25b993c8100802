/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/clock.h"

/* For a stream with no timestamps, durations or frame rate. */
#define ASSUMED_DURATION (GST_SECOND / 25)

static GstClockTime duration_of(GstBuffer *frame, const GstVideoInfo *info)
{
    if (GST_BUFFER_DURATION_IS_VALID(frame) && GST_BUFFER_DURATION(frame) > 0)
        return GST_BUFFER_DURATION(frame);
    if (info->fps_n > 0)
        return gst_util_uint64_scale_int(GST_SECOND, info->fps_d, info->fps_n);
    return ASSUMED_DURATION;
}

GstClockTime gst_cm_clock_get_latest_end(const GstCmClock *clock)
{
    return clock->position + MIN(clock->duration, GST_CLOCK_TIME_NONE - 1 - clock->position);
}

/* Where the latest frame's successor is expected. */
static GstClockTime next_position(const GstCmClock *clock, const GstSegment *segment)
{
    if (!clock->running)
        return segment->format == GST_FORMAT_TIME ? segment->start : 0;
    if (segment->rate < 0)
        return clock->position - MIN(clock->duration, clock->position);
    return gst_cm_clock_get_latest_end(clock);
}

/* Time passes as the timestamps say. Where they are missing, stand still or jump back, it passes by
 * the duration of a frame. A guess is never compared with the first real timestamp, which may be
 * hours from it. */
GstClockTime gst_cm_clock_advance(GstCmClock *clock, GstBuffer *frame, const GstSegment *segment,
                                  const GstVideoInfo *info)
{
    const gboolean stamped = GST_BUFFER_PTS_IS_VALID(frame);
    const GstClockTime position = stamped ? GST_BUFFER_PTS(frame) : next_position(clock, segment);
    const GstClockTime earlier = segment->rate < 0 ? position : clock->position;
    const GstClockTime later = segment->rate < 0 ? clock->position : position;
    const GstClockTime duration = duration_of(frame, info);
    const GstClockTime guess = clock->running ? clock->duration : duration;
    const GstClockTime elapsed = clock->anchored && later > earlier ? later - earlier : guess;
    *clock = (GstCmClock){TRUE, clock->anchored || stamped, position, duration};
    return elapsed;
}

void gst_cm_clock_end(GstCmClock *clock)
{
    clock->running = clock->anchored = FALSE;
}
