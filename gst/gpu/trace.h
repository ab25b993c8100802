/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Showing where the CUDA back end's time goes: timers for the stats, and ranges for profilers. */
#pragma once

#include "common/stats.h"
#include "core/driver.h"

/* Times work on one stream. Start from all zero. All calls need the context to be current. */
typedef struct {
    CUevent start, stop;
    bool running;
} GstCmTimer;

/* Does nothing, and makes the next two do nothing, unless `enabled`. */
bool gst_cm_timer_start(GstCmTimer *timer, bool enabled, CUstream stream, CmError *error);
bool gst_cm_timer_stop(GstCmTimer *timer, CUstream stream, CmError *error);

/* Once the work is done. */
bool gst_cm_timer_collect(GstCmTimer *timer, GstCmStats *stats, GstCmStat stat, CmError *error);

void gst_cm_timer_clear(GstCmTimer *timer);

/* An NVTX range on the calling thread. It costs next to nothing unless a profiler is attached. */
void gst_cm_range_push(const char *name);
void gst_cm_range_pop(void);
