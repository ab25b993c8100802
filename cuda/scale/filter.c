/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale/filter.h"

#include <stdlib.h>

/* Of blocks, in a grid that is worth making one wave of. */
#define FEWEST_WAVES 3
#define MOST_WAVES 8

/* From one window to the next, for scale_rgba64_sparse to be faster. */
#define SPARSE_BYTES 48

/* The axes whose tables exist. Planes of one size share them. */
typedef struct {
    int count;
    struct {
        CmAxis axis;
        bool short_weights;
        CmFilterAxis planned;
    } known[12];
} Axes;

/* Every output's window in floating point, `stride` weights apart. One allocation, at `weights`. */
typedef struct {
    CmAxis axis;
    int *starts, *counts;
    double *weights;
    int stride, taps;
} Windows;

typedef struct {
    const CmScaleJob *job;
    CmTables *tables;
    Axes axes;
    Windows windows; /* of the latest axis; a square picture needs them twice */
    CmError *error;
} Planner;

static bool same_axis(const CmAxis *a, const CmAxis *b)
{
    return a->filter == b->filter && a->src_size == b->src_size && a->dst_size == b->dst_size &&
           a->ratio == b->ratio && a->phase == b->phase && a->corner == b->corner;
}

static bool find_windows(const CmAxis *axis, Windows *windows, CmError *error)
{
    if (windows->weights && same_axis(axis, &windows->axis))
        return true;
    const size_t outputs = axis->dst_size;
    const int stride = cm_axis_max_taps(axis);
    const size_t bytes = outputs * (stride * sizeof(double) + 2 * sizeof(int));
    free(windows->weights);
    *windows = (Windows){.axis = *axis, .weights = malloc(bytes), .stride = stride};
    if (!windows->weights) {
        cm_fail_memory(error, "host memory", bytes);
        return false;
    }
    windows->starts = (int *)(windows->weights + outputs * stride);
    windows->counts = windows->starts + outputs;

    for (int i = 0; i < axis->dst_size; i++) {
        double *weights = windows->weights + (size_t)i * windows->stride;
        windows->counts[i] = cm_axis_window(axis, i, &windows->starts[i], weights);
    }
    /* A window that was trimmed to its centre may start after the next one does. */
    for (int i = axis->dst_size - 1, earliest = axis->src_size; i >= 0; i--) {
        earliest = cm_min(earliest, windows->starts[i]);
        windows->taps = cm_max(windows->taps, windows->starts[i] + windows->counts[i] - earliest);
    }
    return true;
}

/* The most fraction bits with which all weights fit 16 bits. */
static int short_weight_bits(const CmAxis *axis, const Windows *windows)
{
    int bits = CM_FILTER_WEIGHT_BITS;
    for (int i = 0; i < axis->dst_size; i++)
        for (int t = 0; t < windows->counts[i]; t++)
            while (windows->weights[(size_t)i * windows->stride + t] * (1 << bits) > INT16_MAX - 1)
                bits--;
    return bits;
}

static void write_tables(const CmAxis *axis, const Windows *windows, const CmFilterAxis *planned,
                         uint8_t *tables)
{
    int32_t *starts = (int32_t *)(tables + planned->starts);
    int32_t *weights = (int32_t *)(tables + planned->weights);
    const size_t outputs = axis->dst_size;
    const double one = 1 << planned->bits;
    for (int i = axis->dst_size - 1, start = axis->src_size - planned->taps; i >= 0; i--) {
        starts[i] = start = cm_min(start, windows->starts[i]);
        /* Rounding the running sum makes the weights add up exactly, so flat stays flat. */
        const double *from = windows->weights + (size_t)i * windows->stride;
        int32_t *to = weights + (size_t)(windows->starts[i] - start) * outputs + i;
        double running = 0;
        int32_t given = 0;
        for (int t = 0, count = windows->counts[i]; t < count; t++) {
            running += from[t];
            const int32_t due = (int32_t)(running * one + copysign(0.5, running));
            to[t * outputs] = due - given;
            given = due;
        }
    }
}

