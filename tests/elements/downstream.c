/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: neighbours that fail, leave, block or have few buffers. */
#include "elements/rig.h"

static GstPadProbeReturn refuse(GstPad *pad, GstPadProbeInfo *info, gpointer flow)
{
    gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GPOINTER_TO_INT(flow);
    return GST_PAD_PROBE_HANDLED;
}

static gulong refuse_frames(Rig *rig, GstFlowReturn flow)
{
    return gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, refuse,
                             GINT_TO_POINTER(flow), NULL);
}

/* Upstream hears of a frame's fate at the latest with the first frame after that one has left. */
static void assert_upstream_hears(Rig *rig, GstFlowReturn expected)
{
    GstFlowReturn flow = gst_harness_push(rig->harness, rig_frame(rig, 0));
    rig_drain(rig);
    if (flow == GST_FLOW_OK)
        flow = gst_harness_push(rig->harness, rig_frame(rig, 1));
    rig_drain(rig);
    g_assert_cmpint(flow, ==, expected);
}

static void assert_works_after_a_flush(Rig *rig, const Subject *subject)
{
    g_autoptr(Rig) plain = rig_plain(subject);
    rig_set_input(plain, "NV12", 64, 48);
    rig_flush(rig);
    rig_push(rig, 50, 5);
    rig_push(plain, 50, 5);
    rig_assert_same(rig, plain, 5);
}

static void test_flow_reaches_upstream(const Subject *subject)
{
    static const GstFlowReturn flows[] = {GST_FLOW_ERROR, GST_FLOW_NOT_NEGOTIATED, GST_FLOW_EOS,
                                          GST_FLOW_NOT_LINKED, GST_FLOW_FLUSHING};
    for (int depth = 1; depth <= 8; depth += 7) {
        g_autoptr(Rig) rig = rig_for(subject, depth);
        rig_set_input(rig, "NV12", 64, 48);
        for (gsize i = 0; i < G_N_ELEMENTS(flows); i++) {
            const gulong probe = refuse_frames(rig, flows[i]);
            assert_upstream_hears(rig, flows[i]);
            gst_pad_remove_probe(rig->harness->sinkpad, probe);
            assert_works_after_a_flush(rig, subject);
        }
    }
}

static void test_error_on_the_last_frame(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 8);
    rig_set_input(rig, "NV12", 64, 48);
    const gulong block = rig_block(rig);
    refuse_frames(rig, GST_FLOW_ERROR);
    rig_push(rig, 0, 1);
    gst_pad_remove_probe(rig->harness->sinkpad, block);
    gst_harness_push_event(rig->harness, gst_event_new_eos());
    rig_assert_error(rig, "reason error");
}

static void test_unlink_and_link(const Subject *subject)
{
    for (int depth = 1; depth <= 8; depth += 7) {
        g_autoptr(Rig) rig = rig_for(subject, depth);
        g_autoptr(GstPad) src = gst_element_get_static_pad(rig->element, "src");
        rig_set_input(rig, "NV12", 64, 48);
        rig_assert_output(rig, "video/x-raw");
        g_assert_true(gst_pad_unlink(src, rig->harness->sinkpad));
        assert_upstream_hears(rig, GST_FLOW_NOT_LINKED);
        g_assert_cmpint(gst_pad_link(src, rig->harness->sinkpad), ==, GST_PAD_LINK_OK);
        rig_assert_output(rig, "video/x-raw");
    }
}

static gpointer push_one_more(gpointer data)
{
    Rig *rig = data;
    return GINT_TO_POINTER(gst_harness_push(rig->harness, rig_frame(rig, 5)));
}

/* One frame is stuck downstream and four are in flight, so the sixth has to wait. */
static void test_block(const Subject *subject)
{
    for (int flush = 0; flush < 2; flush++) {
        g_autoptr(Rig) rig = rig_for(subject, 4);
        g_autoptr(Rig) plain = rig_plain(subject);
        rig_set_input(rig, "NV12", 64, 48);
        rig_set_input(plain, "NV12", 64, 48);
        const gulong block = rig_block(rig);
        rig_push(rig, 0, 5);
        GThread *upstream = g_thread_new("upstream", push_one_more, rig);
        rig_push(plain, 0, 6);

        if (flush) {
            g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_flush_start()));
            g_assert_cmpint(GPOINTER_TO_INT(g_thread_join(upstream)), ==, GST_FLOW_FLUSHING);
            gst_pad_remove_probe(rig->harness->sinkpad, block);
            assert_works_after_a_flush(rig, subject);
        } else {
            gst_pad_remove_probe(rig->harness->sinkpad, block);
            g_assert_cmpint(GPOINTER_TO_INT(g_thread_join(upstream)), ==, GST_FLOW_OK);
            rig_assert_same(rig, plain, 6);
        }
    }
}

static GstBufferPool *pool_of_one(GstCaps *caps)
{
    GstVideoInfo info;
    g_assert_true(gst_video_info_from_caps(&info, caps));
    GstBufferPool *pool = gst_video_buffer_pool_new();
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, info.size, 1, 1);
    g_assert_true(gst_buffer_pool_set_config(pool, config));
    return pool;
}

static GstPadProbeReturn offer_pool_of_one(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    GstCaps *caps = NULL;
    gst_query_parse_allocation(query, &caps, NULL);
    g_autoptr(GstBufferPool) pool = pool_of_one(caps);
    gst_query_add_allocation_pool(query, pool, 0, 1, 1);
    return GST_PAD_PROBE_HANDLED;
}

/* Upstream has one buffer. Downstream offers one, and then keeps all that it gets, unless that is
 * upstream's one. */
static void test_small_pools(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    g_autoptr(Rig) plain = rig_plain(subject);
    gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, offer_pool_of_one,
                      NULL, NULL);
    rig_set_input(rig, "NV12", 64, 48);
    rig_set_input(plain, "NV12", 64, 48);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(rig->harness->srcpad);
    g_autoptr(GstBufferPool) pool = pool_of_one(caps);
    g_assert_true(gst_buffer_pool_set_active(pool, TRUE));
    rig_push(plain, 0, 20);
    for (int i = 0; i < 20; i++) {
        g_autoptr(GstBuffer) frame = rig_frame(rig, i);
        GstBuffer *buffer = NULL;
        GstMapInfo map;
        g_assert_cmpint(gst_buffer_pool_acquire_buffer(pool, &buffer, NULL), ==, GST_FLOW_OK);
        g_assert_true(gst_buffer_map(frame, &map, GST_MAP_READ));
        gst_buffer_fill(buffer, 0, map.data, map.size);
        gst_buffer_unmap(frame, &map);
        GST_BUFFER_PTS(buffer) = GST_BUFFER_PTS(frame);
        g_assert_cmpint(gst_harness_push(rig->harness, buffer), ==, GST_FLOW_OK);
        if (subject->forwards)
            rig_assert_same(rig, plain, 1);
    }
    rig_assert_same(rig, plain, subject->forwards ? 0 : 20);
    g_assert_true(gst_buffer_pool_set_active(pool, FALSE));
}

void add_downstream_tests(void)
{
    add_filter_test("flow-reaches-upstream", NEEDS_NOTHING, test_flow_reaches_upstream);
    add_filter_test("error-on-the-last-frame", NEEDS_NOTHING, test_error_on_the_last_frame);
    add_filter_test("unlink-and-link", NEEDS_NOTHING, test_unlink_and_link);
    add_shared_test("block", NEEDS_NOTHING, test_block);
    add_filter_test("small-pools", NEEDS_NOTHING, test_small_pools);
}
