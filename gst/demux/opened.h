/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rest of a GstCmVideo. */
#pragma once

#include "demux/video.h"

typedef struct {
    GstCmVideo video;
    GstCmSource *source;
    int stream;
    GArray *packets, *formats, *frames;

    /* For each packet, if the packets do not lie whole in the file: its CRC-32. Its `offset` is
     * then how far the file had been read when it came out. */
    GArray *checksums;

    /* For each packet, unless all have been scanned: whether it is an entry, once that is known. */
    _Atomic signed char *entries;
} GstCmOpened;

guint32 gst_cm_checksum(GstBuffer *packet);
