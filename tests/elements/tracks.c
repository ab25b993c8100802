/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudamotiondetect's tracks, and what events say about their motion. */
#include "elements/scene.h"

#if HAVE_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

static const Scene yard = {.level = 90, .texture = 20, .noise = 1, .object_level = 220};

static guint number_in(const GstStructure *report, const char *field)
{
    guint number = 0;
    g_assert_true(gst_structure_get_uint(report, field, &number));
    return number;
}

/* The track of the box that is nearest to `object`. */
static guint track_of(const GstStructure *report, CmRect object)
{
    const GValue *boxes = gst_structure_get_value(report, "boxes");
    const GValue *tracks = gst_structure_get_value(report, "tracks");
    g_assert_cmpuint(gst_value_array_get_size(tracks), ==, gst_value_array_get_size(boxes));
    for (guint i = 0; i < gst_value_array_get_size(boxes); i++) {
        const GValue *box = gst_value_array_get_value(boxes, i);
        if (abs(g_value_get_int(gst_value_array_get_value(box, 0)) - object.x) <= 2 &&
            abs(g_value_get_int(gst_value_array_get_value(box, 1)) - object.y) <= 2)
            return g_value_get_uint(gst_value_array_get_value(tracks, i));
    }
    g_error("no box at %d,%d", object.x, object.y);
}

static void assert_tracking_meta(GstBuffer *frame, guint track, GstClockTime first_seen)
{
#if HAVE_ANALYTICS
    GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
    GstAnalyticsODMtd detection;
    int found = 0;
    for (gpointer state = NULL; gst_analytics_relation_meta_iterate(
             meta, &state, gst_analytics_od_mtd_get_mtd_type(), &detection);) {
        GstAnalyticsTrackingMtd tracking;
        guint64 id = 0;
        GstClockTime first = 0, last = 0;
        gboolean lost = TRUE;
        g_assert_true(gst_analytics_relation_meta_get_direct_related(
            meta, detection.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
            gst_analytics_tracking_mtd_get_mtd_type(), NULL, &tracking));
        gst_analytics_tracking_mtd_get_info(&tracking, &id, &first, &last, &lost);
        found += id == track && first == first_seen && last == GST_BUFFER_PTS(frame) && !lost;
    }
    g_assert_cmpint(found, ==, 1);
#endif
}

static GstStructure *play_one(Scene *scene, Rig *rig)
{
    scene_play(scene, rig, 1);
    return pop_report(rig, "motion-frame");
}

/* Two things walk towards each other, overlap, and part. One is then hidden for some frames. */
static void test_ids_last(void)
{
    for (int mog2 = 0; mog2 < 2; mog2++) {
        Scene scene = yard;
        g_autoptr(Rig) rig =
            detector_on(&scene, 320, 180, mog2 ? "model=mog2 min-duration=60" : "min-duration=60");
        g_object_set(rig->element, "frame-messages", TRUE, NULL);
        guint ids[2] = {0};
        for (int t = 0; t < 45; t++) {
            const gboolean hidden = t >= 36 && t < 40;
            scene.object[0] = (CmRect){20 + 5 * t, 60, hidden ? 0 : 20, 40};
            scene.object[1] = (CmRect){240 - 5 * t, 80, 20, 36};
            g_autoptr(GstStructure) report = play_one(&scene, rig);
            g_autoptr(GstBuffer) frame = last_frame(rig);
            for (int i = hidden; i < 2 && abs(scene.object[0].x - scene.object[1].x) > 35; i++) {
                ids[i] = t == 0 ? track_of(report, scene.object[i]) : ids[i];
                g_assert_cmpuint(track_of(report, scene.object[i]), ==, ids[i]);
                assert_tracking_meta(frame, ids[i], WARM_UP * FRAME_DURATION);
            }
        }
        g_assert_cmpuint(ids[0], !=, ids[1]);
    }
}

static void test_specks_are_no_event(void)
{
    for (int mog2 = 0; mog2 < 2; mog2++) {
        Scene scene = yard;
        g_autoptr(Rig) rig = detector_on(&scene, 320, 180, mog2 ? "model=mog2" : "");
        for (int t = 0; t < 30; t++) {
            scene.object[0] = (CmRect){t * 131 % 300, t * 71 % 160, 12, 12};
            scene_play(&scene, rig, 1);
            g_autoptr(GstBuffer) frame = last_frame(rig);
            g_assert_cmpint(count_boxes(frame), ==, 1);
        }
        assert_no_report(rig);
    }
}

