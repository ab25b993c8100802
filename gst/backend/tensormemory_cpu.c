/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Host memory is read before its holder lets go, so there is nothing to mark. */
#include "backend/tensormemory.h"

#include <stdlib.h>

#define DLPACK_ALIGNMENT 256

static void *allocate(GstObject *owner, size_t bytes, CmError *error)
{
    void *memory = aligned_alloc(DLPACK_ALIGNMENT, cm_align(bytes, DLPACK_ALIGNMENT));
    if (!memory)
        cm_fail_memory(error, "host memory", bytes);
    return memory;
}

static void release(GstObject *owner, void *memory)
{
    free(memory);
}

static bool needs_own_mark(void *stream)
{
    return false;
}

static bool mark_nothing(GstObject *owner, void *stream, void **mark, CmError *error)
{
    return true;
}

static const GstCmTensorMemoryOps ops = {allocate, release, needs_own_mark, mark_nothing};

const GstCmTensorMemory gst_cm_host_tensor_memory = {.ops = &ops};
