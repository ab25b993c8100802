/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Plans scale_matrix, which takes over from scale_filter where it is faster. */
#pragma once

#include "scale/matrix_args.h"
#include "scale/plan.h"

/* From the plan of scale_filter. `launch` is left alone if that kernel suits the job better. */
bool cm_matrix_plan(const CmScaleJob *job, const CmFilterArgs *filter, CmTables *tables,
                    CmMatrixArgs *args, CmLaunch *launch, CmError *error);

/* Whether the frames of `args` lie so that the kernel can load 16 bytes at a time. */
bool cm_matrix_reaches(const CmFilterArgs *args);
