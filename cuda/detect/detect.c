/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A batch takes five launches: scale, judge the scene, update the model, clean up, find regions.
 * Drawing is a sixth. Each leaves what the next needs in device memory, so the host waits for none
 * of them. */
#include "detect/detect.h"

#include "detect/draw.h"
#include "detect/regions.h"
#include "detect/scene.h"
#include "mask/cleanup.h"

#include <math.h>

/* A batch has up to this many frames, and fewer if their slots would take more than WORK_BYTES. */
#define MAX_SLOTS 8
#define WORK_BYTES ((size_t)12 << 20)
#define WORK_ALIGNMENT 256

const CmDetectSettings cm_detect_defaults = {
    .analysis_width = 640,
    .sensitivity = 0.5,
    .min_area = 0.0004,
};

/* The start of the work memory. The slots follow. */
typedef struct {
    CmLesson lessons[CM_MAX_BATCH];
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

static int mask_pitch(const CmLayout *small)
{
    return (int)cm_align(small->width, 32);
}

static SlotLayout slot_layout(const CmDetector *detector)
{
    const CmLayout *small = &detector->small;
    const size_t rows = small->height;
    /* Each stretch of watched pixels can cut one more run out of the clean mask. */
    const size_t runs = rows * cm_cleanup_max_runs(small->width) + detector->zone_map.watched_runs;
    SlotLayout slot = {.mask = after(0, cm_image_pack(small, NULL, NULL))};
    const size_t early = slot.mask + rows * mask_pitch(small), late = runs * sizeof(CmRun);
    slot.bits = after(0, early > late ? early : late);
    slot.row_starts = after(slot.bits, rows * cm_row_words(small->width) * sizeof(uint32_t));
    slot.bytes = after(slot.row_starts, rows * sizeof(uint32_t));
    return slot;
}

static CmLayout analysis_layout(const CmDetectSettings *settings, const CmLayout *in)
{
    CmLayout small = *in;
    const CmBackgroundChoice *model = &settings->background;
    const bool gray = in->format->model == CM_GRAY || model->kind->ignores_color(model->settings);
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
    CmDevice *device = detector->scaler.device = detector->device;
    const CmLayout small = analysis_layout(settings, in);
    const CmBackgroundChoice *model = &settings->background;
    const bool shrinks = small.width < in->width || small.height < in->height;
    const bool only_copies = !shrinks && small.format == in->format;
    const CmScaleSettings scaling = {.method = only_copies ? CM_SCALE_NEAREST : CM_SCALE_AREA};

    detector->settings = *settings;
    detector->in = *in;
    detector->small = small;
    if (!cm_scaler_configure(&detector->scaler, &scaling, in, &small, error) ||
        !cm_background_ensure(&detector->background, model->kind, device, error) ||
        !model->kind->configure(detector->background, model->settings, settings->sensitivity,
                                &small, &detector->habits, error) ||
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
    if (detector->background)
        cm_background_restart(detector->background);
}

void cm_detect_clear(CmDetector *detector)
{
    CmDevice *device = detector->device;
    cm_scaler_clear(&detector->scaler);
    cm_background_free(&detector->background);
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
        cm_image_pack(&detector->small, slot, &batch->picture[i]);
        batch->mask[i] = (CmImage){{slot + layout.mask}, {mask_pitch(&detector->small)}};
        batch->regions[i] = (CmRegionsFrame){.bits = (uint32_t *)(slot + layout.bits),
                                             .row_starts = (uint32_t *)(slot + layout.row_starts),
                                             .runs = (CmRun *)slot,
                                             .motion = motion[i]};
    }
}

/* Two thirds of the least difference that the model calls foreground, so that a change of the whole
 * picture is seen as such before it is seen as motion. */
static int least_tolerance(const CmBackgroundHabits *habits)
{
    return (int)(fmin(fmax(habits->least_difference * 2 / 3, 3), 24) * CM_SCENE_LEVEL);
}

static bool judge_scene(CmDetector *detector, const Batch *batch, CmError *error)
{
    const CmLayout *small = &detector->small;
    CmSceneArgs args = {
        .scene = (CmScene *)detector->scene.data,
        .lessons = batch->plan->lessons,
        .verdicts = batch->plan->verdicts,
        .ignored = detector->zone_map.ignored,
        .width = small->width,
        .height = small->height,
        .first_frame = detector->background->frames_seen == 0,
        .is_yuv = small->format->model == CM_YUV,
        .yuv = cm_yuv_for(small),
        .least_tolerance = least_tolerance(&detector->habits),
        .rate = detector->habits.rate,
        .drift_rate = detector->habits.may_hasten ? 1.0 / CM_SCENE_MEMORY : 0,
        .n_frames = batch->count,
    };
    for (int i = 0; i < batch->count; i++)
        cm_sampling_locate(small->format, &batch->picture[i], args.sampling, args.src[i]);
    return cm_scene_launch(detector->device, &args, error);
}

static bool clean_masks(CmDetector *detector, const Batch *batch, CmError *error)
{
    CmCleanupArgs args = {.width = detector->small.width,
                          .height = detector->small.height,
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
    const CmLayout *small = &detector->small;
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
    CmDrawArgs args = {.analysis_width = detector->small.width,
                       .analysis_height = detector->small.height,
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
    CmBackground *model = detector->background;
    for (int done = 0, length = 0; done < count; done += length) {
        length = cm_batch_length(src + done, (draws ? dst : src) + done,
                                 cm_min(count - done, detector->slots));
        Batch batch;
        lay_out_batch(detector, motion + done, length, &batch);
        if (!cm_scaler_process(&detector->scaler, src + done, batch.picture, length, error) ||
            !judge_scene(detector, &batch, error) ||
            !model->kind->update(model, batch.picture, batch.mask, length, batch.plan->lessons,
                                 error) ||
            !clean_masks(detector, &batch, error) || !find_regions(detector, &batch, error) ||
            (draws && !draw(detector, &batch, src + done, dst + done, error)))
            return false;
    }
    return true;
}
