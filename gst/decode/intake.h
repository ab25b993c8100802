/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the parsed stream into units and pieces, and decides how many decoders they get. It reads
 * far ahead, and keeps upstream's errors in their place in the stream. */
#pragma once

#include "codec/scanner.h"
#include "decode/relay.h"
#include "decode/schedule.h"

typedef struct {
    GstElement *element;
    GstCmSchedule *schedule;
    GstCmScanner *scanner;
    GstCaps *caps;
    GstElementFactory *factory;

    /* With `gpu`, a GstCudaContext, the stream's length and the card decide. */
    guint decoders;
    GstObject *gpu;
    guint engines; /* 0 until needed */
    double decoders_per_engine;

    guint64 units;       /* ever */
    guint64 run_units;   /* since the last restart */
    guint64 piece_units; /* since the last cut */
    guint64 expected_units;
    GstSegment segment;
    GstCmUnit held;          /* a key frame whose successor will tell if it is a cut */
    GstCmPicture obstacle;   /* the piece's latest key frame that was no cut */
    gboolean has_new_format; /* since the last cut */
    gboolean has_cut, has_explained;

    /* An error that upstream posts on the streaming thread waits for the frames before it. */
    _Atomic(GThread *) streamer;
    GstCmRelays relays;
} GstCmIntake;

void gst_cm_intake_init(GstCmIntake *intake, GstElement *element, GstCmSchedule *schedule);
void gst_cm_intake_clear(GstCmIntake *intake);

void gst_cm_intake_set_format(GstCmIntake *intake, GstCaps *caps, GstElementFactory *factory);

/* Drops what is held. The next unit may go to a decoder that has seen nothing before it. */
void gst_cm_intake_restart(GstCmIntake *intake);

/* Takes the buffer, and makes a unit for a decoder outside the schedule. */
GstCmUnit gst_cm_intake_read(GstCmIntake *intake, GstBuffer *buffer);

/* These take the buffer or the serialised event, and give it to the schedule. */
GstFlowReturn gst_cm_intake_add_buffer(GstCmIntake *intake, GstBuffer *buffer);
gboolean gst_cm_intake_add_event(GstCmIntake *intake, GstEvent *event);

/* As gst_cm_schedule_wait(). */
void gst_cm_intake_wait(GstCmIntake *intake, gboolean drain);
