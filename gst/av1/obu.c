/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "av1/obu.h"

enum {
    SEQUENCE_HEADER = 1,
    HAS_SIZE = 2,
    HAS_EXTENSION = 4,
    MAX_SIZE_BYTES = 8
};

/* The length of the unit at `data` with its header, or 0 if it does not fit in `size`. */
static gsize unit_length(const guint8 *data, gsize size)
{
    if (!(data[0] & HAS_SIZE))
        return size;
    gsize at = data[0] & HAS_EXTENSION ? 2 : 1;
    guint64 payload = 0;
    for (int i = 0; i < MAX_SIZE_BYTES && at < size; i++) {
        const guint8 byte = data[at++];
        payload |= (guint64)(byte & 0x7f) << (7 * i);
        if (!(byte & 0x80))
            return payload <= size - at ? at + payload : 0;
    }
    return 0;
}

GBytes *gst_cm_av1_sequence_header(GstBuffer *buffer, gsize offset)
{
    GstMapInfo map;
    if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
        return NULL;
    GBytes *header = NULL;
    while (!header && offset < map.size) {
        const guint8 *unit = map.data + offset;
        const gsize length = unit_length(unit, map.size - offset);
        if (length == 0)
            break;
        if ((unit[0] >> 3 & 15) == SEQUENCE_HEADER)
            header = g_bytes_new(unit, length);
        offset += length;
    }
    gst_buffer_unmap(buffer, &map);
    return header;
}
