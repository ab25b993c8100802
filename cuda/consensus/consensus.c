/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A batch is shrunk to cells, goes through the model in one launch, and is rendered in another. */
#include "consensus/consensus.h"

#include "consensus/memory.h"
#include "consensus/render.h"

#include <math.h>
#include <string.h>

/* The clean-up suits pictures of about these many cells on the longer side. */
#define MOST_MASK_CELLS 512
#define USUAL_DETECTOR_CELLS 320

/* Cells around the watched zones, so that a thing in them has a rim. */
#define WINDOW_MARGIN 8

#define MAX_SLOTS 8
#define PROBE_GRID 32

const CmConsensusSettings cm_consensus_defaults = {.sensitivity = 0.5, .absorb_time = 60};

static CmLayout cell_layout(int width, int height)
{
    return (CmLayout){cm_format_find("Y444"), width, height, 0.299, 0.114, .full_range = true};
}

/* A slot has the frame's cells, its mask as a fourth plane, and the probes of its surroundings. */
static int slot_pitch(const CmConsensus *model)
{
    return (int)cm_align(model->small.width, 32);
}

static size_t slot_plane(const CmConsensus *model)
{
    return (size_t)slot_pitch(model) * model->small.height;
}

static size_t slot_bytes(const CmConsensus *model)
{
    return 4 * slot_plane(model) + CM_PROBES;
}

/* The margins of planes are read, though they change no result. */
static bool make_zeroed(CmDevice *device, CmBlock *block, size_t bytes, CmError *error)
{
    if (block->size == bytes)
        return true;
    void *zeros = calloc(1, bytes);
    const bool made = zeros ? cm_block_resize(device, block, bytes, error) &&
                                  device->ops->write(device, block->data, zeros, bytes, error)
                            : cm_fail_memory(error, "host memory", bytes);
    free(zeros);
    return made;
}

static bool set_up(CmConsensus *model, const CmConsensusSettings *settings, const CmLayout *in,
                   const CmConsensusField *field, CmRect crop, CmError *error)
{
    CmDevice *device = model->background.device;
    model->shrinker.device = model->prober.device = model->enlarger.device = device;
    if (memcmp(field, &model->field, sizeof *field) != 0)
        cm_background_restart(&model->background);
    model->background.in = *in;
    model->settings = *settings;
    model->field = *field;
    model->small = cell_layout(field->across, field->down);
    model->n_slots =
        field->across * field->down <= MOST_MASK_CELLS * MOST_MASK_CELLS ? MAX_SLOTS : 1;

    CmConsensusArgs *args = &model->args;
    const double sensitivity = settings->sensitivity;
    args->leniency = (int)lround(256 * pow(sensitivity > 0.5 ? 16 : 4, 0.5 - sensitivity));
    args->absorb_ticks = (int)lround(settings->absorb_time * CM_TICKS_A_SECOND);
    const size_t bytes = cm_lay_out_cells(field->across, field->down, NULL, &args->cells);
    if (!make_zeroed(device, &model->memory, bytes, error) ||
        !make_zeroed(device, &model->scratch,
                     cm_lay_out_scratch(&args->cells, NULL, &args->scratch), error) ||
        !cm_block_resize(device, &model->slots, model->n_slots * slot_bytes(model), error))
        return false;
    cm_lay_out_cells(field->across, field->down, model->memory.data, &args->cells);
    cm_lay_out_scratch(&args->cells, model->scratch.data, &args->scratch);
    return cm_scaler_configure(&model->shrinker,
                               &(CmScaleSettings){.method = CM_SCALE_AREA, .crop = crop}, in,
                               &model->small, error);
}

bool cm_consensus_configure(CmConsensus *model, const CmConsensusSettings *settings,
                            const CmLayout *in, const CmLayout *out, CmError *error)
{
    const int factor = cm_div_up(cm_max(in->width, in->height), MOST_MASK_CELLS);
    const CmRect whole = {0, 0, in->width, in->height};
    const CmConsensusField field = {in->width, in->height, whole, cm_div_up(in->width, factor),
                                    cm_div_up(in->height, factor)};
    model->out = *out;
    return set_up(model, settings, in, &field, whole, error) &&
           (settings->output != CM_CONSENSUS_BACKGROUND ||
            cm_scaler_configure(&model->enlarger, &(CmScaleSettings){.method = CM_SCALE_BILINEAR},
                                &model->small, out, error));
}

static int rescale(int length, int from, int to)
{
    return (int)(((int64_t)length * to + from / 2) / from);
}

static bool sees_a_part(const CmConsensus *model)
{
    const CmConsensusField *field = &model->field;
    return 2 * field->window.width * field->window.height < field->width * field->height;
}

