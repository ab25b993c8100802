/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes a decoded frame to its place in a tensor: resized and converted in one step, then cropped,
 * turned and normalised. Writers are kept for reuse, and each serves one thread at a time. */
#pragma once

#include "common/padformat.h"
#include "tensor/pack.h"

/* Sizes and places are those before any turning. */
typedef struct {
    int width, height;     /* after resizing */
    CmScaleSettings scale; /* its `target` leaves any borders */
    CmRect crop;           /* of the resized picture */
    CmPackSettings pack;
    int gray;   /* the tensor has one channel */
    int matrix; /* a GstVideoColorMatrix in place of the frame's, or 0 */
} Look;

typedef struct Writer Writer;

Writer *writer_take(int device, CmError *error);
void writer_give_back(Writer *writer);
void writers_clear(void);

/* The tensor that a look gives. */
CmTensorShape look_shape(const Look *look);

/* Returns when `place` has the frame. */
bool writer_write(Writer *writer, const Look *look, const GstCmPadFormat *format, GstBuffer *frame,
                  uint8_t *place, CmError *error);
