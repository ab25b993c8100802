/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The background and foreground pictures. The kernel and its twin both draw them in cells of 2x2
 * pixels, so that a cell has all pixels that share a chroma sample. */
#pragma once

#include "mog2/mog2_args.h"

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
    CmDepth depth;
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

/* The samples of one output pixel. Returns whether it has a say in chroma that it shares. */
CM_INLINE bool cm_mog2_picture_pixel(const CmMog2PictureArgs *args, int x, int y, int sample[4])
{
    const uint32_t index = (uint32_t)y * args->model.pitch + x;
    const bool rgb = args->color_model == CM_RGB;
    int value[4] = {args->yuv.black, rgb ? 0 : 128, rgb ? 0 : 128, 255};
    if (!args->foreground) {
        int bgr[3];
        cm_mog2_learned_color(args, index, bgr);
        value[0] = bgr[0];
        for (int c = 0; c < 3; c++) {
            if (rgb)
                value[c] = bgr[2 - c];
            else if (args->model.channels == 3)
                value[c] = cm_bgr_to_yuv(&args->yuv, c, bgr);
        }
    }

    const bool from_input = args->foreground && args->mask[index] == 255;
    for (int c = 0; c < 4; c++)
        sample[c] = from_input && c < (args->color_model == CM_GRAY ? 1 : args->n_components)
                        ? cm_load_sample(cm_component_at(&args->src, &args->component[c], x, y),
                                         args->depth.bytes)
                        : cm_from_8_bits(&args->depth, value[c]);
    return from_input || !args->foreground;
}

/* Draws the cell whose top left pixel is (left, top). Bit 0 of a pixel's number is its column. */
CM_INLINE void cm_mog2_picture_cell(const CmMog2PictureArgs *args, int left, int top)
{
    int sample[4][4] = {{0}};
    bool present[4], votes[4];
    for (int i = 0; i < 4; i++) {
        present[i] = left + i % 2 < args->width && top + i / 2 < args->height;
        votes[i] = present[i] && cm_mog2_picture_pixel(args, left + i % 2, top + i / 2, sample[i]);
    }

    for (int c = 0; c < 4; c++) {
        const CmComponent *component = &args->component[c];
        const int sharing = component->x_shift | component->y_shift << 1;
        for (int i = 0; i < 4; i++) {
            if (c >= args->n_components || !present[i] || (i & sharing))
                continue;
            int sum = 0, voters = 0;
            for (int j = 0; j < 4; j++) {
                const bool counts = votes[j] && (j & ~sharing) == i;
                sum += counts ? sample[j][c] >> args->depth.shift : 0;
                voters += counts;
            }
            cm_store_sample(cm_component_at(&args->dst, component, left + i % 2, top + i / 2),
                            args->depth.bytes,
                            voters ? (sum + voters / 2) / voters << args->depth.shift
                                   : sample[i][c]);
        }
    }
}
