/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the rim of a region says. A thing has an edge in the frame where the model has none. Its
 * ghost has the reverse, and light and swaying have neither. */
#pragma once

#include "consensus/stretches.h"

#define CM_LEAST_GHOST 16
#define CM_STALE 50 /* steps without a change, after which a cell is at rest */

typedef struct {
    int rim, open, sharp, in_frame, in_model, strong, familiar, stale;
} CmEvidence;

/* The step from (x, y) that is `side` of the four. Returns 0 if it stays in the region, or if the
 * picture's edge is too near. */
CM_INLINE int cm_step_out(const CmCells *cells, const uint8_t *plane, int x, int y, int side)
{
    const int sign = side % 2 * 2 - 1, step = side < 2 ? sign : sign * cells->pitch;
    const int at = side < 2 ? x : y, size = side < 2 ? cells->width : cells->height;
    return at >= 3 && at < size - 3 && !plane[y * cells->pitch + x + step] ? step : 0;
}

CM_INLINE void cm_weigh_ghost_cell(const CmConsensusArgs *args, const uint8_t *resting, int x,
                                   int y, CmEvidence *evidence)
{
    const CmColor *picture = args->cells.picture, *now = args->scratch.now;
    evidence->stale += args->cells.still[y * args->cells.pitch + x] >= CM_STALE;
    for (int side = 0; side < 4; side++) {
        const int step = cm_step_out(&args->cells, resting, x, y, side);
        const int cell = y * args->cells.pitch + x, outside = cell + 2 * step,
                  inside = cell - 3 * step;
        evidence->rim += step != 0;
        if (step == 0 || args->scratch.mask[outside])
            continue;
        const int was = cm_contrast(picture[outside], picture[inside]);
        const int is = cm_contrast(now[outside], now[inside]);
        evidence->open++;
        evidence->in_model += was > 2 * is + 4;
        evidence->in_frame += is > 2 * was + 4;
    }
}

/* Whether the background has this colour close by, as when leaves sway. */
CM_INLINE bool cm_is_familiar(const CmConsensusArgs *args, int x, int y)
{
    const CmCells *cells = &args->cells;
    const CmColor now = args->scratch.now[y * cells->pitch + x];
    int least = cm_contrast(now, cells->picture[y * cells->pitch + x]);
    const int own = least;
    for (int k = 0; k < 9; k++)
        least = cm_min(
            least,
            cm_contrast(now,
                        cells->picture[cm_cell_near(cells, x + k % 3 * 3 - 3, y + k / 3 * 3 - 3)]));
    return least * 3 < own;
}

CM_INLINE void cm_weigh_thing_cell(const CmConsensusArgs *args, const uint8_t *mask, int x, int y,
                                   CmEvidence *evidence)
{
    const CmColor *picture = args->cells.picture, *now = args->scratch.now;
    const int cell = y * args->cells.pitch + x;
    evidence->strong += args->scratch.strong[cell];
    evidence->stale += args->cells.still[cell] >= CM_STALE;
    if ((x + y) % 4 == 0)
        evidence->familiar += 4 * cm_is_familiar(args, x, y);
    for (int side = 0; side < 4; side++) {
        const int step = cm_step_out(&args->cells, mask, x, y, side);
        if (step == 0)
            continue;
        const int outside = cell + 2 * step,
                  inside = mask[cell - 2 * step] ? cell - 2 * step : cell;
        const int was = cm_contrast(picture[outside], picture[inside]);
        const int is = cm_contrast(now[outside], now[inside]);
        const bool sharp = cm_contrast(now[inside], picture[inside]) >
                           2 * cm_contrast(now[outside], picture[outside]) + 4;
        evidence->rim++;
        evidence->sharp += sharp;
        evidence->in_model += sharp && 2 * was > 3 * is + 10;
        evidence->in_frame += sharp && 2 * is > 3 * was + 10;
    }
}

/* Adds up the evidence of each region that cm_find_stretches() has found in `plane`. */
CM_INLINE void cm_weigh_regions(const CmConsensusArgs *args, const uint8_t *plane, bool as_ghosts)
{
    CM_EACH_ROW (y, args->cells.height) {
        const CmStretch *own = cm_stretches_of(args, y);
        for (int k = 0; k < args->scratch.counts[y]; k++) {
            CmStretch *region = cm_region_of(args, y, k);
            if (as_ghosts && region->area < CM_LEAST_GHOST)
                continue;
            CmEvidence evidence = {0};
            CM_EACH_IN_ROW (x, own[k].left, own[k].end) {
                if (as_ghosts)
                    cm_weigh_ghost_cell(args, plane, x, y, &evidence);
                else
                    cm_weigh_thing_cell(args, plane, x, y, &evidence);
            }
            cm_team_add(&region->rim, evidence.rim);
            cm_team_add(&region->open, evidence.open);
            cm_team_add(&region->sharp, evidence.sharp);
            cm_team_add(&region->in_frame, evidence.in_frame);
            cm_team_add(&region->in_model, evidence.in_model);
            cm_team_add(&region->strong, evidence.strong);
            cm_team_add(&region->familiar, evidence.familiar);
            cm_team_add(&region->stale, evidence.stale);
        }
    }
    cm_team_sync();
}

CM_INLINE bool cm_is_ghost(const CmConsensusArgs *args, const CmStretch *region)
{
    const bool is_stale = region->stale * 2 > region->area;
    /* It would hide what passes it, so in a detector what rests has to show that it is a thing. */
    if (args->view.width > 0 && is_stale && region->open * 2 >= region->rim &&
        region->in_frame * 5 <= region->open)
        return true;
    return region->in_model * 4 > (is_stale ? 6 : 12) * region->in_frame &&
           region->in_model * 64 > region->rim * 22;
}

CM_INLINE CmLooks cm_looks_of(const CmConsensusArgs *args, const CmStretch *region)
{
    const int cells = args->cells.width * args->cells.height;
    if (region->stale * 16 > region->area * 15)
        return CM_LOOKS_RESTING;
    if (args->scratch.ruling->stirred && region->area * 4 > cells)
        return CM_LOOKS_SURE;
    /* A ghost counts too, as something has left. */
    const int edges = region->in_frame + region->in_model;
    const bool is_outlined =
        region->in_frame > 3 * region->in_model && region->in_frame * 2 > region->rim;
    if (edges * 100 < region->rim * 30 ||
        region->familiar * 100 > region->area * (is_outlined ? 60 : 33))
        return region->sharp * 5 > region->rim * 2 ? CM_LOOKS_BOUNDED : CM_LOOKS_DOUBTFUL;
    const bool sure = edges * 100 >= region->rim * 45 &&
                      region->strong * 100 >= region->area * 30 &&
                      region->familiar * 100 <= region->area * 30;
    /* In heavy noise nothing is strong. */
    const bool stands_out = region->in_frame * 5 > region->rim * 4 &&
                            region->familiar * 10 < region->area && region->area >= 100;
    return sure || stands_out ? CM_LOOKS_SURE : CM_LOOKS_LIKELY;
}
