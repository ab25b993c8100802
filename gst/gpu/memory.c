/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Kinds of memory that the CUDA back end handles, their pools, and copies between them. */
#include "gpu/memory.h"

#define FINISHES_READS_FIELD "cudamotion-finishes-reads"

int gst_cm_cuda_device_of(GstCudaContext *context)
{
    guint device = 0;
    g_object_get(context, "cuda-device-id", &device, NULL);
    return (int)device;
}

bool gst_cm_cuda_push(GstCudaContext *context, CmError *error)
{
    return CM_CU(error, CtxPushCurrent, gst_cuda_context_get_handle(context));
}

void gst_cm_cuda_pop(void)
{
    CUcontext popped = NULL;
    CM_CU_CLEANUP(CtxPopCurrent, &popped);
}

void *gst_cm_cuda_allocate(GstCudaContext *context, size_t bytes, CmError *error)
{
    if (!gst_cm_cuda_push(context, error))
        return NULL;
    CUdeviceptr memory = 0;
    const bool allocated =
        cm_driver_check(cm_driver.MemAlloc(&memory, bytes), "cuMemAlloc", bytes, error);
    gst_cm_cuda_pop();
    return allocated ? (void *)memory : NULL;
}

bool gst_cm_record(CUevent *event, CUstream stream, CmError *error)
{
    return (*event ||
            CM_CU(error, EventCreate, event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) &&
           CM_CU(error, EventRecord, *event, stream);
}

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

GstCudaContext *gst_cm_cuda_context_of(GstBuffer *buffer)
{
    GstCudaContext *context = NULL;
    for (guint i = 0; i < gst_buffer_n_memory(buffer); i++) {
        GstMemory *memory = gst_buffer_peek_memory(buffer, i);
        if (!gst_is_cuda_memory(memory) ||
            (context && GST_CUDA_MEMORY_CAST(memory)->context != context))
            return NULL;
        context = GST_CUDA_MEMORY_CAST(memory)->context;
    }
    return context;
}

/* GStreamer only makes streams that are ordered against the default stream, where an application
 * may run a whole model. It cannot wrap a stream either. Its private data is the handle, which is
 * replaced here after a check that it is what the getter gives. If that check ever fails,
 * GStreamer's stream is still right, only slower. */
static GstCudaStream *new_stream(GstCudaContext *context, int priority, CmError *error)
{
    GstCudaStream *stream = gst_cuda_stream_new(context);
    if (!stream) {
        cm_fail(error, CM_ERROR_DRIVER,
                "cuStreamCreate failed. Restart the pipeline, and check the GPU with nvidia-smi.");
        return NULL;
    }
    CUstream *handle = (CUstream *)stream->priv, replacement = NULL;
    if (*handle != gst_cuda_stream_get_handle(stream))
        return stream;

    if (gst_cm_cuda_push(context, error)) {
        if (CM_CU(error, StreamCreateWithPriority, &replacement, CU_STREAM_NON_BLOCKING,
                  priority)) {
            CM_CU_CLEANUP(StreamDestroy, *handle);
            *handle = replacement;
        }
        gst_cm_cuda_pop();
    }
    if (!replacement)
        gst_clear_cuda_stream(&stream);
    return stream;
}

GstCudaStream *gst_cm_stream_new(GstCudaContext *context, CmError *error)
{
    return new_stream(context, 0, error);
}

/* Lower is more urgent, and 0 is the default. */
GstCudaStream *gst_cm_urgent_stream_new(GstCudaContext *context, CmError *error)
{
    return new_stream(context, -1, error);
}

gboolean gst_cm_buffer_is_pinned(GstBuffer *buffer)
{
    return gst_buffer_n_memory(buffer) == 1 &&
           gst_cm_host_memory_is_from(gst_buffer_peek_memory(buffer, 0), &gst_cm_pinned_source);
}

GstCmConsumer gst_cm_consumer_from(GstQuery *answer, GstCudaContext *context)
{
    GstCmConsumer consumer = {0};
    g_autoptr(GstBufferPool) pool = NULL;
    if (gst_query_get_n_allocation_pools(answer) > 0)
        gst_query_parse_nth_allocation_pool(answer, 0, &pool, NULL, NULL, NULL);
    if (pool && GST_IS_CUDA_BUFFER_POOL(pool) && GST_CUDA_BUFFER_POOL(pool)->context == context) {
        g_autoptr(GstStructure) config = gst_buffer_pool_get_config(pool);
        consumer.stream = gst_buffer_pool_config_get_cuda_stream(config);
        consumer.method = gst_buffer_pool_config_get_cuda_alloc_method(config);
        gst_structure_get_boolean(config, FINISHES_READS_FIELD, &consumer.finishes_reads);
    }
    return consumer;
}

GstBufferPool *gst_cm_cuda_pool_new(GstCudaContext *context, const GstCmPort *port,
                                    const GstCmConsumer *consumer, CmError *error)
{
    g_autoptr(GstBufferPool) pool = gst_cuda_buffer_pool_new(context);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, port->caps, port->info.size, 0, 0);
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    gst_buffer_pool_config_set_cuda_alloc_method(config, consumer->method);
    if (consumer->stream)
        gst_buffer_pool_config_set_cuda_stream(config, consumer->stream);
#if GST_CHECK_VERSION(1, 26, 0)
    gst_buffer_pool_config_set_cuda_stream_ordered_alloc(config, FALSE);
#endif
    gst_structure_set(config, FINISHES_READS_FIELD, G_TYPE_BOOLEAN, consumer->finishes_reads, NULL);

    /* This makes a trial allocation. */
    if (gst_buffer_pool_set_config(pool, config))
        return g_steal_pointer(&pool);
    cm_fail_memory(error, "GPU memory for a frame (cuMemAllocPitch)", port->info.size);
    return NULL;
}

