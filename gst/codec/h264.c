/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* H.264 is cut at IDR pictures only: after any other, a picture may refer to an earlier one. The
 * comments name the syntax elements of the standard's section 7.3 that are passed over. */
#include "codec/syntax.h"

enum {
    NAL_SLICE = 1,
    NAL_PARTITION_A = 2,
    NAL_IDR = 5,
    NAL_SEI = 6,
    NAL_SPS = 7,
    NAL_PPS = 8
};

#define MAX_SPS_ID 31
#define MAX_PPS_ID 255
#define SLICE_TYPE_I 2

/* What decides the layout of a slice header. */
typedef struct {
    gboolean separate_planes, frames_only, deltas_are_zero, bottom_field_order, redundant_count;
    guint frame_number_bits, order_type, order_bits;
} Layout;

static void skip_codes(GstCmBits *bits, guint count)
{
    for (guint i = 0; i < count; i++)
        gst_cm_bits_golomb(bits, G_MAXUINT32);
}

static void skip_scaling_list(GstCmBits *bits, int size)
{
    for (int i = 0, scale = 8; i < size && scale != 0; i++) {
        const int code = (int)gst_cm_bits_golomb(bits, 256);
        scale = (scale + (code % 2 ? (code + 1) / 2 : -code / 2) + 256) % 256;
    }
}

static gboolean has_chroma_format(guint profile)
{
    static const guint8 profiles[] = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244};
    for (gsize i = 0; i < sizeof profiles; i++)
        if (profile == profiles[i])
            return TRUE;
    return FALSE;
}

static gboolean read_sps(GstCmBits *bits, Layout *layout)
{
    gst_cm_bits_skip(bits, 8);
    const guint profile = gst_cm_bits_read(bits, 8);
    gst_cm_bits_skip(bits, 16); /* constraints, level */
    skip_codes(bits, 1);        /* seq_parameter_set_id */
    if (has_chroma_format(profile)) {
        const gboolean full_chroma = gst_cm_bits_golomb(bits, 3) == 3;
        layout->separate_planes = full_chroma && gst_cm_bits_read(bits, 1);
        skip_codes(bits, 2);       /* bit depths */
        gst_cm_bits_skip(bits, 1); /* qpprime_y_zero_transform_bypass_flag */
        if (gst_cm_bits_read(bits, 1))
            for (int list = 0; list < (full_chroma ? 12 : 8); list++)
                if (gst_cm_bits_read(bits, 1))
                    skip_scaling_list(bits, list < 6 ? 16 : 64);
    }
    layout->frame_number_bits = gst_cm_bits_golomb(bits, 12) + 4;
    layout->order_type = gst_cm_bits_golomb(bits, 2);
    if (layout->order_type == 0) {
        layout->order_bits = gst_cm_bits_golomb(bits, 12) + 4;
    } else if (layout->order_type == 1) {
        layout->deltas_are_zero = gst_cm_bits_read(bits, 1) != 0;
        skip_codes(bits, 2);                             /* two offsets */
        skip_codes(bits, gst_cm_bits_golomb(bits, 255)); /* offset_for_ref_frame */
    }
    skip_codes(bits, 1);       /* max_num_ref_frames */
    gst_cm_bits_skip(bits, 1); /* gaps_in_frame_num_value_allowed_flag */
    skip_codes(bits, 2);       /* the size */
    layout->frames_only = gst_cm_bits_read(bits, 1) != 0;
    return !bits->failed;
}

