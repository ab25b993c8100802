/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "backend/backend.h"

#include "common/hostpool.h"

/* The host allocator's memory is pinned where the device is a GPU. Kernels write such memory
 * directly, so a result needs no copy. */
static bool ensure_result(GstCmBackend *backend, GstCmJob *job, CmError *error)
{
    if (backend->result_size == 0 || job->result.memory)
        return true;
    GstMemory *memory = gst_allocator_alloc(backend->host_allocator, backend->result_size, NULL);
    return (memory && gst_memory_make_mapped(memory, &job->result, GST_MAP_READWRITE)) ||
           gst_cm_host_allocator_fail(backend->host_allocator, error);
}

bool gst_cm_backend_accept(GstCmBackend *backend, GstCmJob *job, CmError *error)
{
    return ensure_result(backend, job, error) && backend->ops->accept(backend, job, error);
}

void gst_cm_backend_free_job(GstCmBackend *backend, GstCmJob *job)
{
    backend->ops->clear_job(backend, job);
    GstMemory *result = job->result.memory;
    if (result) {
        gst_memory_unmap(result, &job->result);
        gst_memory_unref(result);
    }
    g_free(job);
}

bool gst_cm_backend_process(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    CmImage src[CM_MAX_BATCH], dst[CM_MAX_BATCH];
    GstBuffer *input[CM_MAX_BATCH];
    void *result[CM_MAX_BATCH];
    for (int i = 0; i < batch->count; i++) {
        input[i] = batch->job[i]->input;
        src[i] = batch->job[i]->src;
        dst[i] = batch->job[i]->dst;
        result[i] = batch->job[i]->result.data;
    }
    return backend->process(backend->element, input, src, batch->job[0]->output ? dst : NULL,
                            result, batch->count, error);
}
