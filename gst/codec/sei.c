/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The two SEI messages that matter here. GStreamer's parsers pass over the second. */
#include "codec/syntax.h"

#define RECOVERY_POINT 6
#define DISPLAY_ORIENTATION 47

/* A unit's bytes without those that prevent start codes. */
typedef struct {
    const guint8 *at, *end;
    int zeros;
} Payload;

/* -1 at the end. */
static int next_byte(Payload *payload)
{
    if (payload->zeros >= 2 && payload->at < payload->end && *payload->at == 3) {
        payload->at++;
        payload->zeros = 0;
    }
    if (payload->at == payload->end)
        return -1;
    payload->zeros = *payload->at == 0 ? MIN(payload->zeros + 1, 2) : 0;
    return *payload->at++;
}

static gint64 next_number(Payload *payload)
{
    gint64 sum = 0;
    for (int byte = 255; byte == 255; sum += byte)
        byte = next_byte(payload);
    return sum;
}

GstVideoOrientationMethod gst_cm_orientation(gboolean mirrored, int quarter_turns)
{
    static const GstVideoOrientationMethod methods[2][4] = {
        {GST_VIDEO_ORIENTATION_IDENTITY, GST_VIDEO_ORIENTATION_90R, GST_VIDEO_ORIENTATION_180,
         GST_VIDEO_ORIENTATION_90L},
        {GST_VIDEO_ORIENTATION_HORIZ, GST_VIDEO_ORIENTATION_UR_LL, GST_VIDEO_ORIENTATION_VERT,
         GST_VIDEO_ORIENTATION_UL_LR}};
    return methods[mirrored != 0][(guint)quarter_turns % 4];
}

/* `start` is the first 64 bits: a cancel flag, two flips, and 16 bits of a turn to the left. */
static void read_orientation(GstCmScanner *scanner, guint64 start)
{
    const gboolean across = (start >> 62 & 1) != 0, down = (start >> 61 & 1) != 0;
    const int left = (int)(((start >> 45 & 0xffff) + 0x2000) >> 14);
    scanner->orientation = start >> 63 ? GST_VIDEO_ORIENTATION_IDENTITY
                                       : gst_cm_orientation(across != down, 2 * down - left);
}

/* An Exp-Golomb count, and then exact_match_flag. H.265's count is signed, and is not used. */
static void read_recovery_point(GstCmScanner *scanner, guint64 start)
{
    const int zeros = start >> 47 ? __builtin_clzll(start) : 16;
    scanner->recovery = (GstCmRecovery){.recovers = true,
                                        .exactly = start >> (62 - 2 * zeros) & 1,
                                        .recovery_frames = (guint)(start >> (63 - 2 * zeros)) - 1};
}

void gst_cm_scanner_read_sei(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    Payload payload = {data, data + size};
    while (payload.end - payload.at > 2) {
        const gint64 type = next_number(&payload), length = next_number(&payload);
        guint64 start = 0;
        for (gint64 i = 0; i < length; i++) {
            const int byte = next_byte(&payload);
            if (byte < 0)
                return;
            start |= i < 8 ? (guint64)byte << (56 - 8 * i) : 0;
        }
        if (type == RECOVERY_POINT)
            read_recovery_point(scanner, start);
        else if (type == DISPLAY_ORIENTATION)
            read_orientation(scanner, start);
    }
}
