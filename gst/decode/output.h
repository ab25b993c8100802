/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hands decoded frames to the element's GstVideoDecoder base class as if the element had decoded
 * them. Timestamps, clipping, QoS and the order of events thus follow the code that every stock
 * decoder runs. All of this is under the decoder's stream lock, which the functions take. */
#pragma once

#include "decode/decoder.h"

typedef struct {
    GstVideoDecoder *element;
    GQueue pending;       /* of GstVideoCodecFrame, with a unit's number as user data */
    GstCaps *caps;        /* of the latest frame */
    gboolean downloading; /* those are in CUDA memory, which downstream no longer takes */
} GstCmOutput;

void gst_cm_output_clear(GstCmOutput *output);

/* Takes the base class's frame for a unit. */
void gst_cm_output_expect(GstCmOutput *output, GstVideoCodecFrame *frame, guint64 number);

/* Takes what `frame` holds, and pushes it. One without a buffer only sets the caps. */
GstFlowReturn gst_cm_output_deliver(GstCmOutput *output, GstCmFrame *frame);

/* Gives up the units that have not become frames. */
void gst_cm_output_forget(GstCmOutput *output);
