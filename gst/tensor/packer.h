/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The first half of cudatensorsink: writes each frame into a tensor, and lets the frame go on. */
#pragma once

#include "tensor/queue.h"

GType gst_cm_tensor_packer_get_type(void);

/* `queue` has to be the next element for as long as the packer runs. */
GstElement *gst_cm_tensor_packer_new(GstCmTensorQueue *queue);
