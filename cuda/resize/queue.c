/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "resize/gpu.h"

#include <stdlib.h>

struct CmResizeJob {
    CmResizeGpu *gpu;
    CUevent finished;
    bool is_done;
    CmStaging *tables, *list; /* what it uploads */
};

static bool refuse_capture(CUstream stream, CmError *error)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CM_CU(error, StreamIsCapturing, stream, &status) &&
           (status == CU_STREAM_CAPTURE_STATUS_NONE ||
            cm_fail(error, CM_ERROR_UNAVAILABLE,
                    "A resize cannot be captured in a CUDA graph. Call it before the graph."));
}

static bool upload(CmStreamMemory *to, CmResizeGpu *gpu, const CmStaging *from, size_t size,
                   CUstream stream, CmError *error)
{
    return cm_stream_memory_allocate(to, gpu, size, stream, error) &&
           CM_CU(error, MemcpyHtoDAsync, (CUdeviceptr)to->data, from->data, size, stream);
}

static bool upload_tables(CmResizeJob *job, const CmTables *from, CmResizeTables *tables,
                          CUstream stream, CmError *error)
{
    job->tables = cm_staging_take(job->gpu, from->used, error);
    if (!job->tables)
        return false;
    memcpy(job->tables->data, from->data, from->used);
    CmStreamMemory memory = {0};
    CUevent uploaded = NULL;
    if (upload(&memory, job->gpu, job->tables, from->used, stream, error) &&
        cm_resize_mark(&uploaded, stream, error)) {
        tables->data = memory.data;
        tables->uploaded = uploaded;
        return true;
    }
    if (uploaded)
        CM_CU_CLEANUP(EventDestroy, uploaded);
    cm_stream_memory_free(&memory);
    return false;
}

/* The upload may be queued on another stream. */
static bool await_tables(CmResizeTables *tables, CUstream stream, CmError *error)
{
    const CUresult result = cm_driver.EventQuery(tables->uploaded);
    if (result == CUDA_ERROR_NOT_READY)
        return CM_CU(error, StreamWaitEvent, stream, tables->uploaded, 0);
    if (!cm_driver_check(result, "cuEventQuery", 0, error))
        return false;
    CM_CU_CLEANUP(EventDestroy, tables->uploaded);
    tables->uploaded = NULL;
    return true;
}

static bool provide_tables(CmResizeJob *job, const CmTables *from, CmResizeTables *tables,
                           CUstream stream, CmError *error)
{
    bool provided = true;
    pthread_mutex_lock(&job->gpu->tables_lock);
    if (!tables->data && from->used > 0)
        provided = upload_tables(job, from, tables, stream, error);
    else if (tables->uploaded)
        provided = await_tables(tables, stream, error);
    pthread_mutex_unlock(&job->gpu->tables_lock);
    return provided;
}

void cm_resize_tables_clear(CmResizeTables *tables)
{
    if (!tables->data || !cm_resize_enter_to_free(tables->gpu))
        return;
    if (tables->uploaded)
        CM_CU_CLEANUP(EventDestroy, tables->uploaded);
    CM_CU_CLEANUP(MemFreeAsync, (CUdeviceptr)tables->data, tables->gpu->freeing);
    cm_resize_leave();
}

static bool upload_list(CmResizeJob *job, const CmResizePlan *plan, const uint8_t *const *tensors,
                        CmStreamMemory *list, CUstream stream, CmError *error)
{
    job->list = cm_staging_take(job->gpu, plan->list_bytes, error);
    if (!job->list)
        return false;
    cm_resize_list(plan, tensors, job->list->data);
    return upload(list, job->gpu, job->list, plan->list_bytes, stream, error);
}

static bool queue(CmResizeJob *job, const CmResizePlan *plan, CmResizeTables *tables,
                  const uint8_t *const *tensors, CUstream stream, CmStreamMemory *out,
                  CmError *error)
{
    CmDevice *device = cm_device_new_gpu(stream, error);
    if (!device)
        return false;
    CmStreamMemory list = {0};
    const bool queued =
        cm_stream_memory_allocate(out, job->gpu, plan->out_bytes, stream, error) &&
        provide_tables(job, &plan->tables, tables, stream, error) &&
        (plan->list_bytes == 0 || upload_list(job, plan, tensors, &list, stream, error)) &&
        cm_resize_launch(plan, device, tensors, tables->data, list.data, out->data, error) &&
        cm_resize_mark(&job->finished, stream, error);
    cm_stream_memory_free(&list);
    device->ops->destroy(device);
    if (!queued) {
        cm_stream_memory_free(out);
        /* A copy from its staging memory may be queued, or the kernel. */
        CM_CU_CLEANUP(StreamSynchronize, stream);
    }
    return queued;
}

CmResizeJob *cm_resize_queue(const CmResizePlan *plan, CmResizeTables *tables,
                             const uint8_t *const *tensors, void *stream, CmStreamMemory *out,
                             CmError *error)
{
    CmResizeJob *job = calloc(1, sizeof *job);
    if (!job) {
        cm_resize_fail_memory(error, "host", sizeof *job);
        return NULL;
    }
    job->gpu = tables->gpu;
    bool queued = cm_resize_enter(job->gpu, error);
    if (queued) {
        queued =
            refuse_capture(stream, error) && queue(job, plan, tables, tensors, stream, out, error);
        cm_resize_leave();
    }
    if (queued)
        return job;
    job->is_done = true;
    cm_resize_job_free(job);
    return NULL;
}

bool cm_resize_job_is_done(CmResizeJob *job)
{
    if (job->is_done || !cm_resize_enter_to_free(job->gpu))
        return true;
    const CUresult result = cm_driver.EventQuery(job->finished);
    cm_resize_leave();
    /* After an error, the wait of cm_resize_job_free() reports it. */
    job->is_done = result == CUDA_SUCCESS;
    return result != CUDA_ERROR_NOT_READY;
}

/* A wait for the event itself would spin, so a stream waits for it, and the thread for that. */
static void sleep_until(CUevent event)
{
    CmError error;
    CUstream stream = NULL;
    CmDevice *device = NULL;
    if (CM_CU(&error, StreamCreate, &stream, CU_STREAM_NON_BLOCKING) &&
        CM_CU(&error, StreamWaitEvent, stream, event, 0))
        device = cm_device_new_gpu(stream, &error);
    if (!device || !device->ops->wait(device, &error))
        CM_CU_CLEANUP(EventSynchronize, event);
    if (device)
        device->ops->destroy(device);
    if (stream)
        CM_CU_CLEANUP(StreamDestroy, stream);
}

void cm_resize_job_free(CmResizeJob *job)
{
    if (cm_resize_enter_to_free(job->gpu)) {
        if (!job->is_done)
            sleep_until(job->finished);
        if (job->finished)
            CM_CU_CLEANUP(EventDestroy, job->finished);
        cm_staging_give_back(job->gpu, job->tables);
        cm_staging_give_back(job->gpu, job->list);
        cm_resize_leave();
    }
    free(job);
}
