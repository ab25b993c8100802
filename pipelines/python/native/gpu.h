/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The GPUs' primary contexts, which are the ones that PyTorch and the CUDA runtime work in. */
#pragma once

#include <gst/gst.h>

/* Makes `pipeline` work in the primary context of a device that reader_check_gpu() has passed.
 * Does nothing for -1. */
void gpu_give_context(GstElement *pipeline, int device);

/* Returns NULL, or why it failed. */
const char *gpu_download(void *context, const void *from, void *to, size_t size);
