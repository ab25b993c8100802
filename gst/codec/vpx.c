/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* VP8, VP9 and AV1, whose packets come in the order in which they are shown. Each frame leaves
 * probabilities or motion vectors to the next, so none is known to be disposable. */
#include "codec/obu.h"
#include "codec/syntax.h"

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

void gst_cm_av1_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    bool has_sequence = false, is_still = false;
    for (gsize at = 0; at < size;) {
        const GstCmObu unit = gst_cm_obu_at(data + at, size - at);
        if (unit.length == 0) {
            scanner->info.broken = true;
            return;
        }
        const guint8 first = unit.contents < unit.length ? data[at + unit.contents] : 0;
        if (unit.type == GST_CM_OBU_SEQUENCE_HEADER) {
            has_sequence = true;
            is_still = first & 8;
        } else if (unit.type == GST_CM_OBU_FRAME || unit.type == GST_CM_OBU_FRAME_HEADER) {
            /* A new frame, a key frame, and shown. Every packet shows one frame. */
            take_frame(scanner, has_sequence && (is_still || first >> 4 == 1), true);
            return;
        }
        at += unit.length;
    }
}
