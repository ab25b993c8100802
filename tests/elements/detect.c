/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What cudamotiondetect finds: the cases of docs/motion.md at default settings, and its controls.
 */
#include "elements/scene.h"

#include "detect/motion.h"

#if HAVE_ANALYTICS
#include <gst/analytics/analytics.h>
#endif
#include <glib/gstdio.h>

#define WIDTH 640
#define HEIGHT 360

static const Scene room = {.level = 90, .texture = 30, .tint = 25, .noise = 2, .object_level = 230};

/* Lets the scene's objects walk for long enough to start an event, and checks their last boxes. */
static void assert_finds_objects(Scene *scene, Rig *rig, int count)
{
    scene->step = 6;
    scene_play(scene, rig, 7);
    const Scene before = *scene;
    scene_play(scene, rig, 1);
    g_autoptr(GstBuffer) frame = last_frame(rig);
    for (int i = 0; i < count; i++)
        assert_has_box(frame, before.object[i], 2);
    g_assert_cmpint(count_boxes(frame), ==, count);
    assert_report(rig, "motion-start");
    assert_no_report(rig);
}

static void assert_stays_still(Scene *scene, Rig *rig, int frames)
{
    scene_play(scene, rig, frames);
    assert_all_still(rig);
    assert_no_report(rig);
}

static void test_still_scene(void)
{
    for (int noise = 0; noise <= 4; noise += 4) {
        Scene scene = room;
        scene.noise = noise;
        g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "");
        assert_stays_still(&scene, rig, 20);
    }
}

static void test_night_noise(void)
{
    Scene scene = {.level = 20, .noise = 6, .object_level = 80};
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "");
    assert_stays_still(&scene, rig, 40);
    scene.object[0] = (CmRect){200, 100, 40, 40};
    assert_finds_objects(&scene, rig, 1);
}

static void test_speckle(void)
{
    Scene scene = {.level = 60, .speckle = 0.005, .object_level = 200};
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "");
    scene.object[0] = (CmRect){101, 50, 32, 32};
    scene.object[1] = (CmRect){400, 233, 32, 32};
    assert_finds_objects(&scene, rig, 2);
}

static void test_flash(void)
{
    Scene scene = room;
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "");
    scene.level += 120;
    scene_play(&scene, rig, 1);
    scene.level = room.level;
    assert_stays_still(&scene, rig, 30);
}

static void check_scene_change(int frames, int brighter, int tint)
{
    Scene scene = room;
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "");
    scene.tint = tint;
    for (int i = 0; i < frames; i++) {
        scene.level += brighter / frames;
        scene_play(&scene, rig, 1);
    }
    scene_play(&scene, rig, 30 - frames);
    assert_all_still(rig);
    assert_report(rig, "scene-change");
    assert_no_report(rig);
    scene.object[0] = (CmRect){200, 100, 40, 40};
    assert_finds_objects(&scene, rig, 1);
}

static void test_lamp(void)
{
    check_scene_change(1, 60, room.tint);
}

static void test_slow_lamp(void)
{
    check_scene_change(5, 60, room.tint);
}

static void test_infrared(void)
{
    check_scene_change(1, 0, 0);
}

/* Without the zone the same clock is motion. */
static void test_ignored_clock(void)
{
    for (int ignored = 0; ignored < 2; ignored++) {
        Scene scene = room;
        g_autoptr(Rig) rig =
            detector_on(&scene, WIDTH, HEIGHT, ignored ? "ignore-zones=clock:0.75,0/1,0.15" : "");
        for (int tick = 0; tick < 4; tick++) {
            scene.object[0] = (CmRect){490 + 36 * tick, 10, 30, 40};
            scene_play(&scene, rig, 3);
        }
        if (ignored)
            assert_all_still(rig);
        assert_report(rig, ignored ? NULL : "motion-start");
    }
}

static void test_pure_noise(void)
{
    Scene scene = room;
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "min-area=0");
    scene.noise = 100;
    scene_play(&scene, rig, 20);
    for (int i = 0; i < 20; i++) {
        g_autoptr(GstBuffer) frame = gst_harness_pull(rig->harness);
        g_assert_cmpint(count_boxes(frame), <=, CM_MAX_BOXES);
    }
}

