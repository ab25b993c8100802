/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which packets a set of frames needs: those from an entry to the last that is wanted, less those
 * between that the scanner calls disposable. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* One packet of a stream. */
typedef struct {
    guint64 offset; /* in its file */
    guint32 size;
    guint32 rank;   /* rises in the order in which the packets' frames are shown */
    guint32 format; /* which of the stream's formats it has */
    bool key;       /* it is said to be an entry */
    bool continues; /* it ends the frame of the packet before */
} GstCmPacket;

typedef struct {
    const GstCmPacket *packets; /* in decoding order */
    guint count;
    guint first; /* where decoding starts when there is no entry */

    /* Whether a key packet is an entry indeed. */
    bool (*is_entry)(gpointer data, guint packet);
    gpointer data;
} GstCmIndex;

/* Packets that a decoder takes without a flush. */
typedef struct {
    guint first, last;
    guint frames; /* how many of the wanted ones come out of it */
} GstCmRun;

/* The latest packet at which decoding can start, so that the frame of `packet` comes out exact. */
guint gst_cm_find_entry(const GstCmIndex *index, guint packet);

/* The run that gives as many as it can of the frames of the `count` packets `wanted`, in their
 * order and from the first on, without a group of pictures that none of them needs. A frame that is
 * wanted several times in a row is decoded once. `count` is at least 1. */
GstCmRun gst_cm_plan_run(const GstCmIndex *index, const guint *wanted, guint count);

/* Whether the frame of `packet` is one of a run's, which are the first of `wanted`. */
bool gst_cm_run_wants(const GstCmIndex *index, const GstCmRun *run, const guint *wanted,
                      guint packet);
