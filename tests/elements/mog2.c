/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudamog2's caps and controls. Its masks are checked against OpenCV. */
#include "rig.h"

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

void add_mog2_tests(void)
{
    add_test("/mog2/what-restarts-the-model", NEEDS_NOTHING, test_what_restarts_the_model);
    add_test("/mog2/changes-land-on-the-next-frame", NEEDS_NOTHING,
             test_changes_land_on_the_next_frame);
    add_test("/mog2/mask-formats", NEEDS_NOTHING, test_mask_formats);
    add_test("/mog2/mask-is-never-limited-range", NEEDS_NOTHING, test_mask_is_never_limited_range);
}
