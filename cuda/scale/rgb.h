/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "scale/plan.h"
#include "scale/rgb_args.h"

bool cm_rgb_suits(const CmScaleJob *job);

bool cm_rgb_plan(const CmScaleJob *job, CmTables *tables, CmRgbArgs *args, CmLaunch *launch,
                 CmError *error);
