/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/context.h"

void gst_cm_context_offer(GstElement *element, GstContext *offered, int device_id,
                          GstObject **context)
{
}

gboolean gst_cm_context_answer(GstElement *element, GstQuery *query, GstObject **context)
{
    return FALSE;
}

void gst_cm_context_drop(GstElement *element, GstObject **context)
{
}

GstObject *gst_cm_context_find(GstElement *element, GstBuffer *input, int device_id,
                               GstObject **context, CmError *error)
{
    cm_fail(error, CM_ERROR_UNAVAILABLE,
            "The plugin was built without CUDA. The GPU path needs an NVIDIA driver, and a build "
            "with nvcc against GStreamer 1.24 or newer and its gstreamer-cuda-1.0 library.");
    return NULL;
}
