/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/fixture.h"

CmError fixture_error;

bool gpu_open(Gpu *gpu)
{
    if (cm_driver_load(&fixture_error) == 0)
        return false;
    CUcontext context = NULL;
    MUST_CU(DeviceGetName, gpu->name, sizeof gpu->name, 0);
    MUST_CU(DevicePrimaryCtxRetain, &context, 0);
    MUST_CU(CtxPushCurrent, context);
    MUST_CU(StreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING);
    gpu->device = cm_device_new_gpu(gpu->stream, &fixture_error);
    MUST(gpu->device);
    return true;
}

void gpu_close(Gpu *gpu)
{
    CUcontext context = NULL;
    gpu->device->ops->destroy(gpu->device);
    MUST_CU(StreamDestroy, gpu->stream);
    MUST_CU(CtxPopCurrent, &context);
    MUST_CU(DevicePrimaryCtxRelease, 0);
}

void gpu_read(Gpu *gpu, void *host, const void *memory, size_t bytes)
{
    MUST_CU(MemcpyDtoHAsync, host, (CUdeviceptr)memory, bytes, gpu->stream);
    MUST_CU(StreamSynchronize, gpu->stream);
}

CmLayout layout_of(const char *format, int width, int height)
{
    const CmLayout layout = {.format = g_str_equal(format, "GRAY8 in NV12")
                                           ? &cm_format_gray_nv12
                                           : cm_format_find(format),
                             .width = width,
                             .height = height,
                             .kr = 0.299,
                             .kb = 0.114};
    g_assert_nonnull(layout.format);
    return layout;
}
