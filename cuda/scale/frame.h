/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/image.h"

/* One frame of a scaling launch. The pointers are at the corners of the parts that are scaled. */
typedef struct {
    const uint8_t *src[CM_MAX_PLANES];
    uint8_t *dst[CM_MAX_PLANES];
} CmScaleFrame;
