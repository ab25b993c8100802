/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The scanner on its own: headers that the encoders here do not write, and random damage. */
#include "decode/rig.h"

#include "codec/scanner.h"

#include <string.h>

#define H264_CAPS "video/x-h264,stream-format=byte-stream"
#define H265_CAPS "video/x-h265,stream-format=byte-stream"

static GstCmScanner *new_scanner(const char *text)
{
    g_autoptr(GstCaps) caps = gst_caps_from_string(text);
    GstCmScanner *scanner = gst_cm_scanner_new();
    gst_cm_scanner_set_caps(scanner, caps);
    return scanner;
}

static GstCmPicture scan(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    g_autoptr(GstBuffer) packet = size ? gst_buffer_new_memdup(data, size) : gst_buffer_new();
    return gst_cm_scanner_read(scanner, packet).picture;
}

/* Scans one NAL unit, written as bits. Spaces part its syntax elements. */
static GstCmPicture scan_bits(GstCmScanner *scanner, const char *text)
{
    guint8 data[128] = {0, 0, 1};
    gsize bit = 24;
    g_autofree char *stopped = g_strconcat(text, "1", NULL);
    for (const char *c = stopped; *c; c++)
        if (*c != ' ')
            data[bit / 8] |= (*c - '0') << (7 - bit % 8), bit++;
    return scan(scanner, data, (bit + 7) / 8);
}

