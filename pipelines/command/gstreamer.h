/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starting GStreamer, for every subcommand. */
#pragma once

#include <glib.h>

/* Initialises GStreamer so that it finds the plugin that was installed with this program, and takes
 * the --gst-* options out of the arguments. Call it once, before there are other threads. */
gboolean start_gstreamer(int *argc, char ***argv, GError **error);
