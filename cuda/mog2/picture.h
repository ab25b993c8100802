/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "mog2/mog2.h"

/* Queues the background or foreground picture of `src`, whose mask is the first scratch plane. */
bool cm_mog2_picture_launch(CmMog2 *mog2, const CmImage *src, const CmImage *dst, CmError *error);
