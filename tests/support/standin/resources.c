/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Devices, contexts, memory, and the controls for tests. */
#include "support/standin/internal.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N_DEVICES 2
#define PITCH_ALIGNMENT 512

/* nvcodec leaves a context pushed for each codec that it does not find. */
#define MAX_NESTING 64

struct CUctx_st {
    CUdevice device;
};

typedef struct Allocation {
    char *start;
    size_t size;
    StandinCounter kind;
    struct Allocation *next;
} Allocation;

long standin_counters[STANDIN_N_COUNTERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long calls_until_failure, memory_limit;
static const char *failed_name;
static Allocation *allocations;
static struct CUctx_st primary[N_DEVICES] = {{0}, {1}};
static _Thread_local CUcontext stack[MAX_NESTING];
static _Thread_local int nesting;

void standin_lock(void)
{
    pthread_mutex_lock(&lock);
}

CUresult standin_unlock(CUresult result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

CUcontext standin_current(void)
{
    return nesting > 0 ? stack[nesting - 1] : NULL;
}

void standin_misuse(const char *what)
{
    if (standin_counters[STANDIN_MISUSES]++ == 0)
        (void)fprintf(stderr, "stand-in driver: first misuse: %s\n", what);
}

void standin_created(StandinCounter resource, long amount)
{
    standin_counters[resource] += amount;
    standin_counters[STANDIN_ALLOCATIONS]++;
}

CUresult standin_enter(const char *call, bool needs_context)
{
    standin_lock();
    if (needs_context && !standin_current()) {
        if (!failed_name)
            standin_misuse(call);
        return standin_unlock(CUDA_ERROR_INVALID_CONTEXT);
    }
    if (calls_until_failure == 0)
        return CUDA_SUCCESS;
    calls_until_failure--;
    if (calls_until_failure > 0)
        return CUDA_SUCCESS;
    failed_name = call;
    return standin_unlock(strstr(call, "Alloc") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN);
}

static long count(StandinCounter counter)
{
    standin_lock();
    const long value = standin_counters[counter];
    standin_unlock(CUDA_SUCCESS);
    return value;
}

static void fail_call(long n)
{
    standin_lock();
    calls_until_failure = n;
    failed_name = NULL;
    standin_unlock(CUDA_SUCCESS);
}

static const char *failed_call(void)
{
    standin_lock();
    const char *name = failed_name;
    standin_unlock(CUDA_SUCCESS);
    return name;
}

static void limit_memory(long bytes)
{
    standin_lock();
    memory_limit = bytes;
    standin_unlock(CUDA_SUCCESS);
}

const Standin standin = {count, fail_call, failed_call, limit_memory};

CUresult cuInit(unsigned Flags)
{
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = "failure in the stand-in driver";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *number)
{
    *number = N_DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal < N_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    (void)snprintf(name, len, "Stand-in %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    /* As on a small Hopper, so that the plans for one are made too. */
    *pi = attrib == CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT ? PITCH_ALIGNMENT
          : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
              ? 16
              : attrib == CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER(true);
    *device = standin_current()->device;
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    *canAccessPeer = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    ENTER(false);
    *context = malloc(sizeof **context);
    (*context)->device = device;
    stack[nesting++] = *context;
    standin_created(STANDIN_CONTEXTS, 1);
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    standin_lock();
    standin_counters[STANDIN_CONTEXTS]--;
    free(ctx);
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    *pctx = &primary[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return CUDA_SUCCESS;
}

/* Never made to fail: memory cannot be given back without it. */
CUresult cuCtxPushCurrent(CUcontext ctx)
{
    if (nesting == MAX_NESTING)
        abort();
    stack[nesting++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    if (nesting == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (pctx)
        *pctx = standin_current();
    nesting--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    ENTER(false);
    *pctx = standin_current();
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void)
{
    standin_lock();
    standin_misuse("a wait for the whole device");
    standin_run_everything();
    return standin_unlock(CUDA_SUCCESS);
}

/* With the lock held, which it drops. */
static CUresult allocate(void **pointer, size_t size, StandinCounter kind)
{
    if (kind == STANDIN_DEVICE_BYTES && memory_limit > 0 &&
        standin_counters[kind] + (long)size > memory_limit)
        return standin_unlock(CUDA_ERROR_OUT_OF_MEMORY);
    if (posix_memalign(pointer, PITCH_ALIGNMENT, size) != 0)
        return standin_unlock(CUDA_ERROR_OUT_OF_MEMORY);
    memset(*pointer, 0xcd, size);
    Allocation *allocation = malloc(sizeof *allocation);
    *allocation = (Allocation){*pointer, size, kind, allocations};
    allocations = allocation;
    standin_created(kind, (long)size);
    return standin_unlock(CUDA_SUCCESS);
}

size_t standin_forget(const void *pointer, StandinCounter kind)
{
    Allocation **link = &allocations;
    while (*link && (*link)->start != pointer)
        link = &(*link)->next;
    Allocation *allocation = *link;
    if (!allocation || allocation->kind != kind || !standin_current()) {
        standin_misuse("freeing what was not allocated, or with no context");
        return 0;
    }
    const size_t size = allocation->size;
    *link = allocation->next;
    standin_counters[kind] -= (long)size;
    free(allocation);
    return size;
}

static CUresult release(void *pointer, StandinCounter kind)
{
    standin_lock();
    standin_run_everything();
    if (standin_forget(pointer, kind) == 0)
        return standin_unlock(CUDA_ERROR_INVALID_VALUE);
    free(pointer);
    return standin_unlock(CUDA_SUCCESS);
}

bool standin_is_pinned(const void *pointer)
{
    for (const Allocation *a = allocations; a; a = a->next)
        if (a->kind == STANDIN_PINNED_BYTES && (size_t)pointer - (size_t)a->start < a->size)
            return true;
    return false;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER(true);
    return allocate((void **)dptr, bytesize, STANDIN_DEVICE_BYTES);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes)
{
    ENTER(true);
    *pPitch = (WidthInBytes + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return allocate((void **)dptr, *pPitch * Height, STANDIN_DEVICE_BYTES);
}

/* A pool keeps nothing, so its device stands for it. */
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    ENTER(true);
    *pool = (CUmemoryPool)&primary[poolProps->location.id];
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER(true);
    return standin_unlock(CUDA_SUCCESS);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    ENTER(true);
    if (((CUcontext)pool)->device != standin_current()->device)
        standin_misuse("a pool of another device");
    return allocate((void **)dptr, bytesize, STANDIN_DEVICE_BYTES);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTER(true);
    return allocate(pp, bytesize, STANDIN_PINNED_BYTES);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    return cuMemHostAlloc(pp, bytesize, 0);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    return release((void *)dptr, STANDIN_DEVICE_BYTES);
}

CUresult cuMemFreeHost(void *p)
{
    return release(p, STANDIN_PINNED_BYTES);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total)
{
    *total = (size_t)1 << 36;
    *free_bytes = *total - count(STANDIN_DEVICE_BYTES);
    return CUDA_SUCCESS;
}
