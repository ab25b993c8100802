/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Something that runs kernels: a CUDA stream, or the processor's cores running the twins.
 *
 * Work is done in the order of the calls. A GPU device only queues it, and needs its CUDA context
 * to be current in every call. One thread at a time may use a device. */
#pragma once

#include "core/error.h"
#include "core/kernels.h"

typedef struct {
    CmKernelId kernel;
    const void *args; /* copied before the call returns */
    int grid[3];
    int block[2];
} CmLaunch;

typedef struct CmDevice CmDevice;

/* Device memory with an owner. All zero is empty. */
typedef struct {
    uint8_t *data;
    size_t size;
} CmBlock;

typedef struct {
    void *(*allocate)(CmDevice *device, size_t bytes, CmError *error);
    void (*release)(CmDevice *device, void *memory);
    /* `host` may be reused as soon as the call returns. */
    bool (*write)(CmDevice *device, void *memory, const void *host, size_t bytes, CmError *error);
    /* Waits for the work queued so far. */
    bool (*read)(CmDevice *device, void *host, const void *memory, size_t bytes, CmError *error);
    bool (*copy)(CmDevice *device, void *to, const void *from, size_t bytes, CmError *error);
    /* Returns when the work queued so far is done. */
    bool (*wait)(CmDevice *device, CmError *error);
    bool (*launch)(CmDevice *device, const CmLaunch *launch, CmError *error);
    void (*destroy)(CmDevice *device);
} CmDeviceOps;

struct CmDevice {
    const CmDeviceOps *ops;
    size_t bytes_held;   /* in blocks */
    int multiprocessors; /* 0 for the CPU */
    int has_clusters;
};

CmDevice *cm_device_new_cpu(CmError *error);

/* `stream` is a CUstream of the current context, and has to outlive the device. */
CmDevice *cm_device_new_gpu(void *stream, CmError *error);

/* Makes `block` exactly `bytes` long; a new size loses its contents. No queued work may use it. */
bool cm_block_resize(CmDevice *device, CmBlock *block, size_t bytes, CmError *error);

/* The same for at least `bytes`. It only grows the block, because freeing GPU memory holds up every
 * stream in the context. */
bool cm_block_reserve(CmDevice *device, CmBlock *block, size_t bytes, CmError *error);

void cm_block_clear(CmDevice *device, CmBlock *block);
