/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mog2/mog2.h"

#include "mask/cleanup.h"
#include "mog2/picture.h"

#include <math.h>

const CmMog2Settings cm_mog2_defaults = {
    .history = 500,
    .learning_rate = -1,
    .var_threshold = 16,
    .var_threshold_gen = 9,
    .n_mixtures = 5,
    .background_ratio = 0.9,
    .var_init = 15,
    .var_min = 4,
    .var_max = 75,
    .complexity_reduction = 0.05,
    .detect_shadows = true,
    .shadow_value = 127,
    .shadow_threshold = 0.5,
    .color_space = CM_MOG2_RGB,
    .output = CM_MOG2_MASK,
};

static CmMog2Reader reader_for(const CmMog2Settings *settings, const CmFormat *format)
{
    const bool luma = settings->color_space == CM_MOG2_LUMA;
    if (format->model == CM_RGB)
        return luma ? CM_MOG2_READ_BGR_AS_GRAY : CM_MOG2_READ_BGR;
    return format->model == CM_YUV && !luma ? CM_MOG2_READ_YUV_AS_BGR : CM_MOG2_READ_GRAY;
}

static bool same_input(const CmLayout *a, const CmLayout *b)
{
    /* The model takes no notice of chroma siting, or of what carries grey. */
    CmLayout seen = *b;
    seen.chroma_left = a->chroma_left;
    seen.chroma_top = a->chroma_top;
    if (a->format && a->format->model == CM_GRAY && b->format->model == CM_GRAY &&
        a->format->depth == b->format->depth)
        seen.format = a->format;
    return cm_layout_equal(a, &seen);
}

static bool allocate_model(CmMog2 *mog2, const CmLayout *in, int channels, int max_modes,
                           CmError *error)
{
    CmMog2Model *model = &mog2->model;
    *model = (CmMog2Model){0};
    const size_t pitch = cm_align(in->width, CM_MOG2_BLOCK_X), plane = pitch * in->height;
    const size_t weight_bytes = plane * max_modes * sizeof(float);
    const size_t mode_bytes = weight_bytes * (channels + 1);
    if (!cm_block_resize(mog2->background.device, &mog2->model_memory,
                         mode_bytes + weight_bytes + plane, error))
        return false;

    uint8_t *memory = mog2->model_memory.data;
    *model = (CmMog2Model){.modes = (float *)memory,
                           .weights = (float *)(memory + mode_bytes),
                           .state = memory + mode_bytes + weight_bytes,
                           .plane = (uint32_t)plane,
                           .pitch = (int)pitch,
                           .channels = channels,
                           .max_modes = max_modes};
    cm_background_restart(&mog2->background);
    return true;
}

static bool cleans_up(const CmMog2Settings *settings)
{
    return settings->cleanup && settings->output != CM_MOG2_BACKGROUND;
}

static size_t scratch_planes(const CmMog2Settings *settings)
{
    if (settings->output == CM_MOG2_MASK)
        return cleans_up(settings) ? CM_MAX_BATCH : 0;
    return cleans_up(settings) ? 2 : 1;
}

bool cm_mog2_configure(CmMog2 *mog2, const CmMog2Settings *settings, const CmLayout *in,
                       const CmLayout *out, CmError *error)
{
    const CmMog2Reader reader = reader_for(settings, in->format);
    const int channels = reader == CM_MOG2_READ_BGR || reader == CM_MOG2_READ_YUV_AS_BGR ? 3 : 1;
    const bool keep_model = same_input(&mog2->background.in, in) &&
                            mog2->model.channels == channels &&
                            mog2->model.max_modes == settings->n_mixtures;
    if (!keep_model && !allocate_model(mog2, in, channels, settings->n_mixtures, error))
        return false;

    mog2->settings = *settings;
    mog2->background.in = *in;
    mog2->out = *out;
    return cm_block_resize(mog2->background.device, &mog2->scratch_mask,
                           scratch_planes(settings) * mog2->model.plane, error);
}

void cm_mog2_clear(CmMog2 *mog2)
{
    cm_block_clear(mog2->background.device, &mog2->model_memory);
    cm_block_clear(mog2->background.device, &mog2->scratch_mask);
    *mog2 = CM_MOG2_INIT(mog2->background.device);
}

static void plan_schedule(const CmMog2 *mog2, int count, CmMog2Schedule *schedule)
{
    const CmMog2Settings *s = &mog2->settings;
    *schedule = (CmMog2Schedule){.lone_state = CM_MOG2_LONE_STATES};
    for (int i = 0; i < count; i++) {
        const int64_t t = mog2->background.frames_seen + 1 + i;
        const double rate = s->learning_rate >= 0 && t > 1
                                ? s->learning_rate
                                : 1.0 / (double)(2 * t < s->history ? 2 * t : s->history);
        schedule->step[i] =
            cm_mog2_next_step(rate, (float)s->complexity_reduction, false, schedule->lone_state);
    }
}

static CmKernelId kernel_for(const CmMog2Args *args)
{
    static const CmKernelId in_registers[] = {
        [CM_MOG2_READ_GRAY] = CM_KERNEL_mog2_gray,
        [CM_MOG2_READ_BGR] = CM_KERNEL_mog2_rgb,
        [CM_MOG2_READ_YUV_AS_BGR] = CM_KERNEL_mog2_yuv,
        [CM_MOG2_READ_BGR_AS_GRAY] = CM_KERNEL_mog2_rgb_gray,
    };
    const bool gray = args->model.channels == 1;
    if (args->lessons && args->model.max_modes > CM_MOG2_FAST_MODES)
        return gray ? CM_KERNEL_mog2_steered_any_gray : CM_KERNEL_mog2_steered_any_color;
    if (args->lessons && gray)
        return CM_KERNEL_mog2_steered_gray;
    if (args->lessons)
        return args->reader == CM_MOG2_READ_BGR ? CM_KERNEL_mog2_steered_rgb
                                                : CM_KERNEL_mog2_steered_yuv;
    if (args->model.max_modes > CM_MOG2_FAST_MODES)
        return gray ? CM_KERNEL_mog2_any_gray : CM_KERNEL_mog2_any_color;
    if (args->depth.bytes == 2)
        return gray ? CM_KERNEL_mog2_deep_gray : CM_KERNEL_mog2_deep_color;
    return in_registers[args->reader];
}

