/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A pipeline that ends in a scaler: a decoder that is fed packets, or a user's description.
 *
 * It picks the frames that are wanted and scales them into a sink, which lies in another pipeline.
 * So a chain can go on to the next clip while the last one's sink is still being taken down. */
#pragma once

#include "python/native/bitstream.h"
#include "python/native/reader.h"

#include <stdatomic.h>
#include <stdbool.h>

/* What a chain does with one clip. */
typedef struct {
    ReaderOptions options; /* with `start` and `end` in stream time */
    GstVideoOrientationMethod orientation;
    Coding coding;
    GstClockTime overhang; /* as in Source */
    GstElement *sink;

    /* Called on the streaming thread, before the first decoded frame goes on. */
    void (*on_first_frame)(gpointer data);
    gpointer data;
} Clip;

/* What a kept chain has decoded. */
typedef struct {
    GstCaps *caps; /* of the last clip */
    Coding coding;
    int max_width, max_height; /* coded, of all clips */
} History;

typedef struct {
    GstElement *pipeline;
    int device;
    const char *decoder;  /* the factory's name, interned; NULL in a description */
    atomic_bool past_end; /* no more packets are needed */
    gboolean parallel;    /* cudaparalleldec runs several of them */
    History history;

    /* Private. */
    GstElement *first, *scaler, *filter;
    GstPad *feed;
    Clip clip;
    GstSegment segment;
    GstClockTime next_pts, frame_duration;
    guint64 pushed, decoded, in_range;
    gboolean resized;
} Chain;

/* A decoder's chain is playing when it is made, and a description's once it has begun. */
Chain *chain_new_for_decoder(const char *decoder, gboolean on_gpu, gboolean parallel, int device,
                             GError **error);
Chain *chain_new_for_description(const char *description, int device, GError **error);

gboolean chain_begin(Chain *chain, const Clip *clip, GError **error);

/* Both block while the sink is full. */
GstFlowReturn chain_push(Chain *chain, GstSample *packet);
void chain_push_end(Chain *chain);

/* Makes pushing return, from any thread. */
void chain_interrupt(Chain *chain);

/* Drops what is left of the clip and lets go of its sink. Nothing may be pushing. */
void chain_finish(Chain *chain);

/* Whether the decoder is known to be set up for the start of its last clip: that gave frames, and
 * did not change its size on the way. */
gboolean chain_was_steady(const Chain *chain);

void chain_free(Chain *chain);
