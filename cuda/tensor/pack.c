/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensor/pack.h"

#include <math.h>

/* Larger batches are converted in parts. By then a launch is long enough to fill a GPU. */
#define STAGING_BYTES ((size_t)8 << 20)

#define HALF_OVERFLOW 65520.0f /* the least number that rounds to infinity */

/* Whether the tensor's x runs along the source's y, and which axes of the source run backwards. */
static const struct {
    bool swaps, from_right, from_bottom;
} directions[] = {
    [CM_TURN_NONE] = {false, false, false},      [CM_TURN_RIGHT] = {true, false, true},
    [CM_TURN_HALF] = {false, true, true},        [CM_TURN_LEFT] = {true, true, false},
    [CM_FLIP_HORIZONTAL] = {false, true, false}, [CM_FLIP_VERTICAL] = {false, false, true},
    [CM_FLIP_DIAGONAL] = {true, false, false},   [CM_FLIP_ANTIDIAGONAL] = {true, true, true},
};

CmTensorShape cm_tensor_shape(const CmPackSettings *settings, const CmLayout *in)
{
    static const int bytes[] = {
        [CM_TENSOR_UINT8] = 1, [CM_TENSOR_FLOAT16] = 2, [CM_TENSOR_FLOAT32] = 4};
    const bool swaps = directions[settings->direction].swaps;
    return (CmTensorShape){.channels = in->format->model == CM_GRAY ? 1 : 3,
                           .height = swaps ? in->width : in->height,
                           .width = swaps ? in->height : in->width,
                           .layout = settings->layout,
                           .element_bytes = bytes[settings->type]};
}

size_t cm_tensor_frame_bytes(const CmTensorShape *shape)
{
    return (size_t)shape->channels * shape->height * shape->width * shape->element_bytes;
}

static float number_for(const CmNumbers *numbers, int channel, float otherwise)
{
    return numbers->count == 0 ? otherwise : (float)numbers->at[numbers->count == 1 ? 0 : channel];
}

static bool same_numbers(const CmNumbers *a, const CmNumbers *b)
{
    for (int i = 0; i < CM_COUNT(a->at); i++)
        if (a->at[i] != b->at[i])
            return false;
    return a->count == b->count;
}

bool cm_pack_settings_equal(const CmPackSettings *a, const CmPackSettings *b)
{
    return a->layout == b->layout && a->order == b->order && a->type == b->type &&
           a->direction == b->direction && same_numbers(&a->mean, &b->mean) &&
           same_numbers(&a->std, &b->std);
}

static bool check_numbers(const char *name, const CmNumbers *numbers, const CmTensorShape *shape,
                          CmError *error)
{
    if (numbers->count > 0 && shape->element_bytes == 1)
        return cm_fail(error, CM_ERROR_SETTING,
                       "%s is set, but uint8 tensors are not normalised. Set dtype to float16 or "
                       "float32, or leave %s out.",
                       name, name);
    if (numbers->count > 1 && numbers->count != shape->channels)
        return cm_fail(error, CM_ERROR_SETTING,
                       "%s has %d numbers, but the frames have %s. Give one number, or one for "
                       "each channel.",
                       name, numbers->count, shape->channels == 1 ? "1 channel" : "3 channels");
    return true;
}

/* The values of all other levels lie between those of black and white. */
static bool check_range(const CmPackArgs *args, CmError *error)
{
    const float limit = args->element_bytes == 2 ? HALF_OVERFLOW : INFINITY;
    for (const CmPackChannel *c = args->channel; c < args->channel + args->n_channels; c++)
        for (int level = 0; level <= 1; level++)
            if (!(fabsf(cm_pack_value(level, 1, c->mean, c->std)) < limit))
                return cm_fail(error, CM_ERROR_SETTING,
                               "A mean of %g and a std of %g give numbers that float%d cannot "
                               "hold. Both apply to values from 0 to 1, and std cannot be 0.",
                               c->mean, c->std, 8 * args->element_bytes);
    return true;
}