static void test_times_of_motion(void)
{
    Scene scene = yard;
    g_autoptr(Rig) rig = detector_on(&scene, 160, 120, "hold-time=0.4");
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.time = 7 * GST_SECOND;
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_segment(&segment)));
    for (guint id = 1; id <= 2; id++) {
        const GstClockTime began = segment.time + scene.index * FRAME_DURATION;
        for (int t = 0; t < 30; t++) {
            scene.object[0] = (CmRect){10 + 4 * t, 40, t < 15 ? 20 : 0, t == 9 ? 40 : 30};
            scene_play(&scene, rig, 1);
        }
        g_autoptr(GstStructure) start = pop_report(rig, "motion-start");
        g_autoptr(GstStructure) stop = pop_report(rig, "motion-stop");
        g_assert_cmpuint(number_in(start, "id"), ==, id);
        g_assert_cmpuint(number_in(stop, "id"), ==, id);
        g_assert_cmpuint(time_in(start, "stream-time"), ==, began + 5 * FRAME_DURATION);
        g_assert_cmpuint(time_in(start, "first-motion"), ==, began);
        g_assert_cmpuint(time_in(stop, "first-motion"), ==, began);
        g_assert_cmpuint(time_in(stop, "peak-time"), ==, began + 9 * FRAME_DURATION);
        g_assert_cmpuint(time_in(stop, "last-motion"), ==, began + 14 * FRAME_DURATION);
    }
}

static void test_max_event(void)
{
    Scene scene = yard;
    g_autoptr(Rig) rig = detector_on(&scene, 160, 120, "max-event=0.4 hold-time=0.2");
    scene.object[0] = (CmRect){10, 40, 20, 30};
    scene.step = 3;
    scene_play(&scene, rig, 28);
    scene.object[0].width = 0;
    scene_play(&scene, rig, 20);
    static const int spans[][2] = {{0, 14}, {15, 24}, {25, 27}};
    for (guint i = 0; i < G_N_ELEMENTS(spans); i++) {
        assert_report(rig, "motion-start");
        g_autoptr(GstStructure) stop = pop_report(rig, "motion-stop");
        g_assert_cmpuint(number_in(stop, "id"), ==, i + 1);
        g_assert_cmpuint(time_in(stop, "first-motion"), ==,
                         (WARM_UP + spans[i][0]) * FRAME_DURATION);
        g_assert_cmpuint(time_in(stop, "last-motion"), ==,
                         (WARM_UP + spans[i][1]) * FRAME_DURATION);
    }
    assert_no_report(rig);
}

/* Only the zone is analysed, but the rest still tells a lamp from a thing that fills the zone. */
static void test_small_zone(void)
{
    Scene scene = yard;
    g_autoptr(Rig) rig = detector_on(&scene, 640, 360, "zones=gate:0.5,0.5/0.6,0.7 hold-time=0.2");
    scene.object[0] = (CmRect){340, 200, 30, 40};
    scene_play(&scene, rig, 6);
    g_autoptr(GstBuffer) frame = last_frame(rig);
    assert_has_box(frame, scene.object[0], 2);
    for (int fills = 0; fills < 2; fills++) {
        assert_report(rig, "motion-start");
        scene.object[0] = (CmRect){0};
        scene_play(&scene, rig, 10);
        assert_report(rig, "motion-stop");
        scene.object[0] = (CmRect){280, 140, fills ? 0 : 150, 150};
        scene_play(&scene, rig, 10);
    }
    scene.level += 60;
    scene_play(&scene, rig, 20);
    assert_report(rig, "scene-change");
    assert_no_report(rig);
}

void add_track_tests(void)
{
    add_test("/tracks/ids-last", NEEDS_NOTHING, test_ids_last);
    add_test("/tracks/specks-are-no-event", NEEDS_NOTHING, test_specks_are_no_event);
    add_test("/tracks/times-of-motion", NEEDS_NOTHING, test_times_of_motion);
    add_test("/tracks/max-event", NEEDS_NOTHING, test_max_event);
    add_test("/tracks/small-zone", NEEDS_NOTHING, test_small_zone);
}
