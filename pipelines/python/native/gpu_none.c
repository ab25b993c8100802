/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stands in for gpu.c in a build without CUDA. No GPU opens, so the rest is never reached. */
#include "python/native/gpu.h"

bool gpu_open(int device, CmError *error)
{
    return cm_fail(error, CM_ERROR_UNAVAILABLE, "The module was built without CUDA.");
}

void gpu_give_context(GstElement *element, int device)
{
}

GstCmTensorMemory gpu_tensor_memory(int device)
{
    return gst_cm_host_tensor_memory;
}

int gpu_count_engines(int device)
{
    return 0;
}

bool gpu_copy(int device, void *to, const void *from, size_t size, bool to_host, CmError *error)
{
    return gpu_open(device, error);
}

bool gpu_finish_frame(GstBuffer *frame, CmError *error)
{
    return true;
}

bool lane_open(Lane *lane, int device, CmError *error)
{
    return gpu_open(device, error);
}

bool lane_enter(const Lane *lane, CmError *error)
{
    return gpu_open(0, error);
}

void lane_leave(const Lane *lane)
{
}

void lane_close(Lane *lane, bool entered)
{
}

GstMapFlags lane_map_flags(const Lane *lane, GstBuffer *frame)
{
    return 0;
}

bool lane_await(Lane *lane, GstBuffer *frame, CmError *error)
{
    return gpu_open(0, error);
}
