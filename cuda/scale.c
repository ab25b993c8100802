/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale.h"

#include "scale_taps.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 32

/* Strips grow, so that threads reuse source rows, only while a plane keeps this many threads. */
#define LINEAR_MIN_THREADS (64 * 1024)
#define LINEAR_MAX_STRIP 16

/* Hands out room for tables, in a host copy and at the same offset on the device. With no memory
 * yet it only adds up the bytes. */
typedef struct {
    uint8_t *host, *device;
    size_t used;
} Tables;

static void *take_table(Tables *tables, size_t bytes, const void **on_device)
{
    const size_t offset = tables->used;
    tables->used += cm_align(bytes, TABLE_ALIGNMENT);
    if (!tables->host)
        return NULL;
    *on_device = tables->device + offset;
    return tables->host + offset;
}

static void plan_linear_tables(Tables *tables, const CmScaleAxis *across, const CmScaleAxis *down,
                               CmScalePlane *plane)
{
    const size_t padded = cm_align(plane->dst_row_bytes, CM_LINEAR_THREAD_BYTES);
    CmLinearTap *columns =
        take_table(tables, padded * sizeof *columns, (const void **)&plane->linear_columns);
    CmLinearTap *rows =
        take_table(tables, plane->dst_rows * sizeof *rows, (const void **)&plane->linear_rows);
    if (!columns || !rows)
        return;

    for (int x = 0; x < across->dst_size; x++) {
        const CmLinearTap tap = cm_linear_tap(across, x, true);
        for (int c = 0; c < plane->channels; c++)
            *columns++ = (CmLinearTap){(uint16_t)(tap.first * plane->channels + c),
                                       (uint16_t)(tap.second * plane->channels + c),
                                       tap.first_weight, tap.second_weight};
    }
    for (int y = 0; y < down->dst_size; y++)
        rows[y] = cm_linear_tap(down, y, false);
}

/* Returns the number of blocks. */
static int plan_linear(Tables *tables, const CmScaleAxis *across, const CmScaleAxis *down,
                       CmScalePlane *plane)
{
    if (!plane->neutral)
        plan_linear_tables(tables, across, down, plane);
    const int threads_across = cm_div_up(plane->dst_row_bytes, CM_LINEAR_THREAD_BYTES);
    plane->strip_rows =
        cm_clamp(threads_across * plane->dst_rows / LINEAR_MIN_THREADS, 1, LINEAR_MAX_STRIP);
    plane->blocks_across = cm_div_up(threads_across, CM_LINEAR_BLOCK_X);
    return plane->blocks_across * cm_div_up(plane->dst_rows, plane->strip_rows * CM_LINEAR_BLOCK_Y);
}

static void plan_filter_axis(Tables *tables, const CmScaleAxis *axis, int bits, CmFilterAxis *out)
{
    out->taps = cm_filter_taps(axis);
    out->bits = bits;
    const size_t bytes = axis->dst_size * sizeof(int32_t);
    int32_t *starts = take_table(tables, bytes, (const void **)&out->starts);
    int32_t *weights = take_table(tables, bytes * out->taps, (const void **)&out->weights);
    if (starts && weights)
        cm_filter_fill(axis, bits, starts, weights);
}

/* Returns the number of blocks. */
static int plan_filter(Tables *tables, const CmScaleAxis *across, const CmScaleAxis *down,
                       CmScalePlane *plane)
{
    int columns = CM_FILTER_THREADS * CM_FILTER_THREAD_OUTPUTS / plane->channels;
    if (!plane->neutral) {
        plan_filter_axis(tables, across, CM_FILTER_COLUMN_BITS, &plane->columns);
        plan_filter_axis(tables, down, cm_filter_short_bits(down), &plane->rows);
        /* As many outputs as one span feeds, after its start is rounded down for wide loads. */
        const int spare =
            (CM_FILTER_SPAN - CM_FILTER_THREAD_BYTES) / plane->channels - plane->columns.taps - 1;
        columns = cm_clamp(spare * across->dst_size / across->src_size + 1, 1, columns);
    }
    plane->blocks_across = cm_div_up(across->dst_size, columns);
    plane->block_columns = cm_div_up(across->dst_size, plane->blocks_across);
    return plane->blocks_across * plane->dst_rows;
}

