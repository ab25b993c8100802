/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The scalers' sizes, caps and metadata. Their pixels are checked against the real libraries. */
#include "rig.h"

static void test_sizes(void)
{
    static const struct {
        const char *element, *downstream, *expected;
    } cases[] = {
        {"cudaupscale width=2560 height=1440", "", "width=2560,height=1440,pixel-aspect-ratio=3/4"},
        {"cudaupscale width=1000", "", "width=1000,height=750,pixel-aspect-ratio=1/1"},
        {"cudadownscale height=101", "", "width=135,height=101,pixel-aspect-ratio=1/1"},
        {"cudaupscale factor=1.5", "", "width=1152,height=864"},
        {"cudadownscale factor=1.5", "", "width=512,height=384"},
        {"cudaupscale factor=0.5", "", "width=384,height=288"},
        {"cudadownscale factor=16384", "", "width=1,height=1"},
        {"cudadownscale factor=2 width=1024", "", "width=1024,height=768"},
        {"cudaupscale", "", "width=768,height=576"},
        {"cudaupscale", ",width=100,height=200", "width=100,height=200"},
        {"cudadownscale", ",width=320", "width=320,height=240"},
        {"cudadownscale", ",width=[1,400],height=[1,150]", "width=200,height=150"},
        {"cudadownscale", ",height=288,pixel-aspect-ratio=2/1", "width=192,height=288"},
        {"cudadownscale width=608 height=608", ",pixel-aspect-ratio=1/1", "width=608,height=608"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new("%s", cases[i].element);
        g_autofree char *downstream = g_strconcat("video/x-raw", cases[i].downstream, NULL);
        g_autofree char *expected = g_strconcat("video/x-raw,", cases[i].expected, NULL);
        gst_harness_set_sink_caps_str(rig->harness, downstream);
        rig_set_input(rig, "NV12", 768, 576);
        rig_assert_output(rig, expected);
    }
}

static void test_size_changes_while_playing(void)
{
    g_autoptr(Rig) rig = rig_new("cudadownscale width=32");
    rig_set_input(rig, "RGB", 64, 48);
    rig_assert_output(rig, "video/x-raw,width=32,height=24");
    g_object_set(rig->element, "width", 64, NULL);
    rig_assert_output(rig, "video/x-raw,width=64,height=48");
    g_object_set(rig->element, "width", 0, NULL);
    gst_harness_set_sink_caps_str(rig->harness, "video/x-raw,height=12");
    rig_assert_output(rig, "video/x-raw,width=16,height=12");
}

static void test_size_clash(void)
{
    g_autoptr(Rig) rig = rig_new("cudaupscale width=128");
    gst_harness_set_sink_caps_str(rig->harness, "video/x-raw,width=100");
    rig_set_input(rig, "RGB", 64, 48);
    g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 0)), <, GST_FLOW_EOS);
    rig_assert_error(rig, "width=(int)100");
}

static void test_output_too_large(void)
{
    g_autoptr(Rig) rig = rig_new("cudaupscale factor=1000");
    rig_set_input(rig, "RGB", 64, 48);
    rig_assert_error(rig, "output is 64000x48000, and the limit is 16384");
}

/* Without the field, 576 rows mean BT.601 and 1152 rows mean BT.709. */
static void test_colorimetry_survives(void)
{
    g_autoptr(Rig) rig = rig_new("cudaupscale factor=2");
    rig_set_input(rig, "I420", 64, 576);
    rig_assert_output(rig, "video/x-raw,height=1152,colorimetry=bt601");
    rig_set_caps(rig, "video/x-raw,format=NV12,width=64,height=48,colorimetry=1:3:5:1,"
                      "chroma-site=mpeg2");
    rig_assert_output(rig, "video/x-raw,colorimetry=1:3:5:1,chroma-site=mpeg2");
}

static void test_equal_caps_pass_through(void)
{
    g_autoptr(Rig) rig = rig_new("cudaupscale width=64");
    rig_set_input(rig, "NV12", 64, 48);
    GstBuffer *input = rig_frame(rig, 0);
    g_autoptr(GstBuffer) output = gst_harness_push_and_pull(rig->harness, input);
    g_assert_true(output == input);
}

static void test_regions_are_mapped(void)
{
    g_autoptr(Rig) rig = rig_new("cudaupscale width=128 height=144");
    rig_set_input(rig, "NV12", 64, 48);
    GstBuffer *input = rig_frame(rig, 0);
    gst_buffer_add_video_region_of_interest_meta(input, "face", 10, 5, 20, 8);
    g_autoptr(GstBuffer) output = gst_harness_push_and_pull(rig->harness, input);
    const GstVideoRegionOfInterestMeta *region = gst_buffer_get_video_region_of_interest_meta(output);
    g_assert_nonnull(region);
    g_assert_true(region->x == 20 && region->y == 15 && region->w == 40 && region->h == 24);
}

void add_scale_tests(void)
{
    add_test("/scale/sizes", NEEDS_NOTHING, test_sizes);
    add_test("/scale/size-changes-while-playing", NEEDS_NOTHING, test_size_changes_while_playing);
    add_test("/scale/size-clash", NEEDS_NOTHING, test_size_clash);
    add_test("/scale/output-too-large", NEEDS_NOTHING, test_output_too_large);
    add_test("/scale/colorimetry-survives", NEEDS_NOTHING, test_colorimetry_survives);
    add_test("/scale/equal-caps-pass-through", NEEDS_NOTHING, test_equal_caps_pass_through);
    add_test("/scale/regions-are-mapped", NEEDS_NOTHING, test_regions_are_mapped);
}
