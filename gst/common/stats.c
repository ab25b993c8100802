/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/stats.h"

void gst_cm_stats_reset(GstCmStats *stats)
{
    for (GstCmStat stat = 0; stat < GST_CM_N_STATS; stat++)
        gst_cm_stats_set(stats, stat, 0);
}

GstStructure *gst_cm_stats_describe(GstCmStats *stats)
{
    static const struct {
        const char *name;
        GstCmStat stat;
        int per; /* the counter to divide by, or -1 */
    } fields[] = {
        {"frames", GST_CM_STAT_FRAMES, -1},
        {"launches", GST_CM_STAT_LAUNCHES, -1},
        {"frames-in-flight", GST_CM_STAT_IN_FLIGHT, -1},
        {"input-wait", GST_CM_STAT_INPUT_WAIT, -1},
        {"downstream-wait", GST_CM_STAT_DOWNSTREAM_WAIT, -1},
        {"bytes-from-host", GST_CM_STAT_BYTES_FROM_HOST, -1},
        {"bytes-to-host", GST_CM_STAT_BYTES_TO_HOST, -1},
        {"gpu-memory", GST_CM_STAT_GPU_MEMORY, -1},
        {"staging-time-per-frame", GST_CM_STAT_STAGING_TIME, GST_CM_STAT_FRAMES},
        {"gpu-time-per-frame", GST_CM_STAT_KERNEL_TIME, GST_CM_STAT_TIMED_FRAMES},
        {"upload-time-per-frame", GST_CM_STAT_UPLOAD_TIME, GST_CM_STAT_TIMED_FRAMES},
        {"download-time-per-frame", GST_CM_STAT_DOWNLOAD_TIME, GST_CM_STAT_TIMED_FRAMES},
    };
    guint64 value[GST_CM_N_STATS];
    for (GstCmStat stat = 0; stat < GST_CM_N_STATS; stat++)
        value[stat] = stats->value[stat];
    value[GST_CM_STAT_GPU_MEMORY] += value[GST_CM_STAT_GPU_MEMORY_LENT];

    GstStructure *structure = gst_structure_new_empty("cudamotion-stats");
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        const guint64 divisor = fields[i].per < 0 ? 1 : MAX(value[fields[i].per], 1);
        gst_structure_set(structure, fields[i].name, G_TYPE_UINT64, value[fields[i].stat] / divisor,
                          NULL);
    }
    const double launches = (double)value[GST_CM_STAT_LAUNCHES];
    gst_structure_set(structure, "frames-per-launch", G_TYPE_DOUBLE,
                      launches > 0 ? (double)value[GST_CM_STAT_LAUNCHED_FRAMES] / launches : 0,
                      NULL);
    return structure;
}
