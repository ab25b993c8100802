/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/rig.h"

#include "config.h"
#include "support/gpu.h"

#if HAVE_CUDA
#include <gst/cuda/gstcuda.h>

#define ROW_BYTES 160
#define MAX_FRAMES 1000

static GstCudaStream *stream;
static guint8 *rows; /* the first of each frame, in pinned memory */
static gsize count;

static void propose_stream(GstQuery *query)
{
    GstCudaContext *context = GST_CUDA_CONTEXT(gpu_context);
    if (!stream) {
        stream = gst_cuda_stream_new(context);
        g_assert_cmpint(CuMemAllocHost((void **)&rows, (gsize)ROW_BYTES * MAX_FRAMES), ==, 0);
    }
    GstCaps *caps = NULL;
    gst_query_parse_allocation(query, &caps, NULL);
    g_autoptr(GstBufferPool) pool = gst_cuda_buffer_pool_new(context);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
    gst_buffer_pool_config_set_cuda_stream(config, stream);
    g_assert_true(gst_buffer_pool_set_config(pool, config));
    gst_query_add_allocation_pool(query, pool, 0, 0, 0);
}

static void queue_read(GstMemory *memory)
{
    GstMapInfo map;
    g_assert_cmpuint(count, <, MAX_FRAMES);
    g_assert_true(gst_memory_map(memory, &map, GST_MAP_READ | GST_MAP_CUDA));
    if (gst_cuda_memory_get_stream(GST_CUDA_MEMORY_CAST(memory)) != stream)
        gst_cuda_memory_sync(GST_CUDA_MEMORY_CAST(memory));
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = (CUdeviceptr)map.data,
                                .srcPitch = ROW_BYTES,
                                .dstMemoryType = CU_MEMORYTYPE_HOST,
                                .dstHost = rows + ROW_BYTES * count++,
                                .dstPitch = ROW_BYTES,
                                .WidthInBytes = ROW_BYTES,
                                .Height = 1};
    g_assert_cmpint(CuMemcpy2DAsync(&copy, gst_cuda_stream_get_handle(stream)), ==, 0);
    gst_memory_unmap(memory, &map);
}

GstPadProbeReturn read_late(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    const gboolean is_frame = (info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0;
    if (!is_frame && GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    g_assert_true(gst_cuda_context_push(GST_CUDA_CONTEXT(gpu_context)));
    if (is_frame)
        queue_read(gst_buffer_peek_memory(info->data, 0));
    else
        propose_stream(info->data);
    gst_cuda_context_pop(NULL);
    return is_frame ? GST_PAD_PROBE_OK : GST_PAD_PROBE_HANDLED;
}

char *finish_reading_late(void)
{
    g_assert_true(gst_cuda_context_push(GST_CUDA_CONTEXT(gpu_context)));
    g_assert_cmpint(CuStreamSynchronize(gst_cuda_stream_get_handle(stream)), ==, 0);
    char *sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, rows, ROW_BYTES * count);
    g_assert_cmpint(CuMemFreeHost(rows), ==, 0);
    gst_cuda_context_pop(NULL);
    gst_clear_cuda_stream(&stream);
    count = 0;
    return sum;
}
#else
GstPadProbeReturn read_late(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    g_error("this build has no CUDA");
}

char *finish_reading_late(void)
{
    g_error("this build has no CUDA");
}
#endif
