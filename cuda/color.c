/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "color.h"

#include <math.h>

static int fixed(double value)
{
    return (int)lround(value * (1 << CM_COLOR_BITS));
}

CmYuv cm_yuv_for(const CmLayout *layout)
{
    if (layout->format->model != CM_YUV)
        return (CmYuv){0};

    const double kr = layout->kr, kb = layout->kb, kg = 1 - kr - kb;
    const double luma_span = layout->full_range ? 1 : 219.0 / 255;
    const double chroma_span = layout->full_range ? 1 : 224.0 / 255;
    const double u = chroma_span / (2 * (1 - kb)), v = chroma_span / (2 * (1 - kr));
    CmYuv yuv = {
        .black = layout->full_range ? 0 : 16,
        .luma = fixed(1 / luma_span),
        .b_u = fixed(1 / u),
        .g_u = fixed(-kb / kg / u),
        .g_v = fixed(-kr / kg / v),
        .r_v = fixed(1 / v),
        .from_bgr = {{fixed(kb * luma_span), fixed(kg * luma_span), fixed(kr * luma_span)},
                     {fixed((1 - kb) * u), fixed(-kg * u), fixed(-kr * u)},
                     {fixed(-kb * v), fixed(-kg * v), fixed((1 - kr) * v)}},
    };
    if (!layout->full_range && fabs(kr - 0.299) < 1e-4 && fabs(kb - 0.114) < 1e-4) {
        yuv.luma = 1220542;
        yuv.b_u = 2116026;
        yuv.g_u = -409993;
        yuv.g_v = -852492;
        yuv.r_v = 1673527;
    }
    return yuv;
}