static bool add_axis(Planner *planner, const CmAxis *axis, bool short_weights,
                     CmFilterAxis *planned)
{
    Windows *windows = &planner->windows;
    if (!find_windows(axis, windows, planner->error))
        return false;
    const int bits = short_weights ? short_weight_bits(axis, windows) : CM_FILTER_WEIGHT_BITS;
    *planned = (CmFilterAxis){.outputs = axis->dst_size, .taps = windows->taps, .bits = bits};
    const size_t row = axis->dst_size * sizeof(int32_t);
    if (!cm_tables_add(planner->tables, row, &planned->starts, planner->error) ||
        !cm_tables_add(planner->tables, row * (windows->taps + CM_FILTER_SPARE_TAPS),
                       &planned->weights, planner->error))
        return false;
    write_tables(axis, windows, planned, planner->tables->data);
    return true;
}

static bool plan_axis(Planner *planner, CmAxis axis, bool short_weights, CmFilterAxis *planned)
{
    Axes *axes = &planner->axes;
    for (int i = 0; i < axes->count; i++) {
        if (same_axis(&axes->known[i].axis, &axis) &&
            axes->known[i].short_weights == short_weights) {
            *planned = axes->known[i].planned;
            return true;
        }
    }
    if (!add_axis(planner, &axis, short_weights, planned))
        return false;
    axes->known[axes->count].axis = axis;
    axes->known[axes->count].short_weights = short_weights;
    axes->known[axes->count++].planned = *planned;
    return true;
}

/* Starts the argument with a pass for each grid of `out`. */
static void plan_outputs(const CmLayout *out, CmFilterArgs *args)
{
    const CmFormat *format = out->format;
    *args = (CmFilterArgs){.src_bytes = 1,
                           .dst_bytes = cm_sample_bytes(format),
                           .dst_max = (1 << format->depth) - 1,
                           .dst_shift = format->shift};
    for (const CmComponent *c = format->component; c < format->component + format->n_components;
         c++) {
        CmFilterPass *pass = &args->pass[c->x_shift];
        args->n_passes = cm_max(args->n_passes, c->x_shift + 1);
        pass->width = cm_div_up(out->width, 1 << c->x_shift);
        pass->height = cm_div_up(out->height, 1 << c->y_shift);
        pass->output[pass->n_outputs++] =
            (CmFilterOutput){.plane = c->plane, .offset = c->offset, .step = c->step};
    }
}

/* The first output component of a pass is its number: luma or red, and then U. */
static bool needs_plane(const CmFilterPass *pass, int first_output, const CmFormat *in, int plane,
                        const CmColorMatrix *matrix)
{
    for (int o = 0; o < pass->n_outputs; o++)
        for (int c = 0; c < in->n_components; c++)
            if (in->component[c].plane == plane && matrix->at[first_output + o][c] != 0)
                return true;
    return false;
}

static bool add_source(Planner *planner, CmFilterPass *pass, int first_output, int plane,
                       const CmColorMatrix *matrix)
{
    const CmScaleJob *job = planner->job;
    const CmFormat *in = job->in.format;
    const int bytes = cm_sample_bytes(in), first_input = pass->n_inputs;
    const CmComponent *from = in->component;
    for (int c = 0; c < in->n_components; c++) {
        if (in->component[c].plane != plane)
            continue;
        from = &in->component[c];
        const int input = first_input + from->offset / bytes;
        pass->n_inputs++;
        for (int o = 0; o < pass->n_outputs; o++)
            pass->output[o].weight[input] =
                (float)(matrix->at[first_output + o][c] / (1 << CM_FILTER_RESULT_BITS));
    }

    const CmComponent *to = &job->out.format->component[first_output];
    const CmAxis across = cm_job_axis(job, from, to, true);
    CmFilterSource *source = &pass->source[pass->n_sources++];
    *source = (CmFilterSource){.plane = plane,
                               .row_bytes = across.src_size * from->step,
                               .channels = from->step / bytes,
                               .first_input = first_input};
    return plan_axis(planner, across, false, &source->columns) &&
           plan_axis(planner, cm_job_axis(job, from, to, false), bytes == 1, &source->rows);
}

