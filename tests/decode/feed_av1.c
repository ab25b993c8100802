/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Drives cmav1dec step by step for test_av1.py: feed-av1 ELEMENT STEP...
 *
 * The steps are meta, live, caps=CAPS, key=PTS:FILE, delta=PTS:FILE, flush and eos; the first two
 * describe the neighbours. It prints a line for each step's frames, flow error and bus error. */
#include <gst/check/gstharness.h>
#include <gst/video/video.h>

static void print_frame(GstPad *pad, GstBuffer *buffer)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    GstVideoInfo info;
    GstVideoFrame frame;
    g_assert_true(gst_video_info_from_caps(&info, caps));
    g_assert_true(gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ));
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    for (guint i = 0; i < GST_VIDEO_FRAME_N_PLANES(&frame); i++) {
        const guint8 *row = frame.data[i];
        const int bytes =
            GST_VIDEO_FRAME_COMP_WIDTH(&frame, i) * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, i);
        for (int y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&frame, i); y++) {
            g_checksum_update(sum, row, bytes);
            row += GST_VIDEO_FRAME_PLANE_STRIDE(&frame, i);
        }
    }
    gst_video_frame_unmap(&frame);

    g_autofree char *colorimetry = gst_video_colorimetry_to_string(&info.colorimetry);
    g_autofree char *site = gst_video_chroma_site_to_string(info.chroma_site);
    g_print("frame %" G_GUINT64_FORMAT " %s %s %dx%d %s %s %s\n", GST_BUFFER_PTS(buffer),
            g_checksum_get_string(sum), GST_VIDEO_INFO_NAME(&info), info.width, info.height,
            colorimetry ? colorimetry : "-", site ? site : "-",
            GST_MEMORY_IS_READONLY(gst_buffer_peek_memory(buffer, 0)) ? "wrapped" : "copied");
}

static GstPadProbeReturn on_buffer(GstPad *pad, GstPadProbeInfo *probe, gpointer unused)
{
    print_frame(pad, GST_PAD_PROBE_INFO_BUFFER(probe));
    return GST_PAD_PROBE_OK;
}

static void push_packet(GstHarness *harness, const char *step)
{
    char *path = NULL, *data = NULL;
    gsize size = 0;
    const GstClockTime pts = g_ascii_strtoull(strchr(step, '=') + 1, &path, 10);
    g_assert_true(g_file_get_contents(path + 1, &data, &size, NULL));
    GstBuffer *packet = size > 0 ? gst_buffer_new_memdup(data, size) : gst_buffer_new();
    g_free(data);
    GST_BUFFER_PTS(packet) = pts;
    if (g_str_has_prefix(step, "delta="))
        GST_BUFFER_FLAG_SET(packet, GST_BUFFER_FLAG_DELTA_UNIT);
    const GstFlowReturn flow = gst_harness_push(harness, packet);
    if (flow != GST_FLOW_OK)
        g_print("flow %s\n", gst_flow_get_name(flow));
}

static void flush(GstHarness *harness)
{
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    g_print("flushed\n");
}

static void take_step(GstHarness *harness, const char *step)
{
    if (g_str_equal(step, "meta"))
        gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
    else if (g_str_equal(step, "live"))
        gst_harness_set_live(harness, TRUE);
    else if (g_str_has_prefix(step, "caps="))
        gst_harness_set_src_caps_str(harness, strchr(step, '=') + 1);
    else if (g_str_equal(step, "flush"))
        flush(harness);
    else if (g_str_equal(step, "eos"))
        gst_harness_push_event(harness, gst_event_new_eos());
    else
        push_packet(harness, step);
}

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    g_assert_cmpint(argc, >, 1);
    g_autoptr(GstElement) element = gst_object_ref_sink(gst_parse_launch(argv[1], NULL));
    g_autoptr(GstBus) bus = gst_bus_new();
    gst_element_set_bus(element, bus);
    GstHarness *harness = gst_harness_new_with_element(element, "sink", "src");
    gst_harness_set_live(harness, FALSE);
    gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, on_buffer, NULL, NULL);

    gboolean failed = FALSE;
    for (int i = 2; i < argc && !failed; i++) {
        take_step(harness, argv[i]);
        g_autoptr(GstMessage) error = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
        failed = error != NULL;
    }
    if (failed)
        g_print("error\n");
    gst_bus_set_flushing(bus, TRUE);
    /* The harness still has the frames, and frees them after the decoder has stopped. */
    gst_harness_teardown(harness);
    return 0;
}
