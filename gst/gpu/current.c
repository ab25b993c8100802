/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/current.h"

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
