/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mask/cleanup.h"

_Static_assert(CM_CLEANUP_MARGIN == CM_CHUNK_BYTES, "a row of a tile is four aligned chunks");

bool cm_cleanup_launch(CmDevice *device, const CmCleanupArgs *args, CmError *error)
{
    const CmLaunch launch = {
        .kernel = CM_KERNEL_clean_mask,
        .args = args,
        .grid = {cm_row_words(args->width), cm_div_up(args->height, CM_CLEANUP_OUTPUT_ROWS),
                 args->n_frames},
        .block = {CM_CLEANUP_ROWS, 1},
    };
    return device->ops->launch(device, &launch, error);
}