static float direct_weight(const CmFilterArgs *args, const CmFilterPass *pass)
{
    const CmFilterOutput *first = &pass->output[0];
    if (pass->n_sources != 1 || pass->n_outputs != pass->n_inputs ||
        args->src_bytes != args->dst_bytes)
        return 0;
    const float weight = first->weight[first->offset / args->dst_bytes % 4];
    for (const CmFilterOutput *output = first; output < first + pass->n_outputs; output++) {
        if (output->plane != first->plane || output->step != pass->n_inputs * args->dst_bytes ||
            output->constant != first->constant)
            return 0;
        for (int i = 0; i < 4; i++)
            if (output->weight[i] != (i * args->dst_bytes == output->offset ? weight : 0))
                return 0;
    }
    return weight;
}

static int longest_window(const CmFilterArgs *args)
{
    int taps = 0;
    for (const CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++)
        for (int s = 0; s < pass->n_sources; s++)
            taps = cm_max(taps, cm_max(pass->source[s].columns.taps, pass->source[s].rows.taps));
    return taps;
}

/* The most bytes of a source row that a tile of `width` outputs reads, from an aligned start. */
static int widest_span(const CmFilterPass *pass, const CmTables *tables, int bytes, int width)
{
    int span = 0;
    for (const CmFilterSource *source = pass->source; source < pass->source + pass->n_sources;
         source++) {
        const int32_t *starts = (const int32_t *)(tables->data + source->columns.starts);
        for (int left = 0; left < pass->width; left += width) {
            const int end = starts[cm_min(left + width, pass->width) - 1] + source->columns.taps;
            span = cm_max(span, (end - starts[left]) * source->channels * bytes);
        }
    }
    return span + CM_FILTER_THREAD_BYTES - 1;
}

static void choose_tile(CmFilterPass *pass, const CmTables *tables, int bytes)
{
    /* A width of 1 always works: the kernel then takes a longer window in several rounds. */
    int width = CM_FILTER_THREADS;
    while (width > 1 && widest_span(pass, tables, bytes, width) > CM_FILTER_SPAN)
        width--;
    const int even = cm_div_up(pass->width, cm_div_up(pass->width, width));
    pass->block_width = widest_span(pass, tables, bytes, even) <= CM_FILTER_SPAN ? even : width;
    pass->block_height = CM_FILTER_ROWS;

    const int span = widest_span(pass, tables, bytes, pass->block_width);
    pass->row_threads = CM_FILTER_THREADS;
    while (pass->row_threads > 32 && span <= pass->row_threads / 2 * CM_FILTER_THREAD_BYTES)
        pass->row_threads /= 2;
}

CmLaunch cm_filter_grid(CmFilterArgs *args, CmKernelId kernel, int block_x, int block_y)
{
    CmLaunch launch = {.kernel = kernel, .grid = {1}, .block = {block_x, block_y}};
    for (CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++) {
        pass->first_block_row = launch.grid[1];
        launch.grid[0] = cm_max(launch.grid[0], cm_div_up(pass->width, pass->block_width));
        launch.grid[1] += cm_div_up(pass->height, pass->block_height);
    }
    return launch;
}

/* Blocks that read much take long, and those of a last, partial wave leave the memory idle. So a
 * grid of a few waves becomes one wave, of blocks that make several tiles each. Not so for filters
 * that read each row many times: they need blocks close together, which share rows in the cache. */
static CmLaunch lay_out_filter(const CmScaleJob *job, CmFilterArgs *args)
{
    const bool deep = args->src_bytes > 1;
    const CmKernelId kernel = deep ? CM_KERNEL_scale_filter_deep : CM_KERNEL_scale_filter;
    const CmLaunch single = cm_filter_grid(args, kernel, CM_FILTER_THREADS, 1);
    const int wave = job->multiprocessors * (deep ? CM_FILTER_DEEP_BLOCKS : CM_FILTER_BLOCKS);
    const int waves = cm_div_up(single.grid[1], cm_max(wave / single.grid[0], 1));
    const bool rereads = job->filter == CM_WIDE_CUBIC || job->filter == CM_WIDE_LANCZOS3;
    if (rereads || waves < FEWEST_WAVES || waves > MOST_WAVES)
        return single;
    for (int p = 0; p < args->n_passes; p++)
        args->pass[p].block_height *= waves;
    return cm_filter_grid(args, kernel, CM_FILTER_THREADS, 1);
}

