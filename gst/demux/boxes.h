/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reading MP4's boxes in memory. Past its end a box gives zeros, and says that it ran out. */
#pragma once

#include <gst/gst.h>
#include <stdbool.h>

#define GST_CM_KIND(text) GST_READ_UINT32_LE(text)

typedef struct {
    guint32 kind;
    const guint8 *data; /* what is left of its contents; NULL in a box that is missing */
    gsize size;
    bool ran_out;
} GstCmBox;

/* Takes a big-endian number of `bytes` bytes. Of more than 8, it returns the last. */
static inline guint64 gst_cm_box_take(GstCmBox *box, gsize bytes)
{
    if (bytes > box->size) {
        box->size = 0;
        box->ran_out = true;
        return 0;
    }
    guint64 number = 0;
    for (gsize i = bytes > 8 ? bytes - 8 : 0; i < bytes; i++)
        number = number << 8 | box->data[i];
    box->data += bytes;
    box->size -= bytes;
    return number;
}

/* Takes the next box out of `parent`. */
static inline GstCmBox gst_cm_box_next(GstCmBox *parent)
{
    guint64 length = gst_cm_box_take(parent, 4), header = 8;
    const guint32 letters = (guint32)gst_cm_box_take(parent, 4), kind = GUINT32_SWAP_LE_BE(letters);
    if (length == 1) {
        length = gst_cm_box_take(parent, 8);
        header = 16;
    }
    if (parent->ran_out || length < header || length - header > parent->size)
        return (GstCmBox){0};
    const GstCmBox box = {kind, parent->data, length - header};
    gst_cm_box_take(parent, box.size);
    return box;
}

/* Follows a path of kinds, such as "mdia/minf". */
static inline GstCmBox gst_cm_box_find(GstCmBox parent, const char *path)
{
    for (GstCmBox box; (box = gst_cm_box_next(&parent)).data;) {
        if (box.kind != GST_CM_KIND(path))
            continue;
        if (path[4] != '/')
            return box;
        parent = box;
        path += 5;
    }
    return (GstCmBox){0};
}
