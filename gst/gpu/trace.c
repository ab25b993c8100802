/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/trace.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

static bool record_time(CUevent *event, CUstream stream, CmError *error)
{
    return (*event || CM_CU(error, EventCreate, event, CU_EVENT_DEFAULT)) &&
           CM_CU(error, EventRecord, *event, stream);
}

bool gst_cm_timer_start(GstCmTimer *timer, bool enabled, CUstream stream, CmError *error)
{
    timer->running = enabled;
    return !enabled || record_time(&timer->start, stream, error);
}

bool gst_cm_timer_stop(GstCmTimer *timer, CUstream stream, CmError *error)
{
    return !timer->running || record_time(&timer->stop, stream, error);
}

bool gst_cm_timer_collect(GstCmTimer *timer, GstCmStats *stats, GstCmStat stat, CmError *error)
{
    if (!timer->running)
        return true;
    timer->running = false;
    float milliseconds = 0;
    if (!CM_CU(error, EventElapsedTime, &milliseconds, timer->start, timer->stop))
        return false;
    gst_cm_stats_add(stats, stat, (guint64)(milliseconds * 1e6));
    return true;
}

void gst_cm_timer_clear(GstCmTimer *timer)
{
    if (timer->start)
        CM_CU_CLEANUP(EventDestroy, timer->start);
    if (timer->stop)
        CM_CU_CLEANUP(EventDestroy, timer->stop);
}

void gst_cm_range_push(const char *name)
{
    nvtxRangePushA(name);
}

void gst_cm_range_pop(void)
{
    nvtxRangePop();
}
