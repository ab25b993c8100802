/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale/matrix.h"

#include "scale/filter.h"

/* Warps begin at a sector of memory, so that no two load the same one. */
#define SECTOR_BYTES 32

/* The instructions that a tile takes beside its rounds, in rounds. */
#define TILE_COST 2
#define LOWEST_TILE 5

#define FEW_PIXELS (1 << 17)

typedef struct {
    CmTables *tables;
    int sample_bytes;
    CmFilterPass *pass;
    CmMatrixPass *matrix;
    CmError *error;
} Planner;

/* The source samples under some outputs. */
static CmSpan under(const CmTables *tables, const CmFilterAxis *axis, CmSpan outputs)
{
    if (outputs.count == 0)
        return outputs;
    const int32_t *starts = (const int32_t *)(tables->data + axis->starts) + outputs.first;
    return (CmSpan){starts[0], starts[outputs.count - 1] + axis->taps - starts[0]};
}

static int start_of(const CmTables *tables, const CmFilterAxis *axis, int output)
{
    return under(tables, axis, (CmSpan){output, 1}).first;
}

static CmSpan bytes_under(const Planner *planner, const CmFilterSource *source, int left)
{
    const int width = cm_min(planner->pass->block_width, planner->pass->width - left);
    const CmSpan pixels = under(planner->tables, &source->columns, (CmSpan){left, width});
    const int step = source->channels * planner->sample_bytes;
    const int lead = pixels.first * step % SECTOR_BYTES;
    return (CmSpan){pixels.first * step - lead, pixels.count * step + lead};
}

/* The pixels of a group of the tile at `left`, which are none past the picture's edge. */
static CmSpan group_at(const CmFilterPass *pass, int left, int group)
{
    const int first = left + group * CM_MATRIX_GROUP;
    const int end = cm_min(left + pass->block_width, pass->width);
    return (CmSpan){first, cm_clamp(end - first, 0, CM_MATRIX_GROUP)};
}

static int steps_under(const CmTables *tables, const CmFilterAxis *axis, CmSpan pixels)
{
    return cm_div_up(under(tables, axis, pixels).count, CM_MATRIX_STEP);
}

/* Shares a block's warps and its room for weights among the sources, if they are enough. */
static bool share_block(const Planner *planner)
{
    const CmFilterPass *pass = planner->pass;
    CmMatrixPass *matrix = planner->matrix;
    matrix->groups = cm_div_up(pass->block_width, CM_MATRIX_GROUP);
    matrix->steps = 0;
    int warps = 0;
    for (int s = 0; s < pass->n_sources; s++) {
        const CmFilterSource *from = &pass->source[s];
        int bytes = 0, steps = 0;
        for (int left = 0; left < pass->width; left += pass->block_width) {
            bytes = cm_max(bytes, bytes_under(planner, from, left).count);
            for (int g = 0; g < matrix->groups; g++)
                steps = cm_max(
                    steps, steps_under(planner->tables, &from->columns, group_at(pass, left, g)));
        }
        matrix->source[s] =
            (CmMatrixSource){.first_warp = warps, .steps = steps, .first_step = matrix->steps};
        warps += cm_div_up(bytes, CM_MATRIX_WARP_BYTES);
        matrix->steps += matrix->groups * steps;
    }
    return warps <= CM_MATRIX_WARPS && matrix->steps <= CM_MATRIX_MOST_STEPS;
}

/* Tiles of one width, as few as fit. Narrow ones would overlap too much, and leave warps idle. */
static bool choose_width(const Planner *planner)
{
    CmFilterPass *pass = planner->pass;
    int tiles = cm_div_up(pass->source[0].row_bytes, CM_MATRIX_WARPS * CM_MATRIX_WARP_BYTES);
    for (;; tiles = cm_div_up(pass->width, pass->block_width - 1)) {
        pass->block_width = cm_div_up(pass->width, tiles);
        if (pass->block_width < CM_MATRIX_GROUP)
            return false;
        if (share_block(planner))
            return true;
    }
}

/* A tile's rows, which are none past the picture's edge. */
static CmSpan tile_at(const CmFilterPass *pass, int height, int tile)
{
    return (CmSpan){tile * height, cm_clamp(pass->height - tile * height, 0, height)};
}

static int rounds_for(const Planner *planner, int height)
{
    const CmFilterPass *pass = planner->pass;
    int rows = 0;
    for (int tile = 0; tile * height < pass->height; tile++)
        for (int s = 0; s < pass->n_sources; s++)
            rows = cm_max(
                rows,
                under(planner->tables, &pass->source[s].rows, tile_at(pass, height, tile)).count);
    return cm_div_up(rows, CM_MATRIX_ROUND_ROWS);
}

