/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "meta.h"

static gboolean has_tag(const GstMeta *meta, const char *tag)
{
    return gst_meta_api_type_has_tag(meta->info->api, g_quark_from_static_string(tag));
}

static gboolean describes_memory(const GstMeta *meta)
{
    return has_tag(meta, GST_META_TAG_MEMORY_STR) || has_tag(meta, GST_META_TAG_MEMORY_REFERENCE_STR);
}

void gst_cm_copy_metadata(GstBuffer *input, const GstCmPort *in, GstBuffer *output,
                          const GstCmPort *out)
{
    gst_buffer_copy_into(output, input, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);

    const gboolean resized = in->info.width != out->info.width || in->info.height != out->info.height;
    const gboolean recolored = in->layout.format->model != out->layout.format->model;
    GstVideoMetaTransform scale = {(GstVideoInfo *)&in->info, (GstVideoInfo *)&out->info};
    GstMetaTransformCopy copy = {.region = FALSE, .offset = 0, .size = (gsize)-1};

    gpointer state = NULL;
    for (GstMeta *meta; (meta = gst_buffer_iterate_meta(input, &state));) {
        const GstMetaTransformFunction transform = meta->info->transform_func;
        if (!transform || describes_memory(meta) ||
            (recolored && has_tag(meta, GST_META_TAG_VIDEO_COLORSPACE_STR)))
            continue;
        if (resized && has_tag(meta, GST_META_TAG_VIDEO_SIZE_STR))
            transform(output, meta, input, gst_video_meta_transform_scale_get_quark(), &scale);
        else
            transform(output, meta, input, g_quark_from_static_string("gst-copy"), &copy);
    }
}