/* In each case the flag follows `header`. Its neighbours are set to its opposite. */
static void test_h264_flag(void)
{
#define MAIN "01100111 01001101 00000000 00011110 1 "
#define HIGH_444 "01100111 11110100 00000000 00011110 1 00100 1 1 1 0 1 1 000010001 00000000000 "
#define REST " 1111 1111"
#define PPS(bottom, redundant) "01101000 1 1 0 " bottom " 1 1 1 000 1 1 1 00 " redundant
    static const struct {
        const char *sps, *pps, *header;
    } cases[] = {
        {MAIN "1 1 1 010 0 1 1 1", PPS("0", "0"), "0000 1 0000"},
        {MAIN "011 011 010 0 1 1 1", PPS("1", "0"), "000000 010"},
        {MAIN "1 1 010 010 0 1 1 0", PPS("1", "1"), "0000 0 1 00000 011 010"},
        {MAIN "1 1 1 010 0 1 1 0", PPS("1", "0"), "0000 1 0 1 0000"},
        {MAIN "1 010 0 1 1 011 010 011 010 0 1 1 1", PPS("1", "0"), "0000 1 010 011"},
        {HIGH_444 "1 011 010 0 1 1 1", PPS("0", "0"), "00 0000 010"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        GstCmScanner *scanner = new_scanner(H264_CAPS);
        g_autofree char *clean =
            g_strconcat("01100101 1 011 1 ", cases[i].header, " 0 111" REST, NULL);
        g_autofree char *discarding =
            g_strconcat("01100101 1 011 1 ", cases[i].header, " 1 0 010" REST, NULL);
        g_assert_cmpint(scan_bits(scanner, clean), ==, GST_CM_PICTURE_UNREADABLE);
        g_autofree char *sps = g_strconcat(cases[i].sps, " 0 0 0 0", NULL);
        g_assert_cmpint(scan_bits(scanner, sps), ==, GST_CM_PICTURE_NONE);
        g_assert_cmpint(scan_bits(scanner, cases[i].pps), ==, GST_CM_PICTURE_NONE);
        g_assert_cmpint(scan_bits(scanner, clean), ==, GST_CM_PICTURE_CLEAN);
        g_assert_cmpint(scan_bits(scanner, discarding), ==, GST_CM_PICTURE_DISCARDING);
        gst_cm_scanner_free(scanner);
    }
}

/* The first NAL unit of `type` in a stream, with `changes` flipped in its first three bytes. */
static GstCmPicture scan_h265(GstCmScanner *scanner, const GByteArray *stream, guint type,
                              guint32 changes)
{
    guint8 data[64];
    memcpy(data, stream->data + find_nal(stream, TRUE, type, 0) - 3, sizeof data);
    GST_WRITE_UINT24_BE(data + 3, GST_READ_UINT24_BE(data + 3) ^ changes);
    const guint8 *next = memmem(data + 3, sizeof data - 3, "\0\0\1", 3);
    return scan(scanner, data, next ? (gsize)(next - data) : sizeof data);
}

static void test_h265_types(void)
{
    enum {
        TRAILING = 1,
        SKIPPED_LEADING = 8,
        IDR = 20,
        CRA = 21,
        END_OF_SEQUENCE = 36
    };
    static const struct {
        guint type;
        guint32 changes;
        GstCmPicture picture;
    } steps[] = {
        {CRA, 0, GST_CM_PICTURE_CLEAN_UNLESS_LED},
        {SKIPPED_LEADING, 0, GST_CM_PICTURE_LEADING},
        {CRA, (CRA ^ END_OF_SEQUENCE) << 17, GST_CM_PICTURE_NONE},
        {CRA, 0, GST_CM_PICTURE_DISCARDING},
        {CRA, 0, GST_CM_PICTURE_CLEAN_UNLESS_LED},
        {IDR, 0, GST_CM_PICTURE_CLEAN},
        {IDR, 0x80, GST_CM_PICTURE_UNREADABLE}, /* not the first slice */
        {IDR, 0x20, GST_CM_PICTURE_UNREADABLE}, /* no such PPS */
        {IDR, 0x800, GST_CM_PICTURE_NONE},      /* another layer */
        {TRAILING, 0, GST_CM_PICTURE_ORDINARY},
    };
    const GByteArray *stream = load_h265("open");
    GstCmScanner *scanner = new_scanner(H265_CAPS);
    g_assert_cmpint(scan(scanner, stream->data, stream->len), ==, GST_CM_PICTURE_CLEAN);
    for (gsize i = 0; i < G_N_ELEMENTS(steps); i++)
        g_assert_cmpint(scan_h265(scanner, stream, steps[i].type, steps[i].changes), ==,
                        steps[i].picture);
    gst_cm_scanner_free(scanner);
}

/* The sets that the scanner hands on have to give another scanner the same sets. */
static void assert_sets_carry_over(const GstCmScanner *scanner, const char *caps)
{
    g_autoptr(GstBuffer) sets = gst_cm_scanner_get_sets(scanner);
    GstCmScanner *other = new_scanner(caps);
    GstMapInfo map;
    g_assert_true(gst_buffer_map(sets, &map, GST_MAP_READ));
    g_assert_cmpint(scan(other, map.data, map.size), ==, GST_CM_PICTURE_NONE);
    g_autoptr(GstBuffer) again = gst_cm_scanner_get_sets(other);
    g_assert_cmpuint(gst_buffer_get_size(again), ==, map.size);
    g_assert_true(map.size == 0 || gst_buffer_memcmp(again, 0, map.data, map.size) == 0);
    gst_buffer_unmap(sets, &map);
    gst_cm_scanner_free(other);
}

/* Of exactly its size, so that AddressSanitizer sees any read past the end. */
static guint8 *mutate(const GByteArray *stream, gboolean h265, gsize *size)
{
    static const guint8 types[2][4] = {{7, 8, 5, 6}, {32, 33, 34, 20}};
    const gssize start = find_nal(stream, h265, types[h265][g_test_rand_int_range(0, 4)], 0) - 3;
    *size = g_test_rand_int_range(1, 200);
    guint8 *data = g_memdup2(stream->data + start, *size);
    for (int n = g_test_rand_int_range(0, 12); n > 0; n--)
        data[g_test_rand_int_range(0, (int)*size)] =
            g_test_rand_int_range(0, g_test_rand_bit() ? 4 : 256);
    return data;
}

static void test_fuzz(void)
{
    const GByteArray *streams[] = {usual_h264(), load_h265("closed")};
    for (int round = 0; round < (g_test_thorough() ? 50000 : 1000); round++) {
        const gboolean h265 = round % 2;
        const char *text = h265 ? H265_CAPS : H264_CAPS;
        GstCmScanner *scanner = new_scanner(text);
        gsize size = 0;
        for (int i = 0; i < 40; i++) {
            if (i == 20) {
                assert_sets_carry_over(scanner, text);
                guint8 *bytes = mutate(streams[h265], h265, &size);
                g_autoptr(GstBuffer) record = gst_buffer_new_wrapped(bytes, size);
                g_autoptr(GstCaps) caps = gst_caps_from_string(text);
                gst_caps_set_simple(caps, "stream-format", G_TYPE_STRING, h265 ? "hvc1" : "avc",
                                    "codec_data", GST_TYPE_BUFFER, record, NULL);
                gst_cm_scanner_set_caps(scanner, caps);
            }
            g_autofree guint8 *data = mutate(streams[h265], h265, &size);
            g_assert_cmpint(scan(scanner, data, size), <=, GST_CM_PICTURE_UNREADABLE);
        }
        gst_buffer_unref(gst_cm_scanner_get_sets(scanner));
        gst_cm_scanner_free(scanner);
    }
}

void add_scanner_tests(void)
{
    g_test_add_func("/scanner/h264-flag", test_h264_flag);
    g_test_add_func("/scanner/h265-types", test_h265_types);
    g_test_add_func("/scanner/fuzz", test_fuzz);
}
