/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Judges the picture as a whole: a flash, a change of scene, or a thing that fills the view. */
#pragma once

#include "consensus/probes.h"

#define CM_WARM_UP (CM_TICKS_A_SECOND * 2 / 5)
#define CM_FLASH (CM_TICKS_A_SECOND * 11 / 100) /* a longer change is a new scene */
#define CM_CALM (2 * CM_TICKS_A_SECOND)         /* a cover that rests so long is one too */
#define CM_NUDGED (10 * CM_TICKS_A_SECOND)

/* In levels of the frame. A cell's chroma is larger in the dark, and so is its noise. */
CM_INLINE int cm_plain_chroma_gap(CmColor a, CmColor b, int luma)
{
    return cm_chroma_gap(a, b) * cm_min(luma + 64, 192) / 192;
}

CM_INLINE void cm_tally_probe(const CmConsensusArgs *args, const CmImage *src, const int shift[2],
                              int probe)
{
    const CmCells *cells = &args->cells;
    const CmConsensusState *state = cells->state;
    CmTally *tally = args->scratch.tally;
    const CmSpot spot = cm_probe_spot(args, probe);
    const int x = spot.x + shift[0], y = spot.y + shift[1];
    const int luma = cm_frame_patch(cells, src, 0, x, y);
    args->scratch.probed[probe] = (uint8_t)luma;
    if (!spot.counts)
        return;

    const int u = cm_frame_patch(cells, src, 1, x, y), v = cm_frame_patch(cells, src, 2, x, y);
    const int gain = cm_gain_at(cells, spot.x, spot.y, args->scratch.ruling->ratio);
    const CmColor was = cm_picture_patch(cells, spot.x, spot.y);
    const CmColor is = cm_seen_color(luma, u, v, gain, state->tint[0], state->tint[1]);
    const int light = cm_luma_of(was);
    const bool differs =
        abs(cm_luma_of(is) - light) + cm_plain_chroma_gap(is, was, light) > CM_DIFFERS;
    cm_team_add(&tally->differing, differs);
    cm_team_add(&tally->brighter, luma > state->snapshot[probe] + CM_CHANGES);
    cm_team_add(&tally->darker, luma < state->snapshot[probe] - CM_CHANGES);

    const int had = cm_plain_chroma_gap(was, cm_color(0, 128, 128), light);
    const int has = cm_plain_chroma_gap(is, cm_color(0, 128, 128), light);
    cm_team_add(&tally->had_color, had > 6);
    cm_team_add(&tally->lost_color, had > 6 && 2 * has < had);
    cm_team_add(&tally->has_color, has > 6);
    if (differs || cells->last_mask[spot.cell])
        return;
    cm_team_add(&tally->tinted, 1);
    for (int c = 0; c < 2; c++)
        cm_team_add(&tally->tint_error[c],
                    cm_clamp(cm_chroma_of(was, c) - cm_chroma_of(is, c), -6, 6));
}

CM_INLINE void cm_tally_change(const CmConsensusArgs *args, const CmConsensusFrame *frame,
                               const int shift[2])
{
    CM_EACH (probe, CM_PROBES)
        cm_tally_probe(args, &frame->src, shift, probe);
}

/* A camera has switched between colour and infrared. */
CM_INLINE bool cm_switched_color(const CmTally *tally)
{
    const bool lost = tally->had_color >= 6 && tally->lost_color * 8 > tally->had_color * 7 &&
                      tally->has_color * 8 <= tally->had_color;
    return lost || (tally->has_color > CM_PROBES / 4 && tally->had_color * 16 < tally->has_color);
}

/* A fifth more or less light. */
CM_INLINE bool cm_is_lamp(int gain)
{
    return gain * 5 > CM_GAIN_ONE * 6 || gain * 6 < CM_GAIN_ONE * 5;
}

CM_INLINE bool cm_stirs(const CmTally *tally)
{
    return cm_min(tally->brighter, tally->darker) * 10 > tally->counted;
}

