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

/* For the passes' sizes of a block. The passes lie below one another in the grid. */
CmLaunch cm_filter_grid(CmFilterArgs *args, CmKernelId kernel, int block_x, int block_y);

/* Whether the plan is for scale_filter, and not for a kernel that gathers. */
static inline bool cm_filter_reads_rows(const CmLaunch *launch)
{
    return launch->kernel == CM_KERNEL_scale_filter ||
           launch->kernel == CM_KERNEL_scale_filter_deep;
}