static void plan(CmScaler *scaler, Tables *tables, const CmScaleSettings *settings,
                 const CmLayout *in, const CmLayout *out)
{
    const bool gray = out->format->model == CM_GRAY;
    const bool expand_range = gray && in->format->model == CM_YUV && !in->full_range;
    const bool widened = settings->method == CM_SCALE_BILINEAR && settings->antialias &&
                         (out->width < in->width || out->height < in->height);
    scaler->kernel = widened || expand_range ? CM_KERNEL_scale_filter : CM_KERNEL_scale_linear;

    CmScaleArgs *args = &scaler->args;
    *args = (CmScaleArgs){.n_planes = out->format->n_planes};
    for (int p = 0; p < args->n_planes; p++) {
        const bool neutral = gray && p > 0;
        const CmPlaneSize from = cm_plane_size(in, neutral ? 0 : p), to = cm_plane_size(out, p);
        const CmScaleAxis across = {settings->method, settings->antialias, from.width, to.width};
        const CmScaleAxis down = {settings->method, settings->antialias, from.height, to.height};
        CmScalePlane *plane = &args->plane[p];
        *plane = (CmScalePlane){.neutral = neutral,
                                .channels = to.step,
                                .src_row_bytes = from.row_bytes,
                                .dst_row_bytes = to.row_bytes,
                                .dst_rows = to.height,
                                .first_block = args->n_blocks,
                                .expand_range = expand_range};
        args->n_blocks += scaler->kernel == CM_KERNEL_scale_linear
                              ? plan_linear(tables, &across, &down, plane)
                              : plan_filter(tables, &across, &down, plane);
    }
}

bool cm_scaler_converts(const CmFormat *in, const CmFormat *out)
{
    return in == out || (out->model == CM_GRAY && in->model != CM_RGB);
}

bool cm_scaler_configure(CmScaler *scaler, const CmScaleSettings *settings, const CmLayout *in,
                         const CmLayout *out, CmError *error)
{
    CmDevice *device = scaler->device;
    Tables counted = {0};
    plan(scaler, &counted, settings, in, out);
    /* The block only grows, because freeing GPU memory holds up every stream in the context. */
    if (counted.used > scaler->tables.size &&
        !cm_block_resize(device, &scaler->tables, counted.used, error))
        return false;

    Tables tables = {.host = calloc(scaler->tables.size, 1), .device = scaler->tables.data};
    if (!tables.host)
        return cm_fail_memory(error, "host memory", scaler->tables.size);
    plan(scaler, &tables, settings, in, out);
    const bool written = device->ops->write(device, tables.device, tables.host, tables.used, error);
    free(tables.host);
    return written;
}

static bool launch_batch(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                         CmError *error)
{
    CmScaleArgs *args = &scaler->args;
    args->n_frames = count;
    for (int p = 0; p < args->n_planes; p++) {
        args->plane[p].src_pitch = src->pitch[p];
        args->plane[p].dst_pitch = dst->pitch[p];
        for (int i = 0; i < count; i++) {
            args->frame[i].src[p] = src[i].data[p];
            args->frame[i].dst[p] = dst[i].data[p];
        }
    }

    const bool linear = scaler->kernel == CM_KERNEL_scale_linear;
    const CmLaunch launch = {
        .kernel = scaler->kernel,
        .args = args,
        .grid = {args->n_blocks, count, 1},
        .block = {linear ? CM_LINEAR_BLOCK_X : CM_FILTER_THREADS, linear ? CM_LINEAR_BLOCK_Y : 1},
    };
    return scaler->device->ops->launch(scaler->device, &launch, error);
}

bool cm_scaler_process(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                       CmError *error)
{
    for (int done = 0, length = 0; done < count; done += length) {
        length = cm_batch_length(src + done, dst + done, count - done);
        if (!launch_batch(scaler, src + done, dst + done, length, error))
            return false;
    }
    return true;
}

void cm_scaler_clear(CmScaler *scaler)
{
    cm_block_clear(scaler->device, &scaler->tables);
}
