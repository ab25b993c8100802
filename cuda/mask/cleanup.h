/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/device.h"
#include "mask/cleanup_args.h"

bool cm_cleanup_launch(CmDevice *device, const CmCleanupArgs *args, CmError *error);