/* For a frame that the model does not explain. Returns whether the scene is another. */
CM_INLINE bool cm_weigh_change(const CmConsensusArgs *args, const CmConsensusFrame *frame,
                               bool is_local)
{
    CmConsensusState *state = args->cells.state;
    const CmTally *tally = args->scratch.tally;
    const bool moves = is_local || (cm_stirs(tally) && (state->suspect || state->covered));
    /* A thing that comes closer fills the view bit by bit. An alarm needs more proof than a mask.
     */
    const bool grew =
        !state->suspect && !state->covered && state->crowded >= (args->view.width ? CM_WARM_UP : 1);
    if (moves || grew) {
        state->suspect = 0;
        state->covered = moves ? 1 : CM_CALM / 2;
        return false;
    }
    if (state->covered) {
        state->covered = cm_later(state->covered, frame->elapsed);
        return state->covered > CM_CALM;
    }
    state->suspect = state->suspect ? cm_later(state->suspect, frame->elapsed) : 1;
    return state->suspect > CM_FLASH;
}

CM_INLINE void cm_start_afresh(CmConsensusState *state)
{
    state->frames = state->maturity = state->lived = state->spare_ticks = state->turn = 0;
    state->displaced = state->astray = state->crowded = state->suspect = state->covered =
        state->relit = 0;
    state->shift[0] = state->shift[1] = CM_MOST_SHIFT;
    state->tint[0] = state->tint[1] = 128 * CM_TINT_ONE;
    state->exposure = CM_GAIN_ONE;
    state->reported = 1;
}

/* For a frame that is learned. Samples are stored more often while there are few. */
CM_INLINE void cm_pass_time(CmConsensusState *state, CmRuling *ruling, int elapsed)
{
    ruling->steps = (state->spare_ticks + elapsed) / CM_STEP;
    ruling->first_turn = state->turn;
    ruling->turns = cm_clamp(ruling->steps, CM_PHASES / (1 + state->frames / 4), CM_PHASES);
    state->spare_ticks = (state->spare_ticks + elapsed) % CM_STEP;
    state->turn = (state->turn + ruling->turns) % CM_TURNS;
    state->lived = state->frames ? cm_later(state->lived, elapsed) : 0;
    state->maturity = state->frames ? cm_later(state->maturity, cm_clamp(ruling->steps, 1, 4)) : 0;
    state->frames = cm_later(state->frames, 1);
}

/* For a frame that the model explains. */
CM_INLINE void cm_keep_up(CmConsensusState *state, const CmTally *tally, const int shift[2],
                          int exposure, int elapsed)
{
    const bool moved = shift[0] != cm_shift_of(state, 0) || shift[1] != cm_shift_of(state, 1);
    const bool shifted = shift[0] || shift[1];
    state->astray += (moved ? 0 : tally->astray) - state->astray / 16;
    state->displaced = shifted && !moved ? cm_later(state->displaced, elapsed) : 0;
    for (int c = 0; c < 2; c++) {
        state->shift[c] = shift[c] + CM_MOST_SHIFT;
        if (tally->tinted > CM_PROBES / 2)
            state->tint[c] += tally->tint_error[c] * CM_TINT_ONE / tally->tinted;
        state->tint[c] += cm_clamp(128 * CM_TINT_ONE - state->tint[c], -2, 2);
        state->tint[c] = cm_clamp(state->tint[c], 96 * CM_TINT_ONE, 160 * CM_TINT_ONE);
    }

    const int memory = CM_TICKS_A_SECOND / 4;
    state->relit = !cm_is_lamp(exposure) ? 0 : state->relit ? cm_later(state->relit, elapsed) : 1;
    state->exposure = state->relit > CM_FLASH ? CM_GAIN_ONE
                      : state->relit
                          ? exposure
                          : CM_GAIN_ONE + (exposure - CM_GAIN_ONE) * memory / (memory + elapsed);
    state->crowded = tally->masked * 6 > tally->counted ? cm_later(state->crowded, elapsed) : 0;
    state->suspect = state->covered = 0;
    if (state->lived >= CM_WARM_UP && !shifted && abs(exposure - CM_GAIN_ONE) < CM_GAIN_ONE / 32)
        state->reported = 0;
}

