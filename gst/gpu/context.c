/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/context.h"

#include "codec/registry.h"
#include "common/log.h"
#include "gpu/memory.h"

static gboolean suits(GstCudaContext *context, int device_id)
{
    return device_id == -1 || gst_cm_cuda_device_of(context) == device_id;
}

static GstCudaContext *get_context(GstElement *element, GstObject **context)
{
    GST_OBJECT_LOCK(element);
    GstCudaContext *found = *context ? gst_object_ref(*context) : NULL;
    GST_OBJECT_UNLOCK(element);
    return found;
}

static void set_context(GstElement *element, GstObject **context, GstCudaContext *replacement)
{
    GST_OBJECT_LOCK(element);
    GstObject *old = *context;
    *context = replacement ? gst_object_ref(replacement) : NULL;
    GST_OBJECT_UNLOCK(element);
    gst_clear_object(&old);
}

void gst_cm_context_offer(GstElement *element, GstContext *offered, int device_id,
                          GstObject **context)
{
    GST_OBJECT_LOCK(element);
    gst_cuda_handle_set_context(element, offered, device_id, (GstCudaContext **)context);
    GST_OBJECT_UNLOCK(element);
}

gboolean gst_cm_context_answer(GstElement *element, GstQuery *query, GstObject **context)
{
    GstCudaContext *ours = get_context(element, context);
    const gboolean answered = gst_cuda_handle_context_query(element, query, ours);
    gst_clear_object(&ours);
    return answered;
}

static void log_cleanup_failure(const char *text)
{
    GST_WARNING("%s", text);
}

static bool load_driver(int device_id, CmError *error)
{
    static gsize once;
    if (g_once_init_enter(&once)) {
        cm_driver_set_cleanup_log(log_cleanup_failure);
        g_once_init_leave(&once, 1);
    }

    const int devices = cm_driver_load(error);
    if (devices == 0)
        return false;
    if (device_id >= devices)
        return cm_fail(error, CM_ERROR_UNAVAILABLE,
                       "There is no GPU %d. Set cuda-device-id to -1 or a number below %d.",
                       device_id, devices);
    /* GStreamer's CUDA functions abort unless this has succeeded. */
    if (!gst_cuda_load_library())
        return cm_fail(error, CM_ERROR_UNAVAILABLE,
                       "GStreamer could not load the NVIDIA driver. Update the driver; "
                       "GST_DEBUG=cudaloader:5 shows what is missing.");
    gst_cm_mend_registry(devices);
    return true;
}

static bool adopt_context(GstElement *element, GstBuffer *input, int device_id, GstObject **context,
                          CmError *error)
{
    GstCudaContext *theirs = gst_cm_cuda_context_of(input);
    if (!suits(theirs, device_id))
        return cm_fail(error, CM_ERROR_FORMAT,
                       "A frame arrived on GPU %d, but cuda-device-id is %d. Set it to -1 to "
                       "follow upstream, or make the frames on GPU %d.",
                       gst_cm_cuda_device_of(theirs), device_id, device_id);
    set_context(element, context, theirs);
    return true;
}

static bool find_context(GstElement *element, int device_id, GstObject **context, CmError *error)
{
    /* cuda-device-id may have changed since a context was offered. */
    GstCudaContext *held = get_context(element, context);
    if (held && !suits(held, device_id))
        set_context(element, context, NULL);
    gst_clear_object(&held);

    g_autoptr(GstContext) earlier = gst_element_get_context(element, GST_CUDA_CONTEXT_TYPE);
    if (earlier)
        gst_cm_context_offer(element, earlier, device_id, context);

    if (!gst_cuda_ensure_element_context(element, device_id, (GstCudaContext **)context))
        return cm_fail(error, CM_ERROR_UNAVAILABLE,
                       "No CUDA context could be made on GPU %d (cuCtxCreate). Check with "
                       "nvidia-smi that it has free memory and is not in exclusive use.",
                       MAX(device_id, 0));
    return true;
}

void gst_cm_context_drop(GstElement *element, GstObject **context)
{
    set_context(element, context, NULL);
}

GstObject *gst_cm_context_find(GstElement *element, GstBuffer *input, int device_id,
                               GstObject **context, CmError *error)
{
    if (!load_driver(device_id, error) ||
        !(input ? adopt_context(element, input, device_id, context, error)
                : find_context(element, device_id, context, error)))
        return NULL;
    return GST_OBJECT(get_context(element, context));
}
