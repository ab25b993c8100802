/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/hostpool.h"

/* Page-locked host memory, which copies to and from every context without blocking. Its owner is a
 * GstCudaContext. */
extern const GstCmHostSource gst_cm_pinned_source;

gboolean gst_cm_buffer_is_pinned(GstBuffer *buffer);
