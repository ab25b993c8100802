/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of pack_tensor, which moves 8-bit samples to their places in a tensor, and of
 * pack_tensor_deep, which does that for 16-bit samples and float tensors. */
#pragma once

#include "core/color.h"

#include <math.h>
#include <string.h>

#define CM_PACK_BLOCK_X 32
#define CM_PACK_BLOCK_Y 8
#define CM_PACK_PIXELS 4 /* for a thread */
#define CM_PACK_CHANNELS 3
#define CM_PACK_LEVELS 256
#define CM_PACK_DEEP_WHITE 65535

/* Strides in the source are in bytes, and negative where the picture is turned or flipped. */
typedef struct {
    int64_t x_stride, y_stride;
    int64_t first; /* the element of a frame's first pixel, in the tensor */
    float mean, std;
} CmPackChannel;

typedef struct {
    const uint8_t *src[CM_PACK_CHANNELS]; /* the samples of the tensor's first pixel */
    uint8_t *dst;
} CmPackFrame;

typedef struct {
    int width, height, n_channels; /* of the tensor */
    int pixel_stride;              /* in elements */
    int level_bytes, element_bytes;
    int n_frames;

    /* For floats from 8-bit samples: each channel's bits for every level. */
    const uint32_t *table;

    CmPackChannel channel[CM_PACK_CHANNELS];
    CmPackFrame frame[CM_MAX_BATCH];
} CmPackArgs;

CM_INLINE uint32_t cm_float_bits(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The float16 nearest to a number in its range, ties to even. It has no branch, so that a loop can
 * use vectors. */
CM_INLINE uint32_t cm_half_bits(float value)
{
    const uint32_t bits = cm_float_bits(value), size = bits & 0x7fffffff;
    /* The exponent's bias falls by 112, and the fraction loses 13 bits. A carry out of the fraction
     * raises the exponent. */
    const uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    /* From 0.5 on, float32 has the steps of float16's subnormal numbers, so the sum rounds. */
    const uint32_t subnormal = cm_float_bits(fabsf(value) + 0.5f) - cm_float_bits(0.5f);
    const uint32_t is_small = 0U - (size < cm_float_bits(1.0f / 16384));
    return (bits >> 16 & 0x8000) | (subnormal & is_small) | (normal & ~is_small);
}

/* Each step is an IEEE operation, so the back ends round alike. */
CM_INLINE float cm_pack_value(int level, int white, float mean, float std)
{
    return ((float)level / (float)white - mean) / std;
}

CM_INLINE uint32_t cm_pack_bits(float value, int element_bytes)
{
    return element_bytes == 2 ? cm_half_bits(value) : cm_float_bits(value);
}

/* The bits of the element for a level of channel `c`. The sizes are those in `args`; a caller that
 * gives them as constants gets code for that case alone. */
CM_INLINE uint32_t cm_pack_element(const CmPackArgs *args, int c, int level, int level_bytes,
                                   int element_bytes)
{
    if (level_bytes == 1)
        return element_bytes == 1 ? (uint32_t)level : args->table[c * CM_PACK_LEVELS + level];
    const CmPackChannel *channel = &args->channel[c];
    return cm_pack_bits(cm_pack_value(level, CM_PACK_DEEP_WHITE, channel->mean, channel->std),
                        element_bytes);
}

CM_INLINE void cm_pack_store(uint8_t *dst, int64_t index, int element_bytes, uint32_t bits)
{
    if (element_bytes == 1)
        dst[index] = (uint8_t)bits;
    else if (element_bytes == 2)
        ((uint16_t *)dst)[index] = (uint16_t)bits;
    else
        ((uint32_t *)dst)[index] = bits;
}

#ifndef __CUDACC__
void cm_pack_twin(const void *args, int part, int parts);
#endif
