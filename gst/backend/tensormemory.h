/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Device memory for the application, which may keep it after the back end has closed. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

/* Any thread may call these, with any CUDA context current or none. A mark stands for the work that
 * was queued on one of the application's streams when it was made. */
typedef struct {
    void *(*allocate)(GstObject *owner, size_t bytes, CmError *error);
    void (*release)(GstObject *owner, void *memory);

    /* Whether a mark on the default stream leaves out the work on `stream`. */
    bool (*needs_own_mark)(void *stream);

    /* A `stream` of NULL is the default stream. A `*mark` that is not NULL is reused. */
    bool (*mark)(GstObject *owner, void *stream, void **mark, CmError *error);

    /* Waits for the marked work, and frees the mark. */
    void (*end_mark)(GstObject *owner, void *mark);
} GstCmTensorMemoryOps;

typedef struct {
    const GstCmTensorMemoryOps *ops;
    GstObject *owner;   /* that has to be kept alive with the memory, or NULL */
    void *cuda_context; /* NULL on the CPU */
    int device_id;
} GstCmTensorMemory;

extern const GstCmTensorMemory gst_cm_host_tensor_memory;

/* Only in builds with CUDA. It takes no reference to `owner`, a GstCudaContext. */
GstCmTensorMemory gst_cm_cuda_tensor_memory(GstObject *owner);
