/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The CUDA back end. All ordering between streams is in this file; docs/development.md gives the
 * rules. Uploads, kernels and downloads each have a stream, and only our own elements are given a
 * frame before the GPU has finished it. */
#include "backend/backend.h"

#include "gpu/gate.h"
#include "gpu/memory.h"
#include "gpu/pinned.h"
#include "gpu/streams.h"
#include "gpu/trace.h"

#include <string.h>

/* On output memory whose size is in `pool_bytes`. GstCudaMemory uses the lowest custom bits. */
#define MEMORY_FLAG_COUNTED (GST_MEMORY_FLAG_LAST << 8)

typedef struct {
    GstCmBackend parent;
    GstCudaContext *context;
    CUstream upload, work, download;
    GstCudaStream *work_stream;    /* owns `work`, so that output memory can name it */
    GstCudaStream *offered_stream; /* in every pool that upstream is offered */
    GstCmConsumer consumer;        /* of output in CUDA memory */
    CUevent handover;              /* recorded on one stream and at once waited for by another */
    size_t pool_bytes;
    GstCmGate *gate;
    bool takes_turns, in_gate;
} CudaBackend;

/* A job's own memory is made when it first needs it, and then kept. */
typedef struct {
    GstCmJob parent;
    CUstream input_stream; /* that is still writing `src`, or NULL */
    CUevent input_ready;   /* recorded on that stream */
    CUevent done;          /* for the batch that this job ends */
    uint8_t *pinned_input; /* a copy of input that is not pinned itself */
    CmBlock device_input, device_output;
    CmImage host_output;
    GstCmTimer upload_timer;
    GstCmTimer kernel_timer, download_timer; /* for the batch that this job ends */
} CudaJob;

static bool cuda_enter(GstCmBackend *backend, CmError *error)
{
    return gst_cm_cuda_push(((CudaBackend *)backend)->context, error);
}

static void cuda_leave(GstCmBackend *backend)
{
    gst_cm_cuda_pop();
}

/* Enters the context, and shows profilers the element's name with the step inside it. The name
 * cannot change while the element is in a pipeline. */
static bool begin_step(CudaBackend *self, const char *step, CmError *error)
{
    if (!cuda_enter(&self->parent, error))
        return false;
    gst_cm_range_push(GST_OBJECT_NAME(self->parent.element));
    gst_cm_range_push(step);
    return true;
}

static void end_step(CudaBackend *self)
{
    gst_cm_range_pop();
    gst_cm_range_pop();
    cuda_leave(&self->parent);
}

/* Not ordered against the default stream, whatever the application does there. */
static bool ensure_stream(CUstream *stream, CmError *error)
{
    return *stream || CM_CU(error, StreamCreate, stream, CU_STREAM_NON_BLOCKING);
}

/* Makes what is queued on `later` from now on wait for what is on `earlier` so far. */
static bool order(CudaBackend *self, CUstream earlier, CUstream later, CmError *error)
{
    return gst_cm_mark(&self->handover, earlier, error) &&
           CM_CU(error, StreamWaitEvent, later, self->handover, 0);
}

static bool ensure_device_image(CudaBackend *self, const CmLayout *layout, CmBlock *block,
                                CmImage *image, CmError *error)
{
    return cm_block_resize(self->parent.device, block, cm_image_pack(layout, NULL, NULL), error) &&
           cm_image_pack(layout, block->data, image);
}

static gboolean cuda_reaches(GstCmBackend *backend, GstBuffer *input)
{
    const GstCudaContext *context = gst_cm_cuda_context_of(input);
    return !context || context == ((CudaBackend *)backend)->context;
}

static GstBufferPool *cuda_new_input_pool(GstCmBackend *backend, const GstCmPadFormat *pad_format,
                                          CmError *error)
{
    if (!pad_format->cuda)
        return gst_cm_host_pool_new(backend->host_allocator, pad_format->caps, error);

    /* A decoder moves onto the pool's stream. On one of its own, its small kernels do not queue
     * behind the long ones of any element. It is always the same, because nvcodec can renegotiate
     * in the middle of a frame, and then goes on using the stream that it has let go of. */
    CudaBackend *self = (CudaBackend *)backend;
    if (!self->offered_stream)
        self->offered_stream = gst_cm_stream_new(self->context, error);
    const GstCmConsumer consumer = {.stream = self->offered_stream, .finishes_reads = TRUE};
    return consumer.stream ? gst_cm_cuda_pool_new(self->context, pad_format, &consumer, error)
                           : NULL;
}

