/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/device.h"
#include "detect/regions_args.h"

bool cm_regions_launch(CmDevice *device, const CmRegionsArgs *args, CmError *error);
