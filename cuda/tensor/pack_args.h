/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of pack_tensor, which moves 8-bit samples to their places in a tensor. */
#pragma once

#include "core/image.h"

#define CM_PACK_BLOCK_X 32
#define CM_PACK_BLOCK_Y 8
#define CM_PACK_PIXELS 4 /* for a thread */
#define CM_PACK_CHANNELS 3
#define CM_PACK_LEVELS 256

/* Strides in the source are in bytes, and negative where the picture is turned or flipped. */
typedef struct {
    int64_t x_stride, y_stride;
    int64_t first; /* the element of a frame's first pixel, in the tensor */
} CmPackChannel;

typedef struct {
    const uint8_t *src[CM_PACK_CHANNELS]; /* the samples of the tensor's first pixel */
    uint8_t *dst;
} CmPackFrame;

typedef struct {
    int width, height, n_channels; /* of the tensor */
    int pixel_stride;              /* in elements */
    int element_bytes;
    int n_frames;

    /* For elements above one byte: each channel's bits for every level. The host does all the
     * arithmetic, so the back ends cannot round differently. */
    const uint32_t *table;

    CmPackChannel channel[CM_PACK_CHANNELS];
    CmPackFrame frame[CM_MAX_BATCH];
} CmPackArgs;

CM_INLINE void cm_pack_element(uint8_t *dst, int64_t index, int bytes, const uint32_t *table,
                               int channel, uint8_t level)
{
    if (bytes == 1)
        dst[index] = level;
    else if (bytes == 2)
        ((uint16_t *)dst)[index] = (uint16_t)table[channel * CM_PACK_LEVELS + level];
    else
        ((uint32_t *)dst)[index] = table[channel * CM_PACK_LEVELS + level];
}

#ifndef __CUDACC__
void cm_pack_twin(const void *args, int part, int parts);
#endif
