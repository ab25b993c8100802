/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file's packets from start to end, through GStreamer's demuxer for its kind.
 *
 * The file is pushed into the demuxer, so that all happens on the caller's thread. The few demuxers
 * that cannot work so read a few packets ahead on their own. */
#pragma once

#include "demux/source.h"

#include <gst/video/video.h>

typedef struct GstCmStock GstCmStock;

typedef struct {
    GstBuffer *buffer; /* NULL at the end */
    GstCaps *caps;     /* borrowed until the next call */
    gint64 time;       /* or G_MININT64 */
    guint64 fed;       /* how far the file had been read when it came out */
} GstCmStockPacket;

/* Begins at byte `from` if the container allows that, and else at the start. */
GstCmStock *gst_cm_stock_new(GstCmSource *source, int stream, guint64 from, CmError *error);
void gst_cm_stock_free(GstCmStock *stock);

bool gst_cm_stock_next(GstCmStock *stock, GstCmStockPacket *packet, CmError *error);

/* Whether the container is one that can be joined at any byte. */
bool gst_cm_stock_can_join(const GstCmStock *stock);

/* What it has seen so far. */
int gst_cm_stock_count_streams(const GstCmStock *stock);
GstVideoOrientationMethod gst_cm_stock_get_orientation(const GstCmStock *stock);

/* Whether `event` is a tag that says how the pictures are turned. */
gboolean gst_cm_parse_orientation(GstEvent *event, GstVideoOrientationMethod *orientation);
