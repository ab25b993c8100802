/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale/scale.h"

#include "scale/filter.h"
#include "scale/linear.h"
#include "scale/matrix.h"
#include "scale/rgb.h"

#include <stdlib.h>

static CmRect or_whole(CmRect rect, const CmLayout *layout)
{
    return rect.width > 0 ? rect : (CmRect){0, 0, layout->width, layout->height};
}

static bool upload(CmScaler *scaler, const CmTables *tables, CmError *error)
{
    /* The block only grows, because freeing GPU memory holds up every stream in the context. */
    CmDevice *device = scaler->device;
    if (tables->used > scaler->tables.size &&
        !cm_block_resize(device, &scaler->tables, tables->capacity, error))
        return false;
    scaler->rgb.tables = scaler->linear.tables = scaler->filter.tables =
        scaler->matrix.filter.tables = scaler->tables.data;
    return device->ops->write(device, scaler->tables.data, tables->data, tables->used, error);
}

static bool plan_picture(CmScaler *scaler, const CmScaleJob *job, CmTables *tables, CmError *error)
{
    CmLaunch *launch = &scaler->picture_launch;
    scaler->matrix_launch = (CmLaunch){0};
    if (cm_rgb_suits(job))
        return cm_rgb_plan(job, tables, &scaler->rgb, launch, error);
    if (cm_linear_suits(job))
        return cm_linear_plan(job, tables, &scaler->linear, launch, error);
    if (!cm_filter_plan(job, tables, &scaler->filter, launch, error))
        return false;
    /* Clusters came with Hopper, which scale_matrix is tuned for. */
    return !scaler->device->has_clusters || !cm_filter_reads_rows(launch) ||
           cm_matrix_plan(job, &scaler->filter, tables, &scaler->matrix, &scaler->matrix_launch,
                          error);
}

static bool plan_unpairing(CmScaler *scaler, const CmLayout *in, CmError *error)
{
    scaler->repacker.device = scaler->device;
    return cm_block_reserve(scaler->device, &scaler->planes_memory,
                            cm_repacker_planes(in, NULL, NULL), error) &&
           cm_repacker_planes(in, scaler->planes_memory.data, &scaler->planes) &&
           cm_repacker_configure(&scaler->repacker, CM_TO_PLANES, in, 0, error);
}

bool cm_scaler_configure(CmScaler *scaler, const CmScaleSettings *settings, const CmLayout *in,
                         const CmLayout *out, CmError *error)
{
    scaler->unpairs = in->format->paired;
    if (scaler->unpairs && !plan_unpairing(scaler, in, error))
        return false;

    const CmLayout unpaired = cm_layout_unpaired(in);
    const CmRect crop = or_whole(settings->crop, in), target = or_whole(settings->target, out);
    scaler->in_format = unpaired.format;
    scaler->out_format = out->format;
    scaler->crop = crop;
    scaler->target = target;

    scaler->border_launch = (CmLaunch){0};
    if (target.width < out->width || target.height < out->height)
        cm_border_plan(out, &target, settings->border_color, &scaler->border,
                       &scaler->border_launch);

    CmScaleJob job = {
        unpaired, *out,   cm_filter_for(settings->method, settings->antialias, &crop, &target),
        crop.x,   crop.y, scaler->device->multiprocessors};
    job.in.width = crop.width;
    job.in.height = crop.height;
    job.out.width = target.width;
    job.out.height = target.height;

    CmTables tables = {0};
    const bool done = plan_picture(scaler, &job, &tables, error) && upload(scaler, &tables, error);
    free(tables.data);
    return done;
}

static void set_frames(const CmScaler *scaler, const CmRect *target, const CmImage *src,
                       const CmImage *dst, int count, CmScaleFrame *frames)
{
    for (int i = 0; i < count; i++) {
        CmImage from = src[i], to = dst[i];
        cm_image_offset(scaler->in_format, &from, scaler->crop.x, scaler->crop.y);
        cm_image_offset(scaler->out_format, &to, target->x, target->y);
        for (int p = 0; p < CM_MAX_PLANES; p++) {
            frames[i].src[p] = from.data[p];
            frames[i].dst[p] = to.data[p];
        }
    }
}

