/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: unusual and broken input. */
#include "elements/rig.h"

#include <locale.h>

#define SMALL_NV12 "video/x-raw,format=NV12,width=64,height=48"

/* Pushes frames with no times and with `flags`, and compares them with a progressive plain run. */
static void check_caps(const Subject *subject, const char *fields, guint flags)
{
    g_autoptr(Rig) rig = rig_for(subject, 8);
    g_autoptr(Rig) plain = rig_plain(subject);
    g_autofree char *caps = g_strconcat(SMALL_NV12, fields, NULL);
    rig_set_caps(rig, caps);
    rig_set_input(plain, "NV12", 64, 48);
    for (int i = 0; i < 12; i++) {
        GstBuffer *frame = rig_frame(rig, i);
        GST_BUFFER_PTS(frame) = GST_BUFFER_DURATION(frame) = GST_CLOCK_TIME_NONE;
        GST_BUFFER_FLAG_SET(frame, flags);
        g_assert_cmpint(gst_harness_push(rig->harness, frame), ==, GST_FLOW_OK);
    }
    rig_push(plain, 0, 12);
    for (int i = 0; i < 12; i++) {
        g_autoptr(GstBuffer) got = gst_harness_pull(rig->harness);
        g_autoptr(GstBuffer) expected = gst_harness_pull(plain->harness);
        assert_same_picture(got, expected);
        g_assert_false(GST_BUFFER_PTS_IS_VALID(got) || GST_BUFFER_DURATION_IS_VALID(got));
        g_assert_cmphex(GST_BUFFER_FLAGS(got) & flags, ==, flags);
    }
    g_autofree char *kept = g_strconcat("video/x-raw", fields, NULL);
    rig_assert_output(rig, kept);
}

static void test_no_times(const Subject *subject)
{
    check_caps(subject, ",framerate=0/1", 0);
}

static void test_interlaced(const Subject *subject)
{
    check_caps(subject, ",interlace-mode=interleaved", GST_VIDEO_BUFFER_FLAG_TFF);
    check_caps(subject, ",interlace-mode=mixed", GST_VIDEO_BUFFER_FLAG_INTERLACED);
}

static void test_meta_overruns(const Subject *subject)
{
    static const struct {
        gsize offset[GST_VIDEO_MAX_PLANES];
        gint stride[GST_VIDEO_MAX_PLANES];
    } metas[] = {
        {{0, 3073}, {64, 64}},       {{0, 3072}, {64, 65}},  {{0, 3072}, {128, 64}},
        {{0, G_MAXSIZE}, {64, 64}},  {{0, 3072}, {-64, 64}}, {{0, 3072}, {0, 64}},
        {{0, 3072}, {G_MAXINT, 64}},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(metas); i++) {
        g_autoptr(Rig) rig = rig_for(subject, 8);
        rig_set_input(rig, "NV12", 64, 48);
        rig_push(rig, 0, 3);
        GstBuffer *frame = rig_frame(rig, 3);
        GstVideoMeta *meta = gst_buffer_add_video_meta(frame, 0, GST_VIDEO_FORMAT_NV12, 64, 48);
        memcpy(meta->offset, metas[i].offset, sizeof meta->offset);
        memcpy(meta->stride, metas[i].stride, sizeof meta->stride);
        g_assert_cmpint(gst_harness_push(rig->harness, frame), ==, GST_FLOW_ERROR);
        g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, 3);
        rig_assert_error(rig, "4608 bytes cannot hold plane");
    }
}

static void test_decimal_comma(const Subject *subject)
{
    g_autoptr(Rig) plain = rig_plain(subject);
    rig_set_input(plain, "NV12", 64, 48);
    rig_push(plain, 0, 12);

    g_autofree char *before = g_strdup(setlocale(LC_NUMERIC, NULL));
    if (!setlocale(LC_NUMERIC, "comma") && !setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        g_test_skip("needs a locale with decimal commas");
        return;
    }
    g_assert_cmpstr(localeconv()->decimal_point, ==, ",");
    Rig *rig = rig_for(subject, 8);
    rig_set_input(rig, "NV12", 64, 48);
    rig_push(rig, 0, 12);
    rig_assert_same(rig, plain, 12);
    rig_free(rig);
    g_assert_nonnull(setlocale(LC_NUMERIC, before));
}

void add_input_tests(void)
{
    add_shared_test("no-times", NEEDS_NOTHING, test_no_times);
    add_filter_test("interlaced", NEEDS_NOTHING, test_interlaced);
    add_shared_test("meta-overruns", NEEDS_NOTHING, test_meta_overruns);
    add_shared_test("decimal-comma", NEEDS_NOTHING, test_decimal_comma);
}