static bool write_table(CmPacker *packer, CmError *error)
{
    const CmPackArgs *args = &packer->args;
    uint32_t table[CM_PACK_CHANNELS][CM_PACK_LEVELS] = {0};
    for (int c = 0; c < args->n_channels; c++) {
        const CmPackChannel *channel = &args->channel[c];
        for (int level = 0; level < CM_PACK_LEVELS; level++)
            table[c][level] =
                cm_pack_bits(cm_pack_value(level, CM_PACK_LEVELS - 1, channel->mean, channel->std),
                             args->element_bytes);
    }
    CmDevice *device = packer->device;
    if (!cm_block_reserve(device, &packer->table, sizeof table, error))
        return false;
    packer->args.table = (const uint32_t *)packer->table.data;
    return device->ops->write(device, packer->table.data, table, sizeof table, error);
}

/* The video format whose frames are those of a uint8 tensor. */
static const CmFormat *format_like(const CmTensorShape *shape, CmTensorLayout layout,
                                   CmTensorOrder order)
{
    static const char *const names[2][2] = {[CM_TENSOR_NCHW] = {"RGBP", "BGRP"},
                                            [CM_TENSOR_NHWC] = {"RGB", "BGR"}};
    return cm_format_find(shape->channels == 1 ? "GRAY8" : names[layout][order]);
}

static bool plan_conversion(CmPacker *packer, const CmTensorShape *shape, const CmLayout *in,
                            int batch, CmError *error)
{
    const CmPackSettings *settings = &packer->settings;
    packer->levels = *in;
    packer->staged_frames = 0;
    packer->converts =
        in->format->model == CM_YUV || in->format->depth != 8 * packer->args.level_bytes;
    if (!packer->converts)
        return true;

    const bool direct = shape->element_bytes == 1 && settings->direction == CM_TURN_NONE;
    const CmTensorLayout layout = direct ? settings->layout : CM_TENSOR_NCHW;
    const CmFormat *format = packer->args.level_bytes == 1
                                 ? format_like(shape, layout, settings->order)
                                 : cm_format_find(shape->channels == 1 ? "GRAY16_LE" : "GBR_16LE");
    packer->levels = (CmLayout){.format = format, .width = in->width, .height = in->height};
    const size_t bytes = cm_image_pack(&packer->levels, NULL, NULL);
    if (!direct)
        packer->staged_frames = cm_clamp((int)(STAGING_BYTES / bytes), 1, batch);
    packer->scaler.device = packer->device;
    return cm_block_reserve(packer->device, &packer->staging, bytes * packer->staged_frames,
                            error) &&
           cm_scaler_configure(&packer->scaler, &(CmScaleSettings){.method = CM_SCALE_BILINEAR}, in,
                               &packer->levels, error);
}

bool cm_packer_configure(CmPacker *packer, const CmPackSettings *settings, const CmLayout *in,
                         int batch, CmError *error)
{
    const CmTensorShape shape = cm_tensor_shape(settings, in);
    const bool planar = shape.layout == CM_TENSOR_NCHW;
    const bool floats = shape.element_bytes > 1, deep = floats && in->format->depth > 8;
    packer->settings = *settings;
    packer->args = (CmPackArgs){.width = shape.width,
                                .height = shape.height,
                                .n_channels = shape.channels,
                                .pixel_stride = planar ? 1 : shape.channels,
                                .level_bytes = deep ? 2 : 1,
                                .element_bytes = shape.element_bytes};
    for (int c = 0; c < shape.channels; c++)
        packer->args.channel[c] =
            (CmPackChannel){.first = planar ? (int64_t)c * shape.height * shape.width : c,
                            .mean = number_for(&settings->mean, c, 0),
                            .std = number_for(&settings->std, c, 1)};

    return check_numbers("mean", &settings->mean, &shape, error) &&
           check_numbers("std", &settings->std, &shape, error) &&
           check_range(&packer->args, error) && (!floats || deep || write_table(packer, error)) &&
           plan_conversion(packer, &shape, in, batch, error);
}