/* The bytes of a picture if both images hold it in one piece, and otherwise 0. */
static size_t contiguous_bytes(const CmLayout *layout, const CmImage *a, const CmImage *b)
{
    size_t bytes = 0;
    for (int plane = 0; plane < layout->format->n_planes; plane++) {
        const CmPlaneSize size = cm_plane_size(layout, plane);
        if (a->pitch[plane] != size.row_bytes || a->data[plane] != a->data[0] + bytes ||
            b->pitch[plane] != size.row_bytes || b->data[plane] != b->data[0] + bytes)
            return 0;
        bytes += (size_t)size.row_bytes * size.height;
    }
    return bytes;
}

bool gst_cm_copy_async(const CmLayout *layout, const CmImage *from, const CmImage *to,
                       gboolean to_device, CUstream stream, CmError *error)
{
    const size_t bytes = contiguous_bytes(layout, from, to);
    if (bytes > 0 && to_device)
        return CM_CU(error, MemcpyHtoDAsync, (CUdeviceptr)to->data[0], from->data[0], bytes,
                     stream);
    if (bytes > 0)
        return CM_CU(error, MemcpyDtoHAsync, to->data[0], (CUdeviceptr)from->data[0], bytes,
                     stream);

    for (int plane = 0; plane < layout->format->n_planes; plane++) {
        const CmPlaneSize size = cm_plane_size(layout, plane);
        /* The driver reads the host or the device field, as the memory type says. */
        const CUDA_MEMCPY2D copy = {
            .srcMemoryType = to_device ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
            .srcHost = from->data[plane],
            .srcDevice = (CUdeviceptr)from->data[plane],
            .srcPitch = from->pitch[plane],
            .dstMemoryType = to_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
            .dstHost = to->data[plane],
            .dstDevice = (CUdeviceptr)to->data[plane],
            .dstPitch = to->pitch[plane],
            .WidthInBytes = size.row_bytes,
            .Height = size.height,
        };
        if (!CM_CU(error, Memcpy2DAsync, &copy, stream))
            return false;
    }
    return true;
}
