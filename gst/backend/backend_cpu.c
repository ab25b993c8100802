/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The CPU back end: the twins work straight on the mapped buffers. */
#include "backend/backend.h"
#include "common/hostpool.h"

static void *heap_allocate(GstObject *owner, size_t bytes, CmError *error)
{
    void *memory = g_try_malloc(bytes);
    if (!memory)
        cm_fail_memory(error, "host memory", bytes);
    return memory;
}

static void heap_release(GstObject *owner, void *memory)
{
    g_free(memory);
}

static bool cpu_enter(GstCmBackend *backend, CmError *error)
{
    return true;
}

static void do_nothing(GstCmBackend *backend)
{
}

static gboolean cpu_reaches(GstCmBackend *backend, GstBuffer *input)
{
    return TRUE;
}

static GstBufferPool *cpu_new_input_pool(GstCmBackend *backend, const GstCmPadFormat *pad_format,
                                         CmError *error)
{
    return gst_cm_host_pool_new(backend->host_allocator, pad_format->caps, error);
}

static GstBufferPool *cpu_new_output_pool(GstCmBackend *backend, GstQuery *answer, CmError *error)
{
    return gst_cm_host_pool_new(backend->host_allocator, backend->out->caps, error);
}

static bool cpu_accept(GstCmBackend *backend, GstCmJob *job, CmError *error)
{
    return gst_cm_pad_format_map(backend->in, &backend->in->info, job->input, GST_MAP_READ,
                                 &job->input_frame, &job->src, error) &&
           (!job->output ||
            gst_cm_pad_format_map(backend->out, &backend->out->info, job->output, GST_MAP_WRITE,
                                  &job->output_frame, &job->dst, error));
}

/* The cores take jobs in turn by themselves. */
static bool cpu_take_turn(GstCmBackend *backend, GstCmWait wait, bool *taken, CmError *error)
{
    *taken = true;
    return true;
}

static bool cpu_has_rivals(GstCmBackend *backend)
{
    return false;
}

/* The work is left to finish(). Done here, it would hold up the frames of the batch before. */
static bool cpu_begin(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    return true;
}

static bool cpu_finish(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    const GstClockTime start = gst_util_get_timestamp();
    const bool done = gst_cm_backend_process(backend, batch, error);
    if (backend->stats->timing) {
        gst_cm_stats_add_since(backend->stats, GST_CM_STAT_KERNEL_TIME, start);
        gst_cm_stats_add(backend->stats, GST_CM_STAT_TIMED_FRAMES, batch->count);
    }
    return done;
}

static bool cpu_wait_for_mark(GstCmBackend *backend, void *mark, CmError *error)
{
    return true;
}

static void cpu_clear_job(GstCmBackend *backend, GstCmJob *job)
{
    cm_block_clear(backend->device, &job->src_planes);
    cm_block_clear(backend->device, &job->dst_planes);
}

static void cpu_close(GstCmBackend *backend)
{
    backend->device->ops->destroy(backend->device);
    gst_object_unref(backend->host_allocator);
    g_free(backend);
}

GstCmBackend *gst_cm_cpu_backend_open(CmError *error)
{
    static const GstCmHostSource heap = {heap_allocate, heap_release};
    static const GstCmBackendOps ops = {
        .job_size = sizeof(GstCmJob),
        .enter = cpu_enter,
        .leave = do_nothing,
        .reaches = cpu_reaches,
        .new_input_pool = cpu_new_input_pool,
        .new_output_pool = cpu_new_output_pool,
        .accept = cpu_accept,
        .take_turn = cpu_take_turn,
        .has_rivals = cpu_has_rivals,
        .begin = cpu_begin,
        .finish = cpu_finish,
        .wait_for_mark = cpu_wait_for_mark,
        .quiesce = do_nothing,
        .clear_job = cpu_clear_job,
        .close = cpu_close,
    };

    CmDevice *device = cm_device_new_cpu(error);
    if (!device)
        return NULL;
    GstCmBackend *backend = g_new(GstCmBackend, 1);
    *backend = (GstCmBackend){.ops = &ops,
                              .device = device,
                              .host_allocator = gst_cm_host_allocator_new(&heap, NULL),
                              .tensor_memory = gst_cm_host_tensor_memory,
                              .max_batches = 1};
    return backend;
}
