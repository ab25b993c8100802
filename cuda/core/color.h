/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Colour conversion: in 8-bit fixed point for MOG2, and as a matrix for the scalers. */
#pragma once

#include "core/image.h"

#define CM_COLOR_BITS 20

typedef struct {
    int black;                    /* the luma of black */
    int luma, b_u, g_u, g_v, r_v; /* to RGB */
    int from_bgr[3][3];           /* to Y, U and V */
} CmYuv;

/* Between a format's stored samples and 8 bits. */
typedef struct {
    int bytes;
    uint32_t to_8_bits;   /* a factor with 23 fraction bits */
    uint32_t from_8_bits; /* a factor with 8, to a level */
    int shift;
} CmDepth;

#ifndef __CUDACC__
/* Limited-range BT.601 gets the coefficients of OpenCV's cvtColor, so that results equal it. */
CmYuv cm_yuv_for(const CmLayout *layout);

CmDepth cm_depth_for(const CmLayout *layout);

/* Output component i is the sum of at[i][j] times input component j, plus at[i][4]. */
typedef struct {
    double at[4][5];
} CmColorMatrix;

/* From the stored samples of `in` to the levels of `out`, before those are shifted into words. Only
 * the matrix and range are converted, not the primaries or the transfer function. */
CmColorMatrix cm_color_matrix(const CmLayout *in, const CmLayout *out);

/* The level of one output component for 0xAARRGGBB, given a matrix from RGBA. It has a half added,
 * so that truncation rounds it. */
double cm_color_level(const CmColorMatrix *matrix, int component, uint32_t color);

/* The bytes of a pixel of 0xAARRGGBB, for each plane of `layout`. */
void cm_color_samples(const CmLayout *layout, uint32_t color, uint8_t bytes[CM_MAX_PLANES][8]);
#endif

CM_INLINE int cm_load_sample(const uint8_t *at, int bytes)
{
    return bytes == 1 ? *at : *(const uint16_t *)at;
}

CM_INLINE void cm_store_sample(uint8_t *at, int bytes, int sample)
{
    if (bytes == 1)
        *at = (uint8_t)sample;
    else
        *(uint16_t *)at = (uint16_t)sample;
}

CM_INLINE int cm_to_8_bits(const CmDepth *depth, int sample)
{
    return cm_min((int)(((uint32_t)sample * depth->to_8_bits + (1 << 22)) >> 23), 255);
}

CM_INLINE int cm_from_8_bits(const CmDepth *depth, int value)
{
    return (int)(((uint32_t)value * depth->from_8_bits + 128) >> 8) << depth->shift;
}

CM_INLINE int cm_color_round(int value)
{
    return cm_clamp(value >> CM_COLOR_BITS, 0, 255);
}

CM_INLINE void cm_yuv_to_bgr(const CmYuv *yuv, int y, int u, int v, int bgr[3])
{
    const int luma = yuv->luma * cm_max(y - yuv->black, 0) + (1 << (CM_COLOR_BITS - 1));
    u -= 128;
    v -= 128;
    bgr[0] = cm_color_round(luma + yuv->b_u * u);
    bgr[1] = cm_color_round(luma + yuv->g_u * u + yuv->g_v * v);
    bgr[2] = cm_color_round(luma + yuv->r_v * v);
}

/* Component 0, 1 or 2 is Y, U or V. */
CM_INLINE int cm_bgr_to_yuv(const CmYuv *yuv, int component, const int bgr[3])
{
    const int *weight = yuv->from_bgr[component];
    const int zero = component == 0 ? yuv->black : 128;
    return cm_color_round(weight[0] * bgr[0] + weight[1] * bgr[1] + weight[2] * bgr[2] +
                          (zero << CM_COLOR_BITS) + (1 << (CM_COLOR_BITS - 1)));
}

/* As OpenCV's BGR2GRAY. */
CM_INLINE int cm_bgr_to_gray(int b, int g, int r)
{
    return (3735 * b + 19235 * g + 9798 * r + (1 << 14)) >> 15;
}
