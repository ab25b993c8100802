/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A batch takes five launches: scale, judge the scene, MOG2, clean up, find regions. Drawing is a
 * sixth. Each leaves what the next needs in device memory, so the host waits for none of them. */
#include "detect/detect.h"

#include "detect/draw_args.h"
#include "detect/regions_args.h"
#include "mask/cleanup_args.h"

#include <math.h>

/* A batch has up to this many frames, and fewer if their slots would take more than WORK_BYTES. */
#define MAX_SLOTS 8
#define WORK_BYTES ((size_t)12 << 20)
#define WORK_ALIGNMENT 256

/* docs/numerics.md gives the reasons for the differences from cm_mog2_defaults. */
const CmDetectSettings cm_detect_defaults = {
    .mog2 = {.history = 500,
             .learning_rate = -1,
             .var_threshold = 16,
             .var_threshold_gen = 9,
             .n_mixtures = 3,
             .background_ratio = 0.9,
             .var_init = 50,
             .var_min = 16,
             .var_max = 200,
             .complexity_reduction = 0.05,
             .detect_shadows = false,
             .shadow_value = CM_CLEANUP_SHADOW,
             .shadow_threshold = 0.5,
             .color_space = CM_MOG2_RGB},
    .analysis_width = 640,
    .sensitivity = 0.5,
    .min_area = 0.0004,
};

/* The start of the work memory. The slots follow. */
typedef struct {
    CmMog2Schedule schedule;
    CmVerdict verdicts[CM_MAX_BATCH];
} Plan;

/* Where the parts of one frame's slot begin. It starts with the scaled picture. The runs take the
 * place of the picture and the mask, which are not needed by then. */
typedef struct {
    size_t mask, bits, row_starts, bytes;
} SlotLayout;

/* The slots of a batch, as the launches take them. */
typedef struct {
    int count;
    Plan *plan;
    CmImage picture[CM_MAX_BATCH], mask[CM_MAX_BATCH];
    CmRegionsFrame regions[CM_MAX_BATCH];
} Batch;

static size_t after(size_t start, size_t bytes)
{
    return cm_align(start + bytes, WORK_ALIGNMENT);
}

static SlotLayout slot_layout(const CmDetector *detector)
{
    const CmLayout *small = &detector->mog2.in;
    const size_t rows = small->height;
    /* Each stretch of watched pixels can cut one more run out of the clean mask. */
    const size_t runs = rows * cm_cleanup_max_runs(small->width) + detector->zone_map.watched_runs;
    SlotLayout slot = {.mask = after(0, cm_image_pack(small, NULL, NULL))};
    const size_t early = slot.mask + detector->mog2.model.plane, late = runs * sizeof(CmRun);
    slot.bits = after(0, early > late ? early : late);
    slot.row_starts = after(slot.bits, rows * cm_row_words(small->width) * sizeof(uint32_t));
    slot.bytes = after(slot.row_starts, rows * sizeof(uint32_t));
    return slot;
}

static CmLayout analysis_layout(const CmDetectSettings *settings, const CmLayout *in)
{
    CmLayout small = *in;
    const bool gray = in->format->model == CM_GRAY || settings->mog2.color_space == CM_MOG2_LUMA;
    small.format = cm_format_find(gray ? "GRAY8" : in->format->model == CM_YUV ? "NV12" : "BGR");
    const int longest = cm_max(in->width, in->height), limit = settings->analysis_width;
    if (longest > limit) {
        small.width = cm_max((in->width * limit + longest / 2) / longest, 1);
        small.height = cm_max((in->height * limit + longest / 2) / longest, 1);
    }
    return small;
}

bool cm_detect_configure(CmDetector *detector, const CmDetectSettings *settings, const CmLayout *in,
                         CmError *error)
{
    CmDevice *device = detector->scaler.device = detector->mog2.device = detector->device;
    const CmLayout small = analysis_layout(settings, in);
    const CmLayout mask = {cm_format_find("GRAY8"), small.width, small.height};
    const bool shrinks = small.width < in->width || small.height < in->height;
    const bool only_copies = !shrinks && small.format == in->format;
    const CmScaleSettings scaling = {.method = only_copies ? CM_SCALE_NEAREST : CM_SCALE_AREA};

    CmMog2Settings mog2 = settings->mog2;
    mog2.var_threshold = fmin(mog2.var_threshold * pow(16, 0.5 - settings->sensitivity), FLT_MAX);
    mog2.shadow_value = CM_CLEANUP_SHADOW;
    mog2.output = CM_MOG2_MASK;
    mog2.cleanup = false;

    detector->settings = *settings;
    detector->in = *in;
    if (!cm_scaler_configure(&detector->scaler, &scaling, in, &small, error) ||
        !cm_mog2_configure(&detector->mog2, &mog2, &small, &mask, error) ||
        !cm_block_resize(device, &detector->scene, sizeof(CmScene), error) ||
        !cm_zone_map_configure(&detector->zone_map, device, &settings->zones, small.width,
                               small.height, error))
        return false;

    const size_t slot_bytes = slot_layout(detector).bytes;
    detector->slots = cm_clamp((int)(WORK_BYTES / slot_bytes), 1, MAX_SLOTS);
    return cm_block_resize(device, &detector->work,
                           after(0, sizeof(Plan)) + detector->slots * slot_bytes, error);
}

void cm_detect_restart(CmDetector *detector)
{
    cm_mog2_restart(&detector->mog2);
}

void cm_detect_clear(CmDetector *detector)
{
    CmDevice *device = detector->device;
    cm_scaler_clear(&detector->scaler);
    cm_mog2_clear(&detector->mog2);
    cm_block_clear(device, &detector->scene);
    cm_block_clear(device, &detector->zone_map.memory);
    cm_block_clear(device, &detector->work);
    *detector = (CmDetector){.device = device};
}

