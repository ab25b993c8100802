/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "app/app.h"

#include <string.h>
#include <sys/stat.h>

gboolean fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(GST_CORE_ERROR, 0, format, arguments));
    va_end(arguments);
    return FALSE;
}

static gboolean have_one_inode(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

gboolean is_same_file(const char *a, const char *b)
{
    if (!b)
        return FALSE;
    g_autofree char *folder_a = g_path_get_dirname(a), *name_a = g_path_get_basename(a);
    g_autofree char *folder_b = g_path_get_dirname(b), *name_b = g_path_get_basename(b);
    return have_one_inode(a, b) ||
           (g_str_equal(name_a, name_b) && have_one_inode(folder_a, folder_b));
}

gboolean has_element(const char *name)
{
    return gst_registry_check_feature_version(gst_registry_get(), name, 0, 0, 0);
}

gboolean is_made_by(gpointer object, const char *name)
{
    GstElementFactory *factory = GST_IS_ELEMENT(object) ? gst_element_get_factory(object) : NULL;
    return factory && g_str_equal(GST_OBJECT_NAME(factory), name);
}

gboolean is_of_class(gpointer object, const char *word)
{
    const char *klass = GST_IS_ELEMENT(object) && !GST_IS_BIN(object)
                            ? gst_element_get_metadata(object, GST_ELEMENT_METADATA_KLASS)
                            : NULL;
    return klass && strstr(klass, word);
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
