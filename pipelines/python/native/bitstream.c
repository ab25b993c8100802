/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/bitstream.h"

#if HAVE_CODEC_PARSERS
#include <gst/codecparsers/gsth264parser.h>
#include <gst/codecparsers/gsth265parser.h>
#endif

static gboolean is_named(const GstCaps *caps, const char *name)
{
    return gst_structure_has_name(gst_caps_get_structure(caps, 0), name);
}

gboolean has_nal_units(const GstCaps *caps)
{
    return is_named(caps, "video/x-h264") || is_named(caps, "video/x-h265");
}

static int type_of_unit(gboolean h264, guint8 first_byte)
{
    return h264 ? first_byte & 31 : first_byte >> 1 & 63;
}

static gboolean is_slice(gboolean h264, int type)
{
    return h264 ? type >= 1 && type <= 5 : type < 32;
}

gboolean is_idr(GstSample *packet)
{
    const GstCaps *caps = gst_sample_get_caps(packet);
    GstBuffer *buffer = gst_sample_get_buffer(packet);
    GstMapInfo map;
    if (!has_nal_units(caps) || GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT) ||
        !gst_buffer_map(buffer, &map, GST_MAP_READ))
        return FALSE;

    const gboolean h264 = is_named(caps, "video/x-h264");
    gboolean idr = FALSE;
    for (gsize i = 3; i < map.size; i++) {
        if (map.data[i - 1] != 1 || map.data[i - 2] != 0 || map.data[i - 3] != 0)
            continue;
        const int type = type_of_unit(h264, map.data[i]);
        if (is_slice(h264, type)) {
            idr = h264 ? type == 5 : type == 19 || type == 20;
            break;
        }
    }
    gst_buffer_unmap(buffer, &map);
    return idr;
}

gboolean lacks_its_picture(const GstCaps *caps, GstBuffer *packet)
{
    const GstStructure *structure = gst_caps_get_structure(caps, 0);
    const char *format = gst_structure_get_string(structure, "stream-format");
    const GValue *record = gst_structure_get_value(structure, "codec_data");
    if (!has_nal_units(caps) || !format || g_str_equal(format, "byte-stream") || !record ||
        !GST_VALUE_HOLDS_BUFFER(record))
        return FALSE;

    /* The configuration record says how many bytes a unit's length takes. */
    const gboolean h264 = is_named(caps, "video/x-h264");
    guint8 bytes[5];
    if (!gst_buffer_extract(gst_value_get_buffer(record), h264 ? 4 : 21, bytes, 1))
        return FALSE;
    const gsize width = (bytes[0] & 3U) + 1, size = gst_buffer_get_size(packet);
    for (gsize at = 0; at + width < size;) {
        gst_buffer_extract(packet, at, bytes, width + 1);
        gsize length = 0;
        for (gsize i = 0; i < width; i++)
            length = length << 8 | bytes[i];
        at += width + length;
        if (length == 0 || at > size)
            return TRUE;
        if (is_slice(h264, type_of_unit(h264, bytes[width])))
            break;
    }
    return FALSE;
}

gboolean may_open_a_group(GstSample *key_frame)
{
    const GstCaps *caps = gst_sample_get_caps(key_frame);
    return has_nal_units(caps) ? !is_idr(key_frame) : is_named(caps, "video/mpeg");
}

#if HAVE_CODEC_PARSERS
static GstVideoChromaSite site_of_type(int type)
{
    return type == 1   ? GST_VIDEO_CHROMA_SITE_JPEG
           : type == 2 ? GST_VIDEO_CHROMA_SITE_COSITED
                       : GST_VIDEO_CHROMA_SITE_MPEG2;
}

/* The two standards name these fields alike. The parser elements leave the range out of the caps
 * unless matrix, transfer function and primaries are all given. */
#define READ_VUI(coding, vui)                                                                      \
    do {                                                                                           \
        if ((vui).video_signal_type_present_flag)                                                  \
            (coding)->colorimetry.range = (vui).video_full_range_flag                              \
                                              ? GST_VIDEO_COLOR_RANGE_0_255                        \
                                              : GST_VIDEO_COLOR_RANGE_16_235;                      \
        if ((vui).chroma_loc_info_present_flag)                                                    \
            (coding)->chroma_site = site_of_type((vui).chroma_sample_loc_type_top_field);          \
    } while (0)