static CmMog2Args common_args(const CmMog2 *mog2)
{
    const CmMog2Settings *s = &mog2->settings;
    const bool shadows_differ = s->shadow_value != 0 && s->shadow_value != 255;
    return (CmMog2Args){
        .model = mog2->model,
        .width = mog2->background.in.width,
        .height = mog2->background.in.height,
        .first_frame = mog2->background.frames_seen == 0,
        .reader = (int)reader_for(s, mog2->background.in.format),
        .depth = cm_depth_for(&mog2->background.in),
        .yuv = cm_yuv_for(&mog2->background.in),
        .var_threshold = (float)s->var_threshold,
        .var_threshold_gen = (float)s->var_threshold_gen,
        .background_ratio = (float)s->background_ratio,
        .calm_threshold = (float)s->background_ratio > 0
                              ? (float)fmin(s->var_threshold, s->var_threshold_gen)
                              : 0,
        .var_init = (float)s->var_init,
        .var_min = (float)fmin(s->var_min, s->var_max),
        .var_max = (float)fmax(s->var_min, s->var_max),
        .shadow_threshold = (float)s->shadow_threshold,
        .detect_shadows = s->detect_shadows,
        .shadow_value = cleans_up(s) && shadows_differ ? CM_CLEANUP_SHADOW : s->shadow_value,
    };
}

bool cm_mog2_update(CmMog2 *mog2, const CmImage *src, const CmImage *mask, int count,
                    const CmLesson *lessons, CmError *error)
{
    CmMog2Args args = common_args(mog2);
    args.n_frames = count;
    /* Each launch begins where the last one ended, as that part of the model is still in the cache.
     */
    args.upwards = mog2->upwards = !mog2->upwards;
    args.mask_pitch = mask->pitch[0];
    args.chroma_pitch = mask->pitch[1];
    for (int i = 0; i < count; i++) {
        cm_sampling_locate(mog2->background.in.format, &src[i], args.sampling, args.frame[i].src);
        args.frame[i].mask = mask[i].data[0];
        args.frame[i].chroma = mask[i].data[1];
    }
    args.lessons = lessons;
    args.complexity_reduction = (float)mog2->settings.complexity_reduction;
    if (!lessons)
        plan_schedule(mog2, count, &args.schedule);
    mog2->background.frames_seen += count;

    const CmLaunch launch = {
        .kernel = kernel_for(&args),
        .args = &args,
        .grid = {cm_div_up(args.width, CM_MOG2_BLOCK_X),
                 cm_div_up(args.height, CM_MOG2_BLOCK_Y * CM_MOG2_TILE_ROWS), 1},
        .block = {CM_MOG2_BLOCK_X, CM_MOG2_BLOCK_Y},
    };
    return mog2->background.device->ops->launch(mog2->background.device, &launch, error);
}

static CmImage scratch_mask(const CmMog2 *mog2, int index)
{
    return (CmImage){.data = {mog2->scratch_mask.data + (size_t)index * mog2->model.plane},
                     .pitch = {mog2->model.pitch}};
}

/* The masks of one batch. Before a clean-up they are in scratch planes from `spare` on. */
static bool launch_masks(CmMog2 *mog2, const CmImage *src, const CmImage *dst, int count, int spare,
                         CmError *error)
{
    if (!cleans_up(&mog2->settings))
        return cm_mog2_update(mog2, src, dst, count, NULL, error);

    CmImage raw[CM_MAX_BATCH] = {0};
    CmCleanupArgs args = {.width = mog2->background.in.width,
                          .height = mog2->background.in.height,
                          .raw_pitch = mog2->model.pitch,
                          .mask_pitch = dst->pitch[0],
                          .n_frames = count};
    for (int i = 0; i < count; i++) {
        raw[i] = scratch_mask(mog2, spare + i);
        raw[i].data[1] = dst[i].data[1];
        raw[i].pitch[1] = dst[i].pitch[1];
        args.frame[i] = (CmCleanupFrame){.raw = raw[i].data[0], .mask = dst[i].data[0]};
    }
    return cm_mog2_update(mog2, src, raw, count, NULL, error) &&
           cm_cleanup_launch(mog2->background.device, &args, error);
}

bool cm_mog2_process(CmMog2 *mog2, const CmImage *src, const CmImage *dst, int count,
                     CmError *error)
{
    const bool always_first = mog2->settings.learning_rate >= 1;
    for (int done = 0, length = 1; done < count; done += length) {
        if (always_first)
            cm_background_restart(&mog2->background);
        if (mog2->settings.output == CM_MOG2_MASK) {
            length = always_first ? 1 : cm_batch_length(src + done, dst + done, count - done);
            if (!launch_masks(mog2, src + done, dst + done, length, 0, error))
                return false;
            continue;
        }
        const CmImage mask = scratch_mask(mog2, 0);
        if (!launch_masks(mog2, src + done, &mask, 1, 1, error) ||
            !cm_mog2_picture_launch(mog2, src + done, dst + done, error))
            return false;
    }
    return true;
}
