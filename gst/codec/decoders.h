/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which decoder to use, and how many of it. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

/* The factory that the user named, if it makes video decoders. `*device` becomes the GPU that it is
 * tied to, or -1. */
GstElementFactory *gst_cm_find_named_decoder(const char *name, int *device, CmError *error);

/* nvcodec's decoder for `caps` on a GPU. */
GstElementFactory *gst_cm_find_gpu_decoder(const GstCaps *caps, int device, CmError *error);

/* The software decoder of the highest rank for `caps`, or NULL. */
GstElementFactory *gst_cm_find_software_decoder(const GstCaps *caps);

/* The demuxer or parser of the highest rank for `caps` that needs no network, or NULL. */
GstElementFactory *gst_cm_find_software_element(GstElementFactoryListType kind, GstRank least,
                                                const GstCaps *caps);

/* Makes decodebin take the decoders that leave their frames on the GPU. */
void gst_cm_prefer_gpu_decoders(void);

/* Makes it take cudaparalleldec in their place for H.264 and H.265, in a program that reads one
 * file. The element itself keeps to one decoder for a short one. Call it after the function above.
 */
void gst_cm_prefer_parallel_decoding(void);

/* About how long one NVDEC engine takes for `frames` frames of `pixels` pixels. */
double gst_cm_seconds_to_decode(guint64 frames, guint64 pixels);

/* How many NVDEC decoders would finish `frames` frames of `pixels` pixels soonest, counting the
 * time to make and destroy them, on a card with engines enough. */
guint gst_cm_decoders_that_pay(guint64 frames, guint64 pixels);
