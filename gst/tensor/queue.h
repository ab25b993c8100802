/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The second half of cudatensorsink: a real sink for the frames, which holds the finished tensors.
 *
 * A tensor can be pulled once the frame or event behind it has been rendered, so tensors obey
 * preroll, pauses and the clock. A full queue blocks in render(), where a pause can interrupt it.
 */
#pragma once

#include "tensor/tensor.h"

#include <gst/base/gstbasesink.h>

G_DECLARE_FINAL_TYPE(GstCmTensorQueue, gst_cm_tensor_queue, GST_CM, TENSOR_QUEUE, GstBaseSink)

/* `announce` is called with the queue's parent for each tensor, with no lock of ours held. */
GstCmTensorQueue *gst_cm_tensor_queue_new(void (*announce)(GstObject *parent));

/* A frame waits to be rendered while there are tensors to pull that have `frames` frames or more.
 * At 0, the frame that finishes a tensor also waits for it to be pulled. */
void gst_cm_tensor_queue_set_limit(GstCmTensorQueue *self, guint frames);

/* Takes a finished tensor. */
void gst_cm_tensor_queue_add(GstCmTensorQueue *self, GstCmTensor *tensor);

gboolean gst_cm_tensor_queue_is_stopped(GstCmTensorQueue *self);

/* An error has been posted, so no more tensors will come before a flush. */
void gst_cm_tensor_queue_fail(GstCmTensorQueue *self);

CudaMotionPull gst_cm_tensor_queue_pull(GstCmTensorQueue *self, GstClockTime timeout,
                                        CudaMotionTensor **tensor);
