/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/gpu.h"

#include "codec/registry.h"
#include "core/driver.h"
#include "python/native/reader.h"

#include <gst/cuda/gstcuda.h>

static _Thread_local CmError error;

/* By device. They are never released: tensors may live until the process ends, and elements take
 * two wrappers of one context for two contexts. */
static GHashTable *contexts;
static GMutex lock;

static GstContext *wrap_primary_context(int device)
{
    const int count = cm_driver_load(&error);
    if (count == 0)
        return NULL;
    if (device >= count) {
        cm_fail(&error, CM_ERROR_UNAVAILABLE, "There is no GPU %d. Use a number below %d.", device,
                count);
        return NULL;
    }
    CUcontext primary = NULL;
    if (!CM_CU(&error, DevicePrimaryCtxRetain, &primary, device))
        return NULL;

    /* GStreamer's CUDA functions abort unless its library has loaded. */
    GstCudaContext *wrapped =
        gst_cuda_load_library() ? gst_cuda_context_new_wrapped(primary, device) : NULL;
    if (!wrapped) {
        CM_CU_CLEANUP(DevicePrimaryCtxRelease, device);
        cm_fail(
            &error, CM_ERROR_UNAVAILABLE,
            "GStreamer cannot use the NVIDIA driver. Update the driver; GST_DEBUG=cuda*:5 shows "
            "what is missing.");
        return NULL;
    }
    gst_cm_mend_registry(count);
    GstContext *context = gst_context_new_cuda_context(wrapped);
    gst_object_unref(wrapped);
    return context;
}

static GstContext *context_of(int device)
{
    g_mutex_lock(&lock);
    if (!contexts)
        contexts = g_hash_table_new(NULL, NULL);
    GstContext *context = g_hash_table_lookup(contexts, GINT_TO_POINTER(device));
    if (!context) {
        context = wrap_primary_context(device);
        g_hash_table_insert(contexts, GINT_TO_POINTER(device), context);
    }
    g_mutex_unlock(&lock);
    return context;
}

const char *reader_check_gpu(int device)
{
    return context_of(device) ? NULL : error.text;
}

void gpu_give_context(GstElement *pipeline, int device)
{
    if (device >= 0)
        gst_element_set_context(pipeline, context_of(device));
}

const char *gpu_download(void *context, const void *from, void *to, size_t size)
{
    if (!CM_CU(&error, CtxPushCurrent, context))
        return error.text;
    /* A blocking stream, so the copy follows what the holder wrote on the default stream. */
    CUstream stream = NULL;
    const bool copied = CM_CU(&error, StreamCreate, &stream, CU_STREAM_DEFAULT) &&
                        CM_CU(&error, MemcpyDtoHAsync, to, (CUdeviceptr)from, size, stream) &&
                        CM_CU(&error, StreamSynchronize, stream);
    if (stream)
        CM_CU_CLEANUP(StreamDestroy, stream);
    CUcontext popped = NULL;
    CM_CU_CLEANUP(CtxPopCurrent, &popped);
    return copied ? NULL : error.text;
}
