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

/* How many NVDEC decoders would finish `frames` frames of `pixels` pixels soonest, counting the
 * time to make and destroy them, on a card with engines enough. */
guint gst_cm_decoders_that_pay(guint64 frames, guint64 pixels);

/* What the GPU of a GstCudaContext has. In engines.c, and only in builds with CUDA. */
guint gst_cm_count_engines(GstObject *context, const GstCaps *caps);
guint64 gst_cm_free_gpu_memory(GstObject *context);
