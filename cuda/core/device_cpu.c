/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/device.h"
#include "core/threads.h"

#include <stdlib.h>
#include <string.h>

#define CACHE_LINE 64

/* The work of this many GPU threads is worth waking a core for. */
#define THREADS_PER_PART 8192

static void *cpu_allocate(CmDevice *device, size_t bytes, CmError *error)
{
    void *memory = aligned_alloc(CACHE_LINE, cm_align(bytes, CACHE_LINE));
    if (!memory)
        cm_fail_memory(error, "host memory", bytes);
    return memory;
}

static void cpu_release(CmDevice *device, void *memory)
{
    free(memory);
}

static bool cpu_copy(CmDevice *device, void *to, const void *from, size_t bytes, CmError *error)
{
    memcpy(to, from, bytes);
    return true;
}

static bool cpu_wait(CmDevice *device, CmError *error)
{
    return true;
}

static bool cpu_launch(CmDevice *device, const CmLaunch *launch, CmError *error)
{
    const int64_t threads = (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] *
                            launch->block[0] * launch->block[1];
    cm_threads_run(cm_kernels[launch->kernel].twin, launch->args,
                   (int)(threads / THREADS_PER_PART) + 1);
    return true;
}

static void cpu_destroy(CmDevice *device)
{
    cm_threads_release();
    free(device);
}

CmDevice *cm_device_new_cpu(CmError *error)
{
    static const CmDeviceOps ops = {cpu_allocate, cpu_release, cpu_copy,   cpu_copy,
                                    cpu_copy,     cpu_wait,    cpu_launch, cpu_destroy};
    CmDevice *device = calloc(1, sizeof *device);
    if (!device) {
        cm_fail_memory(error, "host memory", sizeof *device);
        return NULL;
    }
    device->ops = &ops;
    cm_threads_retain();
    return device;
}
