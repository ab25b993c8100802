/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pools of frames in host memory that comes from a given source, such as pinned pages. */
#pragma once

#include "common/padformat.h"

typedef struct {
    void *(*allocate)(GstObject *owner, size_t bytes, CmError *error);
    void (*release)(GstObject *owner, void *memory);
} GstCmHostSource;

/* Memory starts as zeros, so that row padding is the same on every run, and keeps `owner` (which
 * may be NULL) alive. */
GstAllocator *gst_cm_host_allocator_new(const GstCmHostSource *source, GstObject *owner);

/* Whether `memory` is, or is a part of, memory from `source`. */
gboolean gst_cm_host_memory_is_from(GstMemory *memory, const GstCmHostSource *source);

/* Why the latest allocation failed. Returns false. */
bool gst_cm_host_allocator_fail(GstAllocator *allocator, CmError *error);

/* A configured pool without an upper limit, in the default layout of `caps`. */
GstBufferPool *gst_cm_host_pool_new(GstAllocator *allocator, GstCaps *caps, CmError *error);
