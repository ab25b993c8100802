/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The horizontal step of the filter's twin.
 *
 * Each column has a window of its own, so vectors go down the rows of a tile, which is transposed
 * for that. The sums take under 53 bits, and so are exact in doubles. Where a picture keeps its
 * width the windows repeat, and vectors go along the rows. */
#include "scale/filter_twin.h"

#include <string.h>

#define ONE (1 << CM_FILTER_WEIGHT_BITS)

/* A weight of this many units takes a middle value to a result without rounding. */
#define QUARTER (1 << (CM_FILTER_WEIGHT_BITS + CM_FILTER_MIDDLE_BITS - CM_FILTER_RESULT_BITS))

/* Makes any result positive, so that truncation rounds it down. */
#define BIAS (1 << 29)

typedef struct {
    const CmFilterArgs *args;
    const CmFilterSource *source;
    const uint8_t *src;
    const int32_t *starts, *weights; /* of the columns */
    CmRect tile;
} Work;

/* Source pixels `from` to `to` of all the tile's rows, after the vertical step. */
typedef struct {
    int from, to;
    int32_t sample[CM_TILE_SPAN][CM_TILE_ROWS];
} Held;

/* Whether output x + period has the window of output x, one source pixel further on. */
static bool repeats(const CmFilterArgs *args, const CmFilterAxis *columns, int x, int period)
{
    const int32_t *start = cm_filter_table(args, columns->starts) + x;
    const int32_t *first = cm_filter_table(args, columns->weights) + x,
                  *second = first + columns->outputs;
    return start[period] == *start + 1 && first[period] == *first && second[period] == *second;
}

CmRegularColumns cm_filter_regular_columns(const CmFilterArgs *args, const CmFilterSource *source)
{
    const CmFilterAxis *columns = &source->columns;
    const int32_t *starts = cm_filter_table(args, columns->starts);
    const int32_t *weights = cm_filter_table(args, columns->weights);
    const int outputs = columns->outputs, middle = outputs / 2;
    if (columns->taps > 2 || outputs < 4)
        return (CmRegularColumns){0};

    const bool doubles = columns->taps == 2 || starts[middle + 1] != starts[middle - 1] + 2;
    const int period = doubles ? 2 : 1;
    int from = middle, to = middle + period;
    while (from > 0 && repeats(args, columns, from - 1, period))
        from--;
    while (to < outputs && repeats(args, columns, to - period, period))
        to++;

    CmRegularColumns regular = {.from = from, .to = to, .doubles = doubles};
    bool suits = to - from > outputs / 2 && (doubles || weights[from] == ONE);
    for (int phase = 0; phase < period; phase++) {
        for (int t = 0; t < 2; t++) {
            const int32_t weight = weights[t * outputs + from + phase];
            regular.quarters[phase][t] = weight / QUARTER;
            suits = suits && weight % QUARTER == 0;
        }
    }
    return suits ? regular : (CmRegularColumns){0};
}

CM_INLINE void filter_pixels_down(const Work *work, int row, int from, int to, int32_t *middle)
{
    const int channels = work->source->channels;
    cm_filter_down(work->args, work->source,
                   work->src + (size_t)from * channels * work->args->src_bytes, work->tile.y + row,
                   middle, (to - from) * channels);
}

CM_INLINE void copy_columns(const int32_t *middle, int64_t channels, float *restrict out, int count)
{
    for (int64_t x = 0; x < count; x++)
        out[x] = (float)(middle[x * channels] * 4);
}

/* `first` and `second` are the first samples of the two outputs of the first pair. */
CM_INLINE void double_columns(const CmRegularColumns *regular, const int32_t *first,
                              const int32_t *second, int64_t channels, float *restrict out,
                              int pairs)
{
    const int (*quarters)[2] = regular->quarters;
    for (int64_t i = 0; i < pairs; i++) {
        const int64_t at = i * channels, next = at + channels;
        out[2 * i] = (float)(quarters[0][0] * first[at] + quarters[0][1] * first[next]);
        out[2 * i + 1] = (float)(quarters[1][0] * second[at] + quarters[1][1] * second[next]);
    }
}

/* Outputs `left` to `right` of a row. `channels` is a constant. */
CM_INLINE void filter_along(const Work *work, const CmRegularColumns *regular, int channels,
                            int row, int left, int right, CmTileInput *inputs)
{
    const CmFilterAxis *columns = &work->source->columns;
    const int32_t *starts = work->starts;
    const int held = starts[left], end = starts[right - 1] + columns->taps;
    int32_t middle[CM_TILE_SPAN + 4];
    filter_pixels_down(work, row, held, end, middle);
    /* With one tap, double_columns() reads a pixel more and gives it no weight. */
    memset(middle + (size_t)(end - held) * channels, 0, channels * sizeof *middle);

    int from = cm_clamp(regular->from, left, right), to = cm_clamp(regular->to, left, right);
    if (regular->doubles && from < to) {
        from += (from - regular->from) % 2;
        to -= (to - from) % 2;
    }
    for (int c = 0; c < channels; c++) {
        float *out = inputs[c].at[row] + (from - work->tile.x);
        if (from < to) {
            const int32_t *first = middle + (size_t)(starts[from] - held) * channels + c;
            if (regular->doubles)
                double_columns(regular, first,
                               first + (size_t)(starts[from + 1] - starts[from]) * channels,
                               channels, out, (to - from) / 2);
            else
                copy_columns(first, channels, out, to - from);
        }
        for (int x = left == from ? to : left; x < right; x = x + 1 == from ? to : x + 1) {
            int64_t sum = 0;
            for (int t = 0; t < columns->taps; t++)
                sum += (int64_t)work->weights[t * columns->outputs + x] *
                       middle[(starts[x] - held + t) * channels + c];
            inputs[c].at[row][x - work->tile.x] = cm_filter_result(sum);
        }
    }
}

