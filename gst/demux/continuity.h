/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where two transport streams were joined, the packets' counters jump. tsdemux takes that for a
 * loss, and drops the frames on both sides. So a counter that jumps between two frames is made to
 * run on. */
#pragma once

#include <glib.h>

#define GST_CM_TS_PIDS 8192

typedef struct {
    guint8 seen, last, shift;
} GstCmCounter;

/* Start from all zero, with `packet_size` set. */
typedef struct {
    gsize packet_size; /* 188, 192 or 204 */
    GstCmCounter pid[GST_CM_TS_PIDS];
} GstCmContinuity;

/* `data` begins with a packet, and follows that of the last call. */
void gst_cm_continuity_mend(GstCmContinuity *continuity, guint8 *data, gsize size);
