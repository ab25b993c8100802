/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One run of a camera's pipeline. */
#pragma once

#include "command/damage/damage.h"
#include "command/watch/camera.h"
#include "command/watch/captured.h"
#include "command/watch/input.h"

typedef struct {
    Camera *camera;
    GstElement *pipeline, *detector;
    GstElement *recorder; /* the pipeline's, or NULL */
    Damage *damage;       /* NULL unless it is a recording for certain */
    char *problem;
    Input input;
    Captured captured;
    double decoders_per_engine; /* for a cudaparalleldec, or 0 for its default */

    /* Written by streaming threads. Times are monotonic, in microseconds. */
    _Atomic(GstPad *) intake;        /* for the source's video; NULL until there is some */
    _Atomic(GstPad *) entrance;      /* for decoded frames; likewise */
    _Atomic(GstElement *) decodebin; /* the pipeline's, or NULL */
    _Atomic(const char *) decoder;
    _Atomic gint64 first_frame, last_frame, last_packet;
    atomic_bool overloaded, has_sound;
    GstClockTime next_time; /* for a packet that has none */
    int width, height;      /* as last reported */
} Attempt;

/* Makes the pipeline, with the detector and nothing before it. */
gboolean attempt_build(Attempt *attempt, GError **error);

/* Stops and frees that. Returns an error that the detector had left on the bus, or NULL. */
char *attempt_stop(Attempt *attempt);

/* route.c: has the pads of the uridecodebin linked to the detector as they come. */
void route_from(Attempt *attempt, GstElement *source);

/* The same in steps, for pads of the caller's. The first is for clips, and comes before the start.
 */
void route_add_recorder(Attempt *attempt);
void route_video(Attempt *attempt, GstPad *pad, const GstCaps *caps);
void route_sound(Attempt *attempt, GstPad *pad, const GstCaps *caps);

/* fallback.c: an element for before `decodebin`, which has that go on in software if the GPU
 * refuses a decoder. */
GstElement *fallback_new(Attempt *attempt, GstElement *decodebin);

/* messages.c: turns the pipeline's messages and frames into lines. Errors, the end and the warnings
 * that may come of damage stay on the bus. */
void messages_listen(Attempt *attempt);

/* Whether it is cudaparalleldec's warning that it goes on without a piece, as on a full GPU. */
gboolean messages_is_loss(GstMessage *message);

/* Where that piece begins, if that is known. */
GstClockTime messages_time_of_loss(GstMessage *message);

#define LOSS                                                                                       \
    "Some of its video could not be decoded. If it is not damaged, free some GPU memory or give "  \
    "--backend=cpu."