CM_VECTORISED static void filter_regular(const Work *work, const CmRegularColumns *regular,
                                         CmTileInput *inputs)
{
    const int channels = work->source->channels, end = work->tile.x + work->tile.width;
    for (int left = work->tile.x, right = 0; left < end; left = right) {
        right = end;
        while ((work->starts[right - 1] + work->source->columns.taps - work->starts[left]) *
                   channels >
               CM_TILE_SPAN)
            right = (left + right) / 2;
        for (int row = 0; row < work->tile.height; row++) {
            if (channels == 1)
                filter_along(work, regular, 1, row, left, right, inputs);
            else if (channels == 2)
                filter_along(work, regular, 2, row, left, right, inputs);
            else if (channels == 3)
                filter_along(work, regular, 3, row, left, right, inputs);
            else
                filter_along(work, regular, 4, row, left, right, inputs);
        }
    }
}

/* Takes in as many source pixels from `from` on as fit, up to `end`. */
CM_VECTORISED static void hold(const Work *work, int from, int end, Held *held)
{
    const int channels = work->source->channels;
    held->from = from;
    held->to = cm_min(from + CM_TILE_SPAN / channels, end);
    const int count = (held->to - from) * channels;
    int32_t middle[CM_TILE_ROWS][CM_TILE_SPAN];
    for (int row = 0; row < CM_TILE_ROWS; row++) {
        if (row < work->tile.height)
            filter_pixels_down(work, row, from, held->to, middle[row]);
        else
            memset(middle[row], 0, count * sizeof **middle);
    }
    for (int i = 0; i < count; i++)
        for (int row = 0; row < CM_TILE_ROWS; row++)
            held->sample[i][row] = middle[row][i];
}

/* Adds `count` taps, whose weights and samples lie a stride apart. */
CM_INLINE void add_taps(const int32_t *weights, size_t weight_stride, const int32_t *samples,
                        size_t sample_stride, int count, double *restrict sum)
{
    for (int t = 0; t < count; t++, weights += weight_stride, samples += sample_stride) {
        const double weight = *weights;
        for (int row = 0; row < CM_TILE_ROWS; row++)
            sum[row] += weight * samples[row];
    }
}

CM_INLINE void write_results(const double *sum, float *restrict results)
{
    for (int row = 0; row < CM_TILE_ROWS; row++)
        results[row] = (float)((int32_t)(sum[row] * (1.0 / QUARTER) + BIAS) - BIAS);
}

CM_INLINE void transpose_results(const float *results, CmTileInput *restrict input, int count)
{
    for (int x = 0; x < count; x++)
        for (int row = 0; row < CM_TILE_ROWS; row++)
            input->at[row][x] = results[x * CM_TILE_ROWS + row];
}

CM_VECTORISED static void filter_transposed(const Work *work, CmTileInput *inputs)
{
    const int32_t *starts = work->starts + work->tile.x, *weights = work->weights + work->tile.x;
    const size_t channels = work->source->channels, outputs = work->source->columns.outputs;
    const int taps = work->source->columns.taps, count = work->tile.width;
    const int last = starts[count - 1] + taps;
    float results[4][CM_TILE_WIDTH][CM_TILE_ROWS];
    Held held;
    held.from = held.to = 0;
    for (int x = 0; x < count; x++) {
        const int start = starts[x], end = start + taps;
        for (size_t c = 0; c < channels; c++) {
            double sum[CM_TILE_ROWS] = {0};
            for (int at = start; at < end; at = held.to) {
                if (at < held.from || end > held.to)
                    hold(work, at, last, &held);
                add_taps(weights + (at - start) * outputs + x, outputs,
                         held.sample[(at - held.from) * channels + c], channels * CM_TILE_ROWS,
                         cm_min(end, held.to) - at, sum);
            }
            write_results(sum, results[c][x]);
        }
    }
    for (size_t c = 0; c < channels; c++)
        transpose_results(*results[c], &inputs[c], count);
}

void cm_filter_across(const CmFilterArgs *args, const CmFilterSource *source,
                      const CmRegularColumns *regular, const uint8_t *src, CmRect tile,
                      CmTileInput *inputs)
{
    const Work work = {.args = args,
                       .source = source,
                       .src = src,
                       .starts = cm_filter_table(args, source->columns.starts),
                       .weights = cm_filter_table(args, source->columns.weights),
                       .tile = tile};
    if (regular->from < regular->to)
        filter_regular(&work, regular, inputs);
    else
        filter_transposed(&work, inputs);
}
