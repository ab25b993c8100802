/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How much time passes from frame to frame, whatever the timestamps are like. */
#pragma once

#include <gst/video/video.h>

/* Start from all zero. */
typedef struct {
    gboolean running;      /* there was a frame since the last end */
    gboolean anchored;     /* there was one with a timestamp */
    GstClockTime position; /* the latest frame's timestamp, or a guess if it had none */
    GstClockTime duration; /* likewise */
} GstCmClock;

/* Returns the time since the frame before, or a first frame's own duration. */
GstClockTime gst_cm_clock_advance(GstCmClock *clock, GstBuffer *frame, const GstSegment *segment,
                                  const GstVideoInfo *info);

GstClockTime gst_cm_clock_get_latest_end(const GstCmClock *clock);

/* The next frame's time bears no relation to the last one's. */
void gst_cm_clock_end(GstCmClock *clock);
