/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CUDA memory: its pools, and copies to and from it. */
#pragma once

#include "common/padformat.h"
#include "gpu/current.h"

/* GPU memory in `context`, which need not be current, or NULL. */
void *gst_cm_cuda_allocate(GstCudaContext *context, size_t bytes, CmError *error);

/* The context that all of a buffer's memory is in, or NULL. */
GstCudaContext *gst_cm_cuda_context_of(GstBuffer *buffer);

/* How a consumer wants the CUDA memory that it is given. */
typedef struct {
    GstCudaStream *stream; /* that it reads on, or NULL */
    GstCudaMemoryAllocMethod method;
    gboolean finishes_reads; /* it holds each buffer until the GPU has read it */
} GstCmConsumer;

/* From the pool in downstream's answer to an allocation query. The caller owns the stream. */
GstCmConsumer gst_cm_consumer_from(GstQuery *answer, GstCudaContext *context);

/* A configured pool without an upper limit. */
GstBufferPool *gst_cm_cuda_pool_new(GstCudaContext *context, const GstCmPadFormat *pad_format,
                                    const GstCmConsumer *consumer, CmError *error);

/* Queues a copy of a picture between pinned host memory and the device. */
bool gst_cm_copy_async(const CmLayout *layout, const CmImage *from, const CmImage *to,
                       gboolean to_device, CUstream stream, CmError *error);
