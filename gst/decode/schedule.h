/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives pieces to workers, and plays what they did in the order of the stream.
 *
 * A worker keeps a log for its piece: each unit and event as it takes it, and each frame as it
 * comes out. One thread plays the logs in turn, so the element sees what a single decoder would
 * have seen, in the same order. Unless noted, functions are for the streaming thread. */
#pragma once

#include "decode/decoder.h"

typedef enum {
    GST_CM_STEP_UNIT, /* in a log, its buffer has flags and times but no data */
    GST_CM_STEP_EVENT,
    GST_CM_STEP_FRAME,
    GST_CM_STEP_DRAINED, /* the decoder holds no unit any more */
    GST_CM_STEP_FAILURE, /* the decoder has passed max-errors; the schedule plays this itself */
} GstCmStepKind;

typedef struct {
    GstCmStepKind kind;
    GstCmUnit unit;
    GstEvent *event;
    GstCmFrame frame;

    /* The schedule's. */
    guint segment; /* counts segments and streams */
    gsize bytes;
} GstCmStep;

/* May take what the step holds. */
typedef GstFlowReturn GstCmPlay(GstVideoDecoder *element, GstCmStep *step);

typedef struct {
    guint64 pieces, peak_waiting_bytes;
    guint decoders;
} GstCmScheduleStats;

typedef struct GstCmSchedule GstCmSchedule;

GstCmSchedule *gst_cm_schedule_new(GstCmOwner *owner, GstCmWaitingFrames *waiting_frames,
                                   guint64 max_memory, GstCmPlay *play);
void gst_cm_schedule_free(GstCmSchedule *schedule);

/* Workers start when a piece has none, up to this many. The number never falls. A further one
 * gets no piece until its decoder has proved to work. With `awaited`, no other does meanwhile. They
 * start only after the first frame. */
void gst_cm_schedule_allow(GstCmSchedule *schedule, guint workers, gboolean awaited);

/* These take the unit or event, and wait while too much input is queued. `cut` starts a piece. */
void gst_cm_schedule_add_unit(GstCmSchedule *schedule, GstCmUnit *unit, gboolean cut);
gboolean gst_cm_schedule_add_event(GstCmSchedule *schedule, GstEvent *event);

/* The latest result from downstream, which the caller has to pass upstream. */
GstFlowReturn gst_cm_schedule_tell_flow(GstCmSchedule *schedule);

/* Waits until all that was added is played. With `drain` that includes what decoders hold. */
void gst_cm_schedule_wait(GstCmSchedule *schedule, gboolean drain);

/* The same without `drain`, but it gives up on a pipeline that fails, or does not come to play.
 * `may_stall` says that downstream could be waiting for the caller, as a muxer does for another
 * branch. Then it also gives up when nothing moves. */
void gst_cm_schedule_catch_up(GstCmSchedule *schedule, gboolean may_stall);

/* Ends every wait, and refuses input. For any thread. */
void gst_cm_schedule_interrupt(GstCmSchedule *schedule);

/* Drops all work, and takes input again. Returns the events that a flush must not lose. */
GList *gst_cm_schedule_restart(GstCmSchedule *schedule);

/* For any thread. */
GstCmScheduleStats gst_cm_schedule_get_stats(GstCmSchedule *schedule);
