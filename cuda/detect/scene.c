/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/scene.h"

bool cm_scene_launch(CmDevice *device, const CmSceneArgs *args, CmError *error)
{
    const CmLaunch launch = {CM_KERNEL_judge_scene, args, {1, 1, 1}, {CM_SCENE_THREADS, 1}};
    return device->ops->launch(device, &launch, error);
}
