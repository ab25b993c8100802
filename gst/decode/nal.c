/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/syntax.h"

#define SEI_RECOVERY_POINT 6

static guint read_bit(GstCmBits *bits)
{
    if (bits->bits_left == 0) {
        if (bits->zeros >= 2 && bits->at < bits->size && bits->data[bits->at] == 3) {
            bits->at++;
            bits->zeros = 0;
        }
        if (bits->at >= bits->size) {
            bits->failed = TRUE;
            return 0;
        }
        bits->byte = bits->data[bits->at++];
        bits->zeros = bits->byte == 0 ? MIN(bits->zeros + 1, 2) : 0;
        bits->bits_left = 8;
    }
    return bits->byte >> --bits->bits_left & 1;
}

guint32 gst_cm_bits_read(GstCmBits *bits, guint count)
{
    guint32 value = 0;
    for (guint i = 0; i < count; i++)
        value = value << 1 | read_bit(bits);
    return value;
}

void gst_cm_bits_skip(GstCmBits *bits, guint count)
{
    for (guint i = 0; i < count && !bits->failed; i++)
        read_bit(bits);
}

guint32 gst_cm_bits_golomb(GstCmBits *bits, guint32 max)
{
    guint length = 0;
    while (length < 32 && !read_bit(bits))
        length++;
    const guint64 value = ((guint64)1 << length) - 1 + gst_cm_bits_read(bits, length);
    if (value > max)
        bits->failed = TRUE;
    return bits->failed ? 0 : (guint32)value;
}

static guint64 read_sei_number(GstCmBits *bits)
{
    guint64 sum = 0;
    for (guint byte = 255; byte == 255; sum += byte)
        byte = gst_cm_bits_read(bits, 8);
    return sum;
}

gboolean gst_cm_sei_has_recovery_point(GstCmBits *bits)
{
    while (!bits->failed) {
        const guint64 type = read_sei_number(bits), size = read_sei_number(bits);
        if (type == SEI_RECOVERY_POINT)
            return !bits->failed;
        for (guint64 i = 0; i < size && !bits->failed; i++)
            gst_cm_bits_skip(bits, 8);
    }
    return FALSE;
}
