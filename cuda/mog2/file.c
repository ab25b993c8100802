/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mog2/file.h"

#include "background/words.h"
#include "mog2/mog2.h"

#include <inttypes.h>
#include <stdlib.h>

#define VERSION 1

/* Far beyond any `history`, and far from an overflow. */
#define MAX_FRAMES_SEEN (UINT64_C(1) << 53)

/* The model crosses to and from the device in strips of about this many pixels. */
#define STRIP_PIXELS 65536

typedef struct {
    uint32_t width, height, channels, max_modes, scene_words;
    uint64_t frames_seen;
    uint64_t modes; /* of all pixels together */
} Header;

static Header take_header(const uint8_t *data)
{
    const uint8_t *at = data + CM_MODEL_OWN_HEADER;
    Header header;
    header.width = cm_take_word(&at);
    header.height = cm_take_word(&at);
    header.channels = cm_take_word(&at);
    header.max_modes = cm_take_word(&at);
    header.scene_words = cm_take_word(&at);
    header.frames_seen = cm_take_long(&at);
    header.modes = cm_take_long(&at);
    return header;
}

static void put_header(uint8_t *data, const Header *header)
{
    uint8_t *at = data + CM_MODEL_OWN_HEADER;
    cm_put_word(&at, header->width);
    cm_put_word(&at, header->height);
    cm_put_word(&at, header->channels);
    cm_put_word(&at, header->max_modes);
    cm_put_word(&at, header->scene_words);
    cm_put_long(&at, header->frames_seen);
    cm_put_long(&at, header->modes);
}

static uint64_t pixels_of(const Header *header)
{
    return (uint64_t)header->width * header->height;
}

static uint64_t counts_offset(const Header *header)
{
    return CM_MODEL_HEADER_BYTES + (uint64_t)header->scene_words * CM_WORD;
}

static uint64_t modes_offset(const Header *header)
{
    return counts_offset(header) + pixels_of(header);
}

static uint64_t file_size(const Header *header)
{
    return modes_offset(header) + header->modes * (header->channels + 2) * CM_WORD + CM_WORD;
}

static bool from_one_to(uint64_t value, uint64_t limit)
{
    return value >= 1 && value <= limit;
}

static uint64_t size_called_for(const uint8_t *data)
{
    const Header header = take_header(data);
    const bool valid = from_one_to(header.width, CM_MOG2_MAX_SIDE) &&
                       from_one_to(header.height, CM_MOG2_MAX_SIDE) &&
                       (header.channels == 1 || header.channels == 3) &&
                       from_one_to(header.max_modes, CM_MOG2_MAX_MODES) &&
                       from_one_to(header.frames_seen, MAX_FRAMES_SEEN) &&
                       header.modes <= pixels_of(&header) * header.max_modes;
    return valid ? file_size(&header) : 0;
}

static bool counts_are_valid(const Header *header, const uint8_t *counts)
{
    uint64_t total = 0;
    for (uint64_t i = 0; i < pixels_of(header); i++) {
        if (counts[i] > header->max_modes)
            return false;
        total += counts[i];
    }
    return total == header->modes;
}

/* A mean can be anything: MOG2 itself divides by zero when a mode of no weight matches. */
static bool modes_are_valid(const Header *header, const uint8_t *at)
{
    for (uint64_t i = 0; i < header->modes; i++) {
        const float weight = cm_take_float(&at);
        at += header->channels * CM_WORD;
        const float variance = cm_take_float(&at);
        if (!(weight >= 0 && weight <= 1 && variance >= 0 && variance <= FLT_MAX))
            return false;
    }
    return true;
}

static const char *find_damage(const uint8_t *data)
{
    const Header header = take_header(data);
    if (!counts_are_valid(&header, data + counts_offset(&header)))
        return "its numbers of modes contradict its header";
    if (!modes_are_valid(&header, data + modes_offset(&header)))
        return "a weight or a variance is out of range";
    return NULL;
}

/* With no modes counted. */
static Header header_for(const CmMog2 *mog2, const CmBlock *scene)
{
    const uint64_t frames = mog2->background.frames_seen;
    return (Header){.width = mog2->background.in.width,
                    .height = mog2->background.in.height,
                    .channels = mog2->model.channels,
                    .max_modes = mog2->model.max_modes,
                    .scene_words = scene ? (uint32_t)(scene->size / CM_WORD) : 0,
                    .frames_seen = frames < MAX_FRAMES_SEEN ? frames : MAX_FRAMES_SEEN};
}

