/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "detect/detect.h"
#include "mog2/mog2.h"

/* The detector's defaults, on a MOG2 model with the settings at `mog2`. */
static inline CmDetectSettings detecting_with(const CmMog2Settings *mog2)
{
    CmDetectSettings settings = cm_detect_defaults;
    settings.background = (CmBackgroundChoice){&cm_mog2_kind, mog2};
    return settings;
}