static void assert_detections_match(GstBuffer *frame)
{
#if HAVE_ANALYTICS
    GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
    GstAnalyticsODMtd detection;
    gpointer state = NULL;
    int count = 0;
    for (; gst_analytics_relation_meta_iterate(meta, &state, gst_analytics_od_mtd_get_mtd_type(),
                                               &detection);
         count++) {
        CmRect box;
        gfloat confidence = 0;
        gst_analytics_od_mtd_get_location(&detection, &box.x, &box.y, &box.width, &box.height,
                                          &confidence);
        assert_has_box(frame, box, 0);
        g_assert_cmpstr(g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&detection)), ==,
                        "motion");
    }
    g_assert_cmpint(count, ==, count_boxes(frame));
#endif
}

/* 16 by 9 squares. Those without a box still count in the score. */
static void test_checkerboard(void)
{
    Scene scene = {.level = 60};
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "min-area=0");
    GstBuffer *board = scene_frame(&scene, rig);
    for (gsize y = 0; y < HEIGHT; y++)
        for (gsize x = 14; x < WIDTH && y % 40 >= 14 && y % 40 < 26; x += 40)
            gst_buffer_memset(board, y * WIDTH + x, 220, 12);
    rig_give(rig, board);
    g_autoptr(GstBuffer) frame = gst_harness_pull(rig->harness);
    g_assert_cmpint(count_boxes(frame), ==, CM_MAX_BOXES);
    g_assert_cmpfloat_with_epsilon(score_of(frame), 0.09, 0.015);
    assert_detections_match(frame);
}

static void test_boxes_are_in_source_pixels(void)
{
    Scene scene = room;
    g_autoptr(Rig) rig = detector_on(&scene, WIDTH, HEIGHT, "analysis-width=160");
    const CmRect object = scene.object[0] = (CmRect){400, 200, 120, 80};
    scene_play(&scene, rig, 1);
    g_autoptr(GstBuffer) frame = last_frame(rig);
    assert_has_box(frame, object, 4);
    g_assert_cmpfloat_with_epsilon(score_of(frame), 120.0 * 80 / WIDTH / HEIGHT, 0.005);
    gpointer state = NULL;
    g_assert_cmpstr(g_quark_to_string(next_region(frame, &state)->roi_type), ==, "motion");
    assert_detections_match(frame);
}

/* A frame that passes keeps its crop meta; a copy is only the picture. */
static void test_crop_meta(void)
{
    for (int draw = 0; draw < 2; draw++) {
        Scene scene = room;
        g_autoptr(Rig) rig = rig_new("cudamotiondetect draw=%d", draw);
        rig_set_input(rig, "NV12", 200, 160);
        for (int i = 0; i <= WARM_UP; i++) {
            if (i == WARM_UP)
                scene.object[0] = (CmRect){100, 80, 30, 20};
            GstBuffer *frame = scene_frame(&scene, rig);
            GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
            *crop = (GstVideoCropMeta){crop->meta, 40, 20, 160, 120};
            rig_give(rig, frame);
        }
        rig_drain(rig);
        g_autoptr(GstBuffer) frame = last_frame(rig);
        assert_has_box(frame, (CmRect){draw ? 60 : 100, draw ? 60 : 80, 30, 20}, 1);
        g_assert_cmpint(gst_buffer_get_video_crop_meta(frame) == NULL, ==, draw);
    }
}

static int boxes_with(Scene *scene, Rig *rig, const char *property, const char *value)
{
    gst_util_set_object_arg(G_OBJECT(rig->element), property, value);
    scene_play(scene, rig, 1);
    g_autoptr(GstBuffer) frame = last_frame(rig);
    return count_boxes(frame);
}

/* That the object is found again shows that the model was kept. */
static void test_settings_change_while_playing(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "");
    show_object(&scene, TRUE);
    g_assert_cmpint(boxes_with(&scene, rig, "min-area", "0.05"), ==, 0);
    g_assert_cmpint(boxes_with(&scene, rig, "min-area", "0.03"), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "zones", "right:0.5,0/1,1"), ==, 0);
    g_assert_cmpint(boxes_with(&scene, rig, "zones", "left:0,0/0.5,1"), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "ignore-zones", "all:0,0/1,1"), ==, 0);
    g_assert_cmpint(boxes_with(&scene, rig, "ignore-zones", ""), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "draw", "true"), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "draw", "false"), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "var-threshold", "100000"), ==, 0);
    g_assert_cmpint(boxes_with(&scene, rig, "var-threshold", "16"), ==, 1);
    g_signal_emit_by_name(rig->element, "reset");
    g_assert_cmpint(boxes_with(&scene, rig, "sensitivity", "0.5"), ==, 0);
}

static void test_sensitivity(void)
{
    Scene scene = {.level = 80, .object_level = 92};
    g_autoptr(Rig) rig = detector_on(&scene, 160, 120, "");
    show_object(&scene, TRUE);
    g_assert_cmpint(boxes_with(&scene, rig, "sensitivity", "1"), ==, 1);
    g_assert_cmpint(boxes_with(&scene, rig, "sensitivity", "0"), ==, 0);
}

