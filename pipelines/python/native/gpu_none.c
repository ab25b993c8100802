/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stands in for gpu.c in a build without CUDA. */
#include "python/native/gpu.h"
#include "python/native/reader.h"

static const char reason[] = "cudamotion was built without CUDA. The GPU path needs nvcc and "
                             "GStreamer 1.24 or newer when it is built.";

const char *reader_check_gpu(int device)
{
    return reason;
}

void gpu_give_context(GstElement *pipeline, int device)
{
}

const char *gpu_download(void *context, const void *from, void *to, size_t size)
{
    return reason;
}
