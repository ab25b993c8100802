/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/obu.h"

enum {
    HAS_SIZE = 2,
    HAS_EXTENSION = 4,
    MAX_SIZE_BYTES = 8
};

GstCmObu gst_cm_obu_at(const guint8 *data, gsize size)
{
    GstCmObu unit = {data[0] >> 3 & 15, data[0] & HAS_EXTENSION ? 2 : 1};
    if (!(data[0] & HAS_SIZE))
        unit.length = unit.contents <= size ? size : 0;
    guint64 payload = 0;
    for (int i = 0; data[0] & HAS_SIZE && i < MAX_SIZE_BYTES && unit.contents < size; i++) {
        const guint8 byte = data[unit.contents++];
        payload |= (guint64)(byte & 0x7f) << (7 * i);
        if (!(byte & 0x80)) {
            unit.length = payload <= size - unit.contents ? unit.contents + payload : 0;
            break;
        }
    }
    return unit;
}

GBytes *gst_cm_av1_sequence_header(GstBuffer *buffer, gsize offset)
{
    GstMapInfo map;
    if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
        return NULL;
    GBytes *header = NULL;
    while (!header && offset < map.size) {
        const GstCmObu unit = gst_cm_obu_at(map.data + offset, map.size - offset);
        if (unit.length == 0)
            break;
        if (unit.type == GST_CM_OBU_SEQUENCE_HEADER)
            header = g_bytes_new(map.data + offset, unit.length);
        offset += unit.length;
    }
    gst_buffer_unmap(buffer, &map);
    return header;
}
