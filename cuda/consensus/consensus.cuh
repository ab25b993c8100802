/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One team does a whole batch, which leaves the rest of the GPU to other cameras. */
#pragma once

#include "consensus/frame.h"

extern "C" __global__ void CM_TEAM_KERNEL consensus(const __grid_constant__ CmConsensusArgs args)
{
    if (cm_in_team())
        cm_take_frames(&args);
}
