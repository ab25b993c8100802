/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudamog2's caps and controls. Its masks are checked against OpenCV. */
#include "elements/rig.h"

#include <string.h>

static GBytes *next_picture(Rig *rig, int index)
{
    rig_push(rig, index, 1);
    g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
    return picture_of(output);
}

/* A model's first frame is all shadow. */
static gboolean next_is_first(Rig *rig)
{
    g_autoptr(GBytes) mask = next_picture(rig, 0);
    const guint8 *label = g_bytes_get_data(mask, NULL);
    for (int i = 0; i < rig->info.width * rig->info.height; i++)
        if (label[i] != 127)
            return FALSE;
    return TRUE;
}

static void test_what_restarts_the_model(void)
{
    static const struct {
        const char *property, *value;
        gboolean restarts;
    } cases[] = {
        {"history", "100", FALSE},
        {"learning-rate", "0.1", FALSE},
        {"var-threshold", "20", FALSE},
        {"var-threshold-gen", "10", FALSE},
        {"background-ratio", "0.8", FALSE},
        {"var-init", "20", FALSE},
        {"var-min", "5", FALSE},
        {"var-max", "60", FALSE},
        {"shadow-threshold", "0.6", FALSE},
        {"complexity-reduction", "0.1", FALSE},
        {"queue-depth", "3", FALSE},
        {"n-mixtures", "5", FALSE},
        {"n-mixtures", "3", TRUE},
        {"color-space", "luma", TRUE},
    };
    g_autoptr(Rig) rig = rig_new("cudamog2");
    rig_set_input(rig, "BGR", 64, 48);
    g_assert_true(next_is_first(rig));
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        gst_util_set_object_arg(G_OBJECT(rig->element), cases[i].property, cases[i].value);
        g_assert_cmpint(next_is_first(rig), ==, cases[i].restarts);
    }

    g_signal_emit_by_name(rig->element, "reset");
    g_assert_true(next_is_first(rig));
    rig_set_caps(rig, "video/x-raw,format=BGR,width=64,height=48,framerate=5/1");
    g_assert_false(next_is_first(rig));
    rig_set_input(rig, "BGR", 64, 50);
    g_assert_true(next_is_first(rig));
    rig_set_caps(rig, "video/x-raw,format=NV12,width=64,height=50,colorimetry=bt601");
    g_assert_true(next_is_first(rig));
    rig_set_caps(rig, "video/x-raw,format=NV12,width=64,height=50,colorimetry=bt601,framerate=1/1");
    g_assert_false(next_is_first(rig));
    rig_set_caps(rig, "video/x-raw,format=NV12,width=64,height=50,colorimetry=1:4:16:4");
    g_assert_true(next_is_first(rig));
    rig_flush(rig);
    g_assert_true(next_is_first(rig));
}

static void test_changes_land_on_the_next_frame(void)
{
    g_autoptr(Rig) rig = rig_new("cudamog2 queue-depth=32");
    g_autoptr(Rig) plain = rig_new("cudamog2 queue-depth=1 backend=cpu");
    Rig *const both[] = {rig, plain};
    for (int r = 0; r < 2; r++) {
        rig_set_input(both[r], "NV12", 160, 120);
        for (int round = 0; round < 8; round++) {
            rig_push(both[r], round * 7, 7);
            g_object_set(both[r]->element, "shadow-value", 10 * round, "var-threshold",
                         round % 2 ? 1.0 : 16.0, "output", round % 4 % 3, NULL);
            if (round == 4)
                g_signal_emit_by_name(both[r]->element, "reset");
        }
    }
    rig_assert_same(rig, plain, 56);
}

static void test_mask_formats(void)
{
    g_autoptr(Rig) gray = rig_new("cudamog2 learning-rate=0.01");
    g_autoptr(Rig) nv12 = rig_new("cudamog2 learning-rate=0.01");
    gst_harness_set_sink_caps_str(nv12->harness, "video/x-raw,format=NV12");
    rig_set_input(gray, "I420", 33, 21);
    rig_set_input(nv12, "I420", 33, 21);
    rig_assert_output(gray, "video/x-raw,format=GRAY8,width=33,height=21");
    rig_assert_output(nv12, "video/x-raw,format=NV12,colorimetry=1:4:7:1");

    g_autoptr(GBytes) labels = next_picture(gray, 3);
    g_autoptr(GBytes) planes = next_picture(nv12, 3);
    const gsize luma = g_bytes_get_size(labels);
    const guint8 *bytes = g_bytes_get_data(planes, NULL);
    g_assert_cmpmem(bytes, luma, g_bytes_get_data(labels, NULL), luma);
    g_assert_nonnull(memchr(bytes, 255, luma));
    for (gsize i = luma; i < g_bytes_get_size(planes); i++)
        g_assert_cmpint(bytes[i], ==, 128);
}

