/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/device.h"
#include "detect/draw_args.h"

/* Fills in what depends on the layout and the frames. The caller sets the analysis size and the bit
 * planes. The frames share their pitches. */
bool cm_draw_launch(CmDevice *device, CmDrawArgs *args, const CmLayout *layout, const CmImage *src,
                    const CmImage *dst, int count, CmError *error);
