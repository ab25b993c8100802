/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* 8-bit colour conversion in fixed point. */
#pragma once

#include "image.h"

#define CM_COLOR_BITS 20

typedef struct {
    int black;                      /* the luma of black */
    int luma, b_u, g_u, g_v, r_v;   /* to RGB */
    int from_bgr[3][3];             /* to Y, U and V */
} CmYuv;

#ifndef __CUDACC__
/* Limited-range BT.601 gets the coefficients of OpenCV's cvtColor, so that results equal it. */
CmYuv cm_yuv_for(const CmLayout *layout);
#endif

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
