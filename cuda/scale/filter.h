/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "scale/filter_args.h"
#include "scale/plan.h"

/* These kernels take any job. */
bool cm_filter_plan(const CmScaleJob *job, CmTables *tables, CmFilterArgs *args, CmLaunch *launch,
                    CmError *error);

/* Fills all of `out` but `hole` with a colour. */
void cm_border_plan(const CmLayout *out, const CmRect *hole, uint32_t color, CmFilterArgs *args,
                    CmLaunch *launch);
