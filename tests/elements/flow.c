/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: how frames and events move through every element. */
#include "elements/rig.h"

static void test_depth_changes_nothing(const Subject *subject)
{
    static const int depths[] = {1, 2, 3, 8, 32};
    for (gsize i = 0; i < G_N_ELEMENTS(depths); i++) {
        g_autoptr(Rig) rig = rig_for(subject, depths[i]);
        g_autoptr(Rig) plain = rig_plain(subject);
        rig_set_input(rig, "NV12", 101, 67);
        rig_set_input(plain, "NV12", 101, 67);
        rig_push(rig, 0, 70);
        rig_push(plain, 0, 70);
        rig_assert_same(rig, plain, 70);
    }
}

static void test_depth_changes_while_playing(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 1);
    g_autoptr(Rig) plain = rig_plain(subject);
    rig_set_input(rig, "BGR", 64, 48);
    rig_set_input(plain, "BGR", 64, 48);
    for (int round = 0; round < 6; round++) {
        g_object_set(rig->element, "queue-depth", round % 2 ? 1 : 16, NULL);
        rig_push(rig, round * 10, 10);
    }
    rig_push(plain, 0, 60);
    rig_assert_same(rig, plain, 60);
}

static void test_depth_one_pushes_before_it_returns(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 1);
    rig_set_input(rig, "I420", 64, 48);
    for (int i = 0; i < 5; i++) {
        rig_push(rig, i, 1);
        g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, i + 1);
    }
}

static void test_no_frame_waits_for_the_next(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 32);
    rig_set_input(rig, "I420", 64, 48);
    for (int i = 0; i < 5; i++) {
        rig_push(rig, i, 1);
        g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
        g_assert_cmpuint(GST_BUFFER_PTS(output), ==, i * FRAME_DURATION);
    }
}

static void test_end_of_stream_delivers_all(const Subject *subject)
{
    g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-test");
    for (int depth = 1; depth <= 32; depth *= 2) {
        g_autoptr(Rig) rig = rig_for(subject, depth);
        rig_set_input(rig, "BGRx", 64, 48);
        for (int i = 0; i < 45; i++) {
            GstBuffer *frame = rig_frame(rig, i);
            GST_BUFFER_FLAG_SET(frame,
                                i % 7 == 0 ? GST_BUFFER_FLAG_DISCONT : GST_BUFFER_FLAG_MARKER);
            gst_buffer_add_reference_timestamp_meta(frame, clock, 1000 + i, GST_CLOCK_TIME_NONE);
            g_assert_cmpint(gst_harness_push(rig->harness, frame), ==, GST_FLOW_OK);
        }
        g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_eos()));

        g_assert_cmpint(gst_harness_buffers_in_queue(rig->harness), ==, 45);
        for (int i = 0; i < 45; i++) {
            g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
            g_assert_cmpuint(GST_BUFFER_PTS(output), ==, i * FRAME_DURATION);
            g_assert_cmpuint(GST_BUFFER_DURATION(output), ==, FRAME_DURATION);
            g_assert_cmpint(GST_BUFFER_IS_DISCONT(output), ==, i % 7 == 0);
            g_assert_cmpint(GST_BUFFER_FLAG_IS_SET(output, GST_BUFFER_FLAG_MARKER), ==, i % 7 != 0);
            g_assert_cmpuint(gst_buffer_get_reference_timestamp_meta(output, clock)->timestamp, ==,
                             1000 + i);
        }
    }
}

static GstPadProbeReturn check_place_of_tag(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    const Rig *rig = data;
    GstTagList *tags = NULL;
    guint frames_before = 0;
    if (GST_EVENT_TYPE(info->data) == GST_EVENT_TAG) {
        gst_event_parse_tag(info->data, &tags);
        g_assert_true(gst_tag_list_get_uint(tags, GST_TAG_BITRATE, &frames_before));
        g_assert_cmpuint(gst_harness_buffers_received(rig->harness), ==, frames_before);
    }
    return GST_PAD_PROBE_OK;
}

