/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The consensus model's part of a model file. docs/numerics.md specifies it. */
#include "consensus/file.h"

#include "background/words.h"
#include "consensus/consensus.h"
#include "consensus/memory.h"

#include <assert.h>
#include <inttypes.h>

static_assert(__BYTE_ORDER == __LITTLE_ENDIAN, "planes go into the file as they are");

#define VERSION 2
#define MODEL_NAME 0x534e4f43 /* "CONS" */
#define MOST_FRAMES ((uint64_t)1 << 53)
#define WINDOW_BYTES (4 * CM_WORD)

typedef struct {
    uint32_t name, detects;
    uint32_t width, height, across, down;
    uint64_t frames;
    uint32_t spare;
} Header;

static Header take_header(const uint8_t *data)
{
    const uint8_t *at = data + CM_MODEL_OWN_HEADER;
    Header header;
    uint32_t *const words[] = {&header.name, &header.width, &header.height, &header.across,
                               &header.down};
    for (int i = 0; i < CM_COUNT(words); i++)
        *words[i] = cm_take_word(&at);
    header.frames = cm_take_long(&at);
    header.detects = cm_take_word(&at);
    header.spare = cm_take_word(&at);
    return header;
}

/* A part of the model's memory, in rows of which the file has no padding. */
typedef struct {
    void *start;
    size_t row_bytes, pitch;
    int rows;
} Part;

#define N_PARTS (CM_SAMPLES + 11)

static void list_parts(const CmCells *cells, Part parts[N_PARTS])
{
#define PLANE(plane)                                                                               \
    (Part){plane, cells->width * sizeof *(plane), cells->pitch * sizeof *(plane), cells->height}
    *parts++ = (Part){cells->state, sizeof *cells->state, 0, 1};
    *parts++ =
        (Part){cells->gain, sizeof *cells->gain * cells->tiles_across * cells->tiles_down, 0, 1};
    for (int k = 0; k < CM_SAMPLES; k++)
        *parts++ = PLANE(cells->sample[k]);
    *parts++ = PLANE(cells->picture);
    *parts++ = PLANE(cells->held);
    *parts++ = PLANE(cells->usual);
    *parts++ = PLANE(cells->flicker);
    *parts++ = PLANE(cells->still);
    *parts++ = PLANE(cells->age);
    *parts++ = PLANE(cells->last_luma);
    *parts++ = PLANE(cells->last_raw);
    *parts = PLANE(cells->last_mask);
}

static uint64_t size_for(int across, int down)
{
    CmCells cells;
    Part parts[N_PARTS];
    cm_lay_out_cells(across, down, NULL, &cells);
    list_parts(&cells, parts);
    uint64_t size = CM_MODEL_HEADER_BYTES + WINDOW_BYTES + CM_WORD;
    for (int i = 0; i < N_PARTS; i++)
        size += (uint64_t)parts[i].row_bytes * parts[i].rows;
    return size;
}

static uint64_t size_called_for(const uint8_t *data)
{
    const Header h = take_header(data);
    const bool sound = h.name == MODEL_NAME && h.detects <= 1 && h.spare == 0 &&
                       h.width - 1 < CM_CONSENSUS_MAX_SIDE &&
                       h.height - 1 < CM_CONSENSUS_MAX_SIDE &&
                       h.across - 1 < CM_CONSENSUS_MAX_CELLS &&
                       h.down - 1 < CM_CONSENSUS_MAX_CELLS && h.frames - 1 < MOST_FRAMES;
    return sound ? size_for((int)h.across, (int)h.down) : 0;
}

/* The planes may hold anything. */
static const char *find_damage(const uint8_t *data)
{
    static const CmConsensusState most = {
        .frames = CM_LONG_AGO,
        .maturity = CM_LONG_AGO,
        .lived = CM_LONG_AGO,
        .spare_ticks = CM_STEP - 1,
        .turn = CM_TURNS - 1,
        .shift = {2 * CM_MOST_SHIFT, 2 * CM_MOST_SHIFT},
        .displaced = CM_LONG_AGO,
        .astray = 17 * CM_PROBES,
        .tint = {255 * CM_TINT_ONE, 255 * CM_TINT_ONE},
        .exposure = 8 * CM_GAIN_ONE,
        .relit = CM_LONG_AGO,
        .crowded = CM_LONG_AGO,
        .suspect = CM_LONG_AGO,
        .covered = CM_LONG_AGO,
        .reported = 1,
    };
    const uint8_t *at = data + CM_MODEL_HEADER_BYTES + WINDOW_BYTES,
                  *limit = (const uint8_t *)&most;
    while (limit < most.snapshot)
        if (cm_take_word(&at) > cm_take_word(&limit))
            return "its state has a number that is out of range";
    return NULL;
}

