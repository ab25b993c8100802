/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From the words of a command line to a pipeline. */
#pragma once

#include <gst/gst.h>

/* Takes the words as gst-launch-1.0 does, so a space in a word is part of a value. Words that make
 * no sense that way are pieces of a description, such as a whole pipeline in quotes. A value need
 * not be UTF-8. Returns a GstPipeline, with a full reference. */
GstElement *pipeline_from_words(char **words, GError **error);

/* A copy in valid UTF-8 of a text from such a pipeline, such as a name or an error. */
char *readable_text(const char *text);