static void test_tags_keep_their_place(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    rig_set_input(rig, "NV12", 160, 120);
    gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                      check_place_of_tag, rig, NULL);
    const guint events = gst_harness_events_received(rig->harness);
    for (int i = 1; i <= 40; i++) {
        rig_push(rig, i, 1);
        g_assert_true(gst_harness_push_event(
            rig->harness, gst_event_new_tag(gst_tag_list_new(GST_TAG_BITRATE, i, NULL))));
    }
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_eos()));
    g_assert_cmpuint(gst_harness_events_received(rig->harness), ==, events + 41);
}

static void test_a_tag_needs_no_further_frame(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    rig_set_input(rig, "NV12", 640, 480);
    rig_push(rig, 0, 8);
    g_assert_true(
        gst_harness_push_event(rig->harness, gst_event_new_tag(gst_tag_list_new_empty())));
    for (gboolean seen = FALSE; !seen;) {
        g_autoptr(GstEvent) event = gst_harness_pull_event(rig->harness);
        g_assert_nonnull(event);
        seen = GST_EVENT_TYPE(event) == GST_EVENT_TAG;
    }
    g_assert_cmpuint(gst_harness_buffers_received(rig->harness), ==, 8);
}

static GstPadProbeReturn end_at_one_frame(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    if (GST_BUFFER_OFFSET(info->data) != 1)
        return GST_PAD_PROBE_OK;
    gst_buffer_unref(info->data);
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_EOS;
    return GST_PAD_PROBE_HANDLED;
}

static void test_one_refusal_reaches_upstream(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    rig_set_input(rig, "NV12", 640, 480);
    gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, end_at_one_frame, NULL,
                      NULL);
    gboolean told = FALSE;
    for (int i = 0; i < 9; i++) {
        if (i == 8)
            rig_drain(rig);
        told |= gst_harness_push(rig->harness, rig_frame(rig, i)) == GST_FLOW_EOS;
    }
    g_assert_true(told);
}

static void test_caps_change(const Subject *subject)
{
    static const struct {
        const char *format;
        int width, height;
    } inputs[] = {{"NV12", 64, 48}, {"NV12", 64, 50}, {"BGR", 64, 50}, {"GRAY8", 33, 21}};
    g_autoptr(Rig) rig = rig_for(subject, 16);
    g_autoptr(Rig) plain = rig_plain(subject);
    for (int i = 0; i < 12; i++) {
        rig_set_input(rig, inputs[i % 4].format, inputs[i % 4].width, inputs[i % 4].height);
        g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, i * 9L);
        rig_set_input(plain, inputs[i % 4].format, inputs[i % 4].width, inputs[i % 4].height);
        rig_push(rig, i * 9, 9);
        rig_push(plain, i * 9, 9);
    }
    rig_assert_same(rig, plain, 12 * 9);
}

static void test_flush_leaves_no_stale_frame(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    rig_set_input(rig, "NV12", 320, 240);
    for (int round = 0; round < 5; round++) {
        rig_push(rig, 0, 20);
        rig_flush(rig);
        for (GstBuffer *early; (early = gst_harness_try_pull(rig->harness));)
            gst_buffer_unref(early);

        g_autoptr(Rig) plain = rig_plain(subject);
        rig_set_input(plain, "NV12", 320, 240);
        rig_push(rig, 100, 6);
        rig_push(plain, 100, 6);
        rig_assert_same(rig, plain, 6);
    }
}

/* The source pad flushes first when a pipeline stops. */
static void test_caps_meet_a_flushing_pad(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 8);
    g_autoptr(Rig) plain = rig_plain(subject);
    g_autoptr(GstPad) src = gst_element_get_static_pad(rig->element, "src");
    rig_set_input(rig, "NV12", 32, 32);
    gst_pad_push_event(src, gst_event_new_flush_start());
    rig_set_input(plain, "BGR", 64, 48);
    rig->info = plain->info;
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(plain->harness->srcpad);
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_caps(caps)));
    g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 0)), ==, GST_FLOW_FLUSHING);

    gst_pad_push_event(src, gst_event_new_flush_stop(TRUE));
    rig_flush(rig);
    rig_push(rig, 0, 3);
    rig_push(plain, 0, 3);
    rig_assert_same(rig, plain, 3);
}

