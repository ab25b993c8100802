/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames that an element has accepted and not yet finished.
 *
 * The streaming thread adds frames, and under a light load launches them at once. The source
 * pad's task waits for the oldest batch, launches all frames that arrived meanwhile as the next,
 * and pushes. At depth 1 the streaming thread does all of that, and there is no task. */
#pragma once

#include "backend/backend.h"

/* Gets a finished frame, which is writable, and its result just before the push. Takes the frame,
 * and returns what goes out: a buffer, an event in its place, or NULL for nothing. Calls come in
 * the order of the frames and one at a time, with no lock held. */
typedef GstMiniObject *GstCmConclude(gpointer element, GstBuffer *frame, const void *result);

typedef struct {
    GstElement *element;
    GstPad *srcpad;
    GstCmStats *stats;

    /* Changed only by the streaming thread, with no frame in flight. */
    GstCmBackend *backend;
    guint depth;
    /* For an element to set when it is configured: its launches fill the device and cost much less
     * for each further frame, so they take turns with those of others. */
    gboolean gains_from_batches;
    GstCmConclude *conclude; /* NULL unless the element analyses */

    GMutex lock;
    GCond work;     /* for the task: a frame is waiting */
    GCond progress; /* for the streaming thread: a frame has left */
    GQueue waiting; /* accepted, not yet begun */
    GQueue spare;   /* the most recently used first, so a light load touches few of them */
    GList *events;  /* that came after the latest frame, and wait for it to leave */
    guint in_flight;
    int frames_to_pace;
    GstClockTime last_arrival, mean_interval;
    GstClockTime idle_since; /* when the last frame had been pushed; 0 while busy */
    gboolean driving;        /* a thread is launching, waiting for the device or pushing */
    gboolean task_started, flushing, failed, error_posted;
    GstFlowReturn flow; /* of the latest push */
    gboolean flow_told; /* upstream has been given that */

    /* Belong to the thread that is driving. */
    GstCmBatch begun[2];
    int n_begun;
    guint latest_count; /* of frames in a launch */
    gboolean hurrying;  /* the load was light when it began to drive */
} GstCmFlight;

void gst_cm_flight_init(GstCmFlight *flight, GstElement *element, GstPad *srcpad,
                        GstCmStats *stats);
void gst_cm_flight_clear(GstCmFlight *flight);

/* Whether the element has started and not yet played. */
void gst_cm_flight_set_prerolling(GstCmFlight *flight, gboolean prerolling);

/* Waits until there is room for one more frame. */
GstFlowReturn gst_cm_flight_wait_for_room(GstCmFlight *flight);

/* After a successful wait, takes both buffers. Without an output, the input goes out. Returns the
 * result of the latest push. */
GstFlowReturn gst_cm_flight_add(GstCmFlight *flight, GstBuffer *input, GstBuffer *output);

/* For an event that changes nothing here. If frames are in flight, takes it and returns TRUE: it
 * goes out after them. */
gboolean gst_cm_flight_hold_event(GstCmFlight *flight, GstEvent *event);

/* Held events outlast a flush, but not a stop. */
void gst_cm_flight_drop_events(GstCmFlight *flight);

/* Pushes a frame that needs no work, while none is in flight. */
GstFlowReturn gst_cm_flight_pass(GstCmFlight *flight, GstBuffer *buffer);

/* Waits until every frame is finished and pushed. */
GstFlowReturn gst_cm_flight_drain(GstCmFlight *flight);

/* No frame is in flight. */
void gst_cm_flight_set_depth(GstCmFlight *flight, guint depth);

/* Returns a failed push that upstream has not learned of, or GST_FLOW_OK. */
GstFlowReturn gst_cm_flight_take_untold_flow(GstCmFlight *flight);

/* Forgets the result of the latest push if it is `flow`. */
void gst_cm_flight_forget_flow(GstCmFlight *flight, GstFlowReturn flow);

/* For the streaming thread. Lets the frames in flight out, as they would be at depth 1, then posts
 * `error` and takes no frame until the next resume. */
GstFlowReturn gst_cm_flight_refuse(GstCmFlight *flight, const CmError *error);

/* From any thread: wakes all waiters and halts the task. */
void gst_cm_flight_interrupt(GstCmFlight *flight, gboolean stop_task);

/* Drops all frames. For the thread that is driving, or after an interrupt when none is. */
void gst_cm_flight_discard(GstCmFlight *flight);

void gst_cm_flight_resume(GstCmFlight *flight);

/* Frees the spare jobs, whose memory fits the present formats. No frame is in flight. */
void gst_cm_flight_free_jobs(GstCmFlight *flight);
