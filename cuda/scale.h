/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resizing. docs/numerics.md says which library each method follows. */
#pragma once

#include "device.h"
#include "scale_args.h"

#define CM_SCALE_MAX_SIDE 16384

typedef enum {
    CM_SCALE_NEAREST,
    CM_SCALE_BILINEAR,
} CmScaleMethod;

typedef struct {
    int method; /* CmScaleMethod */
    int antialias;
} CmScaleSettings;

/* Start from all zero, with `device` set. */
typedef struct {
    CmDevice *device;
    CmBlock tables;
    CmKernelId kernel;
    CmScaleArgs args; /* all but the frames */
} CmScaler;

/* Whether `in` can be scaled to `out`: the same format, or the luma of grey or YUV to grey. */
bool cm_scaler_converts(const CmFormat *in, const CmFormat *out);

/* Takes new settings or layouts, while no work is queued. */
bool cm_scaler_configure(CmScaler *scaler, const CmScaleSettings *settings, const CmLayout *in,
                         const CmLayout *out, CmError *error);

/* Queues `count` frames. Only the bytes of the pictures are read or written, never padding. */
bool cm_scaler_process(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                       CmError *error);

/* Frees the memory, while no work is queued. */
void cm_scaler_clear(CmScaler *scaler);
