/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A camera's files as one stream, in which each begins where the last has ended. */
#pragma once

#include "command/scan/folders.h"
#include "command/scan/reader.h"

/* Where a file lies in the stream. In nanoseconds. */
typedef struct {
    gint64 start;
    gint64 shown_from; /* later, if an edit list hides its first frames */
    gint64 origin;     /* where a player's clock shows 0 */
    gint64 unreadable; /* how much it has before its first key frame */
    FileFacts facts;

    /* Only for the thread that reads. */
    gint64 end;
    gboolean has_loss, has_problem; /* the second is set when one is reported */
} Placing;

/* A file's entry is there before any of its items, and so any thread may read it. */
typedef struct {
    const GArray *files; /* of Recording */
    Placing *placings;   /* for each */
    guint first;         /* those before it have none */
    _Atomic guint end;   /* nor those from it on */
} Timeline;

/* The file that is playing at `time`. */
guint timeline_find(const Timeline *timeline, gint64 time);

typedef struct Reel Reel;

/* Starts at a file, whose `start` has to be set, and there at the last key frame before `from`. */
Reel *reel_new(Timeline *timeline, guint file, gint64 from, const Watch *watch);
void reel_free(Reel *reel);

/* Buffers have the stream's times. NULL comes after the last file, when the watch is stopping, and
 * before a file that needs another decoder. */
Item *reel_next(Reel *reel);