static void read_h264_sps(const GstMapInfo *map, Coding *coding)
{
    GstH264NalParser *parser = gst_h264_nal_parser_new();
    GstH264NalUnit unit = {0};
    GstH264SPS sps;
    while (gst_h264_parser_identify_nalu(parser, map->data, unit.offset + unit.size, map->size,
                                         &unit) == GST_H264_PARSER_OK) {
        if (unit.type != GST_H264_NAL_SPS || gst_h264_parse_sps(&unit, &sps) != GST_H264_PARSER_OK)
            continue;
        coding->coded_width = sps.width;
        coding->coded_height = sps.height;
        coding->width = sps.frame_cropping_flag ? sps.crop_rect_width : sps.width;
        coding->height = sps.frame_cropping_flag ? sps.crop_rect_height : sps.height;
        READ_VUI(coding, sps.vui_parameters);
        gst_h264_sps_clear(&sps);
        break;
    }
    gst_h264_nal_parser_free(parser);
}

static void read_h265_sps(const GstMapInfo *map, Coding *coding)
{
    GstH265Parser *parser = gst_h265_parser_new();
    GstH265NalUnit unit = {0};
    GstH265VPS *vps = g_new0(GstH265VPS, 1);
    GstH265SPS *sps = g_new0(GstH265SPS, 1);
    while (gst_h265_parser_identify_nalu(parser, map->data, unit.offset + unit.size, map->size,
                                         &unit) == GST_H265_PARSER_OK) {
        if (unit.type == GST_H265_NAL_VPS)
            gst_h265_parser_parse_vps(parser, &unit, vps);
        if (unit.type != GST_H265_NAL_SPS ||
            gst_h265_parser_parse_sps(parser, &unit, sps, TRUE) != GST_H265_PARSER_OK)
            continue;
        coding->coded_width = sps->width;
        coding->coded_height = sps->height;
        coding->width = sps->conformance_window_flag ? sps->crop_rect_width : sps->width;
        coding->height = sps->conformance_window_flag ? sps->crop_rect_height : sps->height;
        READ_VUI(coding, sps->vui_params);
        break;
    }
    g_free(sps);
    g_free(vps);
    gst_h265_parser_free(parser);
}
#endif

Coding describe_coding(GstSample *first)
{
    const GstCaps *caps = gst_sample_get_caps(first);
    const GstStructure *structure = gst_caps_get_structure(caps, 0);
    const char *colorimetry = gst_structure_get_string(structure, "colorimetry");
    const char *site = gst_structure_get_string(structure, "chroma-site");
    Coding coding = {
        .settled = is_named(caps, "video/x-vp9") || is_named(caps, "video/x-av1"),
        .chroma_site = site ? gst_video_chroma_site_from_string(site) : GST_VIDEO_CHROMA_SITE_MPEG2,
    };
    if (colorimetry)
        gst_video_colorimetry_from_string(&coding.colorimetry, colorimetry);

#if HAVE_CODEC_PARSERS
    GstMapInfo map;
    if (has_nal_units(caps) && gst_buffer_map(gst_sample_get_buffer(first), &map, GST_MAP_READ)) {
        (is_named(caps, "video/x-h264") ? read_h264_sps : read_h265_sps)(&map, &coding);
        gst_buffer_unmap(gst_sample_get_buffer(first), &map);
        coding.settled = TRUE;
    }
#endif
    return coding;
}

GstCaps *settle_colors(const Coding *coding, GstCaps *raw)
{
    GstVideoInfo info;
    if (!coding->settled || !gst_video_info_from_caps(&info, raw) || !GST_VIDEO_INFO_IS_YUV(&info))
        return gst_caps_ref(raw);

    gst_video_info_set_format(&info, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height);
    if (coding->colorimetry.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
        info.colorimetry.range = coding->colorimetry.range;
    if (coding->colorimetry.matrix > GST_VIDEO_COLOR_MATRIX_RGB)
        info.colorimetry.matrix = coding->colorimetry.matrix;
    g_autofree char *colorimetry = gst_video_colorimetry_to_string(&info.colorimetry);
    g_autofree char *site = gst_video_chroma_site_to_string(coding->chroma_site);
    GstCaps *settled = gst_caps_copy(raw);
    gst_caps_set_simple(settled, "colorimetry", G_TYPE_STRING, colorimetry, "chroma-site",
                        G_TYPE_STRING, site ? site : "mpeg2", NULL);
    return settled;
}
