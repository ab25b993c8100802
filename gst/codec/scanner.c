/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Framing, and the table of parameter sets. */
#include "codec/syntax.h"

#include <string.h>

/* What codec_data can hold. No valid set comes near it. */
#define MAX_SET_BYTES G_MAXUINT16

#define AVCC_LENGTH_SIZE_AT 4
#define HVCC_LENGTH_SIZE_AT 21

typedef struct {
    guint id;
    gsize size;
    guint8 data[];
} Set;

struct GstCmCuts {
    gboolean h265;
    guint length_size; /* of the number before each NAL unit; 0 for start codes */

    /* The latest last, as nvh264dec sets itself up for the last sequence that it was told of. */
    GQueue sets[GST_CM_N_SETS];
    guint64 version;
    GstCmScan scan;
};

GstCmCuts *gst_cm_cuts_new(void)
{
    GstCmCuts *cuts = g_new0(GstCmCuts, 1);
    cuts->version = 1;
    return cuts;
}

static void forget_sets(GstCmCuts *cuts)
{
    for (int kind = 0; kind < GST_CM_N_SETS; kind++)
        g_queue_clear_full(&cuts->sets[kind], g_free);
    cuts->version++;
}

void gst_cm_cuts_free(GstCmCuts *cuts)
{
    forget_sets(cuts);
    g_free(cuts);
}

static Set *find_set(const GstCmCuts *cuts, GstCmSet kind, guint id)
{
    for (const GList *link = cuts->sets[kind].head; link; link = link->next)
        if (((Set *)link->data)->id == id)
            return link->data;
    return NULL;
}

GstCmBits gst_cm_cuts_find(const GstCmCuts *cuts, GstCmSet kind, guint id)
{
    const Set *set = find_set(cuts, kind, id);
    return set ? (GstCmBits){set->data, set->size} : (GstCmBits){.failed = TRUE};
}

void gst_cm_cuts_keep(GstCmCuts *cuts, GstCmSet kind, guint id, const GstCmBits *bits)
{
    if (bits->failed || bits->size > MAX_SET_BYTES)
        return;
    Set *old = find_set(cuts, kind, id);
    if (!old || old->size != bits->size || memcmp(old->data, bits->data, bits->size) != 0)
        cuts->version++;
    g_queue_remove(&cuts->sets[kind], old);
    g_free(old);

    Set *set = g_malloc(sizeof *set + bits->size);
    set->id = id;
    set->size = bits->size;
    memcpy(set->data, bits->data, bits->size);
    g_queue_push_tail(&cuts->sets[kind], set);
}

GstBuffer *gst_cm_cuts_get_sets(const GstCmCuts *cuts)
{
    GByteArray *bytes = g_byte_array_new();
    const guint prefix_size = cuts->length_size ? cuts->length_size : 4;
    for (int kind = 0; kind < GST_CM_N_SETS; kind++) {
        for (const GList *link = cuts->sets[kind].head; link; link = link->next) {
            const Set *set = link->data;
            /* Such a set came with the caps, and reaches every decoder that way. */
            if (prefix_size == 1 && set->size > G_MAXUINT8)
                continue;
            guint8 prefix[4];
            GST_WRITE_UINT32_BE(prefix, cuts->length_size ? set->size : 1);
            g_byte_array_append(bytes, prefix + 4 - prefix_size, prefix_size);
            g_byte_array_append(bytes, set->data, set->size);
        }
    }
    g_autoptr(GBytes) all = g_byte_array_free_to_bytes(bytes);
    return g_bytes_get_size(all) ? gst_buffer_new_wrapped_bytes(all) : gst_buffer_new();
}

guint64 gst_cm_cuts_get_version(const GstCmCuts *cuts)
{
    return cuts->version;
}

static void read_nal(GstCmCuts *cuts, const guint8 *data, gsize size)
{
    while (size > 0 && data[size - 1] == 0)
        size--;
    GstCmBits bits = {data, size};
    if (size > 0)
        (cuts->h265 ? gst_cm_h265_read : gst_cm_h264_read)(cuts, &bits, &cuts->scan);
}

/* Where the next 00 00 01 begins, or `size`. */
static gsize find_start_code(const guint8 *data, gsize size, gsize from)
{
    for (gsize at = from + 2; at < size; at++) {
        const guint8 *one = memchr(data + at, 1, size - at);
        if (!one)
            break;
        at = one - data;
        if (one[-1] == 0 && one[-2] == 0)
            return at - 2;
    }
    return size;
}

/* Start codes also divide what a length covers, since some muxers pack several units as one. */
static void read_between_start_codes(GstCmCuts *cuts, const guint8 *data, gsize size, gsize from)
{
    while (from < size) {
        const gsize end = find_start_code(data, size, from);
        read_nal(cuts, data + from, end - from);
        from = end + 3;
    }
}

/* Reads up to `count` units that each follow their length. Returns where they end. */
static gsize read_with_lengths(GstCmCuts *cuts, const guint8 *data, gsize size, gsize at,
                               guint length_size, gsize count)
{
    for (; count > 0 && size - at >= length_size; count--) {
        gsize length = 0;
        for (guint i = 0; i < length_size; i++)
            length = length << 8 | data[at++];
        if (length > size - at)
            return size;
        read_between_start_codes(cuts, data + at, length, 0);
        at += length;
    }
    return at;
}

static void read_avcc(GstCmCuts *cuts, const guint8 *data, gsize size)
{
    gsize at = AVCC_LENGTH_SIZE_AT;
    if (size < at + 2)
        return;
    cuts->length_size = (data[at] & 3) + 1;
    at = read_with_lengths(cuts, data, size, at + 2, 2, data[at + 1] & 31);
    if (at < size)
        read_with_lengths(cuts, data, size, at + 1, 2, data[at]);
}

static void read_hvcc(GstCmCuts *cuts, const guint8 *data, gsize size)
{
    gsize at = HVCC_LENGTH_SIZE_AT;
    if (size < at + 2)
        return;
    cuts->length_size = (data[at] & 3) + 1;
    guint arrays = data[at + 1];
    for (at += 2; arrays > 0 && size - at >= 3; arrays--)
        at = read_with_lengths(cuts, data, size, at + 3, 2, data[at + 1] << 8 | data[at + 2]);
}

void gst_cm_cuts_set_caps(GstCmCuts *cuts, const GstCaps *caps)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    const gboolean h265 = gst_structure_has_name(fields, "video/x-h265");
    if (h265 != cuts->h265)
        forget_sets(cuts);
    cuts->h265 = h265;

    const char *format = gst_structure_get_string(fields, "stream-format");
    cuts->length_size = g_strcmp0(format, "byte-stream") == 0 ? 0 : 4;
    g_autoptr(GstBuffer) record = NULL;
    GstMapInfo map;
    if (cuts->length_size &&
        gst_structure_get(fields, "codec_data", GST_TYPE_BUFFER, &record, NULL) && record &&
        gst_buffer_map(record, &map, GST_MAP_READ)) {
        (h265 ? read_hvcc : read_avcc)(cuts, map.data, map.size);
        gst_buffer_unmap(record, &map);
    }
}

GstCmPicture gst_cm_cuts_scan(GstCmCuts *cuts, const guint8 *data, gsize size)
{
    cuts->scan.picture = GST_CM_PICTURE_NONE;
    cuts->scan.recovery_point = FALSE;
    if (cuts->length_size)
        read_with_lengths(cuts, data, size, 0, cuts->length_size, G_MAXSIZE);
    else
        read_between_start_codes(cuts, data, size, find_start_code(data, size, 0) + 3);
    return cuts->scan.picture;
}