static const char *color_name(const Header *header)
{
    return header->channels == 1 ? "grey" : "colour";
}

static bool fits(const uint8_t *data, const char *name, const CmBackground *background,
                 const CmBlock *scene, CmError *error)
{
    const Header theirs = take_header(data), *header = &theirs;
    const Header ours = header_for((const CmMog2 *)background, scene);
    if (header->scene_words != ours.scene_words)
        return cm_fail(error, CM_ERROR_READ,
                       "The model file %s was saved by another kind of element. Give each element "
                       "a file of its own.",
                       name);
    if (header->width == ours.width && header->height == ours.height &&
        header->channels == ours.channels && header->max_modes == ours.max_modes)
        return true;
    return cm_fail(error, CM_ERROR_READ,
                   "The model file %s is for %" PRIu32 "x%" PRIu32 " in %s with n-mixtures=%" PRIu32
                   ", but the element works on %" PRIu32 "x%" PRIu32 " in %s with "
                   "n-mixtures=%" PRIu32 ". Use the input and settings that it was saved with, or "
                   "remove it to learn the scene again.",
                   name, header->width, header->height, color_name(header), header->max_modes,
                   ours.width, ours.height, color_name(&ours), ours.max_modes);
}

/* Some rows of a device's model, in host memory and in the same layout. */
typedef struct {
    const CmMog2 *mog2;
    CmMog2Model model;
    int top, rows;
} Strip;

/* On success, model.modes is to be freed. */
static bool open_strip(Strip *strip, const CmMog2 *mog2, CmError *error)
{
    *strip = (Strip){.mog2 = mog2, .model = mog2->model};
    CmMog2Model *model = &strip->model;
    model->plane = cm_min(STRIP_PIXELS / model->pitch, mog2->background.in.height) * model->pitch;
    const size_t slots = (size_t)model->plane * model->max_modes;
    const size_t bytes = slots * (model->channels + 2) * sizeof(float) + model->plane;
    model->modes = calloc(1, bytes);
    if (!model->modes) {
        cm_fail_memory(error, "host memory", bytes);
        return false;
    }
    model->weights = model->modes + slots * (model->channels + 1);
    model->state = (uint8_t *)(model->weights + slots);
    return true;
}

/* Moves to the next rows, if there are any. */
static bool next_strip(Strip *strip)
{
    strip->top += strip->rows;
    strip->rows = cm_min((int)strip->model.plane / strip->model.pitch,
                         strip->mog2->background.in.height - strip->top);
    return strip->rows > 0;
}

typedef enum {
    TO_HOST,
    TO_DEVICE,
} Direction;

static bool copy(const Strip *strip, Direction direction, void *host, void *memory,
                 size_t pixel_bytes, CmError *error)
{
    CmDevice *device = strip->mog2->background.device;
    const size_t bytes = pixel_bytes * strip->rows * strip->model.pitch;
    return direction == TO_HOST ? device->ops->read(device, host, memory, bytes, error)
                                : device->ops->write(device, memory, host, bytes, error);
}

static bool copy_states(const Strip *strip, Direction direction, CmError *error)
{
    return copy(strip, direction, strip->model.state,
                strip->mog2->model.state + (size_t)strip->top * strip->model.pitch, 1, error);
}

/* Copies the planes that the strip's pixels use. Kernels read the first of any pixel. */
static bool copy_modes(const Strip *strip, Direction direction, const uint8_t *counts,
                       CmError *error)
{
    int planes = 1;
    for (int i = 0; i < strip->rows * strip->mog2->background.in.width; i++)
        planes = cm_max(planes, counts[i]);

    const CmMog2Model *ours = &strip->model, *theirs = &strip->mog2->model;
    const uint32_t first = (uint32_t)strip->top * ours->pitch;
    const int channels = ours->channels;
    for (int m = 0; m < planes; m++)
        if (!copy(strip, direction, cm_mog2_mode(ours, channels, m, 0),
                  cm_mog2_mode(theirs, channels, m, first), (channels + 1) * sizeof(float),
                  error) ||
            !copy(strip, direction, cm_mog2_weight(ours, m, 0), cm_mog2_weight(theirs, m, first),
                  sizeof(float), error))
            return false;
    return true;
}

