/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starting GStreamer's libav decoders at a key frame of H.264 or H.265 that is not IDR.
 *
 * FFmpeg then makes up the earlier pictures that it misses. GStreamer takes the end of such a
 * picture for the end of the real one, and loses that, or with frame threads any other that is
 * under way. */
#pragma once

#include "codec/scanner.h"

/* Whether a decoder that starts at such a packet meets the above. */
bool gst_cm_starts_open(GstCmCodec codec, const GstCmPacketInfo *first);

bool gst_cm_is_libav(GstElement *decoder);

/* Whether the decoder of that name would end the process on a stream of complete `caps`. */
bool gst_cm_libav_crashes_on(const char *name, const GstCaps *caps);

/* Before its first caps: makes a libav decoder finish each packet before it takes the next. */
void gst_cm_libav_go_stepwise(GstElement *decoder);

/* Pushes such a packet, which it takes, to a libav decoder that goes stepwise or has one thread. */
GstFlowReturn gst_cm_libav_push_open_start(GstPad *feed, GstElement *decoder, GstBuffer *packet);
