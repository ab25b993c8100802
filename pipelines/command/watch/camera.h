/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One source, with a pipeline of its own. */
#pragma once

#include "command/watch/address.h"
#include "command/watch/preview.h"
#include "command/watch/snapshots.h"
#include "command/watch/timing.h"

#include <gst/gst.h>
#include <stdatomic.h>

typedef struct Camera Camera;

/* What all cameras share. */
typedef struct {
    void (*run)(Camera *camera); /* on one of the crew's threads */

    double timeout;          /* seconds without a frame, after which a live camera is lost */
    int retries;             /* in a row; negative for no limit */
    GPtrArray *trusted;      /* certificates */
    char *clips, *snapshots; /* folders, or NULL */

    atomic_bool stopping;
    atomic_bool failed;                 /* a camera has been given up, or its preview */
    atomic_bool warned;                 /* of running on the CPU */
    _Atomic(GstContext *) cuda_context; /* the first that any element made */
} Watch;

struct Camera {
    Watch *watch;
    char *name;
    Address address;
    char *prefix; /* of the names of its clips and snapshots */
    GstStructure *settings;
    Timing timing;
    Idle idle;
    char *preview_path;   /* or NULL */
    Preview *preview;     /* while the thread runs, if there is a path */
    Snapshots *snapshots; /* likewise, if there is a folder */
    gboolean refuses_sound;
    atomic_bool told_of_software;
    _Atomic guint64 frames, decoded;

    /* Optional. May change each line, on any thread, and returns whether to print it. */
    gboolean (*edit_line)(gpointer editor, GstStructure *line);
    gpointer editor;
};

/* Has `play` run the camera until it has ended or the watch is stopping, and prints its last line.
 * `play` returns why it is given up, or NULL. */
void camera_run(Camera *camera, char *(*play)(Camera *camera));

void camera_report(Camera *camera, GstStructure *line);

/* A line with a `message`, which people get too. */
void camera_report_problem(Camera *camera, GstStructure *line, const char *about,
                           const char *problem);

gboolean camera_is_on_cpu(const Camera *camera);

/* retries.c: plays a source of any kind, and again whenever a live one is lost. */
void camera_watch(Camera *camera);
