/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/meta.h"

#include "common/log.h"
#include "config.h"

#if HAVE_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

#include <math.h>
#include <string.h>

typedef struct {
    CmRect from, to;
} Mapping;

static gboolean has_tag(const GstMeta *meta, const char *tag)
{
    return gst_meta_api_type_has_tag(meta->info->api, g_quark_from_static_string(tag));
}

static gboolean describes_memory(const GstMeta *meta)
{
    return has_tag(meta, GST_META_TAG_MEMORY_STR) ||
           has_tag(meta, GST_META_TAG_MEMORY_REFERENCE_STR) ||
           meta->info->api == GST_VIDEO_CROP_META_API_TYPE;
}

static int map_edge(double edge, int from, int from_size, int to, int to_size)
{
    return to + (int)lround(fmin(fmax((edge - from) / from_size, 0), 1) * to_size);
}

/* Cuts off what is outside the picture; a box that is all outside gets a side of 0. */
static CmRect map_box(const Mapping *mapping, double x, double y, double width, double height)
{
    const CmRect *from = &mapping->from, *to = &mapping->to;
    const int left = map_edge(x, from->x, from->width, to->x, to->width);
    const int top = map_edge(y, from->y, from->height, to->y, to->height);
    return (CmRect){left, top, map_edge(x + width, from->x, from->width, to->x, to->width) - left,
                    map_edge(y + height, from->y, from->height, to->y, to->height) - top};
}

static void map_regions(const Mapping *mapping, GstBuffer *output)
{
    gpointer state = NULL;
    for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered(
                             output, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
        GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *)meta;
        const CmRect box = map_box(mapping, region->x, region->y, region->w, region->h);
        region->x = box.x;
        region->y = box.y;
        region->w = box.width;
        region->h = box.height;
    }
}

#if HAVE_ANALYTICS
/* GstAnalytics can scale a detection, but before 1.28 not move it, and never clip it. A detection's
 * data is a quark and then its box; that is checked against the getter before it is written. */
static void map_detections(const Mapping *mapping, GstBuffer *input, GstBuffer *output)
{
    GstAnalyticsRelationMeta *before = gst_buffer_get_analytics_relation_meta(input);
    GstAnalyticsRelationMeta *after = gst_buffer_get_analytics_relation_meta(output);
    const GstAnalyticsMtdType type = gst_analytics_od_mtd_get_mtd_type();
    gpointer before_state = NULL, after_state = NULL;
    GstAnalyticsODMtd original, copy;
    while (before && after &&
           gst_analytics_relation_meta_iterate(before, &before_state, type, &original) &&
           gst_analytics_relation_meta_iterate(after, &after_state, type, &copy)) {
        CmRect box, scaled;
        gfloat confidence = 0;
        gst_analytics_od_mtd_get_location(&original, &box.x, &box.y, &box.width, &box.height,
                                          &confidence);
        gst_analytics_od_mtd_get_location(&copy, &scaled.x, &scaled.y, &scaled.width,
                                          &scaled.height, &confidence);
        box = map_box(mapping, box.x, box.y, box.width, box.height);
        guint8 *stored =
            (guint8 *)gst_analytics_relation_meta_get_mtd_data(after, copy.id) + sizeof(GQuark);
        if (memcmp(stored, &scaled, sizeof scaled) == 0)
            memcpy(stored, &box, sizeof box);
        else
            GST_WARNING("detections have an unknown layout, so they are scaled but not moved");
    }
}
#else
static void map_detections(const Mapping *mapping, GstBuffer *input, GstBuffer *output)
{
}
#endif

void gst_cm_copy_metadata(GstBuffer *input, const GstCmPadFormat *in, const CmRect *source,
                          GstBuffer *output, const GstCmPadFormat *out, const CmRect *target)
{
    gst_buffer_copy_into(output, input, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);

    const Mapping mapping = {
        {in->left + source->x, in->top + source->y, source->width, source->height}, *target};
    const gboolean moved = memcmp(&mapping.from, &mapping.to, sizeof mapping.to) != 0;
    const gboolean recolored = in->layout.format->model != out->layout.format->model;
    GstVideoInfo from = in->info, to = out->info;
    from.width = source->width;
    from.height = source->height;
    to.width = target->width;
    to.height = target->height;
    GstVideoMetaTransform scale = {&from, &to};
    GstMetaTransformCopy copy = {.region = FALSE, .offset = 0, .size = (gsize)-1};

    gpointer state = NULL;
    for (GstMeta *meta; (meta = gst_buffer_iterate_meta(input, &state));) {
        const GstMetaTransformFunction transform = meta->info->transform_func;
        if (!transform || describes_memory(meta) ||
            (recolored && has_tag(meta, GST_META_TAG_VIDEO_COLORSPACE_STR)))
            continue;
        if (moved && has_tag(meta, GST_META_TAG_VIDEO_SIZE_STR) &&
            meta->info->api != GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)
            transform(output, meta, input, gst_video_meta_transform_scale_get_quark(), &scale);
        else
            transform(output, meta, input, g_quark_from_static_string("gst-copy"), &copy);
    }
    if (moved || source->width != in->layout.width || source->height != in->layout.height) {
        map_regions(&mapping, output);
        map_detections(&mapping, input, output);
    }
}
