/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "consensus/memory.h"

#define ALIGNMENT 64

typedef struct {
    uint8_t *base;
    size_t used;
} Room;

/* The gap before each part is the left margin of a plane's first row. */
static void *take(Room *room, size_t bytes)
{
    const size_t start = room->used + ALIGNMENT;
    room->used = cm_align(start + bytes, ALIGNMENT);
    return room->base ? room->base + start : NULL;
}

#define TAKE(pointer, count) ((pointer) = take(&room, (size_t)(count) * sizeof *(pointer)))

size_t cm_lay_out_cells(int width, int height, uint8_t *base, CmCells *cells)
{
    Room room = {base};
    *cells = (CmCells){.width = width,
                       .height = height,
                       .pitch = (int)cm_align(width, 32) + 32,
                       .tiles_across = cm_div_up(width, CM_TILE),
                       .tiles_down = cm_div_up(height, CM_TILE)};
    const int plane = cells->pitch * height;
    TAKE(cells->state, 1);
    TAKE(cells->gain, cells->tiles_across * cells->tiles_down);
    for (int k = 0; k < CM_SAMPLES; k++)
        TAKE(cells->sample[k], plane);
    TAKE(cells->picture, plane);
    TAKE(cells->held, plane);
    TAKE(cells->usual, plane);
    TAKE(cells->flicker, plane);
    TAKE(cells->still, plane);
    TAKE(cells->age, plane);
    TAKE(cells->last_luma, plane);
    TAKE(cells->last_raw, plane);
    TAKE(cells->last_mask, plane);
    return room.used;
}

size_t cm_lay_out_scratch(const CmCells *cells, uint8_t *base, CmScratch *scratch)
{
    Room room = {base};
    const int plane = cells->pitch * cells->height;
    TAKE(scratch->tally, 1);
    TAKE(scratch->ruling, 1);
    TAKE(scratch->landmarks, CM_PROBES);
    TAKE(scratch->probed, CM_PROBES);
    TAKE(scratch->costs, CM_SHIFTS_ACROSS * CM_SHIFTS_DOWN * CM_BLOCKS);
    TAKE(scratch->gain_rows, cells->pitch * cells->tiles_down);
    TAKE(scratch->asked_gain, cells->tiles_across * cells->tiles_down);
    TAKE(scratch->now, plane);
    TAKE(scratch->distance, plane);
    TAKE(scratch->sums, plane);
    TAKE(scratch->luma, plane);
    TAKE(scratch->score, plane);
    TAKE(scratch->strong, plane);
    TAKE(scratch->mask, plane);
    TAKE(scratch->relearn, plane);
    for (int k = 0; k < CM_COUNT(scratch->spare); k++)
        TAKE(scratch->spare[k], plane);
    TAKE(scratch->bits, plane / 32);
    TAKE(scratch->stretches, 1 + cm_row_stretches(cells->width) * cells->height);
    scratch->stretches = base ? scratch->stretches + 1 : NULL;
    TAKE(scratch->counts, cells->height);
    return room.used;
}
