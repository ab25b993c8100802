/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* H.265 is cut at IDR and BLA pictures, and at CRA pictures without leading pictures. Those of an
 * IDR refer to nothing before it, and every decoder drops those of a BLA that do. */
#include "codec/syntax.h"

enum {
    NAL_FIRST_LEADING = 6,
    NAL_LAST_LEADING = 9,
    NAL_FIRST_BLA = 16,
    NAL_CRA = 21,
    NAL_VPS = 32,
    NAL_SPS = 33,
    NAL_PPS = 34,
    NAL_END_OF_SEQUENCE = 36,
    NAL_END_OF_STREAM = 37,
    NAL_PREFIX_SEI = 39,
};

#define HEADER_BITS 16
#define MAX_SPS_ID 15
#define MAX_PPS_ID 63
#define PROFILE_BITS 88
#define LEVEL_BITS 8

static guint read_sps_id(GstCmBits *bits)
{
    gst_cm_bits_skip(bits, 4); /* sps_video_parameter_set_id */
    const guint sub_layers = gst_cm_bits_read(bits, 3);
    gst_cm_bits_skip(bits, 1 + PROFILE_BITS + LEVEL_BITS);
    guint sub_layer_bits = 0;
    for (guint i = 0; i < sub_layers; i++) {
        sub_layer_bits += gst_cm_bits_read(bits, 1) * PROFILE_BITS;
        sub_layer_bits += gst_cm_bits_read(bits, 1) * LEVEL_BITS;
    }
    gst_cm_bits_skip(bits, sub_layers ? 2 * (8 - sub_layers) + sub_layer_bits : 0);
    return gst_cm_bits_golomb(bits, MAX_SPS_ID);
}

static gboolean has_sets(const GstCmCuts *cuts, guint pps_id)
{
    GstCmBits pps = gst_cm_cuts_find(cuts, GST_CM_SET_PICTURE, pps_id);
    gst_cm_bits_skip(&pps, HEADER_BITS);
    gst_cm_bits_golomb(&pps, MAX_PPS_ID);
    const guint sps_id = gst_cm_bits_golomb(&pps, MAX_SPS_ID);
    return !pps.failed && !gst_cm_cuts_find(cuts, GST_CM_SET_SEQUENCE, sps_id).failed;
}

static GstCmPicture read_slice(const GstCmCuts *cuts, GstCmBits *bits, guint type,
                               const GstCmScan *scan)
{
    if (type >= NAL_FIRST_LEADING && type <= NAL_LAST_LEADING)
        return GST_CM_PICTURE_LEADING;
    if (type < NAL_FIRST_BLA)
        return scan->recovery_point ? GST_CM_PICTURE_REFRESH : GST_CM_PICTURE_ORDINARY;

    const gboolean first_slice = gst_cm_bits_read(bits, 1) != 0;
    const gboolean no_output_of_prior_pics = gst_cm_bits_read(bits, 1) != 0;
    const guint pps_id = gst_cm_bits_golomb(bits, MAX_PPS_ID);
    if (bits->failed || !first_slice || !has_sets(cuts, pps_id))
        return GST_CM_PICTURE_UNREADABLE;
    /* A CRA picture that starts a sequence discards whatever its flag says (section C.5.2.2). */
    if (no_output_of_prior_pics || (type == NAL_CRA && scan->sequence_ended))
        return GST_CM_PICTURE_DISCARDING;
    return type == NAL_CRA ? GST_CM_PICTURE_CLEAN_UNLESS_LED : GST_CM_PICTURE_CLEAN;
}

void gst_cm_h265_read(GstCmCuts *cuts, GstCmBits *bits, GstCmScan *scan)
{
    const guint header = gst_cm_bits_read(bits, HEADER_BITS);
    const guint type = header >> 9 & 63, layer = header >> 3 & 63;
    const gboolean first = scan->picture == GST_CM_PICTURE_NONE;
    if (bits->failed || layer != 0)
        return;
    if (type == NAL_VPS) {
        gst_cm_cuts_keep(cuts, GST_CM_SET_VIDEO, gst_cm_bits_read(bits, 4), bits);
    } else if (type == NAL_SPS) {
        gst_cm_cuts_keep(cuts, GST_CM_SET_SEQUENCE, read_sps_id(bits), bits);
    } else if (type == NAL_PPS) {
        gst_cm_cuts_keep(cuts, GST_CM_SET_PICTURE, gst_cm_bits_golomb(bits, MAX_PPS_ID), bits);
    } else if (type == NAL_END_OF_SEQUENCE || type == NAL_END_OF_STREAM) {
        scan->sequence_ended = TRUE;
    } else if (type == NAL_PREFIX_SEI && first) {
        scan->recovery_point |= gst_cm_sei_has_recovery_point(bits);
    } else if (first && (type <= NAL_LAST_LEADING || (type >= NAL_FIRST_BLA && type <= NAL_CRA))) {
        scan->picture = read_slice(cuts, bits, type, scan);
        scan->sequence_ended = FALSE;
    }
}
