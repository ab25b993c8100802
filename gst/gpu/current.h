/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calling the driver in a GstCudaContext. */
#pragma once

#include "core/driver.h"

#include <gst/cuda/gstcuda.h>

int gst_cm_cuda_device_of(GstCudaContext *context);

bool gst_cm_cuda_push(GstCudaContext *context, CmError *error);
void gst_cm_cuda_pop(void);
