/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* dav1d's pictures in GStreamer's terms. */
#pragma once

#include <dav1d/dav1d.h>
#include <gst/video/video.h>

#define GST_CM_AV1_FORMATS                                                                         \
    "{ I420, Y42B, Y444, GBR, GRAY8, I420_10LE, I422_10LE, Y444_10LE, GBR_10LE, I420_12LE, "       \
    "I422_12LE, Y444_12LE, GBR_12LE }"

/* Sets the format, size, colorimetry and chroma site of `info`. What the `input` caps state goes
 * before the sequence header, and GStreamer's defaults fill the rest. Fails if no frame can be
 * that large. */
gboolean gst_cm_av1_describe(const Dav1dPicture *picture, const GstCaps *input, GstVideoInfo *info);

/* A buffer with a GstVideoMeta around the planes, which are read-only because dav1d predicts from
 * them. It takes the picture, and may outlive the decoder.
 *
 * GStreamer before 1.26 has no plain grey of 10 or 12 bits, so such a picture is 4:2:0 with neutral
 * chroma. `neutral` keeps that plane between calls; it starts as NULL, and the caller frees it. */
GstBuffer *gst_cm_av1_wrap(Dav1dPicture *picture, const GstVideoInfo *info, GstMemory **neutral);
