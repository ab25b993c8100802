/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scale_linear in plain C. Rows are worked on in pieces that fit on the stack. */
#include "scale/linear_args.h"

#include <string.h>

#define PIECE 2048

/* A piece of a source row after the horizontal step. */
typedef struct {
    int row;
    uint16_t value[PIECE];
} LinearRow;

/* Neighbouring rows differ in their lowest bit, so two slots hold any pair. */
static const uint16_t *linear_row(LinearRow cache[2], const CmLinearTap *tap, const uint8_t *src,
                                  size_t pitch, int row, int count)
{
    LinearRow *slot = &cache[row & 1];
    if (slot->row != row) {
        const uint8_t *bytes = src + row * pitch;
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
    for (int x = 0; x < count; x++)
        out[x] = cm_linear_down(upper[x], lower[x], tap.first_weight, tap.second_weight);
}

static void scale_rows(const CmLinearArgs *args, const CmLinearPlane *plane, const uint8_t *src,
                       uint8_t *dst, int top, int bottom)
{
    const CmLinearTap *rows = (const CmLinearTap *)(args->tables + plane->rows);
    LinearRow cache[2];
    for (int left = 0; left < plane->row_bytes; left += PIECE) {
        const CmLinearTap *columns = (const CmLinearTap *)(args->tables + plane->columns) + left;
        const int count = cm_min(PIECE, plane->row_bytes - left);
        cache[0].row = cache[1].row = -1;
        for (int y = top; y < bottom; y++)
            linear_down(linear_row(cache, columns, src, plane->src_pitch, rows[y].first, count),
                        linear_row(cache, columns, src, plane->src_pitch, rows[y].second, count),
                        rows[y], dst + (size_t)y * plane->dst_pitch + left, count);
    }
}

void cm_linear_twin(const void *untyped, int part, int parts)
{
    const CmLinearArgs *args = untyped;
    for (const CmScaleFrame *frame = args->frame; frame < args->frame + args->n_frames; frame++) {
        for (int p = 0; p < args->n_planes; p++) {
            const CmLinearPlane *plane = &args->plane[p];
            const int top = cm_part_start(plane->height, part, parts);
            const int bottom = cm_part_start(plane->height, part + 1, parts);
            if (!plane->neutral)
                scale_rows(args, plane, frame->src[p], frame->dst[p], top, bottom);
            else
                for (int y = top; y < bottom; y++)
                    memset(frame->dst[p] + (size_t)y * plane->dst_pitch, 128, plane->row_bytes);
        }
    }
}
