/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "scale/linear_args.h"
#include "scale/plan.h"

bool cm_linear_suits(const CmScaleJob *job);

bool cm_linear_plan(const CmScaleJob *job, CmTables *tables, CmLinearArgs *args, CmLaunch *launch,
                    CmError *error);
