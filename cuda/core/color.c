/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/color.h"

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

CmDepth cm_depth_for(const CmLayout *layout)
{
    /* YUV gains bits by a shift, which keeps its neutral chroma; grey and RGB stretch to white. */
    const CmFormat *format = layout->format;
    const double stretch =
        format->model == CM_YUV ? 1 << (format->depth - 8) : ((1 << format->depth) - 1) / 255.0;
    return (CmDepth){.bytes = cm_sample_bytes(format),
                     .to_8_bits = (uint32_t)lround((1 << (23 - format->shift)) / stretch),
                     .from_8_bits = (uint32_t)lround(stretch * 256),
                     .shift = format->shift};
}

static CmColorMatrix multiply(const CmColorMatrix *second, const CmColorMatrix *first)
{
    CmColorMatrix product = {0};
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 5; j++)
            for (int k = 0; k < 4; k++)
                product.at[i][j] += second->at[i][k] * first->at[k][j];
        product.at[i][4] += second->at[i][4];
    }
    return product;
}

/* A level is zero + span * value, where luma, red, green, blue and alpha go from 0 to 1, and chroma
 * from -0.5 to 0.5. */
static void levels_of(const CmLayout *layout, int component, double *zero, double *span)
{
    const int depth = layout->format->depth;
    const bool yuv = layout->format->model == CM_YUV, chroma = yuv && component > 0;
    const bool limited = yuv && !layout->full_range;
    *zero = chroma ? 1 << (depth - 1) : limited ? 16 << (depth - 8) : 0;
    *span = limited ? (chroma ? 224 : 219) << (depth - 8) : (1 << depth) - 1;
}

/* Grey is the luma of whichever side is YUV, and otherwise that of BT.601, as in OpenCV. */
static void luma_weights(const CmLayout *layout, const CmLayout *other, double *kr, double *kb)
{
    const CmLayout *yuv = layout->format->model == CM_YUV ? layout : other;
    *kr = yuv->format->model == CM_YUV ? yuv->kr : 0.299;
    *kb = yuv->format->model == CM_YUV ? yuv->kb : 0.114;
}

static CmColorMatrix to_rgba(const CmLayout *in, const CmLayout *out)
{
    CmColorMatrix values = {0}, mix = {{{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}}};
    const CmFormat *format = in->format;
    for (int c = 0; c < (format->model == CM_GRAY ? 1 : format->n_components); c++) {
        double zero = 0, span = 0;
        levels_of(in, c, &zero, &span);
        values.at[c][c] = 1 / span / (1 << format->shift);
        values.at[c][4] = -zero / span;
    }
    /* Padding is only carried along while the format stays the same. */
    if (!format->has_alpha && !(format == out->format && format->n_components == 4)) {
        values.at[3][3] = 0;
        values.at[3][4] = 1;
    }
    if (format->model != CM_RGB) {
        double kr = 0, kb = 0;
        luma_weights(in, out, &kr, &kb);
        const double r_v = 2 * (1 - kr), b_u = 2 * (1 - kb), kg = 1 - kr - kb;
        mix = (CmColorMatrix){
            {{1, 0, r_v}, {1, -kb * b_u / kg, -kr * r_v / kg}, {1, b_u, 0}, {0, 0, 0, 1}}};
    }
    return multiply(&mix, &values);
}

static CmColorMatrix from_rgba(const CmLayout *in, const CmLayout *out)
{
    CmColorMatrix levels = {0}, mix = {{{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}}};
    for (int c = 0; c < out->format->n_components; c++) {
        if (out->format->model == CM_GRAY && c > 0)
            levels.at[c][4] = 128;
        else
            levels_of(out, c, &levels.at[c][4], &levels.at[c][c]);
    }
    if (out->format->model != CM_RGB) {
        double kr = 0, kb = 0;
        luma_weights(out, in, &kr, &kb);
        const double kg = 1 - kr - kb, u = 0.5 / (1 - kb), v = 0.5 / (1 - kr);
        mix = (CmColorMatrix){{{kr, kg, kb}, {-kr * u, -kg * u, 0.5}, {0.5, -kg * v, -kb * v}}};
    }
    return multiply(&levels, &mix);
}

CmColorMatrix cm_color_matrix(const CmLayout *in, const CmLayout *out)
{
    const CmColorMatrix first = to_rgba(in, out), second = from_rgba(in, out);
    CmColorMatrix matrix = multiply(&second, &first);
    /* What cancels has to be exactly 0, so that unused components are not read. */
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 5; j++)
            if (fabs(matrix.at[i][j]) < 1e-9)
                matrix.at[i][j] = 0;
    return matrix;
}

double cm_color_level(const CmColorMatrix *matrix, int component, uint32_t color)
{
    const uint8_t rgba[] = {(uint8_t)(color >> 16), (uint8_t)(color >> 8), (uint8_t)color,
                            (uint8_t)(color >> 24)};
    double level = matrix->at[component][4] + 0.5;
    for (int c = 0; c < 4; c++)
        level += matrix->at[component][c] * rgba[c];
    return level;
}

void cm_color_samples(const CmLayout *layout, uint32_t color, uint8_t bytes[CM_MAX_PLANES][8])
{
    const CmFormat *format = layout->format;
    const CmColorMatrix matrix =
        cm_color_matrix(&(CmLayout){.format = cm_format_find("RGBA")}, layout);
    for (int c = 0; c < format->n_components; c++) {
        const CmComponent *component = &format->component[c];
        const int level = (int)cm_color_level(&matrix, c, color);
        const int sample = cm_clamp(level, 0, (1 << format->depth) - 1) << format->shift;
        for (int byte = 0; byte < cm_sample_bytes(format); byte++)
            bytes[component->plane][component->offset + byte] = (uint8_t)(sample >> 8 * byte);
    }
}