/* The leader's. */
CM_INLINE void cm_judge(const CmConsensusArgs *args, const CmConsensusFrame *frame,
                        const int shift[2])
{
    CmConsensusState *state = args->cells.state;
    const CmTally *tally = args->scratch.tally;
    CmRuling *ruling = args->scratch.ruling;
    /* A ratio this small may only make up for the sinking of the gains. */
    const int news = ruling->ratio - cm_clamp(ruling->ratio - 256, -9, 9);
    const int exposure = cm_clamp_gain(state->exposure * news / 256);
    /* What a gain leaves of a lamp would be motion, so the detector then starts anew. */
    const int unexplained = tally->counted - tally->masked - tally->tinted;
    const bool is_uneven = abs(exposure - CM_GAIN_ONE) > CM_GAIN_ONE / 12 &&
                           (unexplained + tally->masked) * 5 > tally->counted;
    const bool lamp = args->view.width > 0 &&
                      (is_uneven || (cm_is_lamp(exposure) && unexplained * 50 > tally->counted));
    const bool differs = tally->differing * 100 > cm_max(tally->counted, CM_PROBES * 3 / 4) * 55;
    const bool turned = !differs && cm_max(abs(shift[0]), abs(shift[1])) > CM_MOST_SHIFT;
    const bool switched = cm_switched_color(tally);
    const bool is_local = frame->surroundings && tally->changed_around < CM_PROBES / 3 &&
                          (!switched || state->crowded) &&
                          (differs || cm_is_lamp(ruling->ratio * (CM_GAIN_ONE / 256)));
    const bool changed = differs || switched || lamp || is_local;
    const bool warming = state->lived + frame->elapsed < CM_WARM_UP || state->frames < 2;

    const bool is_new = turned || (changed && (warming || cm_weigh_change(args, frame, is_local)));
    if (!changed && !turned)
        cm_keep_up(state, tally, shift, exposure, frame->elapsed);
    /* The edge that a nudge has brought into view is in no cell. */
    ruling->restarts = is_new || (state->displaced > CM_NUDGED && tally->masked == 0);
    const bool is_relit = !changed && state->relit > CM_FLASH;
    ruling->verdict.scene_change = (is_new || is_relit) && !state->reported;
    state->reported |= is_relit;
    if (ruling->restarts)
        cm_start_afresh(state);
    ruling->verdict.settling = ruling->restarts || warming || state->suspect;
    ruling->covered = state->covered > 0;
    if (ruling->covered)
        ruling->ratio = 256;
    ruling->stirred = state->covered > 0 && state->covered < CM_CALM / 2;
    ruling->learns = !state->suspect;
    if (ruling->learns)
        cm_pass_time(state, ruling, frame->elapsed);
}

/* The leader's, in place of cm_judge(). */
CM_INLINE void cm_judge_first(const CmConsensusArgs *args, const CmConsensusFrame *frame)
{
    CmRuling *ruling = args->scratch.ruling;
    cm_start_afresh(args->cells.state);
    cm_pass_time(args->cells.state, ruling, frame->elapsed);
    ruling->restarts = ruling->learns = 1;
    ruling->covered = ruling->stirred = 0;
    ruling->verdict.scene_change = 0;
    ruling->verdict.settling = 1;
}

/* Keeps what later frames are held against. */
CM_INLINE void cm_take_snapshot(const CmConsensusArgs *args, const CmConsensusFrame *frame,
                                bool is_first)
{
    CmConsensusState *state = args->cells.state;
    /* A slow cover stirs too little from one frame to the next. */
    const bool holds = state->suspect > 1 || state->covered > 1;
    CM_EACH (probe, CM_PROBES) {
        if (!holds)
            state->snapshot[probe] = is_first ? 0 : args->scratch.probed[probe];
        if (!state->suspect && state->covered <= 1)
            state->surroundings[probe] = frame->surroundings ? frame->surroundings[probe] : 0;
    }
}
