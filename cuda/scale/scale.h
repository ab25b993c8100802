/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resizing, cropping, borders and conversion between formats. */
#pragma once

#include "core/device.h"
#include "scale/matrix_args.h"
#include "scale/repack.h"
#include "scale/rgb_args.h"

#define CM_SCALE_MAX_SIDE 16384

typedef enum {
    CM_SCALE_NEAREST,
    CM_SCALE_BILINEAR,
    CM_SCALE_BICUBIC,
    CM_SCALE_AREA,
    CM_SCALE_LANCZOS,
} CmScaleMethod;

typedef struct {
    int method; /* CmScaleMethod */
    int antialias;
    uint32_t border_color; /* 0xAARRGGBB */

    /* The part of the input that is scaled, and the part of the output that it fills; the rest is
     * border. A width of 0 is the whole frame. `target` begins on a chroma sample. */
    CmRect crop, target;
} CmScaleSettings;

/* Start from all zero, with `device` set. */
typedef struct {
    CmDevice *device;
    CmBlock tables;
    const CmFormat *in_format, *out_format;
    CmRect crop, target;

    /* Launches for one frame, and their arguments. One of `rgb`, `linear` and `filter` is used. */
    CmLaunch picture_launch, border_launch;
    CmRgbArgs rgb;
    CmLinearArgs linear;
    CmFilterArgs filter, border;

    /* Where it has a grid, this takes the place of `filter` for aligned frames. */
    CmLaunch matrix_launch;
    CmMatrixArgs matrix;

    /* A paired input goes through these planes, a frame at a time. */
    bool unpairs;
    CmRepacker repacker;
    CmBlock planes_memory;
    CmImage planes;
} CmScaler;

/* Takes new settings or layouts, while no work is queued. Any two formats go together, but `out`
 * cannot be paired. */
bool cm_scaler_configure(CmScaler *scaler, const CmScaleSettings *settings, const CmLayout *in,
                         const CmLayout *out, CmError *error);

/* Queues `count` frames. Only the bytes of the pictures are read or written, never padding. */
bool cm_scaler_process(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                       CmError *error);

/* Frees the memory, while no work is queued. */
void cm_scaler_clear(CmScaler *scaler);
