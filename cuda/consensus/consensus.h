/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A background model that keeps samples of each place, and calls foreground what agrees with fewer
 * than two. It follows the light and the camera's shake, and judges the scene by itself. */
#pragma once

#include "background/background.h"
#include "consensus/consensus_args.h"
#include "scale/scale.h"

#define CM_CONSENSUS_MAX_SIDE CM_SCALE_MAX_SIDE
#define CM_CONSENSUS_MAX_CELLS 2048 /* a side */
#define CM_CONSENSUS_LONGEST_ABSORB (24.0 * 60 * 60)

typedef enum {
    CM_CONSENSUS_MASK,
    CM_CONSENSUS_BACKGROUND,
    CM_CONSENSUS_FOREGROUND,
} CmConsensusOutput;

typedef struct {
    double sensitivity; /* 0 to 1 */
    double absorb_time; /* seconds */
    int output;         /* CmConsensusOutput */
} CmConsensusSettings;

extern const CmConsensusSettings cm_consensus_defaults;
extern const CmBackgroundKind cm_consensus_kind;

/* What a model is a model of. A change restarts it. */
typedef struct {
    int width, height; /* of the input, or of a detector's analysis */
    CmRect window;     /* the part of that which the cells cover */
    int across, down;  /* the cells */
} CmConsensusField;

typedef struct {
    CmBackground background;
    CmConsensusSettings settings;
    CmConsensusField field;
    CmLayout small, out;
    CmConsensusArgs args; /* without frames */
    CmScaler shrinker, prober, enlarger;
    CmBlock memory, scratch, slots;
    int n_slots;
} CmConsensus;

#define CM_CONSENSUS_INIT(on) ((CmConsensus){.background = {&cm_consensus_kind, (on)}})

/* For cm_consensus_process(). A mask's `out` is 8-bit grey, and any other has the format of `in`.
 */
bool cm_consensus_configure(CmConsensus *model, const CmConsensusSettings *settings,
                            const CmLayout *in, const CmLayout *out, CmError *error);

/* The same for the kind's watch(). */
bool cm_consensus_aim(CmConsensus *model, const CmConsensusSettings *settings, const CmLayout *in,
                      const CmView *view, CmError *error);

/* Queues `count` consecutive frames, with the ticks that lead up to each. One of `dst` and `sight`
 * is NULL. How frames are grouped into calls changes no result. */
bool cm_consensus_process(CmConsensus *model, const CmImage *src, const int *elapsed,
                          const CmImage *dst, const CmSight *sight, int count, CmError *error);

/* Frees the memory, while no work is queued. */
void cm_consensus_clear(CmConsensus *model);
