/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The bytes of a file, wherever they are. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

typedef struct GstCmSource GstCmSource;

struct GstCmSource {
    guint64 size;

    /* Gets bytes that all lie within `size`. Several threads may call it at once. */
    bool (*read)(GstCmSource *source, guint64 at, void *to, gsize count, CmError *error);
    void (*free)(GstCmSource *source);

    /* Optional. Opening a long file asks this now and then, and fails if it says so. */
    bool (*go_on)(GstCmSource *source, CmError *error);
};

/* Takes the descriptor of a regular file. */
GstCmSource *gst_cm_source_new(int fd, guint64 size);

/* Fails if the bytes reach beyond the end. */
GstBuffer *gst_cm_source_get(GstCmSource *source, guint64 at, gsize count, CmError *error);

/* For going through a file's headers in small steps. */
typedef struct {
    GstCmSource *source;
    CmError *error;
    bool failed; /* `error` is set, and all bytes from then on read as zeros */
    guint64 start;
    gsize length;
    guint8 bytes[4096];
} GstCmWindow;

#define GST_CM_MAX_PEEK 1024

/* Up to GST_CM_MAX_PEEK bytes, until the next call. Those beyond the end are zeros. */
const guint8 *gst_cm_peek(GstCmWindow *window, guint64 at, gsize count);

/* These fill in the window's error, unless it has one, and return false. */
bool gst_cm_is_cut_off(GstCmWindow *window, guint64 least_size);
bool gst_cm_is_damaged(GstCmWindow *window, guint64 at);

#define GST_CM_DAMAGE_ADVICE " Copy it again, or read what is left with a pipeline description."