static void take_pixel(const uint8_t **at, const CmMog2Model *model, uint32_t index, int count)
{
    model->state[index] = 0;
    for (int m = 0; m < count; m++) {
        const float weight = cm_take_float(at);
        if (m == 0)
            model->state[index] = (uint8_t)cm_mog2_store_first_weight(model, index, count, weight);
        else
            *cm_mog2_weight(model, m, index) = weight;
        for (int c = 0; c <= model->channels; c++)
            cm_mog2_mode(model, model->channels, m, index)[c] = cm_take_float(at);
    }
}

static void put_pixel(uint8_t **at, const CmMog2Model *model, uint32_t index, int count)
{
    for (int m = 0; m < count; m++) {
        cm_put_float(at, m == 0 ? cm_mog2_first_weight(model, index, model->state[index])
                                : *cm_mog2_weight(model, m, index));
        for (int c = 0; c <= model->channels; c++)
            cm_put_float(at, cm_mog2_mode(model, model->channels, m, index)[c]);
    }
}

static bool load(const uint8_t *data, CmBackground *background, const CmBlock *scene,
                 CmError *error)
{
    CmMog2 *mog2 = (CmMog2 *)background;
    Strip strip;
    if (!open_strip(&strip, mog2, error))
        return false;
    const Header header = take_header(data);
    bool ok = !scene ||
              mog2->background.device->ops->write(mog2->background.device, scene->data,
                                                  data + CM_MODEL_HEADER_BYTES, scene->size, error);
    const uint8_t *at = data + modes_offset(&header);
    while (ok && next_strip(&strip)) {
        const uint8_t *counts = data + counts_offset(&header) + (size_t)strip.top * header.width;
        for (int y = 0; y < strip.rows; y++)
            for (uint32_t x = 0; x < header.width; x++)
                take_pixel(&at, &strip.model, y * strip.model.pitch + x,
                           counts[y * header.width + x]);
        ok = copy_states(&strip, TO_DEVICE, error) && copy_modes(&strip, TO_DEVICE, counts, error);
    }
    free(strip.model.modes);
    mog2->background.frames_seen = ok ? (int64_t)header.frames_seen : 0;
    return ok;
}

/* Reads the strip's states, writes its pixels' numbers of modes, and adds those to `total`. */
static bool count_modes(const Strip *strip, uint8_t *counts, uint64_t *total, CmError *error)
{
    if (!copy_states(strip, TO_HOST, error))
        return false;
    for (int y = 0; y < strip->rows; y++) {
        for (int x = 0; x < strip->mog2->background.in.width; x++) {
            *counts = strip->model.state[y * strip->model.pitch + x] & CM_MOG2_COUNT_MASK;
            *total += *counts++;
        }
    }
    return true;
}

static bool grow(uint8_t **data, size_t size, CmError *error)
{
    uint8_t *grown = realloc(*data, size);
    if (!grown) {
        cm_fail_memory(error, "host memory for the model's file", size);
        return false;
    }
    *data = grown;
    return true;
}

/* `data` is the caller's to free, also after a failure. */
static bool export_strips(Strip *strip, Header *header, uint8_t **data, CmError *error)
{
    if (!grow(data, file_size(header), error))
        return false;
    while (next_strip(strip)) {
        const size_t counts = counts_offset(header) + (size_t)strip->top * header->width;
        const size_t modes = file_size(header) - CM_WORD;
        if (!count_modes(strip, *data + counts, &header->modes, error) ||
            !copy_modes(strip, TO_HOST, *data + counts, error) ||
            !grow(data, file_size(header), error))
            return false;
        uint8_t *at = *data + modes;
        for (int y = 0; y < strip->rows; y++)
            for (uint32_t x = 0; x < header->width; x++)
                put_pixel(&at, &strip->model, y * strip->model.pitch + x,
                          (*data)[counts + (size_t)y * header->width + x]);
    }
    return true;
}

static uint8_t *save(const CmBackground *background, const CmBlock *scene, size_t *size,
                     CmError *error)
{
    const CmMog2 *mog2 = (const CmMog2 *)background;
    Strip strip;
    if (!open_strip(&strip, mog2, error))
        return NULL;
    Header header = header_for(mog2, scene);
    uint8_t *data = NULL;
    const bool ok = export_strips(&strip, &header, &data, error) &&
                    (!scene || mog2->background.device->ops->read(mog2->background.device,
                                                                  data + CM_MODEL_HEADER_BYTES,
                                                                  scene->data, scene->size, error));
    free(strip.model.modes);
    if (!ok) {
        free(data);
        return NULL;
    }
    put_header(data, &header);
    *size = file_size(&header);
    return data;
}

const CmModelFormat cm_mog2_file = {VERSION, size_called_for, find_damage, fits, load, save};
