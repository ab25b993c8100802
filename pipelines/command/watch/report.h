/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the program prints. Any thread may call these. */
#pragma once

#include <gst/gst.h>
#include <stdatomic.h>

/* Prints `event` as one line of JSON, with its name, the camera and the time of day. Fields of type
 * guint64 are nanoseconds, and are printed as seconds. Returns FALSE once the output has failed. */
gboolean report_event(const char *camera, const GstStructure *event);

/* From now on, a reader of either output that is still stalled a second after `stopping` is set is
 * given up. */
void report_init(const atomic_bool *stopping);

/* The monotonic time until which a stalled reader has held the sources back, or 0. */
gint64 report_held_until(void);
