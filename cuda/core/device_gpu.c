/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/device.h"
#include "core/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define STAGING_BYTES ((size_t)512 * 1024)

/* The compiled kernels; the build generates this array. */
extern const unsigned long long cm_fatbin[];

/* The devices of one context share one loaded module. */
typedef struct Module {
    CUcontext context;
    CUmodule handle;
    int users;
    struct Module *next;
} Module;

typedef struct {
    CmDevice parent;
    CUstream stream;
    Module *module;
    CUfunction functions[CM_N_KERNELS]; /* looked up on first use, which is what loads them */

    /* Made for the first read. A copy straight to pageable memory would wait inside the driver. */
    void *staging;

    CUevent waited_for; /* made for the first wait */
} GpuDevice;

static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;
static Module *modules;

static Module *load_module(CUcontext context, CmError *error)
{
    Module *module = calloc(1, sizeof *module);
    if (!module) {
        cm_fail_memory(error, "host memory", sizeof *module);
        return NULL;
    }
    if (!CM_CU(error, ModuleLoadData, &module->handle, cm_fatbin)) {
        free(module);
        return NULL;
    }
    module->context = context;
    module->next = modules;
    modules = module;
    return module;
}

static Module *retain_module(CmError *error)
{
    CUcontext context = NULL;
    if (!CM_CU(error, CtxGetCurrent, &context))
        return NULL;

    pthread_mutex_lock(&modules_lock);
    Module *module = modules;
    while (module && module->context != context)
        module = module->next;
    if (!module)
        module = load_module(context, error);
    if (module)
        module->users++;
    pthread_mutex_unlock(&modules_lock);
    return module;
}

static void release_module(Module *module)
{
    pthread_mutex_lock(&modules_lock);
    if (--module->users == 0) {
        Module **link = &modules;
        while (*link != module)
            link = &(*link)->next;
        *link = module->next;
        CM_CU_CLEANUP(ModuleUnload, module->handle);
        free(module);
    }
    pthread_mutex_unlock(&modules_lock);
}

static void *gpu_allocate(CmDevice *device, size_t bytes, CmError *error)
{
    CUdeviceptr memory = 0;
    if (!cm_driver_check(cm_driver.MemAlloc(&memory, bytes), "cuMemAlloc", bytes, error))
        return NULL;
    return (void *)memory;
}

static void gpu_release(CmDevice *device, void *memory)
{
    CM_CU_CLEANUP(MemFree, (CUdeviceptr)memory);
}

static bool gpu_write(CmDevice *device, void *memory, const void *host, size_t bytes,
                      CmError *error)
{
    /* From pageable memory the driver takes its own copy before it returns. */
    return CM_CU(error, MemcpyHtoDAsync, (CUdeviceptr)memory, host, bytes,
                 ((GpuDevice *)device)->stream);
}

static bool gpu_copy(CmDevice *device, void *to, const void *from, size_t bytes, CmError *error)
{
    return CM_CU(error, MemcpyDtoDAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes,
                 ((GpuDevice *)device)->stream);
}

/* On an event, as a wait for the stream would spin. */
static bool gpu_wait(CmDevice *device, CmError *error)
{
    GpuDevice *gpu = (GpuDevice *)device;
    return (gpu->waited_for || CM_CU(error, EventCreate, &gpu->waited_for,
                                     CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) &&
           CM_CU(error, EventRecord, gpu->waited_for, gpu->stream) &&
           CM_CU(error, EventSynchronize, gpu->waited_for);
}

static bool gpu_read(CmDevice *device, void *host, const void *memory, size_t bytes, CmError *error)
{
    GpuDevice *gpu = (GpuDevice *)device;
    if (!gpu->staging && !cm_driver_check(cm_driver.MemHostAlloc(&gpu->staging, STAGING_BYTES, 0),
                                          "cuMemHostAlloc", STAGING_BYTES, error))
        return false;
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        const size_t part = bytes - done < STAGING_BYTES ? bytes - done : STAGING_BYTES;
        if (!CM_CU(error, MemcpyDtoHAsync, gpu->staging, (CUdeviceptr)memory + done, part,
                   gpu->stream) ||
            !gpu_wait(device, error)) {
            /* The copy may still be queued, and its memory may be freed next. */
            CM_CU_CLEANUP(StreamSynchronize, gpu->stream);
            return false;
        }
        memcpy((uint8_t *)host + done, gpu->staging, part);
    }
    return true;
}

static bool gpu_launch(CmDevice *device, const CmLaunch *launch, CmError *error)
{
    GpuDevice *gpu = (GpuDevice *)device;
    CUfunction *function = &gpu->functions[launch->kernel];
    if (!*function && !CM_CU(error, ModuleGetFunction, function, gpu->module->handle,
                             cm_kernels[launch->kernel].name))
        return false;
    void *parameters[] = {(void *)launch->args};
    return CM_CU(error, LaunchKernel, *function, launch->grid[0], launch->grid[1], launch->grid[2],
                 launch->block[0], launch->block[1], 1, 0, gpu->stream, parameters, NULL);
}

static void gpu_destroy(CmDevice *device)
{
    GpuDevice *gpu = (GpuDevice *)device;
    if (gpu->staging)
        CM_CU_CLEANUP(MemFreeHost, gpu->staging);
    if (gpu->waited_for)
        CM_CU_CLEANUP(EventDestroy, gpu->waited_for);
    release_module(gpu->module);
    free(device);
}

CmDevice *cm_device_new_gpu(void *stream, CmError *error)
{
    static const CmDeviceOps ops = {gpu_allocate, gpu_release, gpu_write,  gpu_read,
                                    gpu_copy,     gpu_wait,    gpu_launch, gpu_destroy};
    GpuDevice *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        cm_fail_memory(error, "host memory", sizeof *gpu);
        return NULL;
    }
    CUdevice device = 0;
    if (CM_CU(error, CtxGetDevice, &device) &&
        CM_CU(error, DeviceGetAttribute, &gpu->parent.multiprocessors,
              CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device) &&
        CM_CU(error, DeviceGetAttribute, &gpu->parent.has_clusters,
              CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, device))
        gpu->module = retain_module(error);
    if (!gpu->module) {
        free(gpu);
        return NULL;
    }
    gpu->parent.ops = &ops;
    gpu->stream = stream;
    return &gpu->parent;
}
