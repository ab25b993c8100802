/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The consensus model as one of the detector's background models. */
#include "consensus/consensus.h"
#include "consensus/file.h"

static bool aim(CmBackground *background, const void *settings, double sensitivity,
                const CmLayout *source, const CmView *view, int *most_runs, CmError *error)
{
    CmConsensus *model = (CmConsensus *)background;
    CmConsensusSettings own = *(const CmConsensusSettings *)settings;
    own.sensitivity = sensitivity;
    const bool aimed = cm_consensus_aim(model, &own, source, view, error);
    *most_runs = cm_row_stretches(model->field.across);
    return aimed;
}

static bool watch(CmBackground *background, const CmImage *src, const int *elapsed,
                  const CmSight *sight, int count, CmError *error)
{
    return cm_consensus_process((CmConsensus *)background, src, elapsed, NULL, sight, count, error);
}

static void clear(CmBackground *background)
{
    cm_consensus_clear((CmConsensus *)background);
}

const CmBackgroundKind cm_consensus_kind = {
    .name = "consensus",
    .size = sizeof(CmConsensus),
    .file = &cm_consensus_file,
    .aim = aim,
    .watch = watch,
    .clear = clear,
};
