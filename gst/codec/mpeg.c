/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MPEG-1, MPEG-2 and MPEG-4. A B-picture is shown at once, and any other when the next such one
 * comes. Nothing refers to a B-picture. */
#include "codec/syntax.h"

#include <gst/codecparsers/gstmpeg4parser.h>
#include <gst/codecparsers/gstmpegvideoparser.h>

typedef struct {
    gint64 between; /* B-pictures since the last other */
    bool first_field;
    bool was_packed; /* the packet before had two pictures, so this one only holds a place */
    GstMpeg4VideoObjectLayer layer;
    bool has_layer;
} State;

static State *state_of(GstCmScanner *scanner)
{
    if (!scanner->state) {
        scanner->state = g_new0(State, 1);
        scanner->free_state = g_free;
    }
    return scanner->state;
}

static void take_picture(GstCmScanner *scanner, GstCmPicture picture, bool bidirectional)
{
    State *state = scanner->state;
    scanner->epoch += !bidirectional;
    state->between = bidirectional ? state->between + 1 : 0;
    gst_cm_scanner_found(scanner, picture, bidirectional ? state->between : G_MAXINT32);
    scanner->info.entry = picture != GST_CM_PICTURE_ORDINARY;
    scanner->info.disposable = bidirectional;
}

void gst_cm_mpeg2_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    State *state = state_of(scanner);
    const bool second_field = state->first_field;
    GstMpegVideoPictureHdr first = {0};
    GstMpegVideoPictureExt extension;
    GstMpegVideoGop group = {0};
    bool has_sequence = false, has_slices = false, in_fields = false;
    GstMpegVideoPacket part = {0};
    while (part.size >= 0 && gst_mpeg_video_parse(&part, data, size, part.offset + part.size)) {
        GstMpegVideoPacket whole = part;
        whole.size = part.size < 0 ? (int)(size - part.offset) : part.size;
        has_slices |= GST_MPEG_VIDEO_PACKET_IS_SLICE(part.type);
        if (part.type == GST_MPEG_VIDEO_PACKET_SEQUENCE) {
            has_sequence = scanner->has_sets = true;
        } else if (part.type == GST_MPEG_VIDEO_PACKET_GOP) {
            gst_mpeg_video_packet_parse_gop(&whole, &group);
        } else if (part.type == GST_MPEG_VIDEO_PACKET_PICTURE && first.pic_type == 0) {
            gst_mpeg_video_packet_parse_picture_header(&whole, &first);
        } else if (part.type == GST_MPEG_VIDEO_PACKET_EXTENSION && whole.size > 0) {
            const int kind = data[part.offset] >> 4;
            scanner->has_sets |= kind == GST_MPEG_VIDEO_PACKET_EXT_QUANT_MATRIX;
            if (kind == GST_MPEG_VIDEO_PACKET_EXT_PICTURE &&
                gst_mpeg_video_packet_parse_picture_extension(&whole, &extension)) {
                in_fields = extension.picture_structure != GST_MPEG_VIDEO_PICTURE_STRUCTURE_FRAME;
                state->first_field = in_fields && !state->first_field;
            }
        }
    }
    if (first.pic_type == 0) {
        scanner->info.picture = has_slices ? GST_CM_PICTURE_UNREADABLE : GST_CM_PICTURE_NONE;
        return;
    }
    if (second_field && in_fields) {
        scanner->info.picture = GST_CM_PICTURE_ORDINARY;
        scanner->info.hidden = scanner->info.continues = true;
        return;
    }
    /* A sequence header resets the quantisers, so without one a picture depends on the past. */
    GstCmPicture picture = group.closed_gop ? GST_CM_PICTURE_CLEAN : GST_CM_PICTURE_OPEN;
    if (first.pic_type != GST_MPEG_VIDEO_PICTURE_TYPE_I || !has_sequence)
        picture = GST_CM_PICTURE_ORDINARY;
    take_picture(scanner, picture, first.pic_type == GST_MPEG_VIDEO_PICTURE_TYPE_B);
    scanner->info.disposable &= !in_fields;
}

/* Each of these takes the bytes from the last of a start code on. */
static void read_layer(State *state, const guint8 *data, gsize size)
{
    GstMpeg4VideoObjectLayer layer;
    if (gst_mpeg4_parse_video_object_layer(&layer, NULL, data, size) == GST_MPEG4_PARSER_OK) {
        state->layer = layer;
        state->has_layer = true;
    }
}

static bool is_coded(State *state, const guint8 *data, gsize size)
{
    GstMpeg4VideoObjectPlane plane = {.coded = TRUE};
    GstMpeg4SpriteTrajectory trajectory;
    if (state->has_layer)
        gst_mpeg4_parse_video_object_plane(&plane, &trajectory, &state->layer, data, size);
    return plane.coded;
}

void gst_cm_mpeg4_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    State *state = state_of(scanner);
    gsize headers = size;
    bool has_layer = false;
    int pictures = 0;
    for (gsize at = gst_cm_find_start_code(data, size, 0) + 3; at + 1 < size;
         at = gst_cm_find_start_code(data, size, at) + 3) {
        const guint8 code = data[at];
        if (code == GST_MPEG4_GROUP_OF_VOP || code == GST_MPEG4_VIDEO_OBJ_PLANE)
            headers = MIN(headers, at - 3);
        if (code >= GST_MPEG4_VIDEO_LAYER_FIRST && code <= GST_MPEG4_VIDEO_LAYER_LAST &&
            at < headers) {
            read_layer(state, data + at, size - at);
            has_layer = true;
        } else if (code == GST_MPEG4_VIDEO_OBJ_PLANE && pictures++ == 0 &&
                   (state->was_packed || is_coded(state, data + at, size - at))) {
            const int type = data[at + 1] >> 6;
            take_picture(scanner,
                         type == GST_MPEG4_I_VOP && !state->was_packed ? GST_CM_PICTURE_OPEN
                                                                       : GST_CM_PICTURE_ORDINARY,
                         type == GST_MPEG4_B_VOP);
        }
    }
    if (has_layer)
        gst_cm_scanner_keep(scanner, GST_CM_SET_SEQUENCE, 0, data, headers);
    /* With several B-pictures in a row, each is one packet late until the place holder comes. */
    scanner->info.packed = pictures > 1;
    state->was_packed = pictures > 1 || (state->was_packed && scanner->info.disposable);
}
