/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "consensus/consensus.h"

/* `masks` have a byte of 0 or 1 for each cell. For the background, `dst` has the enlarged picture
 * of the model already. The frames share their pitches. */
bool cm_render_launch(const CmConsensus *model, const CmImage *src, const CmImage *masks,
                      const CmImage *dst, int count, CmError *error);