static CmLaunch lay_out_gather(CmFilterArgs *args)
{
    for (int p = 0; p < args->n_passes; p++) {
        args->pass[p].block_width = CM_GATHER_BLOCK_X;
        args->pass[p].block_height = CM_GATHER_BLOCK_Y;
    }
    static const CmKernelId kernels[2][2] = {
        {CM_KERNEL_scale_gather2, CM_KERNEL_scale_gather2_deep},
        {CM_KERNEL_scale_gather4, CM_KERNEL_scale_gather4_deep}};
    return cm_filter_grid(args, kernels[longest_window(args) > 2][args->src_bytes - 1],
                          CM_GATHER_BLOCK_X, CM_GATHER_BLOCK_Y);
}

/* Returns whether one of the kernels for pixels of four 16-bit channels suits. */
static bool lay_out_rgba64(CmFilterArgs *args, CmLaunch *launch)
{
    CmFilterPass *pass = &args->pass[0];
    const CmFilterSource *source = &pass->source[0];
    if (pass->direct_weight == 0 || args->src_bytes != 2 || source->channels != 4)
        return false;
    const int columns = source->columns.taps, rows = source->rows.taps;
    const bool sparse = columns == CM_GATHER_TAPS && rows <= CM_GATHER_TAPS &&
                        source->row_bytes / pass->width >= SPARSE_BYTES;
    const bool is_long = columns > CM_GATHER_TAPS && columns <= CM_LONG_COLUMNS &&
                         rows >= CM_LONG_FEWEST_ROWS && rows <= CM_LONG_ROWS;
    if (!sparse && !is_long)
        return false;
    pass->block_width = CM_GATHER_BLOCK_X / (sparse ? CM_GATHER_TAPS : 1);
    pass->block_height = CM_GATHER_BLOCK_Y;
    *launch =
        cm_filter_grid(args, sparse ? CM_KERNEL_scale_rgba64_sparse : CM_KERNEL_scale_rgba64_long,
                       CM_GATHER_BLOCK_X, CM_GATHER_BLOCK_Y);
    return true;
}

bool cm_filter_plan(const CmScaleJob *job, CmTables *tables, CmFilterArgs *args, CmLaunch *launch,
                    CmError *error)
{
    Planner planner = {.job = job, .tables = tables, .error = error};
    const CmFormat *in = job->in.format;
    const CmColorMatrix matrix = cm_color_matrix(&job->in, &job->out);
    plan_outputs(&job->out, args);
    args->src_bytes = cm_sample_bytes(in);

    bool planned = true;
    for (int p = 0; p < args->n_passes; p++) {
        CmFilterPass *pass = &args->pass[p];
        /* The half makes the kernels' truncation round. */
        for (int o = 0; o < pass->n_outputs; o++)
            pass->output[o].constant = (float)(matrix.at[p + o][4] + 0.5);
        for (int plane = 0; planned && plane < in->n_planes; plane++)
            if (needs_plane(pass, p, in, plane, &matrix))
                planned = add_source(&planner, pass, p, plane, &matrix);
        pass->direct_weight = direct_weight(args, pass);
    }
    free(planner.windows.weights);
    if (!planned)
        return false;

    if (lay_out_rgba64(args, launch))
        return true;
    if (longest_window(args) <= CM_GATHER_TAPS) {
        *launch = lay_out_gather(args);
        return true;
    }
    for (int p = 0; p < args->n_passes; p++)
        choose_tile(&args->pass[p], tables, args->src_bytes);
    *launch = lay_out_filter(job, args);
    return true;
}

void cm_border_plan(const CmLayout *out, const CmRect *hole, uint32_t color, CmFilterArgs *args,
                    CmLaunch *launch)
{
    const CmColorMatrix matrix =
        cm_color_matrix(&(CmLayout){.format = cm_format_find("RGBA")}, out);
    plan_outputs(out, args);
    for (int p = 0; p < args->n_passes; p++) {
        CmFilterPass *pass = &args->pass[p];
        const CmComponent *grid = &out->format->component[p];
        pass->hole = (CmRect){hole->x >> grid->x_shift, hole->y >> grid->y_shift,
                              cm_div_up(hole->width, 1 << grid->x_shift),
                              cm_div_up(hole->height, 1 << grid->y_shift)};
        for (int o = 0; o < pass->n_outputs; o++)
            pass->output[o].constant = (float)cm_color_level(&matrix, p + o, color);
    }
    *launch = lay_out_gather(args);
}
