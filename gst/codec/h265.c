/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* H.265 is cut at IDR and BLA pictures, and at CRA pictures without leading pictures. Those of an
 * IDR refer to nothing before it, and every decoder drops those of a BLA that do. */
#include "codec/syntax.h"

#include <gst/codecparsers/gsth265parser.h>

#define HEADER_BYTES 2

typedef struct {
    GstH265Parser *parser;
    gint64 base_order;   /* of the latest picture that others count from */
    bool in_sequence;    /* there has been a key frame, and no end of a sequence since */
    bool sequence_ended; /* since the last slice, in whichever packet */
    bool skips_leading;  /* the latest key frame began a sequence */
    union {              /* too large for the stack */
        GstH265VPS vps;
        GstH265SPS sps;
        GstH265PPS pps;
    };
} State;

static void free_state(gpointer data)
{
    gst_h265_parser_free(((State *)data)->parser);
    g_free(data);
}

static void read_sps(GstCmScanner *scanner, State *state, GstH265NalUnit *unit)
{
    GstH265SPS *sps = &state->sps;
    if (gst_h265_parser_parse_sps(state->parser, unit, sps, TRUE) != GST_H265_PARSER_OK &&
        gst_h265_parser_parse_sps(state->parser, unit, sps, FALSE) != GST_H265_PARSER_OK)
        return;
    gst_cm_scanner_keep(scanner, GST_CM_SET_SEQUENCE, sps->id, unit->data, unit->size);
    const gboolean crops = sps->conformance_window_flag;
    scanner->sequence = (GstCmCoding){
        .width = crops ? sps->crop_rect_width : sps->width,
        .height = crops ? sps->crop_rect_height : sps->height,
        .depth = sps->bit_depth_luma_minus8 + 8,
        .coded_width = sps->width,
        .coded_height = sps->height,
        .crops_corner = crops && (sps->crop_rect_x || sps->crop_rect_y),
    };
    GST_CM_READ_VUI(&scanner->sequence, sps->vui_params);
}

static GstCmPicture kind_of(const GstCmScanner *scanner, const State *state, guint type,
                            const GstH265SliceHdr *slice)
{
    if (GST_H265_IS_NAL_TYPE_RADL(type) || GST_H265_IS_NAL_TYPE_RASL(type))
        return GST_CM_PICTURE_LEADING;
    if (!GST_H265_IS_NAL_TYPE_IRAP(type))
        return scanner->recovery.recovers ? GST_CM_PICTURE_REFRESH : GST_CM_PICTURE_ORDINARY;
    /* A CRA picture that starts a sequence discards whatever its flag says (section C.5.2.2). */
    const bool cra = GST_H265_IS_NAL_TYPE_CRA(type);
    if (slice->no_output_of_prior_pics_flag || (cra && state->sequence_ended))
        return GST_CM_PICTURE_DISCARDING;
    return cra ? GST_CM_PICTURE_CLEAN_UNLESS_LED : GST_CM_PICTURE_CLEAN;
}

static void take_picture(GstCmScanner *scanner, State *state, const GstH265NalUnit *unit,
                         const GstH265SliceHdr *slice)
{
    const GstH265SPS *sps = slice->pps->sps;
    const guint type = unit->type;
    const bool key = GST_H265_IS_NAL_TYPE_IRAP(type);
    gint64 order = gst_cm_unwrap_order(state->base_order, slice->pic_order_cnt_lsb,
                                       sps->log2_max_pic_order_cnt_lsb_minus4 + 4);
    if (key) {
        state->skips_leading = !GST_H265_IS_NAL_TYPE_CRA(type) || !state->in_sequence;
        state->in_sequence = true;
    }
    if (key && state->skips_leading) {
        scanner->epoch++;
        order = slice->pic_order_cnt_lsb;
    }
    /* Even types below the key frames' are referred to only from higher sub-layers. */
    const bool unreferred = !key && type % 2 == 0;
    GstCmPicture picture = kind_of(scanner, state, type, slice);
    if (unit->temporal_id_plus1 == 1 && !unreferred && picture != GST_CM_PICTURE_LEADING)
        state->base_order = order;

    /* Decoders start at key frames only. */
    GstCmPacketInfo *info = &scanner->info;
    if (picture == GST_CM_PICTURE_REFRESH && !scanner->started)
        picture = GST_CM_PICTURE_ORDINARY;
    gst_cm_scanner_found(scanner, picture, order);
    const bool skipped = GST_H265_IS_NAL_TYPE_RASL(type) && state->skips_leading;
    info->entry = key;
    info->afresh = key && state->skips_leading;
    info->hidden |= skipped || (slice->pps->output_flag_present_flag && !slice->pic_output_flag);
    info->disposable =
        skipped || (unreferred && unit->temporal_id_plus1 == sps->max_sub_layers_minus1 + 1);
}

static void read_slice(GstCmScanner *scanner, State *state, GstH265NalUnit *unit)
{
    GstH265SliceHdr slice;
    scanner->info.picture = GST_CM_PICTURE_UNREADABLE;
    if (gst_h265_parser_parse_slice_hdr(state->parser, unit, &slice) == GST_H265_PARSER_OK) {
        if (slice.first_slice_segment_in_pic_flag)
            take_picture(scanner, state, unit, &slice);
        gst_h265_slice_hdr_free(&slice);
    }
    state->sequence_ended = false;
}

void gst_cm_h265_read(GstCmScanner *scanner, const guint8 *data, gsize size)
{
    if (!scanner->state) {
        scanner->state = g_new0(State, 1);
        scanner->free_state = free_state;
        ((State *)scanner->state)->parser = gst_h265_parser_new();
    }
    State *state = scanner->state;
    if (size < HEADER_BYTES || (gst_cm_two_bytes(data) >> 3 & 63) != 0) /* another layer */
        return;
    GstH265NalUnit unit = {.type = data[0] >> 1 & 63,
                           .temporal_id_plus1 = data[1] & 7,
                           .size = size,
                           .valid = TRUE,
                           .data = (guint8 *)data,
                           .header_bytes = HEADER_BYTES};
    const guint type = unit.type;
    if (type == GST_H265_NAL_VPS) {
        if (gst_h265_parser_parse_vps(state->parser, &unit, &state->vps) == GST_H265_PARSER_OK)
            gst_cm_scanner_keep(scanner, GST_CM_SET_VIDEO, state->vps.id, data, size);
    } else if (type == GST_H265_NAL_SPS) {
        read_sps(scanner, state, &unit);
    } else if (type == GST_H265_NAL_PPS) {
        if (gst_h265_parser_parse_pps(state->parser, &unit, &state->pps) == GST_H265_PARSER_OK)
            gst_cm_scanner_keep(scanner, GST_CM_SET_PICTURE, state->pps.id, data, size);
    } else if (type == GST_H265_NAL_EOS || type == GST_H265_NAL_EOB) {
        state->sequence_ended = true;
        state->in_sequence = scanner->info.disposable = false;
    } else if (type == GST_H265_NAL_PREFIX_SEI) {
        gst_cm_scanner_read_sei(scanner, data + HEADER_BYTES, size - HEADER_BYTES);
    } else if (scanner->info.picture == GST_CM_PICTURE_NONE &&
               (type <= GST_H265_NAL_SLICE_RASL_R ||
                (type >= GST_H265_NAL_SLICE_BLA_W_LP && type <= GST_H265_NAL_SLICE_CRA_NUT))) {
        read_slice(scanner, state, &unit);
    }
}
