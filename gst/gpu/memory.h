/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of the CUDA back end share. */
#pragma once

#include "backend/backend.h"
#include "common/hostpool.h"
#include "core/driver.h"

#include <gst/cuda/gstcuda.h>

GstCmBackend *gst_cm_cuda_backend_open(GstCudaContext *context, CmError *error);

/* lender_cuda.c. It takes no reference to `context`. */
GstCmLender gst_cm_cuda_lender(GstCudaContext *context);

/* cudamemory.c */

/* Page-locked host memory, which copies to and from every context without blocking. Its owner is a
 * GstCudaContext. */
extern const GstCmHostSource gst_cm_pinned_source;

int gst_cm_cuda_device_of(GstCudaContext *context);

bool gst_cm_cuda_push(GstCudaContext *context, CmError *error);
void gst_cm_cuda_pop(void);

/* GPU memory in `context`, which need not be current, or NULL. */
void *gst_cm_cuda_allocate(GstCudaContext *context, size_t bytes, CmError *error);

/* Makes the event if it is NULL. A thread that waits for it sleeps; by default it would spin. */
bool gst_cm_record(CUevent *event, CUstream stream, CmError *error);

/* The context that all of a buffer's memory is in, or NULL. */
GstCudaContext *gst_cm_cuda_context_of(GstBuffer *buffer);

/* A stream that memory can name, and that is not ordered against the default stream. */
GstCudaStream *gst_cm_stream_new(GstCudaContext *context, CmError *error);

/* The same, for short work that goes ahead of the waiting blocks of other streams' kernels. */
GstCudaStream *gst_cm_urgent_stream_new(GstCudaContext *context, CmError *error);

gboolean gst_cm_buffer_is_pinned(GstBuffer *buffer);

/* How a consumer wants the CUDA memory that it is given. */
typedef struct {
    GstCudaStream *stream; /* that it reads on, or NULL */
    GstCudaMemoryAllocMethod method;
    gboolean finishes_reads; /* it holds each buffer until the GPU has read it */
} GstCmConsumer;

/* From the pool in downstream's answer to an allocation query. The caller owns the stream. */
GstCmConsumer gst_cm_consumer_from(GstQuery *answer, GstCudaContext *context);

/* A configured pool without an upper limit. */
GstBufferPool *gst_cm_cuda_pool_new(GstCudaContext *context, const GstCmPort *port,
                                    const GstCmConsumer *consumer, CmError *error);

/* Queues a copy of a picture between pinned host memory and the device. */
bool gst_cm_copy_async(const CmLayout *layout, const CmImage *from, const CmImage *to,
                       gboolean to_device, CUstream stream, CmError *error);
