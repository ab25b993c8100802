/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The compressed packets of a file's first video track. */
#pragma once

#include "python/native/bitstream.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    /* Of the first packet. */
    GstCaps *caps;
    Coding coding;
    gint64 origin;       /* its stream time, or 0 */
    gboolean open_start; /* frames that are shown before it refer to some that the file lacks */

    /* Without an edit list, MP4 shows reordered frames late, and the last ones fall this far behind
     * the end of the demuxer's segment. */
    GstClockTime overhang;

    GstVideoOrientationMethod orientation;
    gint64 duration; /* or 0 */

    gboolean damaged; /* source_next() has met a loss, which no other decoder would make good */

    /* Private. */
    GstElement *pipeline, *sink;
    GQueue ahead; /* packets that were pulled and not yet handed out */
    const atomic_bool *cancelled;
    gboolean for_gpu, indexed;
    gboolean pushed;  /* the demuxer cannot look at the end, and only guesses the duration */
    gboolean skipped; /* nothing before the next packet is wanted */
    atomic_bool linked;
    atomic_bool lost; /* a packet, since the last key frame that reached the sink */
} Source;

/* `for_gpu` cuts the packets as NVDEC wants them. Waits end with an error once `cancelled` is set.
 */
Source *source_open(const char *path, gboolean for_gpu, const atomic_bool *cancelled,
                    GError **error);

/* Skips packets that the frames from stream time `start` on do not need. */
gboolean source_skip_to(Source *source, gint64 start, GError **error);

/* Returns NULL without an error at the end. */
GstSample *source_next(Source *source, GError **error);

void source_close(Source *source);

/* Signed, as an edit list can put frames before the start. G_MININT64 if there is none. */
gint64 stream_time_of(const GstSegment *segment, GstClockTime pts);

/* Whether `event` is a tag that says how the pictures are turned. */
gboolean parse_orientation(GstEvent *event, GstVideoOrientationMethod *orientation);

gboolean swaps_sides(GstVideoOrientationMethod orientation);
