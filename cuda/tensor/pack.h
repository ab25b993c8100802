/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writing frames into tensors: conversion to RGB or grey, turning, and normalising. */
#pragma once

#include "scale/scale.h"
#include "tensor/pack_args.h"

typedef enum {
    CM_TENSOR_NCHW,
    CM_TENSOR_NHWC,
} CmTensorLayout;

typedef enum {
    CM_TENSOR_RGB,
    CM_TENSOR_BGR,
} CmTensorOrder;

typedef enum {
    CM_TENSOR_UINT8,
    CM_TENSOR_FLOAT16,
    CM_TENSOR_FLOAT32,
} CmTensorType;

/* In the order of GStreamer's orientation methods. */
typedef enum {
    CM_TURN_NONE,
    CM_TURN_RIGHT,
    CM_TURN_HALF,
    CM_TURN_LEFT,
    CM_FLIP_HORIZONTAL,
    CM_FLIP_VERTICAL,
    CM_FLIP_DIAGONAL,
    CM_FLIP_ANTIDIAGONAL,
} CmDirection;

typedef struct {
    int layout;          /* CmTensorLayout */
    int order;           /* CmTensorOrder */
    int type;            /* CmTensorType */
    int direction;       /* CmDirection */
    CmNumbers mean, std; /* none, one, or one for each channel of the tensor */
} CmPackSettings;

/* One frame of a tensor, which has no padding. */
typedef struct {
    int channels, height, width;
    int layout;        /* CmTensorLayout */
    int element_bytes; /* above 1 an element is a float */
} CmTensorShape;

/* Start from all zero, with `device` set. */
typedef struct {
    CmDevice *device;
    CmPackSettings settings;
    CmPackArgs args;
    CmBlock table;

    /* The kernels read RGB or grey: of 16 bits where deeper video than 8 bits becomes floats, and
     * otherwise of 8. Other input goes through the scaler: straight into the tensor if the kernel
     * would only copy it, and otherwise into `staging`. */
    bool converts;
    CmScaler scaler;
    CmLayout levels; /* what the scaler gives, or else the input */
    CmBlock staging;
    int staged_frames; /* that it has room for; 0 if it is not used */
} CmPacker;

CmTensorShape cm_tensor_shape(const CmPackSettings *settings, const CmLayout *in);
size_t cm_tensor_frame_bytes(const CmTensorShape *shape);

bool cm_pack_settings_equal(const CmPackSettings *a, const CmPackSettings *b);

/* Takes new settings or another layout, while no work is queued. `batch` is the most frames that a
 * call is expected to bring. */
bool cm_packer_configure(CmPacker *packer, const CmPackSettings *settings, const CmLayout *in,
                         int batch, CmError *error);

/* Queues up to CM_MAX_BATCH frames. dst[i] is a frame's place in a tensor, aligned to an element.
 */
bool cm_packer_process(CmPacker *packer, const CmImage *src, uint8_t *const *dst, int count,
                       CmError *error);

/* Frees the memory, while no work is queued. */
void cm_packer_clear(CmPacker *packer);
