/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* VP8, VP9 and AV1, whose packets come in the order in which they are shown. Each frame leaves
 * probabilities or motion vectors to the next, so none is known to be disposable. */
#include "codec/syntax.h"

enum {
    OBU_SEQUENCE_HEADER = 1,
    OBU_FRAME_HEADER = 3,
    OBU_FRAME = 6,
};

static void take_frame(GstCmScanner *scanner, bool key, bool shown)
{
    scanner->epoch++;
    gst_cm_scanner_found(scanner, key ? GST_CM_PICTURE_CLEAN : GST_CM_PICTURE_ORDINARY, 0);
    scanner->info.entry = key;
    scanner->info.hidden |= !shown;
}

void gst_cm_vp8_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    take_frame(scanner, !(data[0] & 1), data[0] & 0x10);
}

void gst_cm_vp9_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    if (data[0] >> 6 != 2) {
        scanner->info.picture = GST_CM_PICTURE_UNREADABLE;
        return;
    }
    /* After the profile come show_existing_frame, frame_type and show_frame. */
    const int flags = data[0] >> ((data[0] >> 4 & 3) == 3 ? 0 : 1);
    const bool is_superframe = data[size - 1] >> 5 == 6;
    take_frame(scanner, (flags & 6) == 0, (flags & 5) || is_superframe);
}

/* Moves `at` past an OBU's header. Returns the size of its contents, which may be too large. */
static guint64 enter_obu(const guint8 *data, gsize size, gsize *at)
{
    const guint8 header = data[*at];
    *at += header & 4 ? 2 : 1;
    if (!(header & 2))
        return size - MIN(*at, size);
    guint64 length = 0;
    for (int shift = 0; shift < 56 && *at < size; shift += 7) {
        length |= (guint64)(data[*at] & 127) << shift;
        if (data[(*at)++] < 128)
            return length;
    }
    return G_MAXUINT64;
}

void gst_cm_av1_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    bool has_sequence = false, is_still = false;
    for (gsize at = 0; at < size;) {
        const int type = data[at] >> 3 & 15;
        const guint64 length = enter_obu(data, size, &at);
        if (at > size || length > size - at) {
            scanner->info.broken = true;
            return;
        }
        if (type == OBU_SEQUENCE_HEADER && length > 0) {
            has_sequence = true;
            is_still = data[at] & 8;
        } else if ((type == OBU_FRAME || type == OBU_FRAME_HEADER) && length > 0) {
            /* A new frame, a key frame, and shown. Every packet shows one frame. */
            take_frame(scanner, has_sequence && (is_still || data[at] >> 4 == 1), true);
            return;
        }
        at += length;
    }
}