bool cm_consensus_aim(CmConsensus *model, const CmConsensusSettings *settings, const CmLayout *in,
                      const CmView *view, CmError *error)
{
    const int longest = cm_max(view->width, view->height);
    const int cells = cm_min(longest, cm_max(USUAL_DETECTOR_CELLS, longest / 2));
    const int margin = rescale(WINDOW_MARGIN, cells, longest);
    CmView *wide = &model->args.view;
    *wide = *view;
    wide->left = cm_max(view->left - margin, 0) & ~1;
    wide->top = cm_max(view->top - margin, 0) & ~1;
    wide->right = cm_min((view->right + margin + 1) & ~1, view->width);
    wide->bottom = cm_min((view->bottom + margin + 1) & ~1, view->height);

    const CmRect window = {wide->left, wide->top, wide->right - wide->left,
                           wide->bottom - wide->top};
    const CmConsensusField field = {view->width, view->height, window,
                                    cm_max(rescale(window.width, longest, cells), 1),
                                    cm_max(rescale(window.height, longest, cells), 1)};
    CmRect crop = {rescale(wide->left, view->width, in->width),
                   rescale(wide->top, view->height, in->height)};
    crop.width = rescale(wide->right, view->width, in->width) - crop.x;
    crop.height = rescale(wide->bottom, view->height, in->height) - crop.y;
    const CmLayout probes = {cm_format_find("GRAY8"), PROBE_GRID, PROBE_GRID};
    return set_up(model, settings, in, &field, crop, error) &&
           (!sees_a_part(model) ||
            cm_scaler_configure(&model->prober, &(CmScaleSettings){.method = CM_SCALE_BILINEAR}, in,
                                &probes, error));
}

static bool take_batch(CmConsensus *model, const CmImage *src, const int *elapsed,
                       const CmImage *dst, const CmSight *sight, int count, CmError *error)
{
    CmDevice *device = model->background.device;
    const bool paints = dst && model->settings.output == CM_CONSENSUS_BACKGROUND;
    const size_t plane = slot_plane(model);
    const int pitch = slot_pitch(model);
    CmConsensusArgs args = model->args;
    args.is_new = model->background.frames_seen == 0;
    args.n_frames = count;
    CmImage cells[CM_MAX_BATCH], masks[CM_MAX_BATCH], probes[CM_MAX_BATCH];
    for (int i = 0; i < count; i++) {
        uint8_t *slot = model->slots.data + i * slot_bytes(model);
        cells[i] = (CmImage){{slot, slot + plane, slot + 2 * plane}, {pitch, pitch, pitch}};
        masks[i] = (CmImage){{slot + 3 * plane}, {pitch}};
        probes[i] = (CmImage){{slot + 4 * plane}, {PROBE_GRID}};
        args.frame[i] =
            (CmConsensusFrame){.src = cells[i],
                               .surroundings = sees_a_part(model) ? probes[i].data[0] : NULL,
                               .elapsed = cm_clamp(elapsed[i], 1, CM_MOST_TICKS),
                               .mask = dst ? masks[i].data[0] : NULL,
                               .paints = paints,
                               .sight = sight ? sight[i] : (CmSight){0}};
    }
    model->background.frames_seen += count;

    /* Full blocks are quickest for one stream. Half ones leave room beside them for the decoders
     * of many cameras. */
    const int threads = CM_TEAM_THREADS / (sight && device->has_clusters ? 2 : 1);
    const CmLaunch launch = {CM_KERNEL_consensus, &args, {CM_TEAM_BLOCKS, 1, 1}, {threads, 1}};
    const bool is_sharp =
        model->small.width == model->out.width && model->small.height == model->out.height;
    return cm_scaler_process(&model->shrinker, src, cells, count, error) &&
           (!sees_a_part(model) || cm_scaler_process(&model->prober, src, probes, count, error)) &&
           device->ops->launch(device, &launch, error) &&
           (!paints || cm_scaler_process(&model->enlarger, cells, dst, count, error)) &&
           (!dst || (paints && is_sharp) || cm_render_launch(model, src, masks, dst, count, error));
}

bool cm_consensus_process(CmConsensus *model, const CmImage *src, const int *elapsed,
                          const CmImage *dst, const CmSight *sight, int count, CmError *error)
{
    for (int done = 0, length = 0; done < count; done += length) {
        length = cm_batch_length(src + done, (dst ? dst : src) + done,
                                 cm_min(count - done, model->n_slots));
        if (!take_batch(model, src + done, elapsed + done, dst ? dst + done : NULL,
                        sight ? sight + done : NULL, length, error))
            return false;
    }
    return true;
}

void cm_consensus_clear(CmConsensus *model)
{
    CmDevice *device = model->background.device;
    cm_scaler_clear(&model->shrinker);
    cm_scaler_clear(&model->prober);
    cm_scaler_clear(&model->enlarger);
    cm_block_clear(device, &model->memory);
    cm_block_clear(device, &model->scratch);
    cm_block_clear(device, &model->slots);
    *model = CM_CONSENSUS_INIT(device);
}
