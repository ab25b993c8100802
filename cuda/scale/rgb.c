/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale/rgb.h"

/* With four 8-byte loads a thread, smaller blocks measure faster. */
#define DEEP_BILINEAR_THREADS 128

/* Pixels from one window to the next, for scale_rgb64_paired to be faster. */
#define SPARSE_STEP 5

bool cm_rgb_suits(const CmScaleJob *job)
{
    const CmFormat *format = job->in.format;
    /* Where 8-bit pictures grow, scale_linear shares the work on a source row among output rows. */
    const bool loses_pixels = job->out.width * job->out.height < job->in.width * job->in.height;
    return (job->filter == CM_NEAREST || job->filter == CM_LINEAR) && format == job->out.format &&
           format->model == CM_RGB && format->n_planes == 1 && (format->depth > 8 || loses_pixels);
}

static CmRgbTap tap_of(const CmAxis *axis, int index, bool horizontal, bool deep)
{
    if (!deep) {
        const CmLinearTap tap = cm_linear_tap(axis, index, horizontal);
        return (CmRgbTap){tap.first, tap.second,
                          tap.first_weight | (uint32_t)tap.second_weight << 16};
    }
    const uint32_t one = 1 << CM_FILTER_WEIGHT_BITS;
    double weights[3];
    int start = 0;
    const int count = cm_axis_window(axis, index, &start, weights);
    return (CmRgbTap){(uint16_t)start, (uint16_t)(start + count - 1),
                      one - (uint32_t)lround(weights[0] * one)};
}

static bool add_taps(const CmScaleJob *job, bool horizontal, CmTables *tables, uint32_t *offset,
                     CmError *error)
{
    const CmComponent *grid = job->in.format->component;
    const CmAxis axis = cm_job_axis(job, grid, grid, horizontal);
    CmRgbTap *taps = cm_tables_add(tables, axis.dst_size * sizeof *taps, offset, error);
    for (int i = 0; taps && i < axis.dst_size; i++)
        taps[i] = tap_of(&axis, i, horizontal, job->in.format->depth > 8);
    return taps;
}

bool cm_rgb_plan(const CmScaleJob *job, CmTables *tables, CmRgbArgs *args, CmLaunch *launch,
                 CmError *error)
{
    static const CmKernelId kernels[][2] = {
        [3] = {CM_KERNEL_scale_rgb24_nearest, CM_KERNEL_scale_rgb24_bilinear},
        [4] = {CM_KERNEL_scale_rgb32_nearest, CM_KERNEL_scale_rgb32_bilinear},
        [8] = {CM_KERNEL_scale_rgb64_nearest, CM_KERNEL_scale_rgb64_bilinear}};
    const CmPlaneSize from = cm_plane_size(&job->in, 0);
    *args = (CmRgbArgs){.width = job->out.width,
                        .height = job->out.height,
                        .src_row_bytes = from.row_bytes,
                        .pixel_bytes = from.step,
                        .taps = job->filter == CM_NEAREST ? 1 : 2};

    CmKernelId kernel = kernels[from.step][args->taps - 1];
    if (kernel == CM_KERNEL_scale_rgb64_bilinear && job->in.width >= SPARSE_STEP * args->width)
        kernel = CM_KERNEL_scale_rgb64_paired;
    const int threads = args->width * (kernel == CM_KERNEL_scale_rgb64_paired ? 2 : 1);
    const int blocks = cm_div_up(
        threads, kernel == CM_KERNEL_scale_rgb64_bilinear ? DEEP_BILINEAR_THREADS : CM_RGB_THREADS);
    *launch = (CmLaunch){.kernel = kernel,
                         .grid = {blocks, args->height},
                         .block = {(int)cm_align(cm_div_up(threads, blocks), 32), 1}};
    return add_taps(job, true, tables, &args->columns, error) &&
           add_taps(job, false, tables, &args->rows, error);
}