static void test_draw(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "draw=true");
    for (int shown = 0; shown < 2; shown++) {
        show_object(&scene, shown);
        g_autoptr(GstBuffer) input = scene_frame(&scene, rig);
        g_autoptr(GBytes) original = picture_of(input);
        rig_give(rig, gst_buffer_ref(input));
        g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
        g_autoptr(GBytes) drawn = picture_of(output);
        g_autoptr(GBytes) afterwards = picture_of(input);
        g_assert_true(g_bytes_equal(afterwards, original));
        g_assert_cmpint(count_boxes(output), ==, shown);

        const guint8 *before = g_bytes_get_data(original, NULL),
                     *after = g_bytes_get_data(drawn, NULL);
        int changed = 0;
        for (int i = 0; i < 160 * 120; i++) {
            const int x = abs(i % 160 - 40), y = abs(i / 160 - 52);
            const gboolean near_outline = x <= 20 && y <= 16 && (x >= 12 || y >= 8);
            const gboolean in_id = abs(i % 160 - 27) <= 4 && abs(i / 160 - 33) <= 6;
            g_assert_true(before[i] == after[i] || near_outline || in_id);
            changed += before[i] != after[i];
        }
        g_assert_true(shown ? changed >= 100 : g_bytes_equal(drawn, original));
    }
}

/* The break falls within a change of light, so the detector's own state has to be in the file. */
static void test_resumed_run(void)
{
    g_autofree char *folder = g_dir_make_tmp("cudamotion-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "model", NULL);
    g_autoptr(Rig) unbroken =
        rig_new("cudamotiondetect min-duration=0 hold-time=0 backend=cpu queue-depth=1");
    rig_set_input(unbroken, "NV12", 160, 120);
    Scene scene = room;
    int boxes = 0;
    for (int run = 0; run < 3; run++) {
        g_autoptr(Rig) rig =
            rig_new("cudamotiondetect min-duration=0 hold-time=0 model-location=%s backend=%s",
                    path, run == 1 ? "cpu" : test_backend);
        rig_set_input(rig, "NV12", 160, 120);
        for (int i = 0; i < 50; i++) {
            scene.level = scene.index < 98 ? 90 : 150;
            scene.object[0] =
                (CmRect){scene.index * 7 % 130, 40, scene.index > WARM_UP ? 24 : 0, 24};
            GstBuffer *frame = scene_frame(&scene, rig);
            rig_give(unbroken, gst_buffer_ref(frame));
            rig_give(rig, frame);
            g_autoptr(GstBuffer) got = gst_harness_pull(rig->harness);
            g_autoptr(GstBuffer) expected = gst_harness_pull(unbroken->harness);
            assert_same_picture(got, expected);
            boxes += run == 1 && i == 0 ? count_boxes(got) : 0;
        }
    }
    g_assert_cmpint(boxes, ==, 1);
    g_assert_cmpint(g_remove(path) | g_rmdir(folder), ==, 0);
}

void add_detect_tests(void)
{
    add_test("/detect/still-scene", NEEDS_NOTHING, test_still_scene);
    add_test("/detect/night-noise", NEEDS_NOTHING, test_night_noise);
    add_test("/detect/speckle", NEEDS_NOTHING, test_speckle);
    add_test("/detect/flash", NEEDS_NOTHING, test_flash);
    add_test("/detect/lamp", NEEDS_NOTHING, test_lamp);
    add_test("/detect/slow-lamp", NEEDS_NOTHING, test_slow_lamp);
    add_test("/detect/infrared", NEEDS_NOTHING, test_infrared);
    add_test("/detect/ignored-clock", NEEDS_NOTHING, test_ignored_clock);
    add_test("/detect/pure-noise", NEEDS_NOTHING, test_pure_noise);
    add_test("/detect/checkerboard", NEEDS_NOTHING, test_checkerboard);
    add_test("/detect/source-pixels", NEEDS_NOTHING, test_boxes_are_in_source_pixels);
    add_test("/detect/crop-meta", NEEDS_NOTHING, test_crop_meta);
    add_test("/detect/live-settings", NEEDS_NOTHING, test_settings_change_while_playing);
    add_test("/detect/sensitivity", NEEDS_NOTHING, test_sensitivity);
    add_test("/detect/draw", NEEDS_NOTHING, test_draw);
    add_test("/detect/resumed-run", NEEDS_NOTHING, test_resumed_run);
}