static void test_padded_strides(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 4);
    g_autoptr(Rig) plain = rig_plain(subject);
    rig_set_input(rig, "I420", 51, 37);
    rig_set_input(plain, "I420", 51, 37);
    for (int i = 0; i < 12; i++) {
        GstVideoInfo padded = rig->info;
        GstVideoAlignment alignment = {.padding_top = 2, .padding_left = 6, .padding_right = i / 3};
        g_assert_true(gst_video_info_align(&padded, &alignment));
        GstBuffer *buffer = gst_buffer_new_allocate(NULL, padded.size, NULL);
        gst_buffer_memset(buffer, 0, 0xee, padded.size);
        gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_I420, 51, 37, 3, padded.offset,
                                       padded.stride);
        GstBuffer *tight = rig_frame(rig, i);
        gst_buffer_add_video_meta(tight, 0, GST_VIDEO_FORMAT_I420, 51, 37);
        GstVideoFrame from, to;
        g_assert_true(gst_video_frame_map(&from, &rig->info, tight, GST_MAP_READ));
        g_assert_true(gst_video_frame_map(&to, &rig->info, buffer, GST_MAP_WRITE));
        gst_video_frame_copy(&to, &from);
        gst_video_frame_unmap(&from);
        gst_video_frame_unmap(&to);
        GST_BUFFER_PTS(buffer) = GST_BUFFER_PTS(tight);
        g_assert_cmpint(gst_harness_push(rig->harness, buffer), ==, GST_FLOW_OK);
        rig_give(plain, tight);
    }
    rig_assert_same(rig, plain, 12);
}

static void test_short_buffer(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 8);
    rig_set_input(rig, "NV12", 64, 48);
    rig_push(rig, 0, 5);
    g_assert_cmpint(gst_harness_push(rig->harness, gst_buffer_new_allocate(NULL, 4607, NULL)), ==,
                    GST_FLOW_ERROR);
    g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, 5);
    g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 6)), ==, GST_FLOW_ERROR);
    rig_assert_error(rig, "4607 bytes, but a 64x48 NV12 frame takes 4608");
}

static void test_too_large(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 8);
    rig_set_input(rig, "GRAY8", subject->max_side + 1, 2);
    g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 0)), <, GST_FLOW_EOS);
    g_autofree char *limit = g_strdup_printf("limit is %d pixels a side", subject->max_side);
    rig_assert_error(rig, limit);
}

void add_flow_tests(void)
{
    add_shared_test("depth-changes-nothing", NEEDS_NOTHING, test_depth_changes_nothing);
    add_shared_test("depth-changes-while-playing", NEEDS_NOTHING, test_depth_changes_while_playing);
    add_shared_test("depth-one-is-serial", NEEDS_NOTHING, test_depth_one_pushes_before_it_returns);
    add_shared_test("no-frame-waits", NEEDS_NOTHING, test_no_frame_waits_for_the_next);
    add_filter_test("end-of-stream", NEEDS_NOTHING, test_end_of_stream_delivers_all);
    add_shared_test("tags-keep-their-place", NEEDS_NOTHING, test_tags_keep_their_place);
    add_shared_test("a-tag-needs-no-further-frame", NEEDS_NOTHING,
                    test_a_tag_needs_no_further_frame);
    add_filter_test("one-refusal", NEEDS_NOTHING, test_one_refusal_reaches_upstream);
    add_shared_test("caps-change", NEEDS_NOTHING, test_caps_change);
    add_shared_test("flush", NEEDS_NOTHING, test_flush_leaves_no_stale_frame);
    add_filter_test("caps-meet-a-flushing-pad", NEEDS_NOTHING, test_caps_meet_a_flushing_pad);
    add_shared_test("padded-strides", NEEDS_NOTHING, test_padded_strides);
    add_shared_test("short-buffer", NEEDS_NOTHING, test_short_buffer);
    add_shared_test("too-large", NEEDS_NOTHING, test_too_large);
}
