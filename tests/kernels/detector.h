/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "consensus/consensus.h"
#include "detect/detect.h"
#include "mog2/mog2.h"

/* The detector's defaults, on a MOG2 model with the settings at `mog2`. */
static inline CmDetectSettings detecting_with(const CmMog2Settings *mog2)
{
    CmDetectSettings settings = cm_detect_defaults;
    settings.background = (CmBackgroundChoice){&cm_mog2_kind, mog2};
    return settings;
}

static inline CmDetectSettings detecting_by_consensus(void)
{
    CmDetectSettings settings = cm_detect_defaults;
    settings.background = (CmBackgroundChoice){&cm_consensus_kind, &cm_consensus_defaults};
    return settings;
}

/* The ticks before each of up to 32 frames, at 25 frames a second. */
static inline const int *steady_ticks(void)
{
    static int ticks[32];
    for (int i = 0; i < CM_COUNT(ticks); i++)
        ticks[i] = CM_TICKS_A_SECOND / 25;
    return ticks;
}
