/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What schedule.c and worker.c share. The schedule's lock guards all of it. */
#pragma once

#include "decode/schedule.h"

typedef struct {
    guint64 number;
    GQueue input, log; /* of GstCmStep */
    gboolean closed;   /* it gets no more input */
    gboolean done;     /* its log gets no more */
    gboolean tried;    /* a worker has had its key frame for trial */
    guint64 units, frames;
    guint waiting; /* frames in its log */
} GstCmPiece;

typedef struct {
    GstCmSchedule *schedule;
    GThread *thread;
    GCond wake;
    GstCmPiece *piece; /* NULL while idle */
    guint segment;     /* of its latest step */
    gboolean starved;  /* it awaits input */
    gsize blocked;     /* the bytes of a frame for which it awaits room, or 0 */
    GstCmUnit primer;  /* a key frame to make its decoder with; no buffer once it is ready */
    gboolean has_decoded, retired;
} GstCmWorker;

struct GstCmSchedule {
    GstCmOwner *owner;
    GstCmWaitingFrames *waiting_frames;
    GstCmPlay *play;
    guint64 max_memory;

    GMutex lock;
    GCond played;   /* wakes the streaming thread */
    GCond playable; /* wakes the player */
    /* Who waits is noted, as signalling a condition is a system call even if nobody does. */
    gboolean player_waits, streamer_waits;
    guint64 awaited_input_bytes; /* the streaming thread is not woken above this */
    GThread *player;
    gboolean playing, interrupted, quitting;

    GQueue pieces;  /* the head is being played */
    GList *untaken; /* the first of them that has no worker yet */
    GPtrArray *workers;
    guint allowed_workers;
    gboolean awaits_workers;
    guint64 input_bytes, waiting_bytes;

    guint segment, ended_segment; /* downstream wants no more of the second; 0 for none */
    GstFlowReturn flow;
    gboolean flow_told; /* upstream has been given `flow` */
    gboolean has_decoded, has_failed;
    GstCmScheduleStats stats;
};

/* What a queued step counts as, beside its data. It bounds the number of tiny ones. */
#define GST_CM_STEP_BYTES 4096

GstCmStep *gst_cm_step_new(GstCmStepKind kind, guint segment);
void gst_cm_step_free(gpointer step);

/* These need the lock. */
void gst_cm_schedule_log(GstCmSchedule *schedule, GstCmPiece *piece, GstCmStep *step);
gboolean gst_cm_schedule_has_room(const GstCmSchedule *schedule, const GstCmPiece *piece,
                                  gsize bytes);
gboolean gst_cm_schedule_wants(const GstCmSchedule *schedule, guint segment);
void gst_cm_schedule_assign(GstCmSchedule *schedule);
void gst_cm_schedule_wake_blocked(GstCmSchedule *schedule);
void gst_cm_schedule_wake_streamer(GstCmSchedule *schedule);

/* Without the lock. Ends decoding, and posts the error unless there has been one. */
void gst_cm_schedule_fail(GstCmSchedule *schedule, const CmError *error);

gpointer gst_cm_worker_run(gpointer worker);
