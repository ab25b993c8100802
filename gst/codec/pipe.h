/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stock elements in a row, outside any pipeline, between two pads of the caller's.
 *
 * Parsers, most decoders, and demuxers that are pushed to all work on the thread that feeds them,
 * so a pipe starts no thread and has no states to wait for. */
#pragma once

#include "core/error.h"

#include <gst/gst.h>

typedef struct {
    GstPad *feed, *tail;

    /* All optional, and set while nothing flows. on_buffer() takes the buffer. */
    GstFlowReturn (*on_buffer)(gpointer data, GstBuffer *buffer);
    void (*on_event)(gpointer data, GstEvent *event);
    void (*on_error)(gpointer data); /* on any thread; gst_cm_pipe_check() has it */
    gpointer data;
    GstCaps *takes; /* what the tail accepts, which the pipe frees; NULL for anything */
    guint held;     /* how many buffers the caller keeps at a time */

    /* Private. */
    GPtrArray *elements;
    GstBus *bus;
    GMutex lock;
    GstMessage *error; /* the first */
} GstCmPipe;

GstCmPipe *gst_cm_pipe_new(void);
void gst_cm_pipe_free(GstCmPipe *pipe);

/* Adds an element, which the pipe keeps, behind the last. The first takes the feed. */
GstElement *gst_cm_pipe_add(GstCmPipe *pipe, const char *factory, CmError *error);

/* Adds an element that is linked to nothing, such as a whole pipeline, and takes its messages. */
void gst_cm_pipe_adopt(GstCmPipe *pipe, GstElement *element);

/* Links the last element's pad "src", if it has one, to the tail, and plays all elements. */
bool gst_cm_pipe_start(GstCmPipe *pipe, CmError *error);

/* Sends the events that come before data. Caps that the feed already has are not repeated. */
void gst_cm_pipe_begin(GstCmPipe *pipe, GstCaps *caps, GstFormat format);

/* Drops what the elements hold, and lets them take data again after an end. */
void gst_cm_pipe_flush(GstCmPipe *pipe);

/* Whether no element has posted an error. */
bool gst_cm_pipe_check(GstCmPipe *pipe, CmError *error);
