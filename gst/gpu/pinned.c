/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/pinned.h"

#include "gpu/current.h"

static void *pinned_allocate(GstObject *owner, size_t bytes, CmError *error)
{
    if (!gst_cm_cuda_push(GST_CUDA_CONTEXT(owner), error))
        return NULL;
    void *memory = NULL;
    const bool allocated =
        cm_driver_check(cm_driver.MemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE),
                        "cuMemHostAlloc", bytes, error);
    gst_cm_cuda_pop();
    return allocated ? memory : NULL;
}

static void pinned_release(GstObject *owner, void *memory)
{
    CmError error;
    const bool pushed = gst_cm_cuda_push(GST_CUDA_CONTEXT(owner), &error);
    CM_CU_CLEANUP(MemFreeHost, memory);
    if (pushed)
        gst_cm_cuda_pop();
}

const GstCmHostSource gst_cm_pinned_source = {pinned_allocate, pinned_release};

gboolean gst_cm_buffer_is_pinned(GstBuffer *buffer)
{
    return gst_buffer_n_memory(buffer) == 1 &&
           gst_cm_host_memory_is_from(gst_buffer_peek_memory(buffer, 0), &gst_cm_pinned_source);
}
