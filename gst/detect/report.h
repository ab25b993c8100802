/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A frame's result in GStreamer's terms: metadata and messages. docs/motion.md has the fields. */
#pragma once

#include "detect/zones.h"

#include <gst/gst.h>

typedef struct {
    GstClockTime timestamp, running_time, stream_time;
} GstCmTimes;

/* Registers the custom meta. Called once, by a class initialiser. */
void gst_cm_report_init(void);

/* The share of the watched area that moves. */
double gst_cm_score(const CmMotion *motion);

/* Adds the zones whose bits are set to a GstValueArray of names, unless it has them. */
void gst_cm_add_zone_names(GValue *names, const CmZones *zones, guint32 bits);

/* `frame` is writable. `first_seen` has the timestamp at which each box's track began. */
void gst_cm_report_on_frame(GstBuffer *frame, const CmMotion *motion, const CmZones *zones,
                            const GstClockTime *first_seen, gboolean in_event);

/* The fields that all messages have. */
GstStructure *gst_cm_report_new(const char *name, const GstCmTimes *times, const CmMotion *motion,
                                const GValue *zone_names);
