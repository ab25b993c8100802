/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "app/app.h"

#include <string.h>

gboolean fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(GST_CORE_ERROR, 0, format, arguments));
    va_end(arguments);
    return FALSE;
}

gboolean has_element(const char *name)
{
    return gst_registry_check_feature_version(gst_registry_get(), name, 0, 0, 0);
}

void prefer_gpu_decoders(void)
{
    static const char *const names[] = {"nvh264dec", "nvh265dec", "nvvp9dec", "nvav1dec"};
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GstElementFactory) factory = gst_element_factory_find(names[i]);
        if (factory && gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory)) == GST_RANK_PRIMARY)
            gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(factory), GST_RANK_PRIMARY + 1);
    }
}

void prefer_parallel_decoding(void)
{
    g_autoptr(GstPluginFeature) stock =
        gst_registry_lookup_feature(gst_registry_get(), "nvh264dec");
    g_autoptr(GstPluginFeature) ours =
        gst_registry_lookup_feature(gst_registry_get(), "cudaparalleldec");
    const char *ranks = g_getenv("GST_PLUGIN_FEATURE_RANK");
    if (!stock || !ours || gst_plugin_feature_get_rank(stock) <= GST_RANK_PRIMARY ||
        (ranks && strstr(ranks, "cudaparalleldec")))
        return;
    /* A build without CUDA could not keep the frames on the GPU. */
    g_autoptr(GstCaps) cuda = gst_caps_from_string("video/x-raw(memory:CUDAMemory)");
    if (gst_element_factory_can_src_any_caps(GST_ELEMENT_FACTORY(ours), cuda))
        gst_plugin_feature_set_rank(ours, gst_plugin_feature_get_rank(stock) + 1);
}

gboolean in_cuda_memory(const GstCaps *caps)
{
    return gst_caps_features_contains(gst_caps_get_features(caps, 0), "memory:CUDAMemory");
}

const char *converter_for(const char *name, const GstCaps *caps)
{
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
    if (gst_element_factory_can_sink_any_caps(factory, caps))
        return NULL;
    return in_cuda_memory(caps) ? "cudadownload ! video/x-raw ! videoconvert" : "videoconvert";
}

char *active_backend_of(GstElement *element)
{
    g_auto(GValue) backend = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(element), "active-backend", &backend);
    return gst_value_serialize(&backend);
}

gboolean run_to_the_end(GstElement *pipeline, GError **error)
{
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    g_autoptr(GstMessage) message =
        gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS)
        return TRUE;
    gst_message_parse_error(message, error, NULL);
    return FALSE;
}
