/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the consensus model keeps in device memory. docs/numerics.md gives its rules.
 *
 * It works on cells, which are the pixels of a shrunk picture. Planes have a common pitch, with
 * room for CM_MARGIN cells on either side of a row. */
#pragma once

#include "background/sight.h"
#include "core/team.h"

#include <stdlib.h>

#define CM_SAMPLES 8
#define CM_MARGIN 8
#define CM_TILE 16 /* cells a side that share a gain */
#define CM_GAIN_ONE 4096
#define CM_TINT_ONE 16
#define CM_MOST_SHIFT 16

/* The probes are a grid of 32 by 32, in 16 blocks of 64. */
#define CM_PROBES 1024
#define CM_BLOCKS 16
#define CM_BLOCK_PROBES (CM_PROBES / CM_BLOCKS)

/* Slow changes are counted in steps of 40 ms. */
#define CM_STEP (CM_TICKS_A_SECOND / 25)

/* A sample is stored once in CM_PHASES turns, and the slots repeat after CM_TURNS. */
#define CM_PHASES 16
#define CM_TURNS (128 * CM_PHASES)

/* Counters stop here. */
#define CM_LONG_AGO (1 << 30)

/* From the lowest byte: luma, two of chroma over brightness, and texture. */
typedef uint32_t CmColor;

/* Model files hold this as it is. Each field is from 0 to its limit in consensus/file.c. */
typedef struct {
    int32_t frames, maturity, lived; /* since the restart; `lived` is in ticks */
    int32_t spare_ticks, turn;
    int32_t shift[2];  /* where the model lies in the frame, plus CM_MOST_SHIFT */
    int32_t displaced; /* ticks for which it has been shifted */
    int32_t astray;    /* the usual number of probes that miss, times 16 */
    int32_t tint[2];   /* added to the chroma, plus 128 levels */
    int32_t exposure;  /* the gain that has been added lately */
    int32_t relit;     /* 1 + the ticks for which that has been as much as a lamp gives */
    int32_t crowded;   /* ticks for which much of the picture has been foreground */
    int32_t suspect;   /* 1 + the ticks since the whole picture changed */
    int32_t covered;   /* 1 + the ticks since the thing that fills the picture stirred */
    int32_t reported;  /* the latest change was reported, and the scene has not come to rest */
    uint8_t snapshot[CM_PROBES], surroundings[CM_PROBES];
} CmConsensusState;

typedef struct {
    int width, height, pitch;
    int tiles_across, tiles_down;

    CmConsensusState *state;
    uint16_t *gain; /* for each tile: what brings the frame's luma to the model's */
    CmColor *sample[CM_SAMPLES];
    CmColor *picture;  /* a running median of the background */
    uint32_t *held;    /* ticks for which the cell has been still foreground */
    uint16_t *usual;   /* the mean distance of the background, times 64 */
    uint16_t *flicker; /* grows whenever the cell crosses its threshold */
    uint16_t *still;   /* steps for which it has been foreground without a change */
    uint16_t *age;     /* steps for which it has been background */
    uint8_t *last_luma, *last_raw, *last_mask;
} CmCells;

CM_INLINE int cm_luma_of(CmColor color)
{
    return (int)(color & 255);
}

CM_INLINE int cm_chroma_of(CmColor color, int c)
{
    return (int)(color >> (8 + 8 * c) & 255);
}

CM_INLINE CmColor cm_color(int luma, int u, int v)
{
    return (CmColor)(luma | u << 8 | v << 16);
}

CM_INLINE int cm_chroma_gap(CmColor a, CmColor b)
{
    return abs(cm_chroma_of(a, 0) - cm_chroma_of(b, 0)) +
           abs(cm_chroma_of(a, 1) - cm_chroma_of(b, 1));
}

CM_INLINE int cm_contrast(CmColor a, CmColor b)
{
    return abs(cm_luma_of(a) - cm_luma_of(b)) + cm_chroma_gap(a, b);
}

CM_INLINE int cm_later(int ticks, int elapsed)
{
    return cm_min(ticks + elapsed, CM_LONG_AGO);
}

/* The cell nearest to (x, y) that is in the picture. */
CM_INLINE int cm_cell_near(const CmCells *cells, int x, int y)
{
    return cm_clamp(y, 0, cells->height - 1) * cells->pitch + cm_clamp(x, 0, cells->width - 1);
}