static gboolean find_layout(const GstCmCuts *cuts, guint pps_id, Layout *layout)
{
    GstCmBits pps = gst_cm_cuts_find(cuts, GST_CM_SET_PICTURE, pps_id);
    gst_cm_bits_skip(&pps, 8);
    skip_codes(&pps, 1); /* pic_parameter_set_id */
    GstCmBits sps =
        gst_cm_cuts_find(cuts, GST_CM_SET_SEQUENCE, gst_cm_bits_golomb(&pps, MAX_SPS_ID));
    gst_cm_bits_skip(&pps, 1); /* entropy_coding_mode_flag */
    layout->bottom_field_order = gst_cm_bits_read(&pps, 1) != 0;
    gst_cm_bits_golomb(&pps, 0); /* slice groups, which neither NVDEC nor libav decodes */
    skip_codes(&pps, 2);         /* reference counts */
    gst_cm_bits_skip(&pps, 3);   /* weighted prediction */
    skip_codes(&pps, 3);         /* quantisers */
    gst_cm_bits_skip(&pps, 2);   /* deblocking, constrained_intra_pred_flag */
    layout->redundant_count = gst_cm_bits_read(&pps, 1) != 0;
    return !pps.failed && read_sps(&sps, layout);
}

static GstCmPicture read_idr(const GstCmCuts *cuts, GstCmBits *bits)
{
    Layout layout = {0};
    gst_cm_bits_golomb(bits, 0); /* first_mb_in_slice; any other means that a slice is lost */
    skip_codes(bits, 1);         /* slice_type */
    if (!find_layout(cuts, gst_cm_bits_golomb(bits, MAX_PPS_ID), &layout))
        return GST_CM_PICTURE_UNREADABLE;

    gst_cm_bits_skip(bits, (layout.separate_planes ? 2 : 0) + layout.frame_number_bits);
    const gboolean field = !layout.frames_only && gst_cm_bits_read(bits, 1);
    gst_cm_bits_skip(bits, field); /* bottom_field_flag */
    skip_codes(bits, 1);           /* idr_pic_id */
    const guint bottom_deltas = layout.bottom_field_order && !field;
    if (layout.order_type == 0) {
        gst_cm_bits_skip(bits, layout.order_bits);
        skip_codes(bits, bottom_deltas);
    } else if (layout.order_type == 1 && !layout.deltas_are_zero) {
        skip_codes(bits, 1 + bottom_deltas);
    }
    skip_codes(bits, layout.redundant_count);
    const gboolean no_output_of_prior_pics = gst_cm_bits_read(bits, 1) != 0;
    if (bits->failed)
        return GST_CM_PICTURE_UNREADABLE;
    return no_output_of_prior_pics ? GST_CM_PICTURE_DISCARDING : GST_CM_PICTURE_CLEAN;
}

static GstCmPicture read_slice(GstCmBits *bits, gboolean recovery_point)
{
    skip_codes(bits, 1); /* first_mb_in_slice */
    if (gst_cm_bits_golomb(bits, 9) % 5 == SLICE_TYPE_I)
        return GST_CM_PICTURE_OPEN;
    return recovery_point ? GST_CM_PICTURE_REFRESH : GST_CM_PICTURE_ORDINARY;
}

void gst_cm_h264_read(GstCmCuts *cuts, GstCmBits *bits, GstCmScan *scan)
{
    const guint type = gst_cm_bits_read(bits, 8) & 31;
    const gboolean first = scan->picture == GST_CM_PICTURE_NONE;
    if (type == NAL_SPS) {
        gst_cm_bits_skip(bits, 24);
        gst_cm_cuts_keep(cuts, GST_CM_SET_SEQUENCE, gst_cm_bits_golomb(bits, MAX_SPS_ID), bits);
    } else if (type == NAL_PPS) {
        gst_cm_cuts_keep(cuts, GST_CM_SET_PICTURE, gst_cm_bits_golomb(bits, MAX_PPS_ID), bits);
    } else if (type == NAL_SEI && first) {
        scan->recovery_point |= gst_cm_sei_has_recovery_point(bits);
    } else if (type == NAL_IDR && first) {
        scan->picture = read_idr(cuts, bits);
    } else if ((type == NAL_SLICE || type == NAL_PARTITION_A) && first) {
        scan->picture = read_slice(bits, scan->recovery_point);
    }
}
