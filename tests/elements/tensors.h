/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pulling and reading the tensors of cudatensorsink. */
#pragma once

#include <cudamotion/tensor.h>
#include <gst/gst.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CudaMotionTensor, cudamotion_tensor_release)

CudaMotionPull tensor_pull(GstElement *sink, GstClockTime timeout, CudaMotionTensor **tensor);

gsize tensor_frames(const CudaMotionTensor *tensor);

/* A copy in host memory. It waits for nothing of the element's. */
GBytes *tensor_bytes(const CudaMotionTensor *tensor);

/* Lets the shared suite treat the sink as a filter. It gets a pad named "src", which gives the
 * events that reach its end, and each frame of each tensor as a buffer. */
void tensor_tap(GstElement *sink);
