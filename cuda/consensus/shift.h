/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds how far a shaking or turning camera has moved the picture, in whole cells. */
#pragma once

#include "consensus/probes.h"

/* The luma by which a probe has to miss before a shift is sought. */
#define CM_ASTRAY 10

CM_INLINE void cm_place_landmarks(const CmConsensusArgs *args, const CmImage *src)
{
    const CmCells *cells = &args->cells;
    const int dx = cm_shift_of(cells->state, 0), dy = cm_shift_of(cells->state, 1);
    CM_EACH (probe, CM_PROBES) {
        const CmSpot spot = cm_probe_spot(args, probe);
        const int gain = cm_gain_at(cells, spot.x, spot.y, args->scratch.ruling->ratio);
        const int expected =
            cm_min(cm_luma_of(cells->picture[spot.cell]) * CM_GAIN_ONE / gain, 255);
        const bool has_say = spot.counts && !cells->last_mask[spot.cell];
        const CmLandmark mark = {(int16_t)spot.x, (int16_t)spot.y,
                                 (int16_t)(has_say ? expected : -1)};
        args->scratch.landmarks[probe] = mark;
        const int luma = cm_frame_sample(cells, src, 0, spot.x + dx, spot.y + dy);
        cm_team_add(&args->scratch.tally->astray, has_say && abs(luma - expected) > CM_ASTRAY);
    }
}

/* The costs in one block of CM_SHIFTS_ACROSS shifts side by side, the first of which is (dx, dy).
 */
CM_INLINE void cm_block_costs(const CmConsensusArgs *args, const CmImage *src, int block, int dx,
                              int dy, int32_t *costs)
{
    const CmLandmark *marks = args->scratch.landmarks + (size_t)block * CM_BLOCK_PROBES;
    int32_t own[CM_SHIFTS_ACROSS / CM_ROW_LANES] = {0};
    for (int i = 0; i < CM_BLOCK_PROBES; i++) {
        const int left = marks[i].x + dx, expected = marks[i].expected;
        if (expected < 0 || left < 0 || left + CM_SHIFTS_ACROSS > args->cells.width)
            continue;
        const int y = cm_clamp(marks[i].y + dy, 0, args->cells.height - 1);
        const uint8_t *luma = src->data[0] + (size_t)y * src->pitch[0] + left + cm_team_lane();
        CM_INDEPENDENT
        for (int k = 0; k < CM_COUNT(own); k++)
            own[k] += cm_clamp(abs(luma[k] - expected) - 3, 0, 24);
    }
    for (int k = 0; k < CM_COUNT(own); k++)
        costs[(size_t)(k + cm_team_lane()) * CM_BLOCKS + block] = own[k];
}

/* A shift has to suit much of the picture, or it is only a thing that moves. */
CM_INLINE bool cm_shift_is_better(const int32_t *costs, const int32_t *present, int *total)
{
    int before = 0, better = 0, worse = 0;
    for (int block = 0; block < CM_BLOCKS; block++) {
        *total += costs[block];
        before += present[block];
        better += costs[block] * 16 + 16 * 8 < present[block] * 13;
        worse += present[block] * 16 + 16 * 16 < costs[block] * 12;
    }
    return better >= 7 && better >= 3 * worse && *total * 16 < before * 14;
}

/* The shifts to try, around the present one. */
typedef struct {
    int left, across;  /* the first of CM_SHIFTS_ACROSS, and how far any may be */
    int reach, stride; /* up and down */
} CmSearch;

/* Moves `shift` to the best. All threads get the same. A frame uses each `round` once. */
CM_INLINE void cm_seek_shift(const CmConsensusArgs *args, const CmImage *src, int round,
                             CmSearch search, int shift[2])
{
    const int rows = 2 * search.reach + 1, present = search.reach * CM_SHIFTS_ACROSS - search.left;
    int32_t *costs = args->scratch.costs, *best = &args->scratch.tally->best_shift[round];
    CM_EACH_ROW (i, rows * CM_BLOCKS)
        cm_block_costs(args, src, i / rows, shift[0] + search.left,
                       shift[1] + (i % rows - search.reach) * search.stride,
                       costs + (size_t)(i % rows) * CM_SHIFTS_ACROSS * CM_BLOCKS);
    cm_team_sync();
    CM_EACH (tried, rows * CM_SHIFTS_ACROSS) {
        const int dx = abs(tried % CM_SHIFTS_ACROSS + search.left);
        const int far = cm_min(dx + abs(tried / CM_SHIFTS_ACROSS - search.reach), 15);
        int total = 0;
        /* Along a straight edge all shifts are as good, and the nearest wins. */
        if (dx <= search.across && cm_shift_is_better(costs + (size_t)tried * CM_BLOCKS,
                                                      costs + (size_t)present * CM_BLOCKS, &total))
            cm_team_min(best, (total + 4 * far) * 1024 + tried - CM_LONG_AGO);
    }
    cm_team_sync();
    const int tried = *best < 0 ? (*best + CM_LONG_AGO) % 1024 : present;
    shift[0] += tried % CM_SHIFTS_ACROSS + search.left;
    shift[1] += (tried / CM_SHIFTS_ACROSS - search.reach) * search.stride;
}

CM_INLINE void cm_find_shift(const CmConsensusArgs *args, const CmConsensusFrame *frame,
                             int shift[2])
{
    const CmImage *src = &frame->src;
    cm_place_landmarks(args, src);
    cm_team_sync();
    const int astray = args->scratch.tally->astray;
    /* In a small zone, the edge of a large thing would pass for a turn. */
    const bool may_turn =
        !frame->surroundings || args->scratch.tally->changed_around > CM_PROBES / 5;
    const bool jolted = may_turn && astray > CM_PROBES / 8 + args->cells.state->astray / 16;
    /* Far to the left, far to the right, and then close by. */
    for (int round = jolted ? 0 : 2; astray > CM_PROBES / 100 && round < 3; round++) {
        const CmSearch far = {round == 0 ? 1 - CM_SHIFTS_ACROSS : 0, CM_SHIFTS_ACROSS,
                              CM_SHIFTS_DOWN / 2, 2};
        const CmSearch near = {-CM_SHIFTS_ACROSS / 2, 3, 3, 1};
        cm_seek_shift(args, src, round, round < 2 ? far : near, shift);
    }
}
