/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "consensus/frame.h"

/* Through a copy, the compiler knows that no store changes the arguments. */
CM_VECTORISED static void take_frames(const CmConsensusArgs *given)
{
    const CmConsensusArgs args = *given;
    cm_take_frames(&args);
}

void cm_consensus_twin(const void *args, int part, int parts)
{
    if (part == 0)
        take_frames(args);
}
