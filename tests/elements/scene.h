/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scenes whose right results are known, and what cudamotiondetect says about them. */
#pragma once

#include "core/image.h"
#include "elements/rig.h"

/* After this many frames a detector is ready. */
#define WARM_UP 40

#define MAX_OBJECTS 2

typedef struct {
    int level;      /* of the background's luma */
    int texture;    /* how far a fixed pattern strays from that */
    int tint;       /* how far its chroma strays from grey */
    double noise;   /* the standard deviation of luma, from frame to frame */
    double speckle; /* the share of pixels that are white */
    CmRect object[MAX_OBJECTS];
    int object_level;
    int step; /* pixels that the objects move to the right after each frame */

    int index; /* of the next frame */
} Scene;

/* The next frame, for a rig whose input is NV12. */
GstBuffer *scene_frame(Scene *scene, const Rig *rig);

/* Pushes frames, and waits until they are out. */
void scene_play(Scene *scene, Rig *rig, int count);

/* A detector with these settings that has had WARM_UP frames of `scene`, in NV12 of this size, and
 * has had nothing to say about them. */
Rig *detector_on(Scene *scene, int width, int height, const char *settings);

/* The same on a small, plain scene. Its object is hidden until show_object(). */
Rig *small_detector(Scene *scene, const char *settings);
void show_object(Scene *scene, gboolean shown);

/* Drops the frames that have come out, and returns the last. */
GstBuffer *last_frame(Rig *rig);

/* Drops the frames that have come out, and asserts that none has a box or a score. */
void assert_all_still(Rig *rig);

double score_of(GstBuffer *frame);
gboolean is_in_event(GstBuffer *frame);
int count_boxes(GstBuffer *frame);

/* Asserts that one of the frame's boxes has all edges within `slack` pixels of those of `rect`. */
void assert_has_box(GstBuffer *frame, CmRect rect, int slack);

/* Asserts that the next element message is already there and has this name, or that none is. */
GstStructure *pop_report(Rig *rig, const char *name);
void assert_report(Rig *rig, const char *name);
void assert_no_report(Rig *rig);

guint64 time_in(const GstStructure *report, const char *field);

/* Asserts the names in the field `zones`, given with commas between them. */
void assert_zones(const GstStructure *report, const char *names);
