/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/memory.h"

#define FINISHES_READS_FIELD "cudamotion-finishes-reads"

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

GstBufferPool *gst_cm_cuda_pool_new(GstCudaContext *context, const GstCmPadFormat *pad_format,
                                    const GstCmConsumer *consumer, CmError *error)
{
    g_autoptr(GstBufferPool) pool = gst_cuda_buffer_pool_new(context);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, pad_format->caps, pad_format->info.size, 0, 0);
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
    cm_fail_memory(error, "GPU memory for a frame (cuMemAllocPitch)", pad_format->info.size);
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
