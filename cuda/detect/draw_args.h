/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies frames, and paints on them the lines that bit planes of the analysis size hold. The kernel
 * and its twin both go through each plane of a frame in chunks, nearly all of which have no paint.
 */
#pragma once

#include "core/chunk.h"
#include "mask/bits.h"
#include "scale/frame.h"

#define CM_DRAW_BLOCK_X 32
#define CM_DRAW_BLOCK_Y 8

enum {
    CM_INK_WATCHED,
    CM_INK_IGNORED,
    CM_INK_BOX,
    CM_INKS,
};

typedef struct {
    int row_bytes, height, step;
    int x_shift, y_shift;
    int holds_nothing; /* the chroma of a grey format */
    uint32_t src_pitch, dst_pitch;
    uint8_t ink[CM_INKS][8]; /* `step` bytes each */
} CmDrawPlane;

typedef struct {
    int width, height;
    int analysis_width, analysis_height;
    const uint32_t *watched_outline, *ignored_outline;
    int n_planes;
    CmDrawPlane plane[CM_MAX_PLANES];
    int n_frames;
    CmScaleFrame frame[CM_MAX_BATCH];
    const uint32_t *box_outline[CM_MAX_BATCH];
} CmDrawArgs;

void cm_draw_twin(const void *args, int part, int parts);

/* The pixel of the analysis that has the centre of source pixel `at`. */
CM_INLINE int cm_to_analysis(int at, int source_size, int size)
{
    return (int)((uint32_t)((2 * at + 1) * size) / (uint32_t)(2 * source_size));
}

/* A sample that pixels share goes with the first of them. */
CM_INLINE int cm_draw_column(const CmDrawArgs *args, const CmDrawPlane *plane, int byte)
{
    return cm_to_analysis((int)((uint32_t)byte / (uint32_t)plane->step) << plane->x_shift,
                          args->width, args->analysis_width);
}

/* The bytes of a chunk, and the columns of the analysis that they lie in. */
typedef struct {
    const CmDrawPlane *plane;
    uint8_t *dst;
    int first, count;
    int left, right;
} CmDrawSpan;

CM_INLINE void cm_draw_paint(const CmDrawArgs *args, const CmDrawSpan *span, const uint32_t *line,
                             int ink)
{
    if (!cm_span_has_bit(line, span->left, span->right))
        return;
    for (int i = 0; i < span->count; i++)
        if (cm_bit_at(line, cm_draw_column(args, span->plane, span->first + i)))
            span->dst[i] = span->plane->ink[ink][(span->first + i) % span->plane->step];
}

/* The chunk from byte `first` of row `y` of plane `p`. */
CM_INLINE void cm_draw_chunk(const CmDrawArgs *args, int f, int p, int first, int y)
{
    const CmDrawPlane *plane = &args->plane[p];
    uint8_t *dst = args->frame[f].dst[p] + (size_t)y * plane->dst_pitch + first;
    const int count = cm_min(CM_CHUNK_BYTES, plane->row_bytes - first);
    if (plane->holds_nothing) {
        for (int i = 0; i < count; i++)
            dst[i] = 128;
        return;
    }

    const uint8_t *src = args->frame[f].src[p] + (size_t)y * plane->src_pitch + first;
    if (count == CM_CHUNK_BYTES && ((uintptr_t)src | (uintptr_t)dst) % CM_CHUNK_BYTES == 0)
        cm_store_chunk(dst, cm_load_chunk(src));
    else
        for (int i = 0; i < count; i++)
            dst[i] = src[i];

    const size_t row =
        (size_t)cm_to_analysis(y << plane->y_shift, args->height, args->analysis_height) *
        cm_row_words(args->analysis_width);
    const CmDrawSpan span = {plane,
                             dst,
                             first,
                             count,
                             cm_draw_column(args, plane, first),
                             cm_draw_column(args, plane, first + count - 1)};
    cm_draw_paint(args, &span, args->watched_outline + row, CM_INK_WATCHED);
    cm_draw_paint(args, &span, args->ignored_outline + row, CM_INK_IGNORED);
    cm_draw_paint(args, &span, args->box_outline[f] + row, CM_INK_BOX);
}
