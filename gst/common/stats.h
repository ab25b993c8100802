/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An element's counters, which any thread may add to or read. */
#pragma once

#include <gst/gst.h>

#include <stdatomic.h>

/* Times are in nanoseconds. */
typedef enum {
    GST_CM_STAT_FRAMES,
    GST_CM_STAT_LAUNCHES,
    GST_CM_STAT_LAUNCHED_FRAMES, /* all but those that passed through */
    GST_CM_STAT_IN_FLIGHT,
    GST_CM_STAT_INPUT_WAIT,
    GST_CM_STAT_DOWNSTREAM_WAIT,
    GST_CM_STAT_BYTES_FROM_HOST,
    GST_CM_STAT_BYTES_TO_HOST,
    GST_CM_STAT_STAGING_TIME,
    GST_CM_STAT_GPU_MEMORY,
    GST_CM_STAT_GPU_MEMORY_LENT, /* in tensors; reported as part of the above */
    GST_CM_STAT_TIMED_FRAMES,    /* that the next three cover */
    GST_CM_STAT_KERNEL_TIME,
    GST_CM_STAT_UPLOAD_TIME,
    GST_CM_STAT_DOWNLOAD_TIME,
    GST_CM_N_STATS,
} GstCmStat;

typedef struct {
    _Atomic guint64 value[GST_CM_N_STATS];
    atomic_bool timing; /* the measure-gpu-time property */
} GstCmStats;

static inline void gst_cm_stats_add(GstCmStats *stats, GstCmStat stat, guint64 amount)
{
    atomic_fetch_add_explicit(&stats->value[stat], amount, memory_order_relaxed);
}

static inline void gst_cm_stats_set(GstCmStats *stats, GstCmStat stat, guint64 value)
{
    atomic_store_explicit(&stats->value[stat], value, memory_order_relaxed);
}

/* Adds the time since `start`, which came from gst_util_get_timestamp(). */
static inline void gst_cm_stats_add_since(GstCmStats *stats, GstCmStat stat, GstClockTime start)
{
    gst_cm_stats_add(stats, stat, gst_util_get_timestamp() - start);
}

void gst_cm_stats_reset(GstCmStats *stats);

/* The value of the stats property. */
GstStructure *gst_cm_stats_describe(GstCmStats *stats);
