/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the motion masks of a video through appsink, and prints each one's time in seconds and its
 * number of moving pixels: read-masks VIDEO */
#include <gst/app/app.h>
#include <gst/video/video.h>

/* GRAY8 is system memory, so the last scaler downloads the masks. */
static const char description[] = "filesrc name=file ! decodebin"
                                  " ! cudaupscale width=2560 height=1440"
                                  " ! cudamog2 learning-rate=0.05"
                                  " ! cudadownscale width=768 height=576 method=nearest"
                                  " ! video/x-raw,format=GRAY8 ! appsink name=masks sync=false";

/* Runs on a streaming thread. While it does, the pipeline works ahead by queue-depth frames. */
static GstFlowReturn on_mask(GstAppSink *sink, gpointer unused)
{
    g_autoptr(GstSample) sample = gst_app_sink_pull_sample(sink);
    if (!sample)
        return GST_FLOW_FLUSHING;
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    GstVideoInfo info;
    GstVideoFrame mask;
    if (!gst_video_info_from_caps(&info, gst_sample_get_caps(sample)) ||
        !gst_video_frame_map(&mask, &info, buffer, GST_MAP_READ))
        return GST_FLOW_ERROR;

    /* 255 is foreground, 127 shadow and 0 background. Rows may be padded. */
    int moving = 0;
    const guint8 *row = GST_VIDEO_FRAME_PLANE_DATA(&mask, 0);
    for (int y = 0; y < info.height; y++, row += GST_VIDEO_FRAME_PLANE_STRIDE(&mask, 0))
        for (int x = 0; x < info.width; x++)
            moving += row[x] == 255;
    gst_video_frame_unmap(&mask);

    const GstClockTime time = gst_segment_to_stream_time(gst_sample_get_segment(sample),
                                                         GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
    g_print("%.3f %d\n", GST_CLOCK_TIME_IS_VALID(time) ? (double)time / GST_SECOND : -1, moving);
    return GST_FLOW_OK;
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    if (argc != 2) {
        g_printerr("usage: %s VIDEO\n", argv[0]);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline =
        gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error);
    if (!pipeline) {
        g_printerr("%s. Is the plugin on GST_PLUGIN_PATH?\n", error->message);
        return 1;
    }
    /* As a property, a path needs no quoting. */
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "file::location", argv[1], NULL);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "masks");
    gst_app_sink_set_callbacks(GST_APP_SINK(sink), &(GstAppSinkCallbacks){.new_sample = on_mask},
                               NULL, NULL);

    /* A failure to start arrives on the bus too. */
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS)
        return 0;
    gst_message_parse_error(end, &error, NULL);
    g_printerr("%s: %s\n", argv[1], error->message);
    return 1;
}
