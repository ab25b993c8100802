/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/device.h"
#include "detect/scene_args.h"

bool cm_scene_launch(CmDevice *device, const CmSceneArgs *args, CmError *error);
