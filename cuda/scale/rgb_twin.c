/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scale_rgb in plain C. `bytes` is a constant, which gives each size of pixel loops of its own. */
#include "scale/rgb_args.h"

#include <string.h>

/* The pixels of an output row that are worked on at once. */
#define PIECE 512

typedef struct {
    const CmRgbTap *columns;
    CmRgbTap row;
    const uint8_t *upper, *lower;
    uint8_t *out;
    int count;
} Piece;

CM_INLINE void nearest(Piece piece, size_t bytes)
{
    for (int x = 0; x < piece.count; x++)
        memcpy(piece.out + x * bytes, piece.upper + piece.columns[x].first * bytes, bytes);
}

/* The four samples around each output sample, and the weights across. */
typedef struct {
    uint8_t corner[4][PIECE * 4];
    uint32_t weights[PIECE * 4];
} Gathered;

/* Copies `length` samples of each source pixel. Any beyond `bytes` are overwritten by the next. */
CM_INLINE void gather(Piece piece, size_t x, size_t bytes, size_t length, Gathered *to)
{
    const CmRgbTap column = piece.columns[x];
    memcpy(to->corner[0] + x * bytes, piece.upper + column.first * bytes, length);
    memcpy(to->corner[1] + x * bytes, piece.upper + column.second * bytes, length);
    memcpy(to->corner[2] + x * bytes, piece.lower + column.first * bytes, length);
    memcpy(to->corner[3] + x * bytes, piece.lower + column.second * bytes, length);
    for (size_t c = 0; c < length; c++)
        to->weights[x * bytes + c] = column.weights;
}

/* Gathers first, so that the arithmetic runs over plain rows, in vectors. Whole words are the
 * quickest to copy, and stay inside the row up to its last pixel. */
CM_INLINE void bilinear(Piece piece, size_t bytes)
{
    Gathered in;
    const int last = piece.columns[piece.count - 1].second;
    for (int x = 0; x < piece.count; x++) {
        if (piece.columns[x].second < last)
            gather(piece, x, bytes, 4, &in);
        else
            gather(piece, x, bytes, bytes, &in);
    }
    for (size_t i = 0; i < piece.count * bytes; i++) {
        const uint16_t first = (uint16_t)in.weights[i], second = in.weights[i] >> 16;
        piece.out[i] =
            cm_linear_down(cm_linear_across(in.corner[0][i], in.corner[1][i], first, second),
                           cm_linear_across(in.corner[2][i], in.corner[3][i], first, second),
                           (uint16_t)piece.row.weights, piece.row.weights >> 16);
    }
}

CM_INLINE void bilinear_deep(Piece piece)
{
    const uint16_t *upper = (const uint16_t *)piece.upper, *lower = (const uint16_t *)piece.lower;
    uint16_t *out = (uint16_t *)piece.out;
    for (int x = 0; x < piece.count; x++) {
        const CmRgbTap column = piece.columns[x];
        const int left = 4 * column.first, right = 4 * column.second;
        for (int c = 0; c < 4; c++)
            *out++ = cm_rgb_deep(upper[left + c], upper[right + c], lower[left + c],
                                 lower[right + c], column, piece.row);
    }
}

CM_INLINE void scale_pixels(Piece piece, int taps, size_t bytes)
{
    if (taps == 1)
        nearest(piece, bytes);
    else if (bytes == 8)
        bilinear_deep(piece);
    else
        bilinear(piece, bytes);
}

CM_VECTORISED static void scale_row(const CmRgbArgs *args, const CmRgbFrame *frame, size_t y)
{
    const CmRgbTap row = ((const CmRgbTap *)(args->tables + args->rows))[y];
    for (int left = 0; left < args->width; left += PIECE) {
        const Piece piece = {
            .columns = (const CmRgbTap *)(args->tables + args->columns) + left,
            .row = row,
            .upper = frame->src + (size_t)row.first * args->src_pitch,
            .lower = frame->src + (size_t)row.second * args->src_pitch,
            .out = frame->dst + y * args->dst_pitch + (size_t)left * args->pixel_bytes,
            .count = cm_min(PIECE, args->width - left),
        };
        if (args->pixel_bytes == 3)
            scale_pixels(piece, args->taps, 3);
        else if (args->pixel_bytes == 4)
            scale_pixels(piece, args->taps, 4);
        else
            scale_pixels(piece, args->taps, 8);
    }
}

void cm_rgb_twin(const void *untyped, int part, int parts)
{
    const CmRgbArgs *args = untyped;
    const int end = cm_part_start(args->height, part + 1, parts);
    for (const CmRgbFrame *frame = args->frame; frame < args->frame + args->n_frames; frame++)
        for (int y = cm_part_start(args->height, part, parts); y < end; y++)
            scale_row(args, frame, y);
}
