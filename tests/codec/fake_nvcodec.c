/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A plugin that registers as nvcodec does: a decoder for each of FAKE_GPUS GPUs, unless a note in
 * the registry says that they have none. */
#include <gst/gst.h>

#define PACKAGE "test"

typedef GstElement FakeDecoder;
typedef GstElementClass FakeDecoderClass;
GType fake_decoder_get_type(void);
G_DEFINE_TYPE(FakeDecoder, fake_decoder, GST_TYPE_ELEMENT)

static void fake_decoder_class_init(FakeDecoderClass *klass)
{
    gst_element_class_set_static_metadata(klass, "Fake", "Decoder", "Does nothing", "Tests");
}

static void fake_decoder_init(FakeDecoder *self)
{
}

static gboolean plugin_init(GstPlugin *plugin)
{
    const GstStructure *note = gst_plugin_get_cache_data(plugin);
    const int gpus = (int)g_ascii_strtoll(g_getenv("FAKE_GPUS"), NULL, 10);
    if (note && gst_structure_has_name(note, "decodes-nothing"))
        return TRUE;
    if (gpus == 0)
        gst_plugin_set_cache_data(plugin, gst_structure_new_empty("decodes-nothing"));
    for (int i = 0; i < gpus; i++) {
        g_autofree char *name = i ? g_strdup_printf("nvh264device%ddec", i) : g_strdup("nvh264dec");
        gst_element_register(plugin, name, GST_RANK_PRIMARY, fake_decoder_get_type());
    }
    return TRUE;
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvcodec, "Stands in for nvcodec",
                  plugin_init, "1", "LGPL", PACKAGE, PACKAGE)
