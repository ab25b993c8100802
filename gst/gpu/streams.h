/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CUDA streams and events. */
#pragma once

#include "gpu/current.h"

/* A stream that memory can name, and that is not ordered against the default stream. */
GstCudaStream *gst_cm_stream_new(GstCudaContext *context, CmError *error);

/* The same, for short work that goes ahead of the waiting blocks of other streams' kernels. */
GstCudaStream *gst_cm_urgent_stream_new(GstCudaContext *context, CmError *error);

/* Makes the event if it is NULL. A thread that waits for it sleeps; by default it would spin. */
bool gst_cm_record(CUevent *event, CUstream stream, CmError *error);

/* The same for an event that only streams wait for. It holds up its own by 2 us less. */
bool gst_cm_mark(CUevent *event, CUstream stream, CmError *error);

/* Returns when the work queued on `stream` is done. nvcodec does not wait for its copies of frames
 * before it remakes a decoder for another size, which can spoil them. */
bool gst_cm_stream_finish(GstCudaStream *stream, CmError *error);
