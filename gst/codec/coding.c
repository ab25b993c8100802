/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/coding.h"

#include "codec/decoders.h"
#include "codec/pipe.h"

#include <string.h>

static const char *name_of(const GstCaps *caps)
{
    return gst_structure_get_name(gst_caps_get_structure(caps, 0));
}

static int number_in(const GstCaps *caps, const char *field)
{
    int number = 0;
    gst_structure_get_int(gst_caps_get_structure(caps, 0), field, &number);
    return number;
}

GstCmCodec gst_cm_codec_of(const GstCaps *caps)
{
    static const char *const names[] = {
        [GST_CM_CODEC_H264] = "video/x-h264",  [GST_CM_CODEC_H265] = "video/x-h265",
        [GST_CM_CODEC_MPEG4] = "video/x-xvid", [GST_CM_CODEC_VP8] = "video/x-vp8",
        [GST_CM_CODEC_VP9] = "video/x-vp9",    [GST_CM_CODEC_AV1] = "video/x-av1"};
    const char *name = name_of(caps);
    if (g_str_equal(name, "video/mpeg"))
        return number_in(caps, "mpegversion") == 4 ? GST_CM_CODEC_MPEG4 : GST_CM_CODEC_MPEG2;
    if (g_str_equal(name, "video/x-divx") && number_in(caps, "divxversion") >= 4)
        return GST_CM_CODEC_MPEG4;
    for (gsize codec = 0; codec < G_N_ELEMENTS(names); codec++)
        if (g_strcmp0(names[codec], name) == 0)
            return (GstCmCodec)codec;
    return GST_CM_CODEC_OTHER;
}

char *gst_cm_codec_name(const GstCaps *caps)
{
    const GstCmCodec codec = gst_cm_codec_of(caps);
    if (codec == GST_CM_CODEC_MPEG2)
        return g_strdup(number_in(caps, "mpegversion") == 1 ? "mpeg1video" : "mpeg2video");
    if (codec == GST_CM_CODEC_MPEG4 || codec == GST_CM_CODEC_H265)
        return g_strdup(codec == GST_CM_CODEC_MPEG4 ? "mpeg4" : "hevc");
    const char *slash = strchr(name_of(caps), '/'), *kind = slash ? slash + 1 : name_of(caps);
    kind += g_str_has_prefix(kind, "x-") ? 2 : 0;
    kind += g_str_has_prefix(kind, "gst-libav-") ? strlen("gst-libav-") : 0;
    static const char *const others[][2] = {
        {"jpeg", "mjpeg"}, {"raw", "rawvideo"}, {"ffv", "ffv1"}};
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(kind, others[i][0]))
            return g_strdup(others[i][1]);
    return g_strdup(kind);
}

gboolean gst_cm_is_intra_only(const GstCaps *caps)
{
    static const char *const names[] = {
        "video/x-raw",   "image/jpeg", "image/png",       "video/x-prores",
        "video/x-dnxhd", "video/x-dv", "video/x-huffyuv", NULL};
    return g_strv_contains(names, name_of(caps));
}

/* The parser's caps, or NULL. A packet that does not parse is reported by whoever decodes it. */
static GstCaps *parse(GstElementFactory *parser, const GstCaps *caps, GstBuffer *first)
{
    CmError error;
    GstCmPipe *pipe = gst_cm_pipe_new();
    if (gst_cm_pipe_add(pipe, GST_OBJECT_NAME(parser), &error) && gst_cm_pipe_start(pipe, &error)) {
        g_autoptr(GstCaps) given = gst_caps_copy(caps);
        gst_cm_pipe_begin(pipe, given, GST_FORMAT_TIME);
        gst_pad_push(pipe->feed, gst_buffer_ref(first));
        gst_pad_push_event(pipe->feed, gst_event_new_eos());
    }
    GstCaps *parsed = gst_pad_get_current_caps(pipe->tail);
    gst_cm_pipe_free(pipe);
    return parsed;
}

