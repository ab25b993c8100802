/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the scanner shares with its two codecs. */
#pragma once

#include "codec/scanner.h"

/* Reads a NAL unit's bits, without its emulation prevention bytes. Past the end it gives zeros and
 * sets `failed`. */
typedef struct {
    const guint8 *data;
    gsize size, at;
    int zeros, bits_left;
    guint8 byte;
    gboolean failed;
} GstCmBits;

guint32 gst_cm_bits_read(GstCmBits *bits, guint count);
void gst_cm_bits_skip(GstCmBits *bits, guint count);

/* An Exp-Golomb code. One above `max` fails, and gives 0. */
guint32 gst_cm_bits_golomb(GstCmBits *bits, guint32 max);

/* In the order in which they depend on each other. */
typedef enum {
    GST_CM_SET_VIDEO,
    GST_CM_SET_SEQUENCE,
    GST_CM_SET_PICTURE,
    GST_CM_N_SETS
} GstCmSet;

/* Keeps the whole unit that `bits` reads, unless reading has failed. */
void gst_cm_cuts_keep(GstCmCuts *cuts, GstCmSet kind, guint id, const GstCmBits *bits);

/* A reader at the start of a kept set. That of a missing set fails. */
GstCmBits gst_cm_cuts_find(const GstCmCuts *cuts, GstCmSet kind, guint id);

typedef struct {
    GstCmPicture picture;    /* as the access unit's first slice has it */
    gboolean recovery_point; /* an SEI message of this access unit has announced one */
    gboolean sequence_ended; /* since the last slice, in whichever access unit */
} GstCmScan;

/* `bits` is at the start of a NAL unit. */
void gst_cm_h264_read(GstCmCuts *cuts, GstCmBits *bits, GstCmScan *scan);
void gst_cm_h265_read(GstCmCuts *cuts, GstCmBits *bits, GstCmScan *scan);

/* `bits` is after the header of an SEI unit. */
gboolean gst_cm_sei_has_recovery_point(GstCmBits *bits);
