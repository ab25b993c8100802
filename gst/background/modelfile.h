/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Model files on disk. */
#pragma once

#include "background/file.h"

#include <glib.h>

/* A file that has been read and checked. All zero is none. */
typedef struct {
    char *name; /* in UTF-8, for messages */
    GBytes *bytes;
    CmModelHeader header;
} GstCmModelFile;

/* With `optional`, a file that does not exist is no error, and leaves `file` empty. */
bool gst_cm_model_file_read(const char *path, bool optional, GstCmModelFile *file, CmError *error);
void gst_cm_model_file_clear(GstCmModelFile *file);

/* Whether gst_cm_model_file_write() can be expected to succeed. */
bool gst_cm_model_file_can_write(const char *path, CmError *error);

/* After a failure or a crash, the path has the old file or the new one, whole. */
bool gst_cm_model_file_write(const char *path, GBytes *bytes, CmError *error);