static GstBufferPool *cuda_new_output_pool(GstCmBackend *backend, GstQuery *answer, CmError *error)
{
    CudaBackend *self = (CudaBackend *)backend;
    gst_clear_cuda_stream(&self->consumer.stream);
    self->pool_bytes = 0;
    /* The next batch is queued before this one is done, so the GPU does not wait for a wake-up. */
    backend->max_batches = 2;
    backend->may_hand_over = FALSE;
    if (!backend->out->cuda)
        return gst_cm_host_pool_new(backend->host_allocator, backend->out->caps, error);

    /* Consumers read memory that has no stream on the default stream, so it always gets one. Our
     * own elements get the stream that writes it, and wait for that on the GPU. */
    self->consumer = gst_cm_consumer_from(answer, self->context);
    backend->may_hand_over = self->consumer.finishes_reads;
    if (backend->may_hand_over) {
        gst_clear_cuda_stream(&self->consumer.stream);
        self->consumer.stream = gst_cuda_stream_ref(self->work_stream);
    } else if (!self->consumer.stream) {
        self->consumer.stream = gst_cm_stream_new(self->context, error);
    }
    if (!self->consumer.stream)
        return NULL;
    return gst_cm_cuda_pool_new(self->context, backend->out, &self->consumer, error);
}

static bool accept_cuda_input(CudaBackend *self, CudaJob *job, CmError *error)
{
    const GstCmPadFormat *in = self->parent.in;
    GstBuffer *buffer = job->parent.input;
    GstCudaMemory *memory = GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0));

    /* CUDA memory has a pitch of its own, also where the buffer lacks a GstVideoMeta. */
    GstVideoInfo info = in->info;
    if (GST_VIDEO_INFO_FORMAT(&memory->info) == GST_VIDEO_INFO_FORMAT(&info)) {
        memcpy(info.stride, memory->info.stride, sizeof info.stride);
        memcpy(info.offset, memory->info.offset, sizeof info.offset);
    }
    /* Mapping comes first, as it may queue an upload. */
    if (!gst_cm_pad_format_map(in, &info, buffer, GST_MAP_READ | GST_MAP_CUDA,
                               &job->parent.input_frame, &job->parent.src, error))
        return false;

    for (guint i = 1; i < gst_buffer_n_memory(buffer); i++)
        gst_cuda_memory_sync(GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, i)));
    if (GST_MEMORY_FLAG_IS_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC))
        job->input_stream = gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(memory));
    return true;
}

/* Moves `image` to the job's pinned memory. The driver would do the same, but block meanwhile. */
static bool pin(CudaBackend *self, CudaJob *job, const CmLayout *layout, CmImage *image,
                CmError *error)
{
    if (!job->pinned_input)
        job->pinned_input = gst_cm_pinned_source.allocate(GST_OBJECT(self->context),
                                                          cm_image_pack(layout, NULL, NULL), error);
    if (!job->pinned_input)
        return false;
    CmImage pinned;
    cm_image_pack(layout, job->pinned_input, &pinned);
    const GstClockTime start = gst_util_get_timestamp();
    cm_image_copy(layout, image, &pinned);
    gst_cm_stats_add_since(self->parent.stats, GST_CM_STAT_STAGING_TIME, start);
    *image = pinned;
    return true;
}

static bool accept_host_input(CudaBackend *self, CudaJob *job, CmError *error)
{
    const GstCmPadFormat *in = self->parent.in;
    const CmLayout stored = gst_cm_pad_format_stored(in);
    CmImage host;
    if (!gst_cm_pad_format_map(in, &in->info, job->parent.input, GST_MAP_READ,
                               &job->parent.input_frame, &host, error) ||
        !(gst_cm_buffer_is_pinned(job->parent.input) || pin(self, job, &stored, &host, error)) ||
        !ensure_device_image(self, &stored, &job->device_input, &job->parent.src, error) ||
        !ensure_stream(&self->upload, error))
        return false;
    job->input_stream = self->upload;
    gst_cm_stats_add(self->parent.stats, GST_CM_STAT_BYTES_FROM_HOST, cm_picture_bytes(&stored));
    return gst_cm_timer_start(&job->upload_timer, self->parent.stats->timing, self->upload,
                              error) &&
           gst_cm_copy_async(&stored, &host, &job->parent.src, TRUE, self->upload, error) &&
           gst_cm_timer_stop(&job->upload_timer, self->upload, error);
}

