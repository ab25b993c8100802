/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/regions.h"

bool cm_regions_launch(CmDevice *device, const CmRegionsArgs *args, CmError *error)
{
    const CmLaunch launch = {
        CM_KERNEL_find_regions, args, {args->n_frames, 1, 1}, {CM_REGIONS_THREADS, 1}};
    return device->ops->launch(device, &launch, error);
}
