/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/tracks.h"

bool cm_tracks_launch(CmDevice *device, const CmTracksArgs *args, CmError *error)
{
    const CmLaunch launch = {CM_KERNEL_follow_tracks, args, {1, 1, 1}, {CM_TRACKS_THREADS, 1}};
    return device->ops->launch(device, &launch, error);
}