static bool accept_output(CudaBackend *self, CudaJob *job, CmError *error)
{
    const GstCmPadFormat *out = self->parent.out;
    GstBuffer *buffer = job->parent.output;
    if (!out->cuda)
        return gst_cm_pad_format_map(out, &out->info, buffer, GST_MAP_WRITE,
                                     &job->parent.output_frame, &job->host_output, error) &&
               ensure_device_image(self, &out->layout, &job->device_output, &job->parent.dst,
                                   error);

    GstMemory *memory = gst_buffer_peek_memory(buffer, 0);
    if (!GST_MEMORY_FLAG_IS_SET(memory, MEMORY_FLAG_COUNTED))
        self->pool_bytes += memory->maxsize;
    GST_MINI_OBJECT_FLAG_SET(memory, MEMORY_FLAG_COUNTED);
    /* What a consumer wrote from the CPU in the buffer's last life is not worth uploading. */
    GST_MEMORY_FLAG_UNSET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD);
    return gst_cm_pad_format_map(out, &out->info, buffer, GST_MAP_WRITE | GST_MAP_CUDA,
                                 &job->parent.output_frame, &job->parent.dst, error);
}

static bool cuda_accept(GstCmBackend *backend, GstCmJob *base_job, CmError *error)
{
    CudaBackend *self = (CudaBackend *)backend;
    CudaJob *job = (CudaJob *)base_job;
    if (!begin_step(self, "accept", error))
        return false;
    job->input_stream = NULL;
    job->upload_timer.running = false;
    const bool accepted =
        (gst_cm_cuda_context_of(base_job->input) ? accept_cuda_input(self, job, error)
                                                 : accept_host_input(self, job, error)) &&
        (!job->input_stream || gst_cm_mark(&job->input_ready, job->input_stream, error)) &&
        (!base_job->output || accept_output(self, job, error));
    end_step(self);
    gst_cm_stats_set(backend->stats, GST_CM_STAT_GPU_MEMORY,
                     backend->device->bytes_held + (base_job->output ? self->pool_bytes : 0));
    return accepted;
}

static CudaJob *job_at(const GstCmBatch *batch, int index)
{
    return (CudaJob *)batch->job[index];
}

static bool wait_for_inputs(CudaBackend *self, const GstCmBatch *batch, CmError *error)
{
    for (int i = 0; i < batch->count; i++) {
        const CudaJob *job = job_at(batch, i);
        const bool next_covers_it =
            i + 1 < batch->count && job_at(batch, i + 1)->input_stream == job->input_stream;
        if (job->input_stream && !next_covers_it &&
            !CM_CU(error, StreamWaitEvent, self->work, job->input_ready, 0))
            return false;
    }
    return true;
}

/* A stock consumer lets go of a buffer while its kernel still reads it. */
static bool wait_for_readers(CudaBackend *self, const GstCmBatch *batch, CmError *error)
{
    return !batch->job[0]->output || !self->parent.out->cuda || self->consumer.finishes_reads ||
           order(self, gst_cuda_stream_get_handle(self->consumer.stream), self->work, error);
}

static CudaJob *last_job(const GstCmBatch *batch)
{
    g_assert(batch->count > 0 && batch->count <= CM_MAX_BATCH);
    return job_at(batch, batch->count - 1);
}

static bool run_kernels(CudaBackend *self, const GstCmBatch *batch, CmError *error)
{
    GstCmTimer *timer = &last_job(batch)->kernel_timer;
    return gst_cm_timer_start(timer, self->parent.stats->timing, self->work, error) &&
           gst_cm_backend_process(&self->parent, batch, error) &&
           gst_cm_timer_stop(timer, self->work, error);
}

