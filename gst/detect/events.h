/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From the results of single frames to events: when motion starts and stops, and what that means
 * for the bus and for each frame. One thread at a time may use this. */
#pragma once

#include "detect/report.h"

#include <gst/video/video.h>

typedef struct {
    double min_duration, hold_time; /* seconds */
    int drop_still, frame_messages;
} GstCmEventSettings;

/* Start from all zero, and set the first six. What they point to may change between frames. */
typedef struct {
    GstElement *element; /* that posts the messages */
    GstPad *srcpad;
    const GstCmEventSettings *settings;
    const GstCmZones *zones;
    const GstSegment *segment;
    const GstVideoInfo *info;

    /* The rest is what the frames since the last end have left. */
    gboolean running;      /* there was one */
    gboolean anchored;     /* there was one with a timestamp */
    GstCmTimes times;      /* of the latest frame */
    GstClockTime position; /* its timestamp, or a guess if it had none */
    GstClockTime duration; /* likewise */
    int width, height;     /* of its caps */

    /* These four are on a clock of their own, which only goes forwards. */
    GstClockTime now, moving_since, last_motion, opened;
    gboolean moving, open;
    gboolean dropping; /* the latest frame was not passed */

    gboolean owes_gap; /* frames were dropped without a gap event */
    GstClockTime gap_start, gap_end;

    CmMotion peak;     /* of the open event */
    GValue zone_names; /* all that it has touched */
} GstCmEvents;

/* Takes a writable frame, and posts its messages. Returns it with its metadata, a gap event, or
 * NULL. */
GstMiniObject *gst_cm_events_take_frame(GstCmEvents *events, GstBuffer *frame,
                                        const CmMotion *result);

/* Closes an open event. The next frame's time bears no relation to the last one's. */
void gst_cm_events_end(GstCmEvents *events);
