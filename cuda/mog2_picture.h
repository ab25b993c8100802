/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The background and foreground pictures. The kernel and its twin both draw them in cells of 2x2
 * pixels, which share their chroma. */
#pragma once

#include "mog2_args.h"

#include <math.h>

typedef struct {
    CmMog2Model model;
    const uint8_t *mask; /* with the model's pitch */
    CmImage src, dst;
    int width, height;
    int foreground;
    int color_model; /* CmColorModel of both images */
    int n_components;
    CmComponent component[4];
    CmYuv yuv;
    float background_ratio;
} CmMog2PictureArgs;

void cm_mog2_picture_twin(const void *args, int part, int parts);

CM_INLINE uint8_t *cm_component_at(const CmImage *image, const CmComponent *c, int x, int y)
{
    return image->data[c->plane] + (size_t)(y >> c->y_shift) * image->pitch[c->plane] +
           (size_t)(x >> c->x_shift) * c->step + c->offset;
}

/* The weighted mean of the modes that count as background. A grey model fills all three. */
CM_INLINE void cm_mog2_learned_color(const CmMog2PictureArgs *args, uint32_t index, int bgr[3])
{
    const CmMog2Model *model = &args->model;
    const int state = model->state[index];
    float sum[3] = {0, 0, 0}, total = 0;
    for (int i = 0; i < (state & CM_MOG2_COUNT_MASK); i++) {
        const float weight =
            i == 0 ? cm_mog2_first_weight(model, index, state) : *cm_mog2_weight(model, i, index);
        const float *mean = cm_mog2_mode(model, model->channels, i, index);
        for (int c = 0; c < 3; c++)
            sum[c] += weight * mean[model->channels == 3 ? c : 0];
        total += weight;
        if (total > args->background_ratio)
            break;
    }
    const float scale = fabsf(total) > FLT_EPSILON ? 1.0f / total : 0;
    for (int c = 0; c < 3; c++)
        bgr[c] = (int)rintf(fminf(fmaxf(sum[c] * scale, 0), 255));
}

/* The components of one output pixel. Returns whether it has a say in its cell's chroma. */
CM_INLINE bool cm_mog2_picture_pixel(const CmMog2PictureArgs *args, int x, int y, int value[4])
{
    const uint32_t index = (uint32_t)y * args->model.pitch + x;
    const bool rgb = args->color_model == CM_RGB;
    value[1] = value[2] = rgb ? 0 : 128;
    value[3] = 255;

    if (args->foreground) {
        value[0] = args->yuv.black;
        if (args->mask[index] != 255)
            return false;
        for (int c = 0; c < 4; c++)
            if (c < (args->color_model == CM_GRAY ? 1 : args->n_components))
                value[c] = *cm_component_at(&args->src, &args->component[c], x, y);
        return true;
    }

    int bgr[3];
    cm_mog2_learned_color(args, index, bgr);
    value[0] = bgr[0];
    for (int c = 0; c < 3; c++) {
        if (rgb)
            value[c] = bgr[2 - c];
        else if (args->model.channels == 3)
            value[c] = cm_bgr_to_yuv(&args->yuv, c, bgr);
    }
    return true;
}

/* Draws the cell whose top left pixel is (left, top). */
CM_INLINE void cm_mog2_picture_cell(const CmMog2PictureArgs *args, int left, int top)
{
    int sum[4] = {0, 0, 0, 0}, voters = 0;
    for (int y = top; y < cm_min(top + 2, args->height); y++) {
        for (int x = left; x < cm_min(left + 2, args->width); x++) {
            int value[4];
            const bool votes = cm_mog2_picture_pixel(args, x, y, value);
            voters += votes;
            for (int c = 0; c < 4; c++) {
                sum[c] += votes ? value[c] : 0;
                if (c < args->n_components && args->component[c].x_shift == 0)
                    *cm_component_at(&args->dst, &args->component[c], x, y) = (uint8_t)value[c];
            }
        }
    }
    for (int c = 1; c < 3; c++)
        if (c < args->n_components && args->component[c].x_shift != 0)
            *cm_component_at(&args->dst, &args->component[c], left, top) =
                (uint8_t)(voters ? (sum[c] + voters / 2) / voters : 128);
}
