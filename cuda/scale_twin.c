/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scaling in plain C. Rows are worked on in pieces that fit on the stack. */
#include "scale_args.h"

#include <string.h>

#define PIECE 2048

typedef void PlaneFunction(const CmScalePlane *plane, const uint8_t *src, uint8_t *dst, int top,
                           int bottom);

static void for_each_plane(const CmScaleArgs *args, int part, int parts, PlaneFunction *function)
{
    for (int f = 0; f < args->n_frames; f++) {
        for (int p = 0; p < args->n_planes; p++) {
            const CmScalePlane *plane = &args->plane[p];
            const int top = cm_part_start(plane->dst_rows, part, parts);
            const int bottom = cm_part_start(plane->dst_rows, part + 1, parts);
            uint8_t *dst = args->frame[f].dst[p];
            if (!plane->neutral)
                function(plane, args->frame[f].src[p], dst, top, bottom);
            else
                for (int y = top; y < bottom; y++)
                    memset(dst + (size_t)y * plane->dst_pitch, 128, plane->dst_row_bytes);
        }
    }
}

/* A piece of a source row after the horizontal step. */
typedef struct {
    int row;
    uint16_t value[PIECE];
} LinearRow;

/* Neighbouring rows differ in their lowest bit, so two slots hold any pair. */
static const uint16_t *linear_row(LinearRow cache[2], const CmScalePlane *plane, const uint8_t *src,
                                  int row, int left, int count)
{
    LinearRow *slot = &cache[row & 1];
    if (slot->row != row) {
        const uint8_t *bytes = src + (size_t)row * plane->src_pitch;
        const CmLinearTap *tap = plane->linear_columns + left;
        for (int x = 0; x < count; x++)
            slot->value[x] = (uint16_t)cm_linear_across(bytes[tap[x].first], bytes[tap[x].second],
                                                        tap[x].first_weight, tap[x].second_weight);
        slot->row = row;
    }
    return slot->value;
}

CM_VECTORISED static void linear_down(const uint16_t *upper, const uint16_t *lower, CmLinearTap tap,
                                      uint8_t *restrict out, int count)
{
    for (int x = 0; x < count; x++) {
        const uint16_t from_upper = (uint16_t)(((uint32_t)upper[x] * tap.first_weight) >> 16);
        const uint16_t from_lower = (uint16_t)(((uint32_t)lower[x] * tap.second_weight) >> 16);
        out[x] = (uint8_t)((uint16_t)(from_upper + from_lower + 2) >> 2);
    }
}

static void linear_plane(const CmScalePlane *plane, const uint8_t *src, uint8_t *dst, int top,
                         int bottom)
{
    LinearRow cache[2];
    for (int left = 0; left < plane->dst_row_bytes; left += PIECE) {
        const int count = cm_min(PIECE, plane->dst_row_bytes - left);
        cache[0].row = cache[1].row = -1;
        for (int y = top; y < bottom; y++) {
            const CmLinearTap tap = plane->linear_rows[y];
            const uint16_t *upper = linear_row(cache, plane, src, tap.first, left, count);
            const uint16_t *lower = linear_row(cache, plane, src, tap.second, left, count);
            linear_down(upper, lower, tap, dst + (size_t)y * plane->dst_pitch + left, count);
        }
    }
}

void cm_scale_linear_twin(const void *args, int part, int parts)
{
    for_each_plane(args, part, parts, linear_plane);
}

/* The vertical step of output row `y`, for `count` source bytes from `src` on. */
CM_VECTORISED static void filter_down(const CmScalePlane *plane, const uint8_t *src, int y,
                                      int32_t *restrict value, int count)
{
    const CmFilterAxis rows = plane->rows;
    memset(value, 0, count * sizeof *value);
    for (int t = 0; t < rows.taps; t++) {
        const uint8_t *bytes = src + (size_t)(rows.starts[y] + t) * plane->src_pitch;
        const int16_t weight = (int16_t)rows.weights[(size_t)y * rows.taps + t];
        for (int x = 0; x < count; x++)
            value[x] += weight * bytes[x];
    }
    for (int x = 0; x < count; x++)
        value[x] = cm_filter_narrow(value[x], rows.bits);
}

static void filter_row(const CmScalePlane *plane, const uint8_t *src, uint8_t *out, int y)
{
    const CmFilterAxis *columns = &plane->columns;
    const int channels = plane->channels, src_width = plane->src_row_bytes / channels;
    int32_t value[PIECE];
    int held_from = 0, held_to = 0; /* the source pixels in `value` */

    for (int x = 0; x < plane->dst_row_bytes / channels; x++) {
        const int32_t *weight = columns->weights + (size_t)x * columns->taps;
        const int start = columns->starts[x], end = start + columns->taps;
        int64_t sum[4] = {0};
        for (int at = start; at < end;) {
            if (at < held_from || at >= held_to) {
                held_from = at;
                held_to = cm_min(at + PIECE / channels, src_width);
                filter_down(plane, src + (size_t)at * channels, y, value,
                            (held_to - at) * channels);
            }
            const int stop = cm_min(end, held_to);
            for (int c = 0; c < channels; c++)
                for (int i = at; i < stop; i++)
                    sum[c] += (int64_t)weight[i - start] * value[(i - held_from) * channels + c];
            at = stop;
        }
        for (int c = 0; c < channels; c++)
            *out++ = cm_filter_finish(sum[c], plane->expand_range);
    }
}

static void filter_plane(const CmScalePlane *plane, const uint8_t *src, uint8_t *dst, int top,
                         int bottom)
{
    for (int y = top; y < bottom; y++)
        filter_row(plane, src, dst + (size_t)y * plane->dst_pitch, y);
}

void cm_scale_filter_twin(const void *args, int part, int parts)
{
    for_each_plane(args, part, parts, filter_plane);
}