/* A lower tile may save a round that would be nearly empty. */
static void choose_height(const Planner *planner)
{
    for (int height = CM_MATRIX_ROWS, least = INT32_MAX; height >= LOWEST_TILE; height--) {
        const int rounds = rounds_for(planner, height);
        const int cost = cm_div_up(planner->pass->height, height) * (rounds + TILE_COST);
        if (cost < least) {
            least = cost;
            planner->matrix->tile_height = height;
            planner->matrix->rounds = rounds;
        }
    }
}

static bool add_table(const Planner *planner, size_t count, size_t size, uint32_t *offset)
{
    return cm_tables_add(planner->tables, count * size, offset, planner->error) != NULL;
}

static int weight_of(const CmTables *tables, const CmFilterAxis *axis, int output, int tap)
{
    return ((const int32_t *)(tables->data + axis->weights))[(size_t)tap * axis->outputs + output];
}

/* Of output row `g` of a tile, for the tile's source row `row`. */
static void put_down_weight(CmWeightMatrix *tile, int sample_bytes, int g, int row, int weight)
{
    const int round = row / CM_MATRIX_ROUND_ROWS, lane = 4 * g + row % 4;
    const int place = row % CM_MATRIX_ROUND_ROWS / 4;
    if (sample_bytes == 1) {
        uint8_t *bytes = (uint8_t *)tile[round].lane[lane];
        bytes[place] = (uint8_t)weight;
        bytes[place + 8] = (uint8_t)(weight >> 8);
    } else {
        tile[2 * round + place / 4].lane[lane][place % 4] = cm_signed_digits(weight);
    }
}

static bool add_rows(const Planner *planner, const CmFilterAxis *axis, CmMatrixSource *source)
{
    const CmMatrixPass *matrix = planner->matrix;
    const CmTables *tables = planner->tables;
    const size_t in_tile = (size_t)matrix->rounds * planner->sample_bytes;
    const int tiles =
        cm_div_up(planner->pass->height, planner->pass->block_height) * matrix->tiles_in_block;
    if (!add_table(planner, tiles, sizeof(CmSpan), &source->rows) ||
        !add_table(planner, tiles * in_tile, sizeof(CmWeightMatrix), &source->down))
        return false;

    CmSpan *spans = (CmSpan *)(tables->data + source->rows);
    CmWeightMatrix *weights = (CmWeightMatrix *)(tables->data + source->down);
    for (int tile = 0; tile < tiles; tile++, weights += in_tile) {
        const CmSpan rows = tile_at(planner->pass, matrix->tile_height, tile);
        spans[tile] = under(tables, axis, rows);
        for (int g = 0; g < rows.count; g++) {
            const int start = start_of(tables, axis, rows.first + g) - spans[tile].first;
            for (int t = 0; t < axis->taps; t++)
                put_down_weight(weights, planner->sample_bytes, g, start + t,
                                weight_of(tables, axis, rows.first + g, t));
        }
    }
    return true;
}

static void put_group(const CmTables *tables, const CmFilterAxis *axis, CmSpan pixels,
                      CmWeightMatrix *steps)
{
    const int first = start_of(tables, axis, pixels.first);
    for (int g = 0; g < pixels.count; g++) {
        const int start = start_of(tables, axis, pixels.first + g) - first;
        for (int t = 0; t < axis->taps; t++) {
            const unsigned at = start + t;
            steps[at / CM_MATRIX_STEP].lane[4 * g + at % 8 / 2][at % 2 + at / 8 % 2 * 2] =
                cm_signed_digits(weight_of(tables, axis, pixels.first + g, t));
        }
    }
}

/* Of source `s`, for the column of tiles `tile`. */
static void put_columns(const Planner *planner, int s, int tile)
{
    const CmTables *tables = planner->tables;
    const CmFilterPass *pass = planner->pass;
    const CmMatrixPass *matrix = planner->matrix;
    const CmFilterSource *from = &pass->source[s];
    const CmMatrixSource *source = &matrix->source[s];
    const int left = tile * pass->block_width;
    const CmSpan bytes = bytes_under(planner, from, left);
    ((CmSpan *)(tables->data + source->bytes))[tile] = bytes;

    const int origin =
        (source->first_warp * CM_MATRIX_WARP_BYTES - bytes.first) / planner->sample_bytes;
    CmSpan *windows = (CmSpan *)(tables->data + matrix->windows);
    CmWeightMatrix *weights = (CmWeightMatrix *)(tables->data + matrix->across);
    for (int g = 0; g < matrix->groups && group_at(pass, left, g).count > 0; g++) {
        const CmSpan pixels = group_at(pass, left, g);
        const int first = start_of(tables, &from->columns, pixels.first);
        windows[(tile * pass->n_sources + s) * matrix->groups + g] =
            (CmSpan){origin + first * from->channels, steps_under(tables, &from->columns, pixels)};
        put_group(tables, &from->columns, pixels,
                  &weights[tile * matrix->steps + source->first_step + g * source->steps]);
    }
}

