/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Zones as text. docs/motion.md has the syntax. */
#pragma once

#include "detect/detect.h"

/* From the properties `zones` and `ignore-zones`; either may be NULL. A failure leaves `zones` as
 * it was. The watched zones come first, so a bit of a CmMotion's `zones` is an index. The result
 * does not depend on the locale. */
bool gst_cm_zones_parse(CmZones *zones, const char *watched, const char *ignored, CmError *error);