static bool deliver(CudaBackend *self, const GstCmBatch *batch, CmError *error)
{
    const GstCmPadFormat *out = self->parent.out;
    CudaJob *last = last_job(batch);
    if (out->cuda || !last->parent.output)
        return gst_cm_record(&last->done, self->work, error);

    if (!ensure_stream(&self->download, error) || !order(self, self->work, self->download, error) ||
        !gst_cm_timer_start(&last->download_timer, last->kernel_timer.running, self->download,
                            error))
        return false;
    for (int i = 0; i < batch->count; i++)
        if (!gst_cm_copy_async(&out->layout, &batch->job[i]->dst, &job_at(batch, i)->host_output,
                               FALSE, self->download, error))
            return false;
    gst_cm_stats_add(self->parent.stats, GST_CM_STAT_BYTES_TO_HOST,
                     batch->count * cm_picture_bytes(&out->layout));
    return gst_cm_timer_stop(&last->download_timer, self->download, error) &&
           gst_cm_record(&last->done, self->download, error);
}

static bool cuda_take_turn(GstCmBackend *backend, GstCmWait wait, bool *taken, CmError *error)
{
    CudaBackend *self = (CudaBackend *)backend;
    if (!begin_step(self, "queue", error))
        return false;
    if (!self->takes_turns)
        gst_cm_gate_add_takers(self->gate, 1);
    self->takes_turns = true;
    const bool ok = gst_cm_gate_enter(self->gate, wait, &self->in_gate, error);
    end_step(self);
    *taken = self->in_gate;
    return ok;
}

static bool cuda_has_rivals(GstCmBackend *backend)
{
    return gst_cm_gate_takers(((CudaBackend *)backend)->gate) > 1;
}

/* Also after a failure, whose error it then keeps. */
static bool end_turn(CudaBackend *self, bool ok, CmError *error)
{
    CmError later;
    if (self->in_gate)
        ok = gst_cm_gate_leave(self->gate, self->work, ok ? error : &later) && ok;
    self->in_gate = false;
    return ok;
}

static bool cuda_begin(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    CudaBackend *self = (CudaBackend *)backend;
    if (!begin_step(self, "launch", error))
        return end_turn(self, false, error);
    const bool launched = wait_for_inputs(self, batch, error) &&
                          wait_for_readers(self, batch, error) && run_kernels(self, batch, error);
    const bool begun = end_turn(self, launched, error) && deliver(self, batch, error);
    end_step(self);
    gst_cm_stats_set(backend->stats, GST_CM_STAT_GPU_MEMORY_LENT, backend->bytes_lent);
    return begun;
}

static bool collect_times(GstCmStats *stats, const GstCmBatch *batch, CmError *error)
{
    CudaJob *last = last_job(batch);
    if (last->kernel_timer.running)
        gst_cm_stats_add(stats, GST_CM_STAT_TIMED_FRAMES, batch->count);
    for (int i = 0; i < batch->count; i++)
        if (!gst_cm_timer_collect(&job_at(batch, i)->upload_timer, stats, GST_CM_STAT_UPLOAD_TIME,
                                  error))
            return false;
    return gst_cm_timer_collect(&last->kernel_timer, stats, GST_CM_STAT_KERNEL_TIME, error) &&
           gst_cm_timer_collect(&last->download_timer, stats, GST_CM_STAT_DOWNLOAD_TIME, error);
}

