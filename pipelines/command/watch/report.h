/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the program prints. Any thread may call these. */
#pragma once

#include <gst/gst.h>

/* Prints `event` as one line of JSON, with its name, the camera and the time of day. Fields of type
 * guint64 are nanoseconds, and are printed as seconds. Returns FALSE once the output has failed. */
gboolean report_event(const char *camera, const GstStructure *event);

/* A line for people, on standard error, with passwords hidden. */
void report_problem(const char *format, ...) G_GNUC_PRINTF(1, 2);
