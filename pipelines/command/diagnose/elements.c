/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/elements.h"

#include "app/app.h"

#include <cudamotion/tensor.h>
#include <gst/base/gstbasesink.h>
#include <gst/base/gstbasesrc.h>

#define CUDA_CONTEXT "gst.cuda.context"
#define DEVICE_ID "cuda-device-id"

static void collect_one(const GValue *item, gpointer objects)
{
    g_ptr_array_add(objects, g_value_dup_object(item));
}

/* Frees the iterator. */
static GPtrArray *collect(GstIterator *iterator)
{
    GPtrArray *objects = g_ptr_array_new_with_free_func(gst_object_unref);
    while (gst_iterator_foreach(iterator, collect_one, objects) == GST_ITERATOR_RESYNC) {
        g_ptr_array_set_size(objects, 0);
        gst_iterator_resync(iterator);
    }
    gst_iterator_free(iterator);
    return objects;
}

GPtrArray *descendants_of(GstBin *bin)
{
    return collect(gst_bin_iterate_recurse(bin));
}

static gboolean is_tensor_sink(gpointer object)
{
    return is_made_by(object, "cudatensorsink");
}

static gboolean belongs_to_tensor_sink(gpointer object)
{
    g_autoptr(GstObject) parent = gst_object_get_parent(object);
    return parent && is_tensor_sink(parent);
}

gboolean acts_by_itself(GstElement *element)
{
    return is_tensor_sink(element) || !(GST_IS_BIN(element) || belongs_to_tensor_sink(element));
}

static GstElement *consumer_of(GstPad *pad)
{
    g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
    while (peer && GST_IS_PROXY_PAD(peer) && !belongs_to_tensor_sink(peer)) {
        g_autoptr(GstPad) other_side = GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer)));
        gst_object_unref(peer);
        peer = other_side ? gst_pad_get_peer(other_side) : NULL;
    }
    return peer ? gst_pad_get_parent_element(peer) : NULL;
}

GPtrArray *consumers_of(GstElement *element)
{
    g_autoptr(GPtrArray) pads = collect(gst_element_iterate_src_pads(element));
    GPtrArray *consumers = g_ptr_array_new_with_free_func(gst_object_unref);
    for (guint i = 0; i < pads->len; i++) {
        g_autoptr(GstElement) consumer = consumer_of(pads->pdata[i]);
        if (consumer && !g_ptr_array_find(consumers, consumer, NULL))
            g_ptr_array_add(consumers, g_steal_pointer(&consumer));
    }
    return consumers;
}

gboolean is_caps_filter(GstElement *element)
{
    return is_made_by(element, "capsfilter");
}

gboolean is_live_source(GstElement *element)
{
    return GST_IS_BASE_SRC(element) && gst_base_src_is_live(GST_BASE_SRC(element));
}

gboolean is_synchronized_sink(GstElement *element)
{
    gboolean sync = FALSE;
    if (GST_IS_BASE_SINK(element) || is_tensor_sink(element))
        g_object_get(element, "sync", &sync, NULL);
    return sync;
}

static const GParamSpec *property_of(GstElement *element, const char *name)
{
    return g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
}

gboolean times_its_waits(GstElement *element)
{
    GstPluginFeature *factory = GST_PLUGIN_FEATURE(gst_element_get_factory(element));
    return factory && g_strcmp0(gst_plugin_feature_get_plugin_name(factory), "cudamotion") == 0 &&
           property_of(element, "measure-gpu-time");
}

gboolean has_cuda_back_end(GstElement *element)
{
    g_autofree char *backend = active_backend_of(element);
    return g_strcmp0(backend, "cuda") == 0;
}

double input_frame_rate(GstElement *element)
{
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");
    g_autoptr(GstCaps) caps = pad ? gst_pad_get_current_caps(pad) : NULL;
    int frames = 0, seconds = 0;
    if (!caps ||
        !gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames,
                                    &seconds) ||
        seconds == 0)
        return 0;
    return (double)frames / seconds;
}

/* An element that follows its neighbours answers with the context that it holds. */
static int device_of_context(GstElement *element)
{
    g_autoptr(GPtrArray) pads = collect(gst_element_iterate_pads(element));
    for (guint i = 0; i < pads->len; i++) {
        g_autoptr(GstQuery) query = gst_query_new_context(CUDA_CONTEXT);
        GstContext *context = NULL;
        if (gst_pad_query(pads->pdata[i], query))
            gst_query_parse_context(query, &context);
        guint device = 0;
        if (context &&
            gst_structure_get_uint(gst_context_get_structure(context), DEVICE_ID, &device))
            return (int)device;
    }
    return -1;
}

int cuda_device_of(GstElement *element)
{
    const GParamSpec *spec = property_of(element, DEVICE_ID);
    if (!spec || (spec->value_type != G_TYPE_INT && spec->value_type != G_TYPE_UINT) ||
        (times_its_waits(element) && !has_cuda_back_end(element)))
        return -1;
    int device = -1;
    g_object_get(element, DEVICE_ID, &device, NULL);
    return device >= 0 ? device : device_of_context(element);
}

static void on_new_tensor(GstElement *sink, gpointer unused)
{
    CudaMotionTensor *tensor = NULL;
    CudaMotionPull result = CUDAMOTION_PULL_ERROR;
    g_signal_emit_by_name(sink, "pull-tensor", (GstClockTime)0, &tensor, &result);
    if (result == CUDAMOTION_PULL_OK)
        cudamotion_tensor_release(tensor);
}

void drop_tensors_of(GstElement *element)
{
    if (is_tensor_sink(element))
        g_signal_connect(element, "new-tensor", G_CALLBACK(on_new_tensor), NULL);
}
