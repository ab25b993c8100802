/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A packet that lies whole in its file is read from there. Any other comes from the demuxer again,
 * which starts a little before it if the container allows, and is known by its checksum. */
#include "demux/opened.h"
#include "demux/stock.h"

#include <zlib.h>

/* A demuxer that joins a stream needs its tables, and a parser a key frame, before packets come. */
#define FIRST_MARGIN ((guint64)256 << 10)

struct GstCmPackets {
    const GstCmOpened *opened;
    GstCmStock *stock;
    guint64 fed; /* when the latest packet came out of it */
    guint next;  /* the number after the latest that was found */
};

guint32 gst_cm_checksum(GstBuffer *packet)
{
    GstMapInfo map;
    if (!gst_buffer_map(packet, &map, GST_MAP_READ))
        return 0;
    const guint32 sum = (guint32)crc32_z(0, map.data, map.size);
    gst_buffer_unmap(packet, &map);
    return sum;
}

GstCmPackets *gst_cm_packets_new(GstCmVideo *video)
{
    return g_memdup2(&(GstCmPackets){(GstCmOpened *)video}, sizeof(GstCmPackets));
}

void gst_cm_packets_free(GstCmPackets *self)
{
    if (self)
        gst_cm_stock_free(self->stock);
    g_free(self);
}

/* Leaves `*found` NULL if the demuxer gets well past the packet's place without it. */
static bool search(GstCmPackets *self, guint number, GstBuffer **found, CmError *error)
{
    const GstCmPacket *wanted = &self->opened->video.index.packets[number];
    const guint32 checksum = g_array_index(self->opened->checksums, guint32, number);
    for (GstCmStockPacket packet; !*found && self->fed <= wanted->offset + FIRST_MARGIN;) {
        if (!gst_cm_stock_next(self->stock, &packet, error))
            return false;
        if (!packet.buffer)
            break;
        self->fed = packet.fed;
        if (gst_buffer_get_size(packet.buffer) == wanted->size &&
            gst_cm_checksum(packet.buffer) == checksum)
            *found = packet.buffer;
        else
            gst_buffer_unref(packet.buffer);
    }
    return true;
}

static GstBuffer *demux_again(GstCmPackets *self, guint number, CmError *error)
{
    const GstCmOpened *opened = self->opened;
    const GstCmPacket *packets = opened->video.index.packets;
    /* A packet begins before the one before it comes out. */
    const guint64 begins = number > 1 ? packets[number - 2].offset : 0;
    GstBuffer *found = NULL;
    if (self->stock && number >= self->next &&
        (begins <= self->fed + 4 * FIRST_MARGIN || !gst_cm_stock_can_join(self->stock)) &&
        !search(self, number, &found, error))
        return NULL;

    for (guint64 margin = FIRST_MARGIN; !found; margin *= 4) {
        const guint64 from = begins - MIN(begins, margin);
        gst_cm_stock_free(self->stock);
        self->stock = gst_cm_stock_new(opened->source, opened->stream, from, error);
        self->fed = 0;
        if (!(self->stock && search(self, number, &found, error)) && from == 0)
            return NULL;
        if (!found && from == 0) {
            cm_fail(error, CM_ERROR_READ, "It has changed since it was opened.");
            return NULL;
        }
    }
    self->next = number + 1;
    /* The copy shares the bytes, and leaves times and flags behind. */
    GstBuffer *plain = gst_buffer_copy_region(found, GST_BUFFER_COPY_MEMORY, 0, -1);
    gst_buffer_unref(found);
    return plain;
}

static void describe_rows(GstBuffer *buffer, const GstCaps *caps)
{
    GstVideoInfo info;
    if (gst_cm_tight_layout(caps, &info) && info.size == gst_buffer_get_size(buffer))
        gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE,
                                       GST_VIDEO_INFO_FORMAT(&info), info.width, info.height,
                                       GST_VIDEO_INFO_N_PLANES(&info), info.offset, info.stride);
}

GstBuffer *gst_cm_packets_get(GstCmPackets *self, guint number, CmError *error)
{
    const GstCmOpened *opened = self->opened;
    const GstCmPacket *packet = &opened->video.index.packets[number];
    GstBuffer *buffer =
        opened->checksums ? demux_again(self, number, error)
                          : gst_cm_source_get(opened->source, packet->offset, packet->size, error);
    if (buffer && !packet->key)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
    if (buffer)
        describe_rows(buffer, gst_cm_format_of(&opened->video, number)->caps);
    return buffer;
}
