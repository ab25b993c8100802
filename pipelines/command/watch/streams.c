/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/watch/streams.h"

/* decodebin's answers to autoplug-select, which have no header. */
enum {
    TRY,
    EXPOSE,
    SKIP,
};

static gboolean is_kind(const GstCaps *caps, const char *prefix)
{
    return gst_caps_get_size(caps) > 0 &&
           g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), prefix);
}

static gboolean is_packets(const GstCaps *caps)
{
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(RECORDER);
    return !is_kind(caps, "audio/") && gst_element_factory_can_sink_any_caps(factory, caps);
}

gboolean streams_is_raw_video(const GstCaps *caps)
{
    return is_kind(caps, "video/x-raw");
}

gboolean streams_is_video(const GstCaps *caps)
{
    return streams_is_raw_video(caps) || is_packets(caps);
}

gboolean streams_is_sound(const GstCaps *caps)
{
    return is_kind(caps, "audio/");
}

/* Containers of sound alone, such as WAV, end here too. */
static gboolean on_continue(GstElement *decodebin, GstPad *pad, GstCaps *caps, gpointer for_clips)
{
    if (!is_kind(caps, "audio/"))
        return TRUE;
    const GstStructure *sound = gst_caps_get_structure(caps, 0);
    return for_clips && is_kind(caps, "audio/mpeg") && !gst_structure_has_field(sound, "framed") &&
           !gst_structure_has_field(sound, "parsed");
}

static int on_select(GstElement *decodebin, GstPad *pad, GstCaps *caps, GstElementFactory *factory,
                     gpointer unused)
{
    const gboolean decodes =
        gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER);
    return decodes && (is_packets(caps) || is_kind(caps, "audio/")) ? EXPOSE : TRY;
}

void streams_choose(GstElement *uridecodebin, gboolean for_clips)
{
    g_signal_connect(uridecodebin, "autoplug-continue", G_CALLBACK(on_continue),
                     GINT_TO_POINTER(for_clips));
    g_signal_connect(uridecodebin, "autoplug-select", G_CALLBACK(on_select), NULL);
}

static int skip_hardware(GstElement *decodebin, GstPad *pad, GstCaps *caps,
                         GstElementFactory *factory, gpointer unused)
{
    return gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_HARDWARE) ? SKIP
                                                                                        : TRY;
}

void streams_shun_hardware(GstElement *decodebin)
{
    g_signal_connect(decodebin, "autoplug-select", G_CALLBACK(skip_hardware), NULL);
}
