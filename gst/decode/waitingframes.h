/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory of decoded frames, which all decoders of an element share.
 *
 * It has no limit of its own, so taking a frame never waits. Frames are carved from slabs, as the
 * driver is slow to allocate and rounds each allocation up to 2 MiB. A frame can outlive the store.
 * Any thread may call any function. */
#pragma once

#include "core/error.h"

#include <gst/video/video.h>

typedef struct GstCmStore GstCmStore;

/* `context` is the GstCudaContext for frames in CUDA memory, or NULL. Spare memory for frames of
 * another size is given back once the store would grow past `budget` bytes. */
GstCmStore *gst_cm_store_new(GstObject *context, guint64 budget);
void gst_cm_store_close(GstCmStore *store);

/* A pool for one decoder, or NULL if the store does not have such memory. `*lane` starts as NULL
 * and becomes the CUDA stream that the decoder writes on. It has to stay the same for all pools of
 * a decoder, as nvh264dec can take a new pool in the middle of a frame. */
GstBufferPool *gst_cm_store_new_pool(GstCmStore *store, GstCaps *caps, GstMiniObject **lane);

/* Learns from downstream's answer to an allocation query where it reads. */
void gst_cm_store_set_consumer(GstCmStore *store, GstQuery *answer);

/* For a frame that a decoder has just put out. Returns the bytes that it takes up. */
gsize gst_cm_store_mark_written(GstCmStore *store, GstBuffer *frame);

/* Waits until a marked frame is complete, so that it can be read on any stream. */
bool gst_cm_store_await(GstCmStore *store, GstBuffer *frame);

/* Returns false, with the first error, if any call or any pool has failed. */
bool gst_cm_store_check(GstCmStore *store, CmError *error);

/* The most bytes that it has had allocated. */
guint64 gst_cm_store_get_peak(GstCmStore *store);
