/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The caps for an MP4 track's description of its codec. */
#include "demux/boxes.h"
#include "demux/track.h"

#define H264 "video/x-h264,alignment=au,stream-format="
#define H265 "video/x-h265,alignment=au,stream-format="
#define PRORES "video/x-prores,variant="

enum {
    ES_DESCRIPTOR = 3,
    DECODER_CONFIG = 4,
    DECODER_SPECIFIC = 5,
    OBJECT_MPEG4_VIDEO = 0x20,
};

static const struct {
    const char *kind, *caps, *record;
} codecs[] = {
    {"avc1", H264 "avc", "avcC"},
    {"avc3", H264 "avc3", "avcC"},
    {"hvc1", H265 "hvc1", "hvcC"},
    {"hev1", H265 "hev1", "hvcC"},
    {"av01", "video/x-av1,stream-format=obu-stream,alignment=tu", "av1C"},
    {"vp08", "video/x-vp8"},
    {"vp09", "video/x-vp9"},
    {"mp4v", "video/mpeg,mpegversion=4,systemstream=false,parsed=true", "esds"},
    {"jpeg", "image/jpeg,parsed=true"},
    {"apco", PRORES "proxy"},
    {"apcs", PRORES "lt"},
    {"apcn", PRORES "standard"},
    {"apch", PRORES "hq"},
};

/* Takes a descriptor's header, and limits `box` to its contents. */
static bool enter_descriptor(GstCmBox *box, guint tag)
{
    const bool found = gst_cm_box_take(box, 1) == tag;
    gsize length = 0;
    for (guint i = 0, byte = 128; i < 4 && byte >= 128; i++) {
        byte = gst_cm_box_take(box, 1);
        length = length << 7 | (byte & 127);
    }
    box->size = found ? MIN(box->size, length) : 0;
    return found;
}

/* Leaves the headers of an MPEG-4 stream in `box`. Other codecs have entries of this kind too. */
static bool unwrap_esds(GstCmBox *box)
{
    gst_cm_box_take(box, 4);
    if (!enter_descriptor(box, ES_DESCRIPTOR) || (gst_cm_box_take(box, 3) & 0xe0) != 0 ||
        !enter_descriptor(box, DECODER_CONFIG) || gst_cm_box_take(box, 1) != OBJECT_MPEG4_VIDEO)
        return false;
    gst_cm_box_take(box, 12);
    enter_descriptor(box, DECODER_SPECIFIC);
    return true;
}

static void add_colors(GstCaps *caps, GstCmBox colors)
{
    const guint32 letters = (guint32)gst_cm_box_take(&colors, 4),
                  kind = GUINT32_SWAP_LE_BE(letters);
    const guint64 numbers = gst_cm_box_take(&colors, 6);
    GstVideoColorRange range = GST_VIDEO_COLOR_RANGE_UNKNOWN;
    if (kind == GST_CM_KIND("nclx"))
        range = gst_cm_box_take(&colors, 1) & 128 ? GST_VIDEO_COLOR_RANGE_0_255
                                                  : GST_VIDEO_COLOR_RANGE_16_235;
    if (kind == GST_CM_KIND("nclx") || kind == GST_CM_KIND("nclc"))
        gst_cm_caps_set_colors(caps, numbers >> 32, numbers >> 16 & 0xffff, numbers & 0xffff,
                               range);
}

static void add_pixel_shape(GstCaps *caps, GstCmBox shape)
{
    const int across = (int)gst_cm_box_take(&shape, 4), down = (int)gst_cm_box_take(&shape, 4);
    if (across > 0 && down > 0)
        gst_caps_set_simple(caps, "pixel-aspect-ratio", GST_TYPE_FRACTION, across, down, NULL);
}

GstCaps *gst_cm_mp4_entry_caps(guint32 kind, const guint8 *data, gsize size)
{
    gsize c = 0;
    while (GST_CM_KIND(codecs[c].kind) != kind)
        if (++c == G_N_ELEMENTS(codecs))
            return NULL;

    GstCmBox entry = {kind, data, size};
    const guint32 sides = (guint32)gst_cm_box_take(&entry, 28);
    gst_cm_box_take(&entry, 50);
    GstCmBox record = codecs[c].record ? gst_cm_box_find(entry, codecs[c].record) : (GstCmBox){0};
    if (entry.ran_out || (kind == GST_CM_KIND("mp4v") && !unwrap_esds(&record)))
        return NULL;

    GstCaps *caps = gst_caps_from_string(codecs[c].caps);
    if (sides >> 16 && sides & 0xffff)
        gst_caps_set_simple(caps, "width", G_TYPE_INT, sides >> 16, "height", G_TYPE_INT,
                            sides & 0xffff, NULL);
    gst_cm_caps_set_record(caps, record.data, record.size);
    add_colors(caps, gst_cm_box_find(entry, "colr"));
    add_pixel_shape(caps, gst_cm_box_find(entry, "pasp"));
    return caps;
}
