/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GStreamer's video encoders keep every gap event until their next frame. Behind one, gaps cost
 * memory without limit and let no sink preroll, so an element that sends them has to know. */
#pragma once

#include <gst/gst.h>

/* Whether every branch from a source pad, as it is linked now, leads into a video encoder. */
gboolean gst_cm_feeds_only_encoders(GstPad *srcpad);
