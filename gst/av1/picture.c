/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "av1/picture.h"

static GstVideoFormat format_of(const Dav1dPicture *picture)
{
    enum {
        RGB = DAV1D_PIXEL_LAYOUT_I444 + 1
    };
#define DEPTHS(eight, more)                                                                        \
    {                                                                                              \
        GST_VIDEO_FORMAT_##eight, GST_VIDEO_FORMAT_##more##_10LE, GST_VIDEO_FORMAT_##more##_12LE   \
    }
    static const GstVideoFormat formats[][3] = {
        [DAV1D_PIXEL_LAYOUT_I400] = DEPTHS(GRAY8, I420),
        [DAV1D_PIXEL_LAYOUT_I420] = DEPTHS(I420, I420),
        [DAV1D_PIXEL_LAYOUT_I422] = DEPTHS(Y42B, I422),
        [DAV1D_PIXEL_LAYOUT_I444] = DEPTHS(Y444, Y444),
        [RGB] = DEPTHS(GBR, GBR),
    };
#undef DEPTHS
    const gboolean is_rgb =
        picture->p.layout == DAV1D_PIXEL_LAYOUT_I444 && picture->seq_hdr->mtrx == DAV1D_MC_IDENTITY;
    return formats[is_rgb ? RGB : (int)picture->p.layout][(picture->p.bpc - 8) / 2];
}

static void take_known(GstVideoInfo *info, const GstVideoColorimetry *color,
                       GstVideoChromaSite site)
{
    if (color->range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
        info->colorimetry.range = color->range;
    /* A matrix that does not fit the format would void the whole colorimetry downstream. */
    if (GST_VIDEO_INFO_IS_YUV(info) && color->matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN &&
        color->matrix != GST_VIDEO_COLOR_MATRIX_RGB)
        info->colorimetry.matrix = color->matrix;
    if (color->transfer != GST_VIDEO_TRANSFER_UNKNOWN)
        info->colorimetry.transfer = color->transfer;
    if (color->primaries != GST_VIDEO_COLOR_PRIMARIES_UNKNOWN)
        info->colorimetry.primaries = color->primaries;
    if (GST_VIDEO_INFO_IS_YUV(info) && site != GST_VIDEO_CHROMA_SITE_UNKNOWN)
        info->chroma_site = site;
}

static void take_from_header(GstVideoInfo *info, const Dav1dSequenceHeader *header)
{
    const GstVideoColorimetry color = {
        .range = header->color_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235,
        .matrix = gst_video_color_matrix_from_iso(header->mtrx),
        .transfer = gst_video_transfer_function_from_iso(header->trc),
        .primaries = gst_video_color_primaries_from_iso(header->pri),
    };
    GstVideoChromaSite site = GST_VIDEO_CHROMA_SITE_UNKNOWN;
    if (header->chr == DAV1D_CHR_VERTICAL)
        site = GST_VIDEO_CHROMA_SITE_H_COSITED;
    else if (header->chr == DAV1D_CHR_COLOCATED)
        site = GST_VIDEO_CHROMA_SITE_COSITED;
    take_known(info, &color, site);
}

static void take_from_caps(GstVideoInfo *info, const GstCaps *caps)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    const char *colorimetry = gst_structure_get_string(fields, "colorimetry");
    const char *site = gst_structure_get_string(fields, "chroma-site");
    GstVideoColorimetry color = {0};
    if (colorimetry)
        gst_video_colorimetry_from_string(&color, colorimetry);
    take_known(info, &color,
               site ? gst_video_chroma_site_from_string(site) : GST_VIDEO_CHROMA_SITE_UNKNOWN);
}

gboolean gst_cm_av1_describe(const Dav1dPicture *picture, const GstCaps *input, GstVideoInfo *info)
{
    if (!gst_video_info_set_format(info, format_of(picture), picture->p.w, picture->p.h))
        return FALSE;
    take_from_header(info, picture->seq_hdr);
    take_from_caps(info, input);
    return TRUE;
}

static void release_picture(gpointer shared)
{
    g_atomic_rc_box_release_full(shared, (GDestroyNotify)dav1d_picture_unref);
}

static GstMemory *neutral_plane(GstMemory **kept, gsize size, int bits)
{
    gpointer depth = GINT_TO_POINTER(bits);
    const GQuark key = g_quark_from_static_string("GstCmAv1Depth");
    if (!*kept || (*kept)->size != size ||
        gst_mini_object_get_qdata(GST_MINI_OBJECT(*kept), key) != depth) {
        guint16 *samples = g_malloc(size);
        for (gsize i = 0; i < size / sizeof *samples; i++)
            samples[i] = 1 << (bits - 1);
        g_clear_pointer(kept, gst_memory_unref);
        *kept = gst_memory_new_wrapped(GST_MEMORY_FLAG_READONLY, samples, size, 0, size, samples,
                                       g_free);
        gst_mini_object_set_qdata(GST_MINI_OBJECT(*kept), key, depth, NULL);
    }
    return gst_memory_ref(*kept);
}

GstBuffer *gst_cm_av1_wrap(Dav1dPicture *picture, const GstVideoInfo *info, GstMemory **neutral)
{
    Dav1dPicture *shared = g_atomic_rc_box_dup(sizeof *picture, picture);
    *picture = (Dav1dPicture){0};

    GstBuffer *buffer = gst_buffer_new();
    gsize offsets[GST_VIDEO_MAX_PLANES] = {0};
    int strides[GST_VIDEO_MAX_PLANES] = {0};
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
        const gboolean is_coded = i == 0 || shared->p.layout != DAV1D_PIXEL_LAYOUT_I400;
        offsets[i] = gst_buffer_get_size(buffer);
        strides[i] = is_coded ? (int)shared->stride[i > 0] : info->stride[i];
        const gsize size = (gsize)strides[i] * GST_VIDEO_INFO_COMP_HEIGHT(info, i);
        gst_buffer_append_memory(
            buffer, is_coded ? gst_memory_new_wrapped(
                                   GST_MEMORY_FLAG_READONLY, shared->data[i], size, 0, size,
                                   g_atomic_rc_box_acquire(shared), release_picture)
                             : neutral_plane(neutral, size, shared->p.bpc));
    }
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(info),
                                   info->width, info->height, GST_VIDEO_INFO_N_PLANES(info),
                                   offsets, strides);
    release_picture(shared);
    return buffer;
}
