/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/elements.h"

#include "app/app.h"

#include <string.h>

static GList *filter(GList *factories, const GstCaps *caps, gboolean wholly)
{
    GList *taking = gst_element_factory_list_filter(factories, caps, GST_PAD_SINK, wholly);
    GList *found = NULL;
    for (GList *item = taking; item; item = item->next) {
        const char *klass =
            gst_element_factory_get_metadata(item->data, GST_ELEMENT_METADATA_KLASS);
        if (!strstr(klass, "Hardware") && !strstr(klass, "Network") && !strstr(klass, "Adaptive") &&
            !gst_element_factory_can_sink_all_caps(item->data, GST_CAPS_ANY))
            found = g_list_prepend(found, gst_object_ref(item->data));
    }
    gst_plugin_feature_list_free(taking);
    return found;
}

GList *software_factories(GstElementFactoryListType kind, GstRank least, const GstCaps *caps)
{
    GList *all = gst_element_factory_list_get_elements(kind, least);
    /* A decoder that needs a field which the caps lack, as for an alpha channel, is a last resort.
     */
    GList *found = kind == GST_ELEMENT_FACTORY_TYPE_DECODER ? filter(all, caps, TRUE) : NULL;
    if (!found)
        found = filter(all, caps, FALSE);
    gst_plugin_feature_list_free(all);
    return g_list_sort(found, gst_plugin_feature_rank_compare_func);
}

static gboolean is_on_device(GstElementFactory *factory, int device)
{
    GstElement *decoder = gst_element_factory_create(factory, NULL);
    if (!decoder)
        return FALSE;
    guint its_device = 0;
    g_object_get(gst_object_ref_sink(decoder), "cuda-device-id", &its_device, NULL);
    gst_object_unref(decoder);
    return (int)its_device == device;
}

/* Only the codecs whose standards fix every bit of the picture, so that the CPU gives the same. */
const char *find_gpu_decoder(const GstCaps *caps, int device)
{
    static const char *const codecs[] = {"h264", "h265", "vp9", "av1"};
    for (gsize i = 0; i < G_N_ELEMENTS(codecs); i++) {
        /* They are numbered over the GPUs that have the codec, which need not be all. */
        for (int number = 0; number <= device; number++) {
            g_autofree char *name = number ? g_strdup_printf("nv%sdevice%ddec", codecs[i], number)
                                           : g_strdup_printf("nv%sdec", codecs[i]);
            g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
            if (factory && gst_element_factory_can_sink_any_caps(factory, caps) &&
                is_on_device(factory, device))
                return g_intern_string(name);
        }
    }
    return NULL;
}

GstElement *add_element(GstElement *pipeline, const char *factory, GError **error)
{
    GstElement *element = gst_element_factory_make(factory, NULL);
    if (element)
        gst_bin_add(GST_BIN(pipeline), element);
    else
        fail(error, "GStreamer's element %s is missing or does not load. Install its plugin.",
             factory);
    return element;
}

void set_if_present(GstElement *element, const char *name, const char *value)
{
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), name))
        gst_util_set_object_arg(G_OBJECT(element), name, value);
}

void set_properties(GstElement *element, const char *pairs)
{
    g_auto(GStrv) words = g_strsplit_set(pairs, " =", -1);
    for (char **word = words; word[0] && word[1]; word += 2)
        gst_util_set_object_arg(G_OBJECT(element), word[0], word[1]);
}

void set_device(GstElement *element, int device)
{
    gst_util_set_object_arg(G_OBJECT(element), "backend", device < 0 ? "cpu" : "cuda");
    g_object_set(element, "cuda-device-id", device, NULL);
}

gboolean check_bus(GstElement *pipeline, GError **error)
{
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
    if (!message)
        return TRUE;
    g_autoptr(GError) posted = NULL;
    g_autofree char *debug = NULL;
    gst_message_parse_error(message, &posted, &debug);
    /* Stock elements put the cause into the debug text, under a line that says where it arose. */
    const char *cause = debug ? strchr(debug, '\n') : NULL;
    return fail(error, "%s (%s%s%s)", posted->message, GST_MESSAGE_SRC_NAME(message),
                cause ? ": " : "", cause ? cause + 1 : "");
}

gboolean play(GstElement *pipeline, GError **error)
{
    return gst_element_set_state(pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE ||
           (check_bus(pipeline, error) && fail(error, "An element did not start."));
}

void discard(GstElement *pipeline)
{
    if (!pipeline)
        return;
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(pipeline);
}

gboolean same_field(const GstCaps *a, const GstCaps *b, const char *name)
{
    const GValue *first = gst_structure_get_value(gst_caps_get_structure(a, 0), name);
    const GValue *second = gst_structure_get_value(gst_caps_get_structure(b, 0), name);
    return first && second ? gst_value_compare(first, second) == GST_VALUE_EQUAL : first == second;
}
