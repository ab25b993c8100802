/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Says when motion starts and stops in a video, and where: motion-messages VIDEO */
#include <gst/gst.h>

static const char description[] = "filesrc name=file ! decodebin"
                                  " ! cudamotiondetect hold-time=1"
                                  " zones=left:0,0/0.5,1+right:0.5,0/1,1 ! fakesink";

static double seconds(const GstStructure *report, const char *field)
{
    GstClockTime time = GST_CLOCK_TIME_NONE;
    gst_structure_get_clock_time(report, field, &time);
    return GST_CLOCK_TIME_IS_VALID(time) ? (double)time / GST_SECOND : -1;
}

static int number_at(const GValue *array, guint index)
{
    return g_value_get_int(gst_value_array_get_value(array, index));
}

static void print_places(const GstStructure *report)
{
    const GValue *zones = gst_structure_get_value(report, "zones");
    for (guint i = 0; i < gst_value_array_get_size(zones); i++)
        g_print("  zone %s\n", g_value_get_string(gst_value_array_get_value(zones, i)));

    const GValue *boxes = gst_structure_get_value(report, "boxes");
    for (guint i = 0; i < gst_value_array_get_size(boxes); i++) {
        const GValue *box = gst_value_array_get_value(boxes, i);
        g_print("  box at %d,%d of %dx%d\n", number_at(box, 0), number_at(box, 1),
                number_at(box, 2), number_at(box, 3));
    }
}

/* Other elements post element messages too, so go by the name. */
static void react(GstMessage *message)
{
    const GstStructure *report = gst_message_get_structure(message);
    if (gst_message_has_name(message, "motion-start")) {
        g_print("%.2f s: motion starts\n", seconds(report, "stream-time"));
        print_places(report);
    } else if (gst_message_has_name(message, "motion-stop")) {
        g_print("%.2f s: motion stops after %.2f s\n", seconds(report, "stream-time"),
                seconds(report, "duration"));
    } else if (gst_message_has_name(message, "scene-change")) {
        g_print("%.2f s: the scene changes\n", seconds(report, "stream-time"));
    }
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
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "file::location", argv[1], NULL);

    /* With a main loop, call react() from a bus watch instead. */
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    for (gboolean running = TRUE; running;) {
        g_autoptr(GstMessage) message =
            gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                       GST_MESSAGE_ELEMENT | GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
        running = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ELEMENT;
        if (running)
            react(message);
        else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
            gst_message_parse_error(message, &error, NULL);
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (error)
        g_printerr("%s: %s\n", argv[1], error->message);
    return error ? 1 : 0;
}
