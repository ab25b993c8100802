/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of this library share: a track as its container describes it. */
#pragma once

#include "codec/scanner.h"
#include "demux/video.h"

#define GST_CM_NO_TIME G_MININT64

/* What is known of a packet while the index is made. */
typedef struct {
    gint64 time; /* the container's, or GST_CM_NO_TIME */
    gint64 order;
    bool hidden;
} GstCmTiming;

/* A stretch of the container's times that is shown. */
typedef struct {
    gint64 start, length; /* a length of 0 has no end */
    gint64 pause;         /* before it */
} GstCmEdit;

typedef struct {
    int stream;    /* that is wanted */
    int n_streams; /* that the file has */
    GstVideoOrientationMethod orientation;

    /* A packet's `format` is its place in `caps` until it has been scanned. */
    GPtrArray *caps;
    GArray *packets, *timings, *edits;
    gint64 last_duration; /* of the last packet, or 0 */
    double frame_rate;    /* that the container states, or 0 */
} GstCmTrack;

/* Sets the window's error if there are too many. */
bool gst_cm_track_add(GstCmTrack *track, GstCmWindow *window, const GstCmPacket *packet,
                      gint64 time);

/* `value` / `units` seconds, within a range that leaves room for sums. */
gint64 gst_cm_nanoseconds(gint64 value, guint64 units);

/* Whether a file that begins with the GST_CM_MAX_PEEK bytes `head` is of that kind. */
bool gst_cm_is_mp4(const guint8 *head);
bool gst_cm_is_matroska(const guint8 *head);

/* These check the whole file and count its tracks. Where they cannot say what the wanted track's
 * packets are, they leave `caps` empty. */
bool gst_cm_read_mp4(GstCmWindow *window, GstCmTrack *track);
bool gst_cm_read_matroska(GstCmWindow *window, GstCmTrack *track);

/* The caps of an MP4 sample entry of type `kind`, or NULL for a codec that is not known here. */
GstCaps *gst_cm_mp4_entry_caps(guint32 kind, const guint8 *data, gsize size);

/* Adds colours to caps, by the numbers of ITU-T H.273. */
void gst_cm_caps_set_colors(GstCaps *caps, guint primaries, guint transfer, guint matrix,
                            GstVideoColorRange range);

/* Adds a copy of a container's configuration record. */
void gst_cm_caps_set_record(GstCaps *caps, const guint8 *data, gsize size);

/* Checks the structure of the other containers that state the sizes of their parts. */
bool gst_cm_check_structure(GstCmWindow *window);

/* Ranks the packets, by `order` if that has been `scanned` and else by time. Returns the frames
 * with their times, and sets the video's duration and rate. */
GArray *gst_cm_make_timeline(GstCmTrack *track, bool scanned, GstCmVideo *video);
