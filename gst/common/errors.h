/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What elements tell the bus. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

void gst_cm_post_error(GstElement *element, const CmError *error);

/* Whether `element` is the first in its pipeline to fall back on the CPU, and so has to warn. One
 * warning serves a whole pipeline, however many of our elements it has. */
gboolean gst_cm_first_to_fall_back(GstElement *element);
