/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The CUDA context that an element shares with its neighbours and the application. A build without
 * CUDA has these functions too; there they never find one. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

/* `context` points at the element's GstCudaContext, which its object lock guards. `device_id` is -1
 * for any device. */

void gst_cm_context_offer(GstElement *element, GstContext *offered, int device_id,
                          GstObject **context);

gboolean gst_cm_context_answer(GstElement *element, GstQuery *query, GstObject **context);

void gst_cm_context_drop(GstElement *element, GstObject **context);

/* Takes the context of `input` if that is not NULL. Otherwise it finds the pipeline's context, or
 * makes one. Returns a reference to it. */
GstObject *gst_cm_context_find(GstElement *element, GstBuffer *input, int device_id,
                               GstObject **context, CmError *error);
