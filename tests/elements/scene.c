/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "elements/scene.h"

#include <stdlib.h>

static guint32 next_random(guint32 *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return *state;
}

/* The sum of four random bytes, brought to a mean of 0 and a standard deviation of 1. */
static double next_normal(guint32 *state)
{
    const guint32 bits = next_random(state);
    return ((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24) - 510.0) / 147.8;
}

static int level_at(const Scene *scene, int x, int y)
{
    for (const CmRect *rect = scene->object; rect < scene->object + MAX_OBJECTS; rect++)
        if (x >= rect->x && x < rect->x + rect->width && y >= rect->y && y < rect->y + rect->height)
            return scene->object_level;
    return scene->level + scene->texture * ((x / 24 * 3 + y / 16 * 7) % 5 - 2) / 2;
}

GstBuffer *scene_frame(Scene *scene, const Rig *rig)
{
    const GstVideoInfo *info = &rig->info;
    guint8 *data = g_malloc0(info->size);
    guint32 random = (scene->index + 1U) * 2654435761U;
    for (int y = 0; y < info->height; y++) {
        guint8 *luma = data + (gsize)y * info->stride[0];
        guint8 *chroma = data + info->offset[1] + (gsize)(y / 2) * info->stride[1];
        for (int x = 0; x < info->width; x++) {
            const double level = level_at(scene, x, y) + scene->noise * next_normal(&random) + 0.5;
            const gboolean speck = next_random(&random) < scene->speckle * G_MAXUINT32;
            luma[x] = speck ? 255 : (guint8)CLAMP(level, 0, 255);
            chroma[x] = 128 + scene->tint * ((x / 40 + y / 40 + x % 2) % 2 ? 1 : -1);
        }
    }
    GstBuffer *frame = gst_buffer_new_wrapped(data, info->size);
    GST_BUFFER_PTS(frame) = scene->index * FRAME_DURATION;
    GST_BUFFER_DURATION(frame) = FRAME_DURATION;
    GST_BUFFER_OFFSET(frame) = scene->index++;
    for (int i = 0; i < MAX_OBJECTS; i++)
        scene->object[i].x += scene->step;
    return frame;
}

void scene_play(Scene *scene, Rig *rig, int count)
{
    for (int i = 0; i < count; i++)
        rig_give(rig, scene_frame(scene, rig));
    rig_drain(rig);
}

Rig *detector_on(Scene *scene, int width, int height, const char *settings)
{
    Rig *rig = rig_new("cudamotiondetect %s", settings);
    rig_set_input(rig, "NV12", width, height);
    scene_play(scene, rig, WARM_UP);
    assert_all_still(rig);
    assert_no_report(rig);
    return rig;
}

/* The model learns so slowly that an object which stands does not fade. */
Rig *small_detector(Scene *scene, const char *settings)
{
    *scene = (Scene){.level = 80, .texture = 10, .noise = 1, .object_level = 200};
    g_autofree char *all = g_strconcat("learning-rate=0.0001 ", settings, NULL);
    return detector_on(scene, 160, 120, all);
}

void show_object(Scene *scene, gboolean shown)
{
    scene->object[0] = shown ? (CmRect){24, 40, 32, 24} : (CmRect){0};
}

GstBuffer *last_frame(Rig *rig)
{
    while (gst_harness_buffers_in_queue(rig->harness) > 1)
        gst_buffer_unref(gst_harness_pull(rig->harness));
    GstBuffer *frame = gst_harness_try_pull(rig->harness);
    g_assert_nonnull(frame);
    return frame;
}

void assert_all_still(Rig *rig)
{
    for (GstBuffer *frame; (frame = gst_harness_try_pull(rig->harness)); gst_buffer_unref(frame))
        if (score_of(frame) != 0 || count_boxes(frame) != 0)
            g_error("frame %" G_GUINT64_FORMAT " has %d boxes and a score of %g",
                    GST_BUFFER_OFFSET(frame), count_boxes(frame), score_of(frame));
}

static const GstStructure *motion_of(GstBuffer *frame)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(frame, MOTION_META);
    g_assert_nonnull(meta);
    return gst_custom_meta_get_structure(meta);
}

double score_of(GstBuffer *frame)
{
    double score = 0;
    g_assert_true(gst_structure_get_double(motion_of(frame), "score", &score));
    return score;
}

gboolean is_in_event(GstBuffer *frame)
{
    gboolean in_event = FALSE;
    g_assert_true(gst_structure_get_boolean(motion_of(frame), "in-event", &in_event));
    return in_event;
}

int count_boxes(GstBuffer *frame)
{
    return (int)gst_buffer_get_n_meta(frame, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE);
}

void assert_has_box(GstBuffer *frame, CmRect rect, int slack)
{
    gpointer state = NULL;
    for (const GstVideoRegionOfInterestMeta *box; (box = next_region(frame, &state));) {
        const int dx = (int)box->x - rect.x, dy = (int)box->y - rect.y;
        if (abs(dx) <= slack && abs(dy) <= slack && abs(dx + (int)box->w - rect.width) <= slack &&
            abs(dy + (int)box->h - rect.height) <= slack)
            return;
        g_test_message("box %u,%u %ux%u", box->x, box->y, box->w, box->h);
    }
    g_error("no box is near %d,%d %dx%d", rect.x, rect.y, rect.width, rect.height);
}

GstStructure *pop_report(Rig *rig, const char *name)
{
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(
        rig->bus, GST_MESSAGE_ELEMENT | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
    const GstStructure *report = message ? gst_message_get_structure(message) : NULL;
    if (g_strcmp0(report ? gst_structure_get_name(report) : NULL, name) != 0)
        g_error("expected %s, and got %s", name ? name : "no message",
                report ? gst_structure_to_string(report) : "none");
    return report ? gst_structure_copy(report) : NULL;
}

void assert_report(Rig *rig, const char *name)
{
    g_autoptr(GstStructure) report = pop_report(rig, name);
}

void assert_no_report(Rig *rig)
{
    assert_report(rig, NULL);
}

guint64 time_in(const GstStructure *report, const char *field)
{
    guint64 time = 0;
    g_assert_true(gst_structure_get_uint64(report, field, &time));
    return time;
}

void assert_zones(const GstStructure *report, const char *names)
{
    const GValue *zones = gst_structure_get_value(report, "zones");
    g_autoptr(GString) text = g_string_new("");
    for (guint i = 0; i < gst_value_array_get_size(zones); i++)
        g_string_append_printf(text, "%s%s", i ? "," : "",
                               g_value_get_string(gst_value_array_get_value(zones, i)));
    g_assert_cmpstr(text->str, ==, names);
}
