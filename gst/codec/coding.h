/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a stream of compressed video is, beyond its caps. */
#pragma once

#include <gst/video/video.h>

/* The codecs whose packets the scanner reads. */
typedef enum {
    GST_CM_CODEC_OTHER,
    GST_CM_CODEC_H264,
    GST_CM_CODEC_H265,
    GST_CM_CODEC_MPEG2, /* and MPEG-1 */
    GST_CM_CODEC_MPEG4,
    GST_CM_CODEC_VP8,
    GST_CM_CODEC_VP9,
    GST_CM_CODEC_AV1,
} GstCmCodec;

typedef struct {
    GstCmCodec codec;
    int width, height, depth; /* 0 if unknown */

    /* From the sequence parameter set of H.264 and H.265, and otherwise 0. */
    int coded_width, coded_height;
    gboolean crops_corner; /* the picture does not begin at the coded one's top left */

    /* Decoders differ in what they make of missing or partial colour information. If `settled`,
     * these replace their opinion. Unknown fields take GStreamer's defaults for the size. */
    gboolean settled;
    GstVideoColorimetry colorimetry;
    GstVideoChromaSite chroma_site;
} GstCmCoding;

GstCmCodec gst_cm_codec_of(const GstCaps *caps);

static inline gboolean gst_cm_codec_has_nal_units(GstCmCodec codec)
{
    return codec == GST_CM_CODEC_H264 || codec == GST_CM_CODEC_H265;
}

/* FFmpeg's name for the common codecs, and else the media type without "video/x-". To be freed. */
char *gst_cm_codec_name(const GstCaps *caps);

/* Whether no packet of this kind of stream ever refers to another. */
gboolean gst_cm_is_intra_only(const GstCaps *caps);

/* A container's caps, with what a stock parser finds in them and in the stream's first packet: the
 * profile, the size, the depth and the colours. */
GstCaps *gst_cm_complete_caps(const GstCaps *caps, GstBuffer *first);

/* From complete caps. gst_cm_scanner_refine() adds to it. */
GstCmCoding gst_cm_coding_from(const GstCaps *caps);

gboolean gst_cm_coding_equal(const GstCmCoding *a, const GstCmCoding *b);

/* Raw video without gaps between its rows, as many files have it. Returns FALSE for other caps, and
 * where GStreamer's own layout is no larger. */
gboolean gst_cm_tight_layout(const GstCaps *caps, GstVideoInfo *info);

/* Caps of raw video, with the colours of `coding`. */
GstCaps *gst_cm_settle_colors(const GstCmCoding *coding, const GstCaps *raw);
