/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/decoders.h"

#include <gst/video/video.h>
#include <math.h>
#include <string.h>

/* One engine of an H100, fitted to 768x576 and 1920x1080. */
#define SECONDS_A_FRAME 146e-6
#define SECONDS_A_PIXEL 0.62e-9

/* What one more decoder adds to a run, as the driver makes and destroys them partly in turn. */
#define SECONDS_A_DECODER 0.05

/* A second decoder is late by more than that share, so shorter work is left to one. */
#define LEAST_SECONDS 0.5

#define MAX_GPUS 64

static gboolean inspect(GstElementFactory *factory, int *device)
{
    g_autoptr(GstElement) element = gst_element_factory_create(factory, NULL);
    if (!element || !GST_IS_VIDEO_DECODER(gst_object_ref_sink(element)))
        return FALSE;
    const GParamSpec *spec =
        g_object_class_find_property(G_OBJECT_GET_CLASS(element), "cuda-device-id");
    *device = -1;
    if (spec && (spec->value_type == G_TYPE_UINT || spec->value_type == G_TYPE_INT))
        g_object_get(element, "cuda-device-id", device, NULL);
    return TRUE;
}

GstElementFactory *gst_cm_find_named_decoder(const char *name, int *device, CmError *error)
{
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
    if (factory && !g_str_equal(name, "cudaparalleldec") && inspect(factory, device))
        return g_steal_pointer(&factory);
    cm_fail(error, CM_ERROR_SETTING,
            "decoder is \"%s\", which is %s. Name a decoder such as nvh264dec or avdec_h264, or "
            "leave it unset.",
            name, factory ? "not a plain video decoder" : "not installed");
    return NULL;
}

/* nvcodec numbers its decoders in the order in which it finds GPUs that have one. */
GstElementFactory *gst_cm_find_gpu_decoder(const GstCaps *caps, int device, CmError *error)
{
    const char *codec =
        gst_structure_get_name(gst_caps_get_structure(caps, 0)) + strlen("video/x-");
    for (int i = 0; i < MAX_GPUS; i++) {
        g_autofree char *name =
            i ? g_strdup_printf("nv%sdevice%ddec", codec, i) : g_strdup_printf("nv%sdec", codec);
        g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
        int its_device = -1;
        if (!factory)
            break;
        if (!inspect(factory, &its_device) || its_device != device)
            continue;
        if (gst_element_factory_can_sink_any_caps(factory, caps))
            return g_steal_pointer(&factory);
        cm_fail(error, CM_ERROR_FORMAT, "%s does not take this stream's profile or size.", name);
        return NULL;
    }
    cm_fail(error, CM_ERROR_UNAVAILABLE,
            "GPU %d has no nv%sdec, which needs GStreamer's nvcodec plugin and libnvcuvid.", device,
            codec);
    return NULL;
}

GstElementFactory *gst_cm_find_software_decoder(const GstCaps *caps)
{
    GList *all = gst_element_factory_list_get_elements(
        GST_ELEMENT_FACTORY_TYPE_DECODER | GST_ELEMENT_FACTORY_TYPE_MEDIA_VIDEO, GST_RANK_MARGINAL);
    all = g_list_sort(all, gst_plugin_feature_rank_compare_func);
    GstElementFactory *found = NULL;
    int device = -1;
    for (const GList *link = all; link && !found; link = link->next)
        if (!gst_element_factory_list_is_type(link->data, GST_ELEMENT_FACTORY_TYPE_HARDWARE) &&
            gst_element_factory_can_sink_any_caps(link->data, caps) && inspect(link->data, &device))
            found = gst_object_ref(link->data);
    gst_plugin_feature_list_free(all);
    return found;
}

/* n decoders take seconds / n + n * SECONDS_A_DECODER. */
guint gst_cm_decoders_that_pay(guint64 frames, guint64 pixels)
{
    const double seconds = (double)frames * (SECONDS_A_FRAME + SECONDS_A_PIXEL * (double)pixels);
    return seconds < LEAST_SECONDS ? 1 : (guint)MIN(sqrt(seconds / SECONDS_A_DECODER), G_MAXUINT8);
}
