/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "resize/gpu.h"

#include <stdlib.h>
#include <unistd.h>

#define LEAST_STAGING ((size_t)64 * 1024)

static pthread_mutex_t gpus_lock = PTHREAD_MUTEX_INITIALIZER;
static CmResizeGpu *gpus;

/* In its usual mode, a thread that so much as queries an event spoils any graph that another is
 * capturing. Entries nest. */
static _Thread_local int entries;
static _Thread_local CUstreamCaptureMode callers_mode;

static bool relax_capture(CmError *error)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (entries == 0 && !CM_CU(error, ThreadExchangeStreamCaptureMode, &mode))
        return false;
    if (entries++ == 0)
        callers_mode = mode;
    return true;
}

static void restore_capture(void)
{
    if (--entries == 0)
        CM_CU_CLEANUP(ThreadExchangeStreamCaptureMode, &callers_mode);
}

bool cm_resize_enter(const CmResizeGpu *gpu, CmError *error)
{
    if (gpu->process != getpid())
        return cm_fail(
            error, CM_ERROR_UNAVAILABLE,
            "CUDA does not survive a fork. Resize host tensors in this process, or start "
            "it with spawn.");
    if (!relax_capture(error))
        return false;
    const bool entered = CM_CU(error, CtxPushCurrent, gpu->context);
    if (!entered)
        restore_capture();
    return entered;
}

/* A context that cannot be entered is gone, as at the end of a process, and its memory with it. */
bool cm_resize_enter_to_free(const CmResizeGpu *gpu)
{
    CmError ignored;
    return gpu && cm_resize_enter(gpu, &ignored);
}

void cm_resize_leave(void)
{
    CUcontext left = NULL;
    CM_CU_CLEANUP(CtxPopCurrent, &left);
    restore_capture();
}

static bool equip(CmResizeGpu *gpu, CmError *error)
{
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->device}};
    /* By default a pool gives its memory back whenever anything waits, and has to map it again. */
    cuuint64_t kept = UINT64_MAX;
    if (CM_CU(error, MemPoolCreate, &gpu->pool, &properties) &&
        CM_CU(error, MemPoolSetAttribute, gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept) &&
        CM_CU(error, StreamCreate, &gpu->freeing, CU_STREAM_NON_BLOCKING))
        gpu->kernels = cm_device_new_gpu(gpu->freeing, error);
    if (!gpu->kernels && gpu->freeing)
        CM_CU_CLEANUP(StreamDestroy, gpu->freeing);
    if (!gpu->kernels && gpu->pool)
        CM_CU_CLEANUP(MemPoolDestroy, gpu->pool);
    return gpu->kernels;
}

static bool open_gpu(CmResizeGpu *gpu, CmError *error)
{
    const int count = cm_driver_load(error);
    if (count == 0)
        return false;
    if (gpu->device >= count)
        return cm_fail(error, CM_ERROR_UNAVAILABLE, "There is no GPU %d.", gpu->device);
    if (!CM_CU(error, DevicePrimaryCtxRetain, &gpu->context, gpu->device))
        return false;
    if (cm_resize_enter(gpu, error)) {
        const bool equipped = equip(gpu, error);
        cm_resize_leave();
        if (equipped)
            return true;
    }
    CM_CU_CLEANUP(DevicePrimaryCtxRelease, gpu->device);
    return false;
}

static CmResizeGpu *add_gpu(int device, CmError *error)
{
    CmResizeGpu *gpu = malloc(sizeof *gpu);
    if (!gpu) {
        cm_resize_fail_memory(error, "host", sizeof *gpu);
        return NULL;
    }
    *gpu = (CmResizeGpu){.device = device,
                         .process = getpid(),
                         .tables_lock = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .next = gpus};
    if (open_gpu(gpu, error))
        return gpus = gpu;
    free(gpu);
    return NULL;
}

CmResizeGpu *cm_resize_gpu(int device, CmError *error)
{
    pthread_mutex_lock(&gpus_lock);
    CmResizeGpu *gpu = gpus;
    while (gpu && gpu->device != device)
        gpu = gpu->next;
    if (!gpu)
        gpu = add_gpu(device, error);
    pthread_mutex_unlock(&gpus_lock);
    return gpu;
}

static bool check_allocation(CUresult result, const char *call, const char *where, size_t size,
                             CmError *error)
{
    return result == CUDA_ERROR_OUT_OF_MEMORY ? cm_resize_fail_memory(error, where, size)
                                              : cm_driver_check(result, call, 0, error);
}

bool cm_stream_memory_allocate(CmStreamMemory *memory, CmResizeGpu *gpu, size_t size, void *stream,
                               CmError *error)
{
    CUdeviceptr data = 0;
    if (!check_allocation(
            cm_driver.MemAllocFromPoolAsync(&data, size ? size : 1, gpu->pool, stream),
            "cuMemAllocFromPoolAsync", "GPU", size, error))
        return false;
    *memory = (CmStreamMemory){gpu, (uint8_t *)data, size, stream};
    return true;
}