static bool launch_frames(CmScaler *scaler, CmLaunch launch, const void *args, int count,
                          CmError *error)
{
    launch.args = args;
    launch.grid[2] = count;
    return scaler->device->ops->launch(scaler->device, &launch, error);
}

static bool launch_rgb(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                       CmError *error)
{
    CmRgbArgs *args = &scaler->rgb;
    args->n_frames = count;
    args->src_pitch = src->pitch[0];
    args->dst_pitch = dst->pitch[0];
    CmScaleFrame frames[CM_MAX_BATCH];
    set_frames(scaler, &scaler->target, src, dst, count, frames);
    uintptr_t bits = args->src_pitch | args->dst_pitch;
    for (int i = 0; i < count; i++) {
        args->frame[i] = (CmRgbFrame){frames[i].src[0], frames[i].dst[0]};
        bits |= (uintptr_t)frames[i].src[0] | (uintptr_t)frames[i].dst[0];
    }
    args->aligned = args->pixel_bytes != 3 && bits % args->pixel_bytes == 0;
    return launch_frames(scaler, scaler->picture_launch, args, count, error);
}

static bool launch_linear(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                          CmError *error)
{
    CmLinearArgs *args = &scaler->linear;
    args->n_frames = count;
    set_frames(scaler, &scaler->target, src, dst, count, args->frame);
    for (int p = 0; p < args->n_planes; p++) {
        args->plane[p].src_pitch = src->pitch[p];
        args->plane[p].dst_pitch = dst->pitch[p];
    }
    return launch_frames(scaler, scaler->picture_launch, args, count, error);
}

static void aim_filter(const CmScaler *scaler, const CmRect *target, const CmImage *src,
                       const CmImage *dst, int count, CmFilterArgs *args)
{
    args->n_frames = count;
    set_frames(scaler, target, src, dst, count, args->frame);
    for (CmFilterPass *pass = args->pass; pass < args->pass + args->n_passes; pass++) {
        for (int i = 0; i < pass->n_sources; i++)
            pass->source[i].pitch = src->pitch[pass->source[i].plane];
        for (int i = 0; i < pass->n_outputs; i++)
            pass->output[i].pitch = dst->pitch[pass->output[i].plane];
    }
}

static bool launch_border(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                          CmError *error)
{
    aim_filter(scaler, &(CmRect){0}, src, dst, count, &scaler->border);
    return launch_frames(scaler, scaler->border_launch, &scaler->border, count, error);
}

static bool launch_filter(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                          CmError *error)
{
    if (scaler->matrix_launch.grid[0] > 0) {
        aim_filter(scaler, &scaler->target, src, dst, count, &scaler->matrix.filter);
        if (cm_matrix_reaches(&scaler->matrix.filter))
            return launch_frames(scaler, scaler->matrix_launch, &scaler->matrix, count, error);
    }
    aim_filter(scaler, &scaler->target, src, dst, count, &scaler->filter);
    return launch_frames(scaler, scaler->picture_launch, &scaler->filter, count, error);
}

static bool launch_picture(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                           CmError *error)
{
    CmTwin *twin = cm_kernels[scaler->picture_launch.kernel].twin;
    if (twin == cm_rgb_twin)
        return launch_rgb(scaler, src, dst, count, error);
    if (twin == cm_linear_twin)
        return launch_linear(scaler, src, dst, count, error);
    return launch_filter(scaler, src, dst, count, error);
}

bool cm_scaler_process(CmScaler *scaler, const CmImage *src, const CmImage *dst, int count,
                       CmError *error)
{
    for (int length = 0; count > 0; src += length, dst += length, count -= length) {
        length = scaler->unpairs ? 1 : cm_batch_length(src, dst, count);
        const CmImage *from = scaler->unpairs ? &scaler->planes : src;
        if (scaler->unpairs && !cm_repacker_process(&scaler->repacker, src, from, 1, error))
            return false;
        if (scaler->border_launch.grid[0] > 0 && !launch_border(scaler, from, dst, length, error))
            return false;
        if (!launch_picture(scaler, from, dst, length, error))
            return false;
    }
    return true;
}

void cm_scaler_clear(CmScaler *scaler)
{
    cm_block_clear(scaler->device, &scaler->tables);
    cm_block_clear(scaler->device, &scaler->planes_memory);
    cm_repacker_clear(&scaler->repacker);
}