static void lay_out_batch(const CmDetector *detector, CmMotion *const *motion, int count,
                          Batch *batch)
{
    const SlotLayout layout = slot_layout(detector);
    *batch = (Batch){.count = count, .plan = (Plan *)detector->work.data};
    for (int i = 0; i < count; i++) {
        uint8_t *slot = detector->work.data + after(0, sizeof(Plan)) + i * layout.bytes;
        cm_image_pack(&detector->mog2.in, slot, &batch->picture[i]);
        batch->mask[i] = (CmImage){{slot + layout.mask}, {detector->mog2.model.pitch}};
        batch->regions[i] = (CmRegionsFrame){.bits = (uint32_t *)(slot + layout.bits),
                                             .row_starts = (uint32_t *)(slot + layout.row_starts),
                                             .runs = (CmRun *)slot,
                                             .motion = motion[i]};
    }
}

/* Two thirds of the least difference that MOG2 calls foreground, so that a change of the whole
 * picture is seen as such before it is seen as motion. */
static int least_tolerance(const CmMog2 *mog2)
{
    const CmMog2Settings *s = &mog2->settings;
    const double least =
        sqrt(s->var_threshold * fmin(s->var_min, s->var_max) / mog2->model.channels);
    return (int)(fmin(fmax(least * 2 / 3, 3), 24) * CM_SCENE_LEVEL);
}

static bool judge_scene(CmDetector *detector, const Batch *batch, CmError *error)
{
    const CmMog2 *mog2 = &detector->mog2;
    const CmMog2Settings *s = &mog2->settings;
    const bool automatic = s->learning_rate < 0;
    const double rate = automatic ? 1.0 / s->history : fmin(s->learning_rate, 1);
    CmSceneArgs args = {
        .scene = (CmScene *)detector->scene.data,
        .schedule = &batch->plan->schedule,
        .verdicts = batch->plan->verdicts,
        .ignored = detector->zone_map.ignored,
        .width = mog2->in.width,
        .height = mog2->in.height,
        .first_frame = mog2->frames_seen == 0,
        .is_yuv = mog2->in.format->model == CM_YUV,
        .yuv = cm_yuv_for(&mog2->in),
        .least_tolerance = least_tolerance(mog2),
        .rate = rate,
        .drift_rate = automatic ? 1.0 / CM_SCENE_MEMORY : 0,
        .complexity_reduction = (float)s->complexity_reduction,
        .n_frames = batch->count,
    };
    for (int i = 0; i < batch->count; i++)
        cm_mog2_locate(mog2->in.format, &batch->picture[i], args.sampling, args.src[i]);
    return cm_scene_launch(detector->device, &args, error);
}

static bool clean_masks(CmDetector *detector, const Batch *batch, CmError *error)
{
    CmCleanupArgs args = {.width = detector->mog2.in.width,
                          .height = detector->mog2.in.height,
                          .raw_pitch = batch->mask->pitch[0],
                          .watched = detector->zone_map.watched,
                          .n_frames = batch->count};
    for (int i = 0; i < batch->count; i++)
        args.frame[i] =
            (CmCleanupFrame){.raw = batch->mask[i].data[0], .bits = batch->regions[i].bits};
    return cm_cleanup_launch(detector->device, &args, error);
}

static bool find_regions(CmDetector *detector, const Batch *batch, CmError *error)
{
    const CmLayout *small = &detector->mog2.in;
    const double pixels = (double)small->width * small->height;
    CmRegionsArgs args = {.width = small->width,
                          .height = small->height,
                          .source_width = detector->in.width,
                          .source_height = detector->in.height,
                          .min_area = (uint32_t)lround(detector->settings.min_area * pixels),
                          .watched_pixels = detector->zone_map.watched_pixels,
                          .verdicts = batch->plan->verdicts,
                          .outline = detector->settings.draw,
                          .n_frames = batch->count};
    memcpy(args.zone, detector->zone_map.zone, sizeof args.zone);
    memcpy(args.frame, batch->regions, sizeof args.frame);
    return cm_regions_launch(detector->device, &args, error);
}

static bool draw(CmDetector *detector, const Batch *batch, const CmImage *src, const CmImage *dst,
                 CmError *error)
{
    CmDrawArgs args = {.analysis_width = detector->mog2.in.width,
                       .analysis_height = detector->mog2.in.height,
                       .watched_outline = detector->zone_map.watched_outline,
                       .ignored_outline = detector->zone_map.ignored_outline};
    for (int i = 0; i < batch->count; i++)
        args.box_outline[i] = batch->regions[i].bits;
    return cm_draw_launch(detector->device, &args, &detector->in, src, dst, batch->count, error);
}

bool cm_detect_process(CmDetector *detector, const CmImage *src, const CmImage *dst,
                       CmMotion *const *motion, int count, CmError *error)
{
    const bool draws = detector->settings.draw;
    for (int done = 0, length = 0; done < count; done += length) {
        length = cm_batch_length(src + done, (draws ? dst : src) + done,
                                 cm_min(count - done, detector->slots));
        Batch batch;
        lay_out_batch(detector, motion + done, length, &batch);
        if (!cm_scaler_process(&detector->scaler, src + done, batch.picture, length, error) ||
            !judge_scene(detector, &batch, error) ||
            !cm_mog2_update(&detector->mog2, batch.picture, batch.mask, length,
                            &batch.plan->schedule, error) ||
            !clean_masks(detector, &batch, error) || !find_regions(detector, &batch, error) ||
            (draws && !draw(detector, &batch, src + done, dst + done, error)))
            return false;
    }
    return true;
}
