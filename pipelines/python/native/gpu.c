/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/gpu.h"

#include "codec/registry.h"
#include "gpu/engines.h"
#include "gpu/memory.h"
#include "gpu/streams.h"

/* By device. They are never released: tensors may live until the process ends, and elements take
 * two wrappers of one context for two contexts. */
static GHashTable *contexts;
static GMutex lock;

static GstCudaContext *wrap_primary_context(int device, CmError *error)
{
    const int count = cm_driver_load(error);
    if (count == 0)
        return NULL;
    if (device >= count) {
        cm_fail(error, CM_ERROR_UNAVAILABLE, "There is no GPU %d. Use a number below %d.", device,
                count);
        return NULL;
    }
    CUcontext primary = NULL;
    if (!CM_CU(error, DevicePrimaryCtxRetain, &primary, device))
        return NULL;

    /* GStreamer's CUDA functions abort unless its library has loaded. */
    GstCudaContext *wrapped =
        gst_cuda_load_library() ? gst_cuda_context_new_wrapped(primary, device) : NULL;
    if (!wrapped) {
        CM_CU_CLEANUP(DevicePrimaryCtxRelease, device);
        cm_fail(
            error, CM_ERROR_UNAVAILABLE,
            "GStreamer cannot use the NVIDIA driver. Update the driver; GST_DEBUG=cuda*:5 shows "
            "what is missing.");
        return NULL;
    }
    gst_cm_mend_registry(count);
    return wrapped;
}

/* With `error`, it makes the context if there is none. */
static GstCudaContext *context_of(int device, CmError *error)
{
    g_mutex_lock(&lock);
    if (!contexts)
        contexts = g_hash_table_new(NULL, NULL);
    GstCudaContext *context = g_hash_table_lookup(contexts, GINT_TO_POINTER(device));
    if (!context && error) {
        context = wrap_primary_context(device, error);
        g_hash_table_insert(contexts, GINT_TO_POINTER(device), context);
    }
    g_mutex_unlock(&lock);
    return context;
}

bool gpu_open(int device, CmError *error)
{
    return context_of(device, error);
}

void gpu_give_context(GstElement *element, int device)
{
    if (device == CPU_DEVICE)
        return;
    g_autoptr(GstContext) context = gst_context_new_cuda_context(context_of(device, NULL));
    gst_element_set_context(element, context);
}

GstCmTensorMemory gpu_tensor_memory(int device)
{
    return gst_cm_cuda_tensor_memory(GST_OBJECT(context_of(device, NULL)));
}

int gpu_count_engines(int device)
{
    g_autoptr(GstCaps) caps = gst_caps_new_empty_simple("video/x-h264");
    return (int)gst_cm_count_engines(GST_OBJECT(context_of(device, NULL)), caps);
}

bool gpu_copy(int device, void *to, const void *from, size_t size, bool to_host, CmError *error)
{
    if (!gst_cm_cuda_push(context_of(device, NULL), error))
        return false;
    /* A blocking stream, so the copy follows what the holder wrote on the default stream. */
    CUstream stream = NULL;
    const CUdeviceptr source = (CUdeviceptr)from;
    const bool copied =
        CM_CU(error, StreamCreate, &stream, CU_STREAM_DEFAULT) &&
        (to_host ? CM_CU(error, MemcpyDtoHAsync, to, source, size, stream)
                 : CM_CU(error, MemcpyDtoDAsync, (CUdeviceptr)to, source, size, stream)) &&
        CM_CU(error, StreamSynchronize, stream);
    if (stream)
        CM_CU_CLEANUP(StreamDestroy, stream);
    gst_cm_cuda_pop();
    return copied;
}

bool gpu_finish_frame(GstBuffer *frame, CmError *error)
{
    GstMemory *memory = gst_buffer_peek_memory(frame, 0);
    GstCudaStream *writer = gst_is_cuda_memory(memory)
                                ? gst_cuda_memory_get_stream(GST_CUDA_MEMORY_CAST(memory))
                                : NULL;
    return !writer || gst_cm_stream_finish(writer, error);
}

bool lane_open(Lane *lane, int device, CmError *error)
{
    *lane = (Lane){.context = GST_OBJECT(context_of(device, NULL))};
    if (!lane_enter(lane, error))
        return false;
    if (CM_CU(error, StreamCreate, (CUstream *)&lane->stream, CU_STREAM_NON_BLOCKING))
        lane->kernels = cm_device_new_gpu(lane->stream, error);
    if (!lane->kernels) {
        lane_close(lane, true);
        return false;
    }
    lane_leave(lane);
    return true;
}

bool lane_enter(const Lane *lane, CmError *error)
{
    return gst_cm_cuda_push(GST_CUDA_CONTEXT(lane->context), error);
}

void lane_leave(const Lane *lane)
{
    gst_cm_cuda_pop();
}

void lane_close(Lane *lane, bool entered)
{
    if (lane->kernels)
        lane->kernels->ops->destroy(lane->kernels);
    if (lane->event)
        CM_CU_CLEANUP(EventDestroy, lane->event);
    if (lane->stream)
        CM_CU_CLEANUP(StreamDestroy, lane->stream);
    if (entered)
        lane_leave(lane);
}

GstMapFlags lane_map_flags(const Lane *lane, GstBuffer *frame)
{
    return GST_OBJECT(gst_cm_cuda_context_of(frame)) == lane->context ? GST_MAP_READ | GST_MAP_CUDA
                                                                      : 0;
}

bool lane_await(Lane *lane, GstBuffer *frame, CmError *error)
{
    for (guint i = 0; i < gst_buffer_n_memory(frame); i++) {
        GstCudaMemory *memory = GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(frame, i));
        GstCudaStream *writer = gst_cuda_memory_get_stream(memory);
        if (writer &&
            !(gst_cm_record((CUevent *)&lane->event, gst_cuda_stream_get_handle(writer), error) &&
              CM_CU(error, StreamWaitEvent, lane->stream, lane->event, 0)))
            return false;
    }
    return true;
}
