/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scale_filter and scale_gather in plain C: the walk over the tiles, the matrix and the stores. */
#include "scale/filter_avx2.h"

static CmTileMix mix_for(const CmFilterArgs *args, const CmFilterOutput *output,
                         const CmTileInput *inputs)
{
    CmTileMix mix = {.constant = output->constant, .max = args->dst_max, .shift = args->dst_shift};
    for (int i = 0; i < 4; i++) {
        if (output->weight[i] != 0) {
            mix.input[mix.n_terms] = &inputs[i];
            mix.weight[mix.n_terms++] = output->weight[i];
        }
    }
    return mix;
}

/* `terms` and `bytes` are constants, as are the sizes below. */
CM_INLINE void mix_terms(CmTileMix mix, int terms, int bytes, int row, int left,
                         uint8_t *restrict out, int count)
{
    for (int64_t x = 0; x < count; x++) {
        float level = mix.constant;
        for (int i = 0; i < terms; i++)
            level += mix.weight[i] * mix.input[i]->at[row][left + x];
        const int sample = cm_clamp((int)level, 0, mix.max);
        cm_store_sample(out + x * bytes, bytes, bytes == 1 ? sample : sample << mix.shift);
    }
}

CM_INLINE void mix_row(const CmTileMix *mix, int bytes, int row, int left, uint8_t *out, int count)
{
#if CM_AVX2_BUILT
    if (bytes == 1 && cm_cpu_has_avx2() && cm_filter_mix_avx2(mix, row, left, out, count))
        return;
#endif
    if (mix->n_terms == 0)
        mix_terms(*mix, 0, bytes, row, left, out, count);
    else if (mix->n_terms == 1)
        mix_terms(*mix, 1, bytes, row, left, out, count);
    else if (mix->n_terms == 2)
        mix_terms(*mix, 2, bytes, row, left, out, count);
    else if (mix->n_terms == 3)
        mix_terms(*mix, 3, bytes, row, left, out, count);
    else
        mix_terms(*mix, 4, bytes, row, left, out, count);
}

CM_INLINE void interleave(uint16_t samples[][CM_TILE_WIDTH], int channels, int bytes,
                          uint8_t *restrict out, int count)
{
    for (int64_t x = 0; x < count; x++)
        for (int c = 0; c < channels; c++)
            cm_store_sample(out + (x * channels + c) * bytes, bytes,
                            cm_load_sample((const uint8_t *)samples[c] + x * bytes, bytes));
}

typedef struct {
    const CmFilterArgs *args;
    const CmFilterPass *pass;
    CmRegularColumns regular[3]; /* of each source */
    CmTileMix mix[4];            /* of each output */
    CmTileInput inputs[4];
} Tiler;

/* A pass has a plane for each output, or one plane whose pixels its outputs fill. */
CM_INLINE void store_samples(const Tiler *tiler, const CmScaleFrame *frame, int bytes, CmRect tile,
                             int row, int left, int count)
{
    const CmFilterPass *pass = tiler->pass;
    const bool planar = pass->output[0].step == bytes;
    uint16_t samples[4][CM_TILE_WIDTH];
    uint8_t *out = NULL;
    for (int o = 0; o < pass->n_outputs; o++) {
        const CmFilterOutput *output = &pass->output[o];
        out = frame->dst[output->plane] + (size_t)(tile.y + row) * output->pitch +
              (size_t)(tile.x + left) * output->step;
        if ((planar || o == 0) && tile.y + row + CM_TILE_ROWS < pass->height)
            cm_tile_prefetch(out + (size_t)CM_TILE_ROWS * output->pitch, count * output->step);
        mix_row(&tiler->mix[o], bytes, row, left,
                planar ? out : (uint8_t *)samples[output->offset / bytes], count);
    }
    if (planar)
        return;
    if (pass->n_outputs == 2)
        interleave(samples, 2, bytes, out, count);
    else if (pass->n_outputs == 3)
        interleave(samples, 3, bytes, out, count);
    else if (pass->n_outputs == 4)
        interleave(samples, 4, bytes, out, count);
}

/* Writes the columns from `left` to `right` of one of the tile's rows. */
CM_VECTORISED static void store_run(const Tiler *tiler, const CmScaleFrame *frame, CmRect tile,
                                    int row, int left, int right)
{
    if (tiler->args->dst_bytes == 1)
        store_samples(tiler, frame, 1, tile, row, left, right - left);
    else
        store_samples(tiler, frame, 2, tile, row, left, right - left);
}

static void make_tile(Tiler *tiler, const CmScaleFrame *frame, CmRect tile)
{
    const CmFilterPass *pass = tiler->pass;
    for (int s = 0; s < pass->n_sources; s++) {
        const CmFilterSource *source = &pass->source[s];
        const uint8_t *src = frame->src[source->plane];
        CmTileInput *inputs = &tiler->inputs[source->first_input];
#if CM_AVX2_BUILT
        if (cm_cpu_has_avx2() && cm_filter_across_avx2(tiler->args, source, src, tile, inputs))
            continue;
#endif
        cm_filter_across(tiler->args, source, &tiler->regular[s], src, tile, inputs);
    }
    const CmRect *hole = &pass->hole;
    for (int row = 0; row < tile.height; row++) {
        if (cm_rect_contains(hole, hole->x, tile.y + row)) {
            store_run(tiler, frame, tile, row, 0, cm_clamp(hole->x - tile.x, 0, tile.width));
            store_run(tiler, frame, tile, row,
                      cm_clamp(hole->x + hole->width - tile.x, 0, tile.width), tile.width);
        } else {
            store_run(tiler, frame, tile, row, 0, tile.width);
        }
    }
}

static void run_pass(const CmFilterArgs *args, const CmFilterPass *pass, int part, int parts)
{
    Tiler tiler;
    tiler.args = args;
    tiler.pass = pass;
    for (int s = 0; s < pass->n_sources; s++)
        tiler.regular[s] = cm_filter_regular_columns(args, &pass->source[s]);
    for (int o = 0; o < pass->n_outputs; o++)
        tiler.mix[o] = mix_for(args, &pass->output[o], tiler.inputs);

    /* The parts share out the rows of tiles of all frames. */
    const int bands = cm_div_up(pass->height, CM_TILE_ROWS), all = bands * args->n_frames;
    const int end = cm_part_start(all, part + 1, parts);
    for (int band = cm_part_start(all, part, parts); band < end; band++) {
        const int top = band % bands * CM_TILE_ROWS;
        for (int left = 0; left < pass->width; left += CM_TILE_WIDTH)
            make_tile(&tiler, &args->frame[band / bands],
                      (CmRect){left, top, cm_min(CM_TILE_WIDTH, pass->width - left),
                               cm_min(CM_TILE_ROWS, pass->height - top)});
    }
}

void cm_filter_twin(const void *untyped, int part, int parts)
{
    const CmFilterArgs *args = untyped;
    for (const CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++)
        run_pass(args, pass, part, parts);
}
