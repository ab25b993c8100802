/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory of decoded frames, which all decoders of an element share.
 *
 * It has no limit of its own, so taking a frame never waits. Frames are carved from slabs, as the
 * driver is slow to allocate and rounds each allocation up to 2 MiB. A frame can outlive the set of
 * waiting frames. Any thread may call any function. */
#pragma once

#include "core/error.h"

#include <gst/video/video.h>

typedef struct GstCmWaitingFrames GstCmWaitingFrames;

/* `context` is the GstCudaContext for frames in CUDA memory, or NULL. Spare memory for frames of
 * another size is given back once the set of waiting frames would grow past `budget` bytes. */
GstCmWaitingFrames *gst_cm_waiting_frames_new(GstObject *context, guint64 budget);
void gst_cm_waiting_frames_close(GstCmWaitingFrames *waiting_frames);

/* A pool for one decoder, or NULL if the set of waiting frames does not have such memory. `*lane`
 * starts as NULL and becomes the CUDA stream that the decoder writes on. It has to stay the same
 * for all pools of a decoder, as nvh264dec can take a new pool in the middle of a frame. */
GstBufferPool *gst_cm_waiting_frames_new_pool(GstCmWaitingFrames *waiting_frames, GstCaps *caps,
                                              GstMiniObject **lane);

/* Learns from downstream's answer to an allocation query where it reads. */
void gst_cm_waiting_frames_set_consumer(GstCmWaitingFrames *waiting_frames, GstQuery *answer);

/* For a frame that a decoder has just put out. Returns the bytes that it takes up. */
gsize gst_cm_waiting_frames_mark_written(GstCmWaitingFrames *waiting_frames, GstBuffer *frame);

/* Waits until a marked frame is complete, so that it can be read on any stream. */
bool gst_cm_waiting_frames_await(GstCmWaitingFrames *waiting_frames, GstBuffer *frame);

/* Returns false, with the first error, if any call or any pool has failed. */
bool gst_cm_waiting_frames_check(GstCmWaitingFrames *waiting_frames, CmError *error);

/* The most bytes that it has had allocated. */
guint64 gst_cm_waiting_frames_get_peak(GstCmWaitingFrames *waiting_frames);
