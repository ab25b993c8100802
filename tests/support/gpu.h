/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One CUDA context for a whole run, because making one takes half a second on a real GPU. */
#pragma once

#include <gst/gst.h>

extern GstObject *gpu_context; /* a GstCudaContext, or NULL where each element makes its own */

/* `driver` is the handle of libcuda. */
void gpu_open(void *driver);
void gpu_close(void);

/* Gives the context to the elements that ask for one on `bus`. */
void gpu_offer_context(GstBus *bus);

/* The device memory in use, by all processes. 0 on the CPU back end. */
gint64 gpu_bytes_used(void);
