/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Plays one camera of a scan. */
#pragma once

#include "command/scan/results.h"
#include "command/scan/skim.h"

typedef struct {
    guint number; /* in the journal */
    const Footage *footage;
    const Mark *mark; /* from which to go on */
    gboolean is_quick;
    gboolean in_parallel; /* it has several decoders */
    gboolean is_alone;    /* no other camera is scanned */
} Job;

/* Prints its lines, and sets `intervals`. */
void player_run(Camera *camera, const Job *job, KeyIntervals *intervals);