GstCaps *gst_cm_complete_caps(const GstCaps *caps, GstBuffer *first)
{
    static const char *const found[] = {"width",
                                        "height",
                                        "profile",
                                        "level",
                                        "tier",
                                        "chroma-format",
                                        "bit-depth-luma",
                                        "bit-depth-chroma",
                                        "colorimetry",
                                        "chroma-site",
                                        "pixel-aspect-ratio",
                                        "framerate"};
    g_autoptr(GstElementFactory) parser =
        gst_cm_codec_of(caps) == GST_CM_CODEC_OTHER
            ? NULL
            : gst_cm_find_software_element(GST_ELEMENT_FACTORY_TYPE_PARSER, GST_RANK_NONE, caps);
    g_autoptr(GstCaps) parsed = parser ? parse(parser, caps, first) : NULL;
    GstCaps *complete = gst_caps_copy(caps);
    /* avc3 differs only in allowing parameter sets among the packets, which every decoder takes.
     * libav's does not know that name. */
    if (g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), "stream-format"),
                  "avc3") == 0)
        gst_caps_set_simple(complete, "stream-format", G_TYPE_STRING, "avc", NULL);
    for (gsize i = 0; parsed && i < G_N_ELEMENTS(found); i++) {
        const GValue *value = gst_structure_get_value(gst_caps_get_structure(parsed, 0), found[i]);
        if (value)
            gst_caps_set_value(complete, found[i], value);
    }
    return complete;
}

static int depth_in(const GstCaps *caps)
{
    GstVideoInfo info;
    guint depth = 8;
    if (g_str_equal(name_of(caps), "video/x-raw") && gst_video_info_from_caps(&info, caps))
        return GST_VIDEO_INFO_COMP_DEPTH(&info, 0);
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    if (g_str_equal(name_of(caps), "video/x-prores")) {
        const char *variant = gst_structure_get_string(fields, "variant");
        return variant && g_str_has_prefix(variant, "4444") ? 12 : 10;
    }
    gst_structure_get_uint(fields, "bit-depth-luma", &depth);
    return (int)depth;
}

GstCmCoding gst_cm_coding_from(const GstCaps *caps)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    const char *colorimetry = gst_structure_get_string(fields, "colorimetry");
    const char *site = gst_structure_get_string(fields, "chroma-site");
    const GstCmCodec codec = gst_cm_codec_of(caps);
    GstCmCoding coding = {
        .codec = codec,
        .width = number_in(caps, "width"),
        .height = number_in(caps, "height"),
        .depth = depth_in(caps),
        .settled = gst_cm_codec_has_nal_units(codec) || codec == GST_CM_CODEC_VP9 ||
                   codec == GST_CM_CODEC_AV1,
        .chroma_site = site ? gst_video_chroma_site_from_string(site) : GST_VIDEO_CHROMA_SITE_MPEG2,
    };
    if (colorimetry)
        gst_video_colorimetry_from_string(&coding.colorimetry, colorimetry);
    /* Its standard has no other. */
    if (codec == GST_CM_CODEC_VP8 && coding.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN)
        coding.colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
    return coding;
}

gboolean gst_cm_coding_equal(const GstCmCoding *a, const GstCmCoding *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

gboolean gst_cm_tight_layout(const GstCaps *caps, GstVideoInfo *info)
{
    if (!g_str_equal(name_of(caps), "video/x-raw") || !gst_video_info_from_caps(info, caps))
        return FALSE;
    const gsize usual = info->size;
    info->size = 0;
    for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(info); plane++) {
        int components[GST_VIDEO_MAX_COMPONENTS];
        gst_video_format_info_component(info->finfo, plane, components);
        const int first = components[0];
        if (first < 0 || GST_VIDEO_INFO_COMP_PSTRIDE(info, first) == 0)
            return FALSE;
        info->offset[plane] = info->size;
        info->stride[plane] =
            GST_VIDEO_INFO_COMP_WIDTH(info, first) * GST_VIDEO_INFO_COMP_PSTRIDE(info, first);
        info->size += (gsize)info->stride[plane] * GST_VIDEO_INFO_COMP_HEIGHT(info, first);
    }
    return info->size < usual;
}

GstCaps *gst_cm_settle_colors(const GstCmCoding *coding, const GstCaps *raw)
{
    GstCaps *settled = gst_caps_copy(raw);
    GstVideoInfo info;
    if (!(coding->settled || coding->codec == GST_CM_CODEC_VP8) ||
        !gst_video_info_from_caps(&info, raw) || !GST_VIDEO_INFO_IS_YUV(&info))
        return settled;

    if (coding->settled) {
        gst_video_info_set_format(&info, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height);
        g_autofree char *site = gst_video_chroma_site_to_string(coding->chroma_site);
        gst_caps_set_simple(settled, "chroma-site", G_TYPE_STRING, site ? site : "mpeg2", NULL);
    }
    if (coding->colorimetry.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
        info.colorimetry.range = coding->colorimetry.range;
    if (coding->colorimetry.matrix > GST_VIDEO_COLOR_MATRIX_RGB)
        info.colorimetry.matrix = coding->colorimetry.matrix;
    g_autofree char *colorimetry = gst_video_colorimetry_to_string(&info.colorimetry);
    gst_caps_set_simple(settled, "colorimetry", G_TYPE_STRING, colorimetry, NULL);
    return settled;
}
