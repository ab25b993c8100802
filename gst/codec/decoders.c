/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/decoders.h"

#include "codec/coding.h"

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

/* Only the codecs whose standards fix every bit of the picture, so that the CPU gives the same. */
static const char *const gpu_codecs[] = {[GST_CM_CODEC_H264] = "h264",
                                         [GST_CM_CODEC_H265] = "h265",
                                         [GST_CM_CODEC_VP9] = "vp9",
                                         [GST_CM_CODEC_AV1] = "av1"};

/* nvcodec numbers its decoders in the order in which it finds GPUs that have one. */
static GstElementFactory *nth_gpu_decoder(const char *codec, int number)
{
    g_autofree char *name = number ? g_strdup_printf("nv%sdevice%ddec", codec, number)
                                   : g_strdup_printf("nv%sdec", codec);
    return gst_element_factory_find(name);
}

GstElementFactory *gst_cm_find_gpu_decoder(const GstCaps *caps, int device, CmError *error)
{
    const char *codec = gpu_codecs[gst_cm_codec_of(caps)];
    if (!codec) {
        cm_fail(error, CM_ERROR_FORMAT, "This codec is not decoded on the GPU.");
        return NULL;
    }
    for (int i = 0; i < MAX_GPUS; i++) {
        g_autoptr(GstElementFactory) factory = nth_gpu_decoder(codec, i);
        int its_device = -1;
        if (!factory)
            break;
        if (!inspect(factory, &its_device) || its_device != device)
            continue;
        if (gst_element_factory_can_sink_any_caps(factory, caps))
            return g_steal_pointer(&factory);
        cm_fail(error, CM_ERROR_FORMAT, "%s does not take this stream's profile or size.",
                GST_OBJECT_NAME(factory));
        return NULL;
    }
    cm_fail(error, CM_ERROR_UNAVAILABLE,
            "GPU %d has no nv%sdec, which needs GStreamer's nvcodec plugin and libnvcuvid.", device,
            codec);
    return NULL;
}

static gboolean is_software_for(GstElementFactory *factory, const GstCaps *caps, gboolean wholly)
{
    const char *klass = gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS);
    return !strstr(klass, "Hardware") && !strstr(klass, "Network") && !strstr(klass, "Adaptive") &&
           (wholly ? gst_element_factory_can_sink_all_caps(factory, caps)
                   : gst_element_factory_can_sink_any_caps(factory, caps)) &&
           !gst_element_factory_can_sink_all_caps(factory, GST_CAPS_ANY) &&
           !g_str_equal(GST_OBJECT_NAME(factory), "cudaparalleldec");
}

static GstElementFactory *find_best(GstElementFactoryListType kind, GstRank least,
                                    const GstCaps *caps, gboolean wholly)
{
    GList *all = g_list_sort(gst_element_factory_list_get_elements(kind, least),
                             gst_plugin_feature_rank_compare_func);
    GstElementFactory *found = NULL;
    int device = -1;
    for (const GList *link = all; link && !found; link = link->next)
        if (is_software_for(link->data, caps, wholly) &&
            (!(kind & GST_ELEMENT_FACTORY_TYPE_DECODER) || inspect(link->data, &device)))
            found = gst_object_ref(link->data);
    gst_plugin_feature_list_free(all);
    return found;
}

GstElementFactory *gst_cm_find_software_element(GstElementFactoryListType kind, GstRank least,
                                                const GstCaps *caps)
{
    return find_best(kind, least, caps, FALSE);
}

GstElementFactory *gst_cm_find_software_decoder(const GstCaps *caps)
{
    /* A decoder that needs a field which the caps lack is a last resort. */
    GstElementFactory *found =
        find_best(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_MARGINAL, caps, TRUE);
    return found ? found
                 : find_best(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_MARGINAL, caps, FALSE);
}

void gst_cm_prefer_gpu_decoders(void)
{
    for (gsize i = 0; i < G_N_ELEMENTS(gpu_codecs); i++) {
        g_autoptr(GstElementFactory) factory =
            gpu_codecs[i] ? nth_gpu_decoder(gpu_codecs[i], 0) : NULL;
        if (factory && gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory)) == GST_RANK_PRIMARY)
            gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(factory), GST_RANK_PRIMARY + 1);
    }
}

void gst_cm_prefer_parallel_decoding(void)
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

double gst_cm_seconds_to_decode(guint64 frames, guint64 pixels)
{
    return (double)frames * (SECONDS_A_FRAME + SECONDS_A_PIXEL * (double)pixels);
}

/* n decoders take seconds / n + n * SECONDS_A_DECODER. */
guint gst_cm_decoders_that_pay(guint64 frames, guint64 pixels)
{
    const double seconds = gst_cm_seconds_to_decode(frames, pixels);
    return seconds < LEAST_SECONDS ? 1 : (guint)MIN(sqrt(seconds / SECONDS_A_DECODER), G_MAXUINT8);
}
