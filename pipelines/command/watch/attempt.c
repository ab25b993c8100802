/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/watch/attempt.h"

#include "command/watch/settings.h"

static void on_element(GstBin *pipeline, GstBin *parent, GstElement *element, Attempt *attempt)
{
    input_set_up(&attempt->input, element);
    GstElementFactory *factory = gst_element_get_factory(element);
    if (factory && gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER))
        attempt->decoder = g_intern_string(GST_OBJECT_NAME(factory));
    /* A camera is joined in mid-stream, and frames without their references would be learned. */
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), "wait-for-keyframe"))
        g_object_set(element, "wait-for-keyframe", TRUE, NULL);
    if (attempt->decoders_per_engine > 0 &&
        g_object_class_find_property(G_OBJECT_GET_CLASS(element), "decoders-per-engine"))
        g_object_set(element, "decoders-per-engine", attempt->decoders_per_engine, NULL);
}

/* Their plugin tries the GPU as it loads, which can take seconds. Left to decodebin, that time
 * would count against the source's timeout. If it does not load, decodebin finds another. */
static void load_gpu_decoders(void)
{
    g_autoptr(GstPluginFeature) decoder = GST_PLUGIN_FEATURE(gst_element_factory_find("nvh264dec"));
    if (!decoder || gst_plugin_feature_get_rank(decoder) == GST_RANK_NONE)
        return;
    GstPluginFeature *loaded = gst_plugin_feature_load(decoder);
    gst_clear_object(&loaded);
}

gboolean attempt_build(Attempt *attempt, GError **error)
{
    const Camera *camera = attempt->camera;
    attempt->pipeline = gst_parse_launch_full(
        DETECTOR " name=detector ! fakesink async=false enable-last-sample=false", NULL,
        GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!attempt->pipeline)
        return FALSE;
    g_signal_connect(attempt->pipeline, "deep-element-added", G_CALLBACK(on_element), attempt);

    attempt->detector = gst_bin_get_by_name(GST_BIN(attempt->pipeline), "detector");
    settings_apply(camera->settings, attempt->detector);
    if (camera->preview)
        preview_attach(camera->preview, attempt->detector, &attempt->input);
    g_object_set(attempt->detector, "keep-peak", camera->snapshots != NULL, NULL);
    messages_listen(attempt);
    if (!camera_is_on_cpu(camera))
        load_gpu_decoders();
    return TRUE;
}

/* After an early error decodebin takes any change to PAUSED or PLAYING for a new start, which
 * deadlocks while it runs. So its state is locked until the pipeline is past those. */
static void go_down_to(Attempt *attempt, GstState state)
{
    GST_STATE_LOCK(attempt->pipeline);
    if (GST_STATE(attempt->pipeline) == GST_STATE_PLAYING)
        gst_element_set_state(attempt->pipeline, GST_STATE_PAUSED);
    if (attempt->decodebin)
        gst_element_set_locked_state(attempt->decodebin, FALSE);
    gst_element_set_state(attempt->pipeline, state);
    GST_STATE_UNLOCK(attempt->pipeline);
}

/* On the way to READY the detector closes an open event and saves its model. NULL would empty the
 * bus of what it has to say about that. */
char *attempt_stop(Attempt *attempt)
{
    g_autoptr(GError) error = NULL;
    go_down_to(attempt, GST_STATE_READY);
    for (GstMessage *message;
         (message = gst_bus_pop_filtered(GST_ELEMENT_BUS(attempt->pipeline), GST_MESSAGE_ERROR));
         gst_message_unref(message)) {
        if (GST_MESSAGE_SRC(message) == GST_OBJECT(attempt->detector)) {
            g_clear_error(&error);
            gst_message_parse_error(message, &error, NULL);
        }
    }
    go_down_to(attempt, GST_STATE_NULL);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(attempt->pipeline), NULL, NULL, NULL);
    g_clear_pointer(&attempt->damage, damage_free);
    gst_clear_object(&attempt->detector);
    gst_clear_object(&attempt->pipeline);
    return error ? g_strdup(error->message) : NULL;
}
