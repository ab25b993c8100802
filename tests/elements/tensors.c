/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "elements/tensors.h"

#include "config.h"

#if HAVE_CUDA
#include "core/driver.h"

#include <dlfcn.h>

/* The stand-in's memory is read directly, so that its counters see only the element's calls. */
static gboolean download(const CudaMotionTensor *tensor, void *host, gsize size)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    const gboolean is_standin = dlsym(driver, "standin") != NULL;
    dlclose(driver);
    if (is_standin)
        return FALSE;

    CmError error;
    CUcontext popped = NULL;
    if (!cm_driver_load(&error) || !CM_CU(&error, CtxPushCurrent, tensor->cuda_context) ||
        !CM_CU(&error, MemcpyDtoHAsync, host, (CUdeviceptr)tensor->managed.dl_tensor.data, size,
               CU_STREAM_LEGACY) ||
        !CM_CU(&error, StreamSynchronize, CU_STREAM_LEGACY) ||
        !CM_CU(&error, CtxPopCurrent, &popped))
        g_error("%s", error.text);
    return TRUE;
}
#else
static gboolean download(const CudaMotionTensor *tensor, void *host, gsize size)
{
    return FALSE;
}
#endif

CudaMotionPull tensor_pull(GstElement *sink, GstClockTime timeout, CudaMotionTensor **tensor)
{
    CudaMotionPull result = CUDAMOTION_PULL_ERROR;
    g_signal_emit_by_name(sink, "pull-tensor", timeout, tensor, &result);
    g_assert_true((*tensor != NULL) == (result == CUDAMOTION_PULL_OK));
    return result;
}

gsize tensor_frames(const CudaMotionTensor *tensor)
{
    return tensor->managed.dl_tensor.shape[0];
}

GBytes *tensor_bytes(const CudaMotionTensor *tensor)
{
    const CudaMotionDLTensor *view = &tensor->managed.dl_tensor;
    const gsize size = view->shape[0] * view->strides[0] * view->dtype.bits / 8;
    void *host = g_malloc(size);
    if (view->device.device_type == CUDAMOTION_DEVICE_CPU || !download(tensor, host, size))
        memcpy(host, view->data, size);
    return g_bytes_new_take(host, size);
}

static void push_frames(GstElement *sink, GstPad *tap)
{
    g_autoptr(CudaMotionTensor) tensor = NULL;
    if (tensor_pull(sink, 0, &tensor) != CUDAMOTION_PULL_OK)
        return;
    g_autoptr(GBytes) all = tensor_bytes(tensor);
    const gsize size = g_bytes_get_size(all) / tensor_frames(tensor);
    for (gsize i = 0; i < tensor_frames(tensor); i++) {
        g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(all, i * size, size);
        GstBuffer *frame = gst_buffer_new_wrapped_bytes(bytes);
        GST_BUFFER_PTS(frame) = tensor->pts[i];
        gst_pad_push(tap, frame);
    }
}

/* A signal handler has no flow to return, so upstream hears here that the tap refused frames. */
static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *frame)
{
    const GstPadChainFunction original = g_object_get_data(G_OBJECT(pad), "original-chain");
    const GstFlowReturn flow = original(pad, parent, frame);
    GstPad *tap = g_object_get_data(G_OBJECT(pad), "tap");
    GST_OBJECT_LOCK(tap);
    const gboolean flushing = GST_PAD_IS_FLUSHING(tap);
    GST_OBJECT_UNLOCK(tap);
    return flow == GST_FLOW_OK && flushing ? GST_FLOW_FLUSHING : flow;
}

/* An event goes to the sink first, so that it follows the frames that it cuts off. */
static gboolean push_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    const GstPadEventFunction original = g_object_get_data(G_OBJECT(pad), "original");
    const gboolean unblocks = GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START;
    GstPad *tap = g_object_get_data(G_OBJECT(pad), "tap");
    if (unblocks)
        gst_pad_push_event(tap, gst_event_ref(event));
    const gboolean handled = original(pad, parent, gst_event_ref(event));
    if (!unblocks)
        gst_pad_push_event(tap, gst_event_ref(event));
    gst_event_unref(event);
    return handled;
}

void tensor_tap(GstElement *sink)
{
    GstPad *tap = gst_pad_new("src", GST_PAD_SRC);
    gst_element_add_pad(sink, tap);
    g_signal_connect(sink, "new-tensor", G_CALLBACK(push_frames), tap);

    g_autoptr(GstIterator) sinks = gst_bin_iterate_sinks(GST_BIN(sink));
    g_auto(GValue) last = G_VALUE_INIT;
    g_assert_cmpint(gst_iterator_next(sinks, &last), ==, GST_ITERATOR_OK);
    g_autoptr(GstPad) end = gst_element_get_static_pad(g_value_get_object(&last), "sink");
    g_object_set_data(G_OBJECT(end), "tap", tap);
    g_object_set_data(G_OBJECT(end), "original", GST_PAD_EVENTFUNC(end));
    gst_pad_set_event_function(end, push_event);
    g_object_set_data(G_OBJECT(end), "original-chain", GST_PAD_CHAINFUNC(end));
    gst_pad_set_chain_function(end, chain);
}
