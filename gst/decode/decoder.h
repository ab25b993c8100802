/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One stock decoder, driven through private pads. It sees caps, an open segment and access units,
 * and nothing else: timestamps, clipping and events are the business of the element that owns it.
 * One thread at a time may use it. */
#pragma once

#include "decode/waitingframes.h"

#include <stdatomic.h>

/* An access unit, with what any decoder needs to take it. */
typedef struct {
    GstBuffer *buffer;
    guint64 number; /* counts the element's units from 1 */
    GstCaps *caps;
    GstElementFactory *factory;
    GstBuffer *sets; /* the parameter sets, where a decoder may start here; otherwise NULL */
    guint64 sets_version;
    gboolean starts_open; /* it is the first after a start or a seek, and no IDR picture */
} GstCmUnit;

void gst_cm_unit_clear(GstCmUnit *unit);

typedef struct {
    GstBuffer *buffer;
    GstCaps *caps;
    guint64 number;  /* of its unit, or 0 if the decoder has lost that */
    GArray *pending; /* the numbers of the units that the decoder still holds */
} GstCmFrame;

void gst_cm_frame_clear(GstCmFrame *frame);

/* What all decoders of an element share. */
typedef struct {
    GstVideoDecoder *element;
    GstObject **context;          /* as in context.h */
    atomic_uint reconfigurations; /* that downstream has asked for */
} GstCmOwner;

typedef struct {
    GstCmOwner *owner;

    /* Without a set of waiting frames, the decoder stands in for the element: it gets downstream's
     * pool, and its latency and errors are the element's. */
    GstCmWaitingFrames *waiting_frames;

    /* Takes what `frame` holds. Without a set of waiting frames, a frame without a buffer announces
     * new caps. */
    GstFlowReturn (*collect)(gpointer data, GstCmFrame *frame);
    gpointer data;
} GstCmDecoderSetup;

typedef struct GstCmDecoder GstCmDecoder;

/* The stock element is made with the first unit, and again only if the factory changes. */
GstCmDecoder *gst_cm_decoder_new(const GstCmDecoderSetup *setup);
void gst_cm_decoder_free(GstCmDecoder *decoder);

GstFlowReturn gst_cm_decoder_feed(GstCmDecoder *decoder, const GstCmUnit *unit,
                                  GstSegmentFlags flags);

/* These two keep the hardware decoder, which takes far longer to make than a piece to decode. */
void gst_cm_decoder_drain(GstCmDecoder *decoder);
void gst_cm_decoder_flush(GstCmDecoder *decoder);

/* Decodes one unit, and forgets it. Returns whether that went without any error. */
gboolean gst_cm_decoder_try(GstCmDecoder *decoder, const GstCmUnit *unit);

/* Gives up the stock element. Returns its first error, which the caller frees, or NULL. */
char *gst_cm_decoder_discard(GstCmDecoder *decoder);
