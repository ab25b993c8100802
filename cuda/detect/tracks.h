/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/device.h"
#include "detect/tracks_args.h"

bool cm_tracks_launch(CmDevice *device, const CmTracksArgs *args, CmError *error);
