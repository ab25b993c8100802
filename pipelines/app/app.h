/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the programs here share. */
#pragma once

#include <gst/gst.h>

/* Sets `error` and returns FALSE. */
gboolean fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Neither need exist yet, and `b` may be NULL. */
gboolean is_same_file(const char *a, const char *b);

gboolean has_element(const char *name);

/* Whether `object` is an element of the factory `name`. */
gboolean is_made_by(gpointer object, const char *name);

/* Whether it is an element, and no bin, whose class, such as "Codec/Decoder/Video", has `word`. */
gboolean is_of_class(gpointer object, const char *word);

gboolean in_cuda_memory(const GstCaps *caps);

/* What has to stand between a decoder and the element of the plugin that `name` names, as part of a
 * pipeline description. For the usual formats that is NULL, so frames in CUDA memory stay there. */
const char *converter_for(const char *name, const GstCaps *caps);

/* The name of the back end that a running element of the plugin uses. */
char *active_backend_of(GstElement *element);

/* Plays a pipeline until it ends or fails, and stops it. */
gboolean run_to_the_end(GstElement *pipeline, GError **error);
