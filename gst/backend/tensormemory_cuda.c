/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GPU memory for the application. The owner is a GstCudaContext, and a mark is a CUevent. */
#include "backend/tensormemory.h"

#include "gpu/memory.h"
#include "gpu/streams.h"

static void *allocate(GstObject *owner, size_t bytes, CmError *error)
{
    return gst_cm_cuda_allocate(GST_CUDA_CONTEXT(owner), bytes, error);
}

/* A context that cannot be entered is gone, as at the end of a process, and its memory with it. */
static bool enter_to_clean_up(GstObject *owner)
{
    const CUresult result =
        cm_driver.CtxPushCurrent(gst_cuda_context_get_handle(GST_CUDA_CONTEXT(owner)));
    cm_driver_check_cleanup(result, "cuCtxPushCurrent");
    return result == CUDA_SUCCESS;
}

static void release(GstObject *owner, void *memory)
{
    if (!enter_to_clean_up(owner))
        return;
    CM_CU_CLEANUP(MemFree, (CUdeviceptr)memory);
    gst_cm_cuda_pop();
}

/* An event on the legacy stream also waits for every thread's own default stream. */
static bool needs_own_mark(void *stream)
{
    return stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
}

static bool record(GstObject *owner, void *stream, void **mark, CmError *error)
{
    if (!gst_cm_cuda_push(GST_CUDA_CONTEXT(owner), error))
        return false;
    CUevent event = *mark;
    const bool recorded = gst_cm_record(&event, stream ? stream : CU_STREAM_LEGACY, error);
    *mark = event;
    gst_cm_cuda_pop();
    return recorded;
}

static void end_mark(GstObject *owner, void *mark)
{
    if (!enter_to_clean_up(owner))
        return;
    CM_CU_CLEANUP(EventSynchronize, mark);
    CM_CU_CLEANUP(EventDestroy, mark);
    gst_cm_cuda_pop();
}

GstCmTensorMemory gst_cm_cuda_tensor_memory(GstObject *owner)
{
    GstCudaContext *context = GST_CUDA_CONTEXT(owner);
    static const GstCmTensorMemoryOps ops = {allocate, release, needs_own_mark, record, end_mark};
    return (GstCmTensorMemory){.ops = &ops,
                               .owner = GST_OBJECT(context),
                               .cuda_context = gst_cuda_context_get_handle(context),
                               .device_id = gst_cm_cuda_device_of(context)};
}
