/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/report.h"

#include "common/settings.h"
#include "config.h"

#if HAVE_ANALYTICS
#include <gst/analytics/analytics.h>
#endif
#include <gst/video/video.h>

#define META_NAME "GstCudaMotionMeta"
#define LABEL "motion"

void gst_cm_report_init(void)
{
    /* Without tags, elements keep it when they scale or convert. */
    static const char *no_tags[] = {NULL};
    gst_meta_register_custom(META_NAME, no_tags, NULL, NULL, NULL);
}

double gst_cm_score(const CmMotion *motion)
{
    return motion->watched > 0 ? (double)motion->moving / motion->watched : 0;
}

static gboolean has_name(const GValue *names, const char *name)
{
    for (guint i = 0; i < gst_value_array_get_size(names); i++)
        if (g_str_equal(g_value_get_string(gst_value_array_get_value(names, i)), name))
            return TRUE;
    return FALSE;
}

void gst_cm_add_zone_names(GValue *names, const CmZones *zones, guint32 bits)
{
    for (int i = 0; i < zones->count; i++) {
        if (!(bits >> i & 1) || has_name(names, zones->zone[i].name))
            continue;
        GValue name = G_VALUE_INIT;
        g_value_set_string(g_value_init(&name, G_TYPE_STRING), zones->zone[i].name);
        gst_value_array_append_and_take_value(names, &name);
    }
}

static void add_region(GstBuffer *frame, const CmBox *box, const CmZones *zones)
{
    GstVideoRegionOfInterestMeta *region = gst_buffer_add_video_region_of_interest_meta_id(
        frame, g_quark_from_static_string(LABEL), box->x, box->y, box->width, box->height);
    if (!box->zones)
        return;
    GValue names = G_VALUE_INIT;
    gst_cm_add_zone_names(gst_value_array_init(&names, 0), zones, box->zones);
    GstStructure *parameters = gst_structure_new_empty(LABEL);
    gst_structure_take_value(parameters, "zones", &names);
    gst_video_region_of_interest_meta_add_param(region, parameters);
}

static void add_detection(GstBuffer *frame, const CmBox *box, GstClockTime first_seen)
{
#if HAVE_ANALYTICS
    GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
    if (!meta)
        meta = gst_buffer_add_analytics_relation_meta(frame);
    GstAnalyticsODMtd detection;
    GstAnalyticsTrackingMtd track;
    if (!gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_static_string(LABEL), box->x,
                                                box->y, box->width, box->height, 1, &detection) ||
        !gst_analytics_relation_meta_add_tracking_mtd(meta, box->track, first_seen, &track))
        return;
    gst_analytics_tracking_mtd_update_last_seen(&track, GST_BUFFER_PTS(frame));
    gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, detection.id,
                                             track.id);
#endif
}

void gst_cm_report_on_frame(GstBuffer *frame, const CmMotion *motion, const CmZones *zones,
                            const GstClockTime *first_seen, gboolean in_event)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(frame, META_NAME);
    if (!meta)
        meta = gst_buffer_add_custom_meta(frame, META_NAME);
    gst_structure_set(gst_custom_meta_get_structure(meta), "score", G_TYPE_DOUBLE,
                      gst_cm_score(motion), "in-event", G_TYPE_BOOLEAN, in_event, NULL);
    for (guint i = 0; i < motion->n_boxes; i++) {
        add_region(frame, &motion->box[i], zones);
        add_detection(frame, &motion->box[i], first_seen[i]);
    }
}

GstStructure *gst_cm_report_new(const char *name, const GstCmTimes *times, const CmMotion *motion,
                                const GValue *zone_names)
{
    GstStructure *report =
        gst_structure_new(name, "timestamp", G_TYPE_UINT64, times->timestamp, "running-time",
                          G_TYPE_UINT64, times->running_time, "stream-time", G_TYPE_UINT64,
                          times->stream_time, "score", G_TYPE_DOUBLE, gst_cm_score(motion), NULL);

    GValue boxes = G_VALUE_INIT, tracks = G_VALUE_INIT;
    gst_value_array_init(&boxes, motion->n_boxes);
    gst_value_array_init(&tracks, motion->n_boxes);
    for (guint i = 0; i < motion->n_boxes; i++) {
        const CmBox *box = &motion->box[i];
        GValue numbers = G_VALUE_INIT;
        gst_cm_rect_to_value(&(CmRect){box->x, box->y, box->width, box->height},
                             gst_value_array_init(&numbers, 4));
        gst_value_array_append_and_take_value(&boxes, &numbers);
        GValue id = G_VALUE_INIT;
        g_value_set_uint(g_value_init(&id, G_TYPE_UINT), box->track);
        gst_value_array_append_and_take_value(&tracks, &id);
    }
    gst_structure_take_value(report, "boxes", &boxes);
    gst_structure_set_value(report, "zones", zone_names);
    gst_structure_take_value(report, "tracks", &tracks);
    return report;
}