static bool fits(const uint8_t *data, const char *name, const CmBackground *background,
                 const CmBlock *scene, CmError *error)
{
    const Header header = take_header(data);
    const CmConsensusField *field = &((const CmConsensus *)background)->field;
    if (header.detects != (scene != NULL))
        return cm_fail(error, CM_ERROR_READ,
                       "The model file %s was saved by another kind of element. Give each element "
                       "a file of its own.",
                       name);
    if (header.width == (uint32_t)field->width && header.height == (uint32_t)field->height)
        return true;
    return cm_fail(error, CM_ERROR_READ,
                   "The model file %s is for %" PRIu32 "x%" PRIu32 ", but the element works on "
                   "%dx%d. Use the input and settings that it was saved with, or remove it to "
                   "learn the scene again.",
                   name, header.width, header.height, field->width, field->height);
}

/* Between a file's parts, from `packed` on, and a host copy of the model's memory. */
static void copy_parts(const CmConsensus *model, uint8_t *memory, uint8_t *packed, bool to_file)
{
    CmCells cells;
    Part parts[N_PARTS];
    cm_lay_out_cells(model->field.across, model->field.down, memory, &cells);
    list_parts(&cells, parts);
    for (const Part *part = parts; part < parts + N_PARTS; part++) {
        for (int y = 0; y < part->rows; y++, packed += part->row_bytes) {
            uint8_t *row = (uint8_t *)part->start + y * part->pitch;
            memcpy(to_file ? packed : row, to_file ? row : packed, part->row_bytes);
        }
    }
}

static bool load(const uint8_t *data, CmBackground *background, const CmBlock *scene,
                 CmError *error)
{
    const CmConsensus *model = (CmConsensus *)background;
    const Header header = take_header(data);
    CmConsensusField field = {
        (int)header.width, (int)header.height, {0}, (int)header.across, (int)header.down};
    memcpy(&field.window, data + CM_MODEL_HEADER_BYTES, WINDOW_BYTES);
    /* The zones have moved since, which restarts a model. */
    cm_background_restart(background);
    if (memcmp(&field, &model->field, sizeof field) != 0)
        return true;

    uint8_t *memory = calloc(1, model->memory.size);
    if (!memory)
        return cm_fail_memory(error, "host memory", model->memory.size);
    copy_parts(model, memory, (uint8_t *)data + CM_MODEL_HEADER_BYTES + WINDOW_BYTES, false);
    CmDevice *device = background->device;
    const bool written =
        device->ops->write(device, model->memory.data, memory, model->memory.size, error);
    free(memory);
    background->frames_seen = written ? (int64_t)header.frames : 0;
    return written;
}

static void put_header(const CmConsensus *model, bool detects, uint8_t *data)
{
    const CmConsensusField *field = &model->field;
    const int words[] = {MODEL_NAME, field->width, field->height, field->across, field->down};
    const uint64_t frames = (uint64_t)model->background.frames_seen;
    uint8_t *at = data + CM_MODEL_OWN_HEADER;
    for (int i = 0; i < CM_COUNT(words); i++)
        cm_put_word(&at, (uint32_t)words[i]);
    cm_put_long(&at, frames < MOST_FRAMES ? frames : MOST_FRAMES);
    cm_put_word(&at, detects);
    cm_put_word(&at, 0);
    memcpy(at, &field->window, WINDOW_BYTES);
}

static uint8_t *save(const CmBackground *background, const CmBlock *scene, size_t *size,
                     CmError *error)
{
    const CmConsensus *model = (const CmConsensus *)background;
    CmDevice *device = background->device;
    *size = size_for(model->field.across, model->field.down);
    uint8_t *data = malloc(*size), *memory = malloc(model->memory.size);
    const bool read =
        data && memory
            ? device->ops->read(device, memory, model->memory.data, model->memory.size, error)
            : cm_fail_memory(error, "host memory", *size + model->memory.size);
    if (read && data && memory) {
        put_header(model, scene != NULL, data);
        copy_parts(model, memory, data + CM_MODEL_HEADER_BYTES + WINDOW_BYTES, true);
    }
    free(memory);
    if (!read)
        free(data);
    return read ? data : NULL;
}

const CmModelFormat cm_consensus_file = {VERSION, size_called_for, find_damage, fits, load, save};
