/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* AV1's open bitstream units. */
#pragma once

#include <gst/gst.h>

enum {
    GST_CM_OBU_SEQUENCE_HEADER = 1,
    GST_CM_OBU_FRAME_HEADER = 3,
    GST_CM_OBU_FRAME = 6,
};

typedef struct {
    int type;
    gsize contents, length; /* from the start of its header. A length of 0 is a damaged unit */
} GstCmObu;

/* The unit at the start of `size` bytes, of which there is at least one. */
GstCmObu gst_cm_obu_at(const guint8 *data, gsize size);

/* A copy of the first sequence header unit that follows `offset` in `buffer`. It is NULL if there
 * is none, or if the units before it are damaged. */
GBytes *gst_cm_av1_sequence_header(GstBuffer *buffer, gsize offset);
