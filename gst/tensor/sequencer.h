/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives each frame a place in a tensor, and passes finished tensors to the queue.
 *
 * One thread at a time uses it. All functions but the one that completes a frame need the device to
 * be ready for calls. */
#pragma once

#include "tensor/queue.h"

/* Start from all zero, with `queue` set. */
typedef struct {
    GstCmTensorQueue *queue;
    GstCmBackend *backend;
    GstCmTensorPool *pool; /* NULL while it is closed */
    CmTensorShape shape;
    guint length;   /* of a sequence; 0 for the whole stream */
    guint expected; /* frames in the whole stream, or 0; may change at any time */

    GQueue filling;   /* tensors with frames that are not complete or have not come, oldest first */
    GQueue pieces;    /* of a whole stream */
    guint64 gathered; /* the frames in those */
} GstCmSequencer;

void gst_cm_sequencer_open(GstCmSequencer *self, GstCmBackend *backend, const CmTensorShape *shape,
                           guint length);

/* Where the next frame is to be written, or NULL. */
uint8_t *gst_cm_sequencer_claim(GstCmSequencer *self, CmError *error);

/* The oldest frame that was claimed has been written. */
void gst_cm_sequencer_complete(GstCmSequencer *self, GstClockTime pts, GstClockTime stream_time);

/* With no frame in flight, these deliver the frames gathered so far, drop them, and drop them for
 * good. They do nothing while it is closed. Dropping does not need the device. */
bool gst_cm_sequencer_cut(GstCmSequencer *self, CmError *error);
void gst_cm_sequencer_drop(GstCmSequencer *self);
void gst_cm_sequencer_close(GstCmSequencer *self);