static void aim_channel(CmPacker *packer, int c, const CmImage *src, int count)
{
    const CmLayout *levels = &packer->levels;
    const bool reversed = packer->settings.order == CM_TENSOR_BGR && packer->args.n_channels == 3;
    const CmComponent *from = &levels->format->component[reversed ? 2 - c : c];
    int64_t across = from->step, down = src->pitch[from->plane], corner = from->offset;
    if (directions[packer->settings.direction].from_right) {
        corner += across * (levels->width - 1);
        across = -across;
    }
    if (directions[packer->settings.direction].from_bottom) {
        corner += down * (levels->height - 1);
        down = -down;
    }
    const bool swaps = directions[packer->settings.direction].swaps;
    packer->args.channel[c].x_stride = swaps ? down : across;
    packer->args.channel[c].y_stride = swaps ? across : down;
    for (int i = 0; i < count; i++)
        packer->args.frame[i].src[c] = src[i].data[from->plane] + corner;
}

/* The frames are in the layout `levels`, and share their pitches. */
static bool pack(CmPacker *packer, const CmImage *src, uint8_t *const *dst, int count,
                 CmError *error)
{
    CmPackArgs *args = &packer->args;
    args->n_frames = count;
    for (int c = 0; c < args->n_channels; c++)
        aim_channel(packer, c, src, count);
    for (int i = 0; i < count; i++)
        args->frame[i].dst = dst[i];
    const CmLaunch launch = {
        .kernel = args->level_bytes == 1 ? CM_KERNEL_pack_tensor : CM_KERNEL_pack_tensor_deep,
        .args = args,
        .grid = {cm_div_up(args->width, CM_PACK_BLOCK_X * CM_PACK_PIXELS),
                 cm_div_up(args->height, CM_PACK_BLOCK_Y), count},
        .block = {CM_PACK_BLOCK_X, CM_PACK_BLOCK_Y},
    };
    return packer->device->ops->launch(packer->device, &launch, error);
}

static bool convert_into_tensors(CmPacker *packer, const CmImage *src, uint8_t *const *dst,
                                 int count, CmError *error)
{
    const CmPlaneSize size = cm_plane_size(&packer->levels, 0);
    CmImage images[CM_MAX_BATCH] = {0};
    for (int i = 0; i < count; i++) {
        for (int p = 0; p < packer->levels.format->n_planes; p++) {
            images[i].data[p] = dst[i] + (size_t)p * size.row_bytes * size.height;
            images[i].pitch[p] = size.row_bytes;
        }
    }
    return cm_scaler_process(&packer->scaler, src, images, count, error);
}

static bool convert_and_pack(CmPacker *packer, const CmImage *src, uint8_t *const *dst, int count,
                             CmError *error)
{
    CmImage staged[CM_MAX_BATCH] = {0};
    uint8_t *next = packer->staging.data;
    for (int i = 0; i < count; i++)
        next += cm_image_pack(&packer->levels, next, &staged[i]);
    return cm_scaler_process(&packer->scaler, src, staged, count, error) &&
           pack(packer, staged, dst, count, error);
}

bool cm_packer_process(CmPacker *packer, const CmImage *src, uint8_t *const *dst, int count,
                       CmError *error)
{
    if (packer->converts && packer->staged_frames == 0)
        return convert_into_tensors(packer, src, dst, count, error);
    for (int length = 0; count > 0; src += length, dst += length, count -= length) {
        length = packer->converts ? cm_min(count, packer->staged_frames)
                                  : cm_batch_length(src, src, count);
        if (!(packer->converts ? convert_and_pack : pack)(packer, src, dst, length, error))
            return false;
    }
    return true;
}

void cm_packer_clear(CmPacker *packer)
{
    cm_scaler_clear(&packer->scaler);
    cm_block_clear(packer->device, &packer->table);
    cm_block_clear(packer->device, &packer->staging);
}
