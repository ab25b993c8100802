/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the reader has to know about compressed video, beyond its caps. */
#pragma once

#include <gst/video/video.h>

typedef struct {
    /* From the parameter set of H.264 and H.265, and otherwise 0. */
    int width, height, coded_width, coded_height;

    /* Decoders differ in what they make of missing or partial colour information. If `settled`,
     * these replace their opinion. Unknown fields take GStreamer's defaults for the size. */
    gboolean settled;
    GstVideoColorimetry colorimetry;
    GstVideoChromaSite chroma_site;
} Coding;

/* H.264 or H.265, which the functions here want as a byte stream. */
gboolean has_nal_units(const GstCaps *caps);

/* Whether the packet is an IDR picture, after which nothing refers to earlier ones. A parser's key
 * frames include other intra pictures too. */
gboolean is_idr(GstSample *packet);

/* Whether a container's packet of H.264 or H.265 breaks off before its first slice. */
gboolean lacks_its_picture(const GstCaps *caps, GstBuffer *packet);

/* Whether frames may follow this key frame that are shown before it, and refer to earlier ones. */
gboolean may_open_a_group(GstSample *key_frame);

/* `first` is the first key frame of a stream. */
Coding describe_coding(GstSample *first);

/* Raw caps with the colours of `coding`. */
GstCaps *settle_colors(const Coding *coding, GstCaps *raw);