static bool cuda_finish(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    CudaBackend *self = (CudaBackend *)backend;
    if (!begin_step(self, "wait", error))
        return false;
    const bool finished = CM_CU(error, EventSynchronize, last_job(batch)->done) &&
                          collect_times(backend->stats, batch, error);
    end_step(self);

    for (int i = 0; backend->out->cuda && i < batch->count && batch->job[i]->output; i++)
        GST_MEMORY_FLAG_UNSET(gst_buffer_peek_memory(batch->job[i]->output, 0),
                              GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
    return finished;
}

static bool cuda_wait_for_mark(GstCmBackend *backend, void *mark, CmError *error)
{
    return CM_CU(error, StreamWaitEvent, ((CudaBackend *)backend)->work, mark, 0);
}

/* Runs `function` in the context. Giving things back is still tried if the push fails. */
static void clean_up(CudaBackend *self, void (*function)(CudaBackend *, CudaJob *), CudaJob *job)
{
    CmError error;
    const bool entered = cuda_enter(&self->parent, &error);
    function(self, job);
    if (entered)
        cuda_leave(&self->parent);
}

static void wait_for_streams(CudaBackend *self, CudaJob *unused)
{
    const CUstream streams[] = {self->upload, self->work, self->download};
    CUevent event = NULL;
    CmError error;
    for (int i = 0; i < CM_COUNT(streams); i++)
        if (streams[i] &&
            !(gst_cm_record(&event, streams[i], &error) && CM_CU(&error, EventSynchronize, event)))
            CM_CU_CLEANUP(StreamSynchronize, streams[i]);
    if (event)
        CM_CU_CLEANUP(EventDestroy, event);
}

static void cuda_quiesce(GstCmBackend *backend)
{
    clean_up((CudaBackend *)backend, wait_for_streams, NULL);
}

static void free_job_resources(CudaBackend *self, CudaJob *job)
{
    CmDevice *device = self->parent.device;
    if (job->input_ready)
        CM_CU_CLEANUP(EventDestroy, job->input_ready);
    if (job->done)
        CM_CU_CLEANUP(EventDestroy, job->done);
    if (job->pinned_input)
        gst_cm_pinned_source.release(GST_OBJECT(self->context), job->pinned_input);
    cm_block_clear(device, &job->device_input);
    cm_block_clear(device, &job->device_output);
    cm_block_clear(device, &job->parent.src_planes);
    cm_block_clear(device, &job->parent.dst_planes);
    gst_cm_timer_clear(&job->upload_timer);
    gst_cm_timer_clear(&job->kernel_timer);
    gst_cm_timer_clear(&job->download_timer);
}

static void cuda_clear_job(GstCmBackend *backend, GstCmJob *job)
{
    clean_up((CudaBackend *)backend, free_job_resources, (CudaJob *)job);
}

static void free_backend_resources(CudaBackend *self, CudaJob *unused)
{
    if (self->parent.device)
        self->parent.device->ops->destroy(self->parent.device);
    if (self->takes_turns)
        gst_cm_gate_add_takers(self->gate, -1);
    gst_cm_gate_unref(self->gate);
    if (self->handover)
        CM_CU_CLEANUP(EventDestroy, self->handover);
    const CUstream streams[] = {self->upload, self->download};
    for (int i = 0; i < CM_COUNT(streams); i++)
        if (streams[i])
            CM_CU_CLEANUP(StreamDestroy, streams[i]);
}

static void cuda_close(GstCmBackend *backend)
{
    CudaBackend *self = (CudaBackend *)backend;
    clean_up(self, free_backend_resources, NULL);
    gst_clear_cuda_stream(&self->consumer.stream);
    gst_clear_cuda_stream(&self->offered_stream);
    gst_clear_cuda_stream(&self->work_stream);
    gst_object_unref(backend->host_allocator);
    gst_object_unref(self->context);
    g_free(self);
}

GstCmBackend *gst_cm_cuda_backend_open(GstObject *object, CmError *error)
{
    GstCudaContext *context = GST_CUDA_CONTEXT(object);
    static const GstCmBackendOps ops = {
        .uses_cuda = TRUE,
        .job_size = sizeof(CudaJob),
        .enter = cuda_enter,
        .leave = cuda_leave,
        .reaches = cuda_reaches,
        .new_input_pool = cuda_new_input_pool,
        .new_output_pool = cuda_new_output_pool,
        .accept = cuda_accept,
        .take_turn = cuda_take_turn,
        .has_rivals = cuda_has_rivals,
        .begin = cuda_begin,
        .finish = cuda_finish,
        .wait_for_mark = cuda_wait_for_mark,
        .quiesce = cuda_quiesce,
        .clear_job = cuda_clear_job,
        .close = cuda_close,
    };

    CudaBackend *self = g_new0(CudaBackend, 1);
    GstCmBackend *backend = &self->parent;
    backend->ops = &ops;
    backend->host_allocator = gst_cm_host_allocator_new(&gst_cm_pinned_source, GST_OBJECT(context));
    backend->tensor_memory = gst_cm_cuda_tensor_memory(object);
    self->context = gst_object_ref(context);
    self->gate = gst_cm_gate_ref(context);

    self->work_stream = gst_cm_stream_new(context, error);
    if (self->work_stream && cuda_enter(backend, error)) {
        self->work = gst_cuda_stream_get_handle(self->work_stream);
        backend->device = cm_device_new_gpu(self->work, error);
        cuda_leave(backend);
    }
    if (backend->device)
        return backend;
    cuda_close(backend);
    return NULL;
}
