/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: events and queries in mid-stream. */
#include "elements/rig.h"

static void send_event(Rig *rig, GstEvent *event)
{
    const GstEventType type = GST_EVENT_TYPE(event);
    g_assert_true(gst_harness_push_event(rig->harness, event));
    GstEventType last = GST_EVENT_UNKNOWN;
    for (GstEvent *seen; (seen = gst_harness_try_pull_event(rig->harness)); gst_event_unref(seen))
        last = GST_EVENT_TYPE(seen);
    g_assert_cmpint(last, ==, type);
}

static void gap(Rig *rig)
{
    send_event(rig, gst_event_new_gap(GST_SECOND, GST_SECOND));
}

static void next_segment(Rig *rig)
{
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.base = GST_SECOND;
    send_event(rig, gst_event_new_segment_done(GST_FORMAT_TIME, GST_SECOND));
    send_event(rig, gst_event_new_segment(&segment));
}

static void next_stream(Rig *rig)
{
    send_event(rig, gst_event_new_eos());
    send_event(rig, gst_event_new_stream_start("next"));
    rig_set_input(rig, "NV12", 64, 48);
}

static void pause_and_play(Rig *rig)
{
    g_assert_true(gst_element_set_state(rig->element, GST_STATE_PAUSED));
    rig_drain(rig);
    g_assert_true(gst_element_set_state(rig->element, GST_STATE_PLAYING));
}

/* The plain run is not interrupted, so equal frames show that a model is kept. */
static void check_interruption(const Subject *subject, void (*interrupt)(Rig *rig))
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    g_autoptr(Rig) plain = rig_plain(subject);
    rig_set_input(rig, "NV12", 64, 48);
    rig_set_input(plain, "NV12", 64, 48);
    for (int first = 0; first < 36; first += 12) {
        rig_push(rig, first, 12);
        interrupt(rig);
        g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, first + 12);
    }
    rig_push(plain, 0, 36);
    rig_assert_same(rig, plain, 36);
}

static void test_gap(const Subject *subject)
{
    check_interruption(subject, gap);
}

static void test_next_segment(const Subject *subject)
{
    check_interruption(subject, next_segment);
}

static void test_new_stream_after_the_end(const Subject *subject)
{
    if (subject->is_sink && !GST_CHECK_VERSION(1, 24, 0))
        g_test_skip("in this GStreamer, a sink needs a flush after the end");
    else
        check_interruption(subject, next_stream);
}

static void test_pause(const Subject *subject)
{
    check_interruption(subject, pause_and_play);
}

/* The answer adds nothing, and a lone frame shows that nothing is held back. */
static void test_latency(const Subject *subject)
{
    for (int depth = 1; depth <= 32; depth += 31) {
        g_autoptr(Rig) rig = rig_for(subject, depth);
        gst_harness_set_upstream_latency(rig->harness, 70 * GST_MSECOND);
        rig_set_input(rig, "NV12", 64, 48);
        rig_assert_output(rig, "video/x-raw");

        g_autoptr(GstQuery) query = gst_query_new_latency();
        gboolean live = FALSE;
        GstClockTime least = 0;
        g_assert_true(gst_pad_peer_query(rig->harness->sinkpad, query));
        gst_query_parse_latency(query, &live, &least, NULL);
        g_assert_true(live);
        g_assert_cmpuint(least, ==, 70 * GST_MSECOND);
    }
}

void add_event_tests(void)
{
    add_shared_test("gap", NEEDS_NOTHING, test_gap);
    add_shared_test("next-segment", NEEDS_NOTHING, test_next_segment);
    add_shared_test("new-stream-after-the-end", NEEDS_NOTHING, test_new_stream_after_the_end);
    add_filter_test("pause", NEEDS_NOTHING, test_pause);
    add_filter_test("latency", NEEDS_NOTHING, test_latency);
}
