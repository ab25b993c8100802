/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which streams a uridecodebin gives: video as packets where the recorder can read those, and else
 * as frames. Sound is never decoded. */
#pragma once

#include <gst/gst.h>

#define RECORDER "cudamotionrecord"
#define NO_VIDEO "It has no video that an installed decoder can read."

/* With `for_clips`, sound is cut into frames. */
void streams_choose(GstElement *uridecodebin, gboolean for_clips);

/* Like force-sw-decoders, which a decodebin that has run before ignores. */
void streams_shun_hardware(GstElement *decodebin);

/* For the caps of its pads. */
gboolean streams_is_video(const GstCaps *caps);
gboolean streams_is_raw_video(const GstCaps *caps);
gboolean streams_is_sound(const GstCaps *caps);
