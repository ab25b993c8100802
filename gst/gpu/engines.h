/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the GPU of a GstCudaContext has. Only in builds with CUDA. */
#pragma once

#include <gst/gst.h>

guint gst_cm_count_engines(GstObject *context, const GstCaps *caps);
guint64 gst_cm_free_gpu_memory(GstObject *context);