static bool add_tables(const Planner *planner)
{
    const CmFilterPass *pass = planner->pass;
    CmMatrixPass *matrix = planner->matrix;
    const size_t tiles = cm_div_up(pass->width, pass->block_width);
    if (!add_table(planner, tiles * pass->n_sources * matrix->groups, sizeof(CmSpan),
                   &matrix->windows) ||
        !add_table(planner, tiles * matrix->steps, sizeof(CmWeightMatrix), &matrix->across))
        return false;
    for (int s = 0; s < pass->n_sources; s++) {
        if (!add_rows(planner, &pass->source[s].rows, &matrix->source[s]) ||
            !add_table(planner, tiles, sizeof(CmSpan), &matrix->source[s].bytes))
            return false;
        for (int tile = 0; tile < (int)tiles; tile++)
            put_columns(planner, s, tile);
    }
    return true;
}

/* This kernel takes longer to start, and loads every source row once. scale_filter loads a row for
 * each window that it is in, and does less for each output that is deep or converted. But few
 * outputs give it too few blocks. */
static bool is_faster(const CmScaleJob *job, const CmFilterArgs *args)
{
    const CmFilterSource *source = &args->pass[0].source[0];
    const double across = (double)job->in.width / job->out.width;
    const double down = (double)job->in.height / job->out.height;
    const double windows_of_a_row = source->rows.taps / down;
    const bool light = (args->src_bytes == 1 && args->pass[0].direct_weight != 0) ||
                       job->out.width * job->out.height <= FEW_PIXELS;
    if (across < 1 || down < 1)
        return false;
    if (light)
        return (across >= 3 || source->columns.taps >= 7) && windows_of_a_row >= 0.8;
    return source->columns.taps >= 8 && windows_of_a_row >= 1.8;
}

static bool suits(const CmScaleJob *job, const CmFilterArgs *args)
{
    for (const CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++) {
        if (pass->n_sources == 0)
            return false;
        for (int s = 0; s < pass->n_sources; s++)
            if (pass->source[s].row_bytes % CM_FILTER_THREAD_BYTES != 0)
                return false;
    }
    return is_faster(job, args);
}

/* As many tiles in a block as make the grid one wave: a block loads its next tile while it works on
 * this one, and those of a last, partial wave would leave the memory idle. */
static CmLaunch lay_out(const CmScaleJob *job, CmMatrixArgs *args)
{
    CmFilterArgs *filter = &args->filter;
    const CmKernelId kernel =
        filter->src_bytes > 1 ? CM_KERNEL_scale_matrix_deep : CM_KERNEL_scale_matrix;
    for (int tiles = 1;; tiles++) {
        int blocks = 0;
        for (int p = 0; p < filter->n_passes; p++) {
            CmFilterPass *pass = &filter->pass[p];
            args->pass[p].tiles_in_block = tiles;
            pass->block_height = tiles * args->pass[p].tile_height;
            blocks += cm_div_up(pass->width, pass->block_width) *
                      cm_div_up(pass->height, pass->block_height);
        }
        if (blocks <= job->multiprocessors * CM_MATRIX_BLOCKS || tiles == CM_MATRIX_MOST_TILES)
            return cm_filter_grid(filter, kernel, 32, CM_MATRIX_WARPS);
    }
}

bool cm_matrix_plan(const CmScaleJob *job, const CmFilterArgs *filter, CmTables *tables,
                    CmMatrixArgs *args, CmLaunch *launch, CmError *error)
{
    *args = (CmMatrixArgs){.filter = *filter};
    if (!suits(job, filter))
        return true;
    Planner planners[CM_COUNT(args->pass)];
    for (int p = 0; p < filter->n_passes; p++) {
        planners[p] =
            (Planner){tables, filter->src_bytes, &args->filter.pass[p], &args->pass[p], error};
        if (!choose_width(&planners[p]))
            return true;
        choose_height(&planners[p]);
    }
    *launch = lay_out(job, args);
    for (int p = 0; p < filter->n_passes; p++)
        if (!add_tables(&planners[p]))
            return false;
    return true;
}

bool cm_matrix_reaches(const CmFilterArgs *args)
{
    uintptr_t bits = 0;
    for (const CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++)
        for (int s = 0; s < pass->n_sources; s++)
            for (int f = 0; f < args->n_frames; f++)
                bits |=
                    (uintptr_t)args->frame[f].src[pass->source[s].plane] | pass->source[s].pitch;
    return bits % CM_FILTER_THREAD_BYTES == 0;
}