/* An event that a thread can sleep on would hold up the caller's stream for 2 us. */
bool cm_resize_mark(CUevent *event, CUstream stream, CmError *error)
{
    return CM_CU(error, EventCreate, event, CU_EVENT_DISABLE_TIMING) &&
           CM_CU(error, EventRecord, *event, stream);
}

static bool follow(CUstream follower, CUstream leader, CmError *error)
{
    CUevent event = NULL;
    const bool follows =
        cm_resize_mark(&event, leader, error) && CM_CU(error, StreamWaitEvent, follower, event, 0);
    if (event)
        CM_CU_CLEANUP(EventDestroy, event);
    return follows;
}

static bool add_reader(CmStreamMemory *memory, void *stream, CmError *error)
{
    for (int i = 0; i < memory->n_readers; i++)
        if (memory->readers[i] == stream)
            return true;
    const size_t bytes = (memory->n_readers + 1) * sizeof stream;
    void **grown = realloc(memory->readers, bytes);
    if (!grown)
        return cm_resize_fail_memory(error, "host", bytes);
    memory->readers = grown;
    memory->readers[memory->n_readers++] = stream;
    return true;
}

bool cm_stream_memory_share(CmStreamMemory *memory, void *stream, CmError *error)
{
    if (!cm_resize_enter(memory->gpu, error))
        return false;
    bool shared = stream == memory->writer;
    if (!shared && follow(stream, memory->writer, error)) {
        pthread_mutex_lock(&memory->gpu->lock);
        shared = add_reader(memory, stream, error);
        pthread_mutex_unlock(&memory->gpu->lock);
    }
    cm_resize_leave();
    return shared;
}

bool cm_stream_memory_copy(const CmStreamMemory *memory, CmStreamMemory *copy, CmError *error)
{
    if (!cm_resize_enter(memory->gpu, error))
        return false;
    const bool copied =
        cm_stream_memory_allocate(copy, memory->gpu, memory->size, memory->writer, error) &&
        CM_CU(error, MemcpyDtoDAsync, (CUdeviceptr)copy->data, (CUdeviceptr)memory->data,
              memory->size, memory->writer);
    cm_resize_leave();
    if (!copied)
        cm_stream_memory_free(copy);
    return copied;
}

bool cm_stream_memory_read(const CmStreamMemory *memory, void *host, CmError *error)
{
    if (!cm_resize_enter(memory->gpu, error))
        return false;
    const bool read = CM_CU(error, MemcpyDtoHAsync, host, (CUdeviceptr)memory->data, memory->size,
                            memory->writer) &&
                      CM_CU(error, StreamSynchronize, memory->writer);
    cm_resize_leave();
    return read;
}

void cm_stream_memory_free(CmStreamMemory *memory)
{
    if (cm_resize_enter_to_free(memory->gpu)) {
        CUstream last = memory->n_readers > 0 ? memory->gpu->freeing : memory->writer;
        for (int i = 0; last != memory->writer && i <= memory->n_readers; i++) {
            CUstream user = i < memory->n_readers ? memory->readers[i] : memory->writer;
            CmError error;
            if (!follow(last, user, &error))
                CM_CU_CLEANUP(StreamSynchronize, user);
        }
        CM_CU_CLEANUP(MemFreeAsync, (CUdeviceptr)memory->data, last);
        cm_resize_leave();
    }
    free(memory->readers);
    *memory = (CmStreamMemory){0};
}

CmStaging *cm_staging_take(CmResizeGpu *gpu, size_t size, CmError *error)
{
    size_t room = LEAST_STAGING;
    while (room < size)
        room *= 2;
    pthread_mutex_lock(&gpu->lock);
    CmStaging **link = &gpu->spare;
    while (*link && (*link)->size != room)
        link = &(*link)->next;
    CmStaging *staging = *link;
    if (staging)
        *link = staging->next;
    pthread_mutex_unlock(&gpu->lock);
    if (staging)
        return staging;

    staging = malloc(sizeof *staging);
    if (!staging) {
        cm_resize_fail_memory(error, "host", sizeof *staging);
        return NULL;
    }
    staging->size = room;
    if (check_allocation(cm_driver.MemHostAlloc(&staging->data, room, 0), "cuMemHostAlloc", "host",
                         room, error))
        return staging;
    free(staging);
    return NULL;
}

void cm_staging_give_back(CmResizeGpu *gpu, CmStaging *staging)
{
    if (!staging)
        return;
    pthread_mutex_lock(&gpu->lock);
    staging->next = gpu->spare;
    gpu->spare = staging;
    pthread_mutex_unlock(&gpu->lock);
}
