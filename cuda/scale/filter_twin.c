/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scale_filter and scale_gather in plain C. Rows are worked on in pieces that fit on the stack. */
#include "scale/filter_args.h"

#include <string.h>

#define SOURCE_PIECE 2048 /* samples */
#define OUTPUT_PIECE 256  /* pixels */

/* The vertical step of output row `y`, for `count` samples from `src` on. */
CM_VECTORISED static void filter_down(const CmFilterArgs *args, const CmFilterSource *source,
                                      const uint8_t *src, int y, int32_t *restrict middle,
                                      int count)
{
    const CmFilterAxis rows = source->rows;
    const int32_t *weights = cm_filter_table(args, rows.weights) + y;
    src += (size_t)cm_filter_table(args, rows.starts)[y] * source->pitch;

    if (args->src_bytes == 1) {
        memset(middle, 0, count * sizeof *middle);
        for (int t = 0; t < rows.taps; t++, src += source->pitch, weights += rows.outputs) {
            const int16_t weight = (int16_t)*weights;
            for (int x = 0; x < count; x++)
                middle[x] += weight * src[x];
        }
        for (int x = 0; x < count; x++)
            middle[x] = cm_filter_middle(middle[x], rows.bits);
        return;
    }

    int64_t sum[SOURCE_PIECE];
    memset(sum, 0, count * sizeof *sum);
    for (int t = 0; t < rows.taps; t++, src += source->pitch, weights += rows.outputs)
        for (int x = 0; x < count; x++)
            sum[x] += (int64_t)*weights * ((const uint16_t *)src)[x];
    for (int x = 0; x < count; x++)
        middle[x] = cm_filter_middle_deep(sum[x]);
}

/* One source's inputs for `count` outputs from (left, y) on. */
CM_INLINE void filter_source(const CmFilterArgs *args, const CmFilterSource *source, int channels,
                             const uint8_t *src, int left, int y, int count, float inputs[][4])
{
    const CmFilterAxis columns = source->columns;
    const int32_t *starts = cm_filter_table(args, columns.starts) + left;
    const int32_t *weights = cm_filter_table(args, columns.weights) + left;
    const int last = starts[count - 1] + columns.taps;
    int32_t middle[SOURCE_PIECE] = {0};
    int held_from = 0, held_to = 0; /* the source pixels in `middle` */

    for (int x = 0; x < count; x++) {
        const int end = starts[x] + columns.taps;
        int64_t sum[4] = {0};
        for (int at = starts[x]; at < end;) {
            if (at < held_from || at >= held_to) {
                held_from = at;
                held_to = cm_min(at + SOURCE_PIECE / channels, last);
                filter_down(args, source, src + (size_t)at * channels * args->src_bytes, y, middle,
                            (held_to - at) * channels);
            }
            for (const int stop = cm_min(end, held_to); at < stop; at++) {
                const int64_t weight = weights[(size_t)(at - starts[x]) * columns.outputs + x];
                for (int c = 0; c < channels; c++)
                    sum[c] += weight * middle[(at - held_from) * channels + c];
            }
        }
        for (int c = 0; c < channels; c++)
            inputs[x][source->first_input + c] = cm_filter_result(sum[c]);
    }
}

static void filter_piece(const CmFilterArgs *args, const CmFilterPass *pass,
                         const CmScaleFrame *frame, int left, int y)
{
    const int count = cm_min(OUTPUT_PIECE, pass->width - left);
    float inputs[OUTPUT_PIECE][4] = {{0}};
    for (const CmFilterSource *source = pass->source; source < pass->source + pass->n_sources;
         source++) {
        const uint8_t *src = frame->src[source->plane];
        if (source->channels == 1)
            filter_source(args, source, 1, src, left, y, count, inputs);
        else if (source->channels == 2)
            filter_source(args, source, 2, src, left, y, count, inputs);
        else if (source->channels == 3)
            filter_source(args, source, 3, src, left, y, count, inputs);
        else
            filter_source(args, source, 4, src, left, y, count, inputs);
    }
    for (int x = 0; x < count; x++)
        if (!cm_rect_contains(&pass->hole, left + x, y))
            cm_filter_store(args, pass, frame, left + x, y, inputs[x]);
}

void cm_filter_twin(const void *untyped, int part, int parts)
{
    const CmFilterArgs *args = untyped;
    for (int f = 0; f < args->n_frames; f++) {
        for (const CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++) {
            const int bottom = cm_part_start(pass->height, part + 1, parts);
            for (int y = cm_part_start(pass->height, part, parts); y < bottom; y++)
                for (int left = 0; left < pass->width; left += OUTPUT_PIECE)
                    filter_piece(args, pass, &args->frame[f], left, y);
        }
    }
}