static void test_mask_is_never_limited_range(void)
{
    g_autoptr(Rig) rig = rig_new("cudamog2");
    gst_harness_set_sink_caps_str(rig->harness, "video/x-raw,format=NV12,colorimetry=bt709");
    rig_set_input(rig, "I420", 32, 20);
    rig_assert_error(rig, "Downstream accepts no output");
}

#define SCENE_WIDTH 320
#define SCENE_HEIGHT 240
#define SCENE_AT(x, y) ((y) * SCENE_WIDTH + (x))

static GBytes *mask_of_scene(Rig *rig, gboolean busy)
{
    guint8 *picture = g_malloc((gsize)SCENE_WIDTH * SCENE_HEIGHT);
    memset(picture, 100, (gsize)SCENE_WIDTH * SCENE_HEIGHT);
    for (int y = 40; busy && y < 100; y++) {
        memset(&picture[SCENE_AT(40, y)], 220, 60); /* an object */
        memset(&picture[SCENE_AT(200, y)], 80, 60); /* a shadow */
    }
    if (busy) {
        picture[SCENE_AT(70, 70)] = 100;   /* a hole */
        picture[SCENE_AT(160, 200)] = 220; /* a speck */
    }
    g_autoptr(GstBuffer) mask = gst_harness_push_and_pull(
        rig->harness, gst_buffer_new_wrapped(picture, (gsize)SCENE_WIDTH * SCENE_HEIGHT));
    return picture_of(mask);
}

/* It is switched on and off while playing, which leaves the model as it is. */
static void test_cleanup(void)
{
    g_autoptr(Rig) rig = rig_new("cudamog2 learning-rate=0.001");
    rig_set_input(rig, "GRAY8", SCENE_WIDTH, SCENE_HEIGHT);
    for (int i = 0; i < 5; i++)
        g_bytes_unref(mask_of_scene(rig, FALSE));

    for (int round = 0; round < 3; round++) {
        const gboolean clean = round == 1;
        if (round > 0)
            g_object_set(rig->element, "cleanup", clean, NULL);
        g_autoptr(GBytes) mask = mask_of_scene(rig, TRUE);
        const guint8 *label = g_bytes_get_data(mask, NULL);
        g_assert_cmpint(label[SCENE_AT(50, 50)], ==, 255);
        g_assert_cmpint(label[SCENE_AT(70, 70)], ==, clean ? 255 : 0);
        g_assert_cmpint(label[SCENE_AT(160, 200)], ==, clean ? 0 : 255);
        g_assert_cmpint(label[SCENE_AT(230, 70)], ==, clean ? 0 : 127);
        for (int i = 0; clean && i < SCENE_WIDTH * SCENE_HEIGHT; i++)
            g_assert_true(label[i] == 0 || label[i] == 255);
    }
}

static void test_cleanup_equals_the_plain_run(void)
{
    static const char *const outputs[][2] = {{"mask", "video/x-raw,format=GRAY8"},
                                             {"mask", "video/x-raw,format=NV12"},
                                             {"foreground", "video/x-raw"}};
    for (gsize i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autoptr(Rig) rig =
            rig_new("cudamog2 cleanup=true output=%s queue-depth=32", outputs[i][0]);
        g_autoptr(Rig) plain =
            rig_new("cudamog2 cleanup=true output=%s queue-depth=1 backend=cpu", outputs[i][0]);
        Rig *const both[] = {rig, plain};
        for (int r = 0; r < 2; r++) {
            gst_harness_set_sink_caps_str(both[r]->harness, outputs[i][1]);
            rig_set_input(both[r], "NV12", 161, 119);
            rig_push(both[r], 0, 40);
        }
        rig_assert_same(rig, plain, 40);
    }
}

void add_mog2_tests(void)
{
    add_test("/mog2/cleanup", NEEDS_NOTHING, test_cleanup);
    add_test("/mog2/cleanup-equals-the-plain-run", NEEDS_NOTHING,
             test_cleanup_equals_the_plain_run);
    add_test("/mog2/what-restarts-the-model", NEEDS_NOTHING, test_what_restarts_the_model);
    add_test("/mog2/changes-land-on-the-next-frame", NEEDS_NOTHING,
             test_changes_land_on_the_next_frame);
    add_test("/mog2/mask-formats", NEEDS_NOTHING, test_mask_formats);
    add_test("/mog2/mask-is-never-limited-range", NEEDS_NOTHING, test_mask_is_never_limited_range);
}
