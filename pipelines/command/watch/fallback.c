/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The driver makes only so many decoders. One that it refuses takes the refusal for a damaged
 * packet: it says nothing, and asks again with each further one, which holds up all other cameras.
 *
 * So the first key frame of each format is a trial, in which any error counts. It may just be
 * damaged, so a packet after it has to fail too. Then decodebin starts again with software, and
 * gets both once more. */
#include "command/command.h"
#include "command/watch/attempt.h"
#include "command/watch/streams.h"

#include <gst/video/gstvideodecoder.h>

typedef struct {
    Attempt *attempt;
    GstBin *decodebin;
    GstBus *filter; /* the bus of a decoder on trial */
    GstBuffer *key; /* that has failed, or NULL */
    gboolean is_due, is_on_trial, is_on_gpu, has_failed, is_in_software;
} Fallback;

/* cudaparalleldec has trials of its own. */
static gboolean is_gpu_decoder(GstElement *element)
{
    GstPluginFeature *factory = GST_PLUGIN_FEATURE(gst_element_get_factory(element));
    return GST_IS_VIDEO_DECODER(element) && factory &&
           g_strcmp0(gst_plugin_feature_get_plugin_name(factory), "nvcodec") == 0;
}

/* A bin that has seen an error would never finish its way to PLAYING. */
static GstBusSyncReply hold_back_errors(GstBus *bus, GstMessage *message, gpointer data)
{
    Fallback *self = data;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
        self->has_failed = TRUE;
        gst_message_unref(message);
    } else {
        gst_bus_post(self->decodebin->child_bus, message);
    }
    return GST_BUS_DROP;
}

static void prepare(GstBin *decodebin, GstElement *element, Fallback *self)
{
    if (!is_gpu_decoder(element))
        return;
    self->is_on_gpu = TRUE;
    gst_element_set_bus(element, self->is_on_trial ? self->filter : decodebin->child_bus);
    gst_video_decoder_set_max_errors(GST_VIDEO_DECODER(element), self->is_on_trial ? 0 : -1);
}

static void visit(const GValue *element, gpointer data)
{
    Fallback *self = data;
    prepare(self->decodebin, g_value_get_object(element), self);
}

static void set_on_trial(Fallback *self, gboolean is_on_trial)
{
    self->is_on_trial = is_on_trial;
    self->is_on_gpu = FALSE;
    g_autoptr(GstIterator) elements = gst_bin_iterate_elements(self->decodebin);
    gst_iterator_foreach(elements, visit, self);
}

/* Whether the GPU's decoder fails on the packet. If not, `*flow` is the answer to it. */
static gboolean fails(Fallback *self, GstBuffer *packet, GstFlowReturn *flow)
{
    const gint64 last_frame = self->attempt->last_frame;
    self->has_failed = FALSE;
    set_on_trial(self, TRUE);
    *flow = gst_pad_chain(GST_ELEMENT(self->decodebin)->sinkpads->data, gst_buffer_ref(packet));
    set_on_trial(self, FALSE);
    /* The decoders for JPEG and MPEG post no error. After a frame it would be the detector's. */
    return self->has_failed ||
           (self->is_on_gpu && *flow == GST_FLOW_ERROR && self->attempt->last_frame == last_frame);
}

/* Sends the key frame once more. A new link has the pad send its caps and segment again. */
static GstFlowReturn go_to_software(Fallback *self, GstPad *pad)
{
    Camera *camera = self->attempt->camera;
    GstElement *decodebin = GST_ELEMENT(self->decodebin);
    GstPad *sink = decodebin->sinkpads->data;
    if (!atomic_exchange(&camera->told_of_software, TRUE))
        complain("%s: The GPU refuses to decode its video, so the CPU does. If the video is not "
                 "damaged, give the GPU fewer streams or free its memory.",
                 camera->name);
    gst_pad_unlink(pad, sink);
    gst_element_set_state(decodebin, GST_STATE_NULL);
    streams_shun_hardware(decodebin);
    gst_element_sync_state_with_parent(decodebin);
    gst_pad_link(pad, sink);
    self->is_in_software = TRUE;
    return gst_pad_push(pad, g_steal_pointer(&self->key));
}

/* On the sink pad, so that a key frame with no packet after it can still go ahead of the event. */
static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Fallback *self = data;
    const GstEventType type = GST_EVENT_TYPE(info->data);
    if (self->key && (type == GST_EVENT_CAPS || type == GST_EVENT_EOS))
        go_to_software(self, GST_PAD_PARENT(pad)->srcpads->data);
    self->is_due |= type == GST_EVENT_CAPS;
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn on_packet(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Fallback *self = data;
    GstBuffer *packet = info->data;
    if (self->is_in_software)
        return GST_PAD_PROBE_OK;
    if (!self->key && (!self->is_due || GST_BUFFER_FLAG_IS_SET(packet, GST_BUFFER_FLAG_DELTA_UNIT)))
        return GST_PAD_PROBE_OK;
    self->is_due = FALSE;

    GstFlowReturn flow = GST_FLOW_OK;
    if (!fails(self, packet, &flow)) {
        gst_clear_buffer(&self->key);
    } else if (!self->key) {
        self->key = gst_buffer_ref(packet);
        flow = GST_FLOW_OK;
    } else {
        flow = go_to_software(self, pad);
        if (flow == GST_FLOW_OK)
            flow = gst_pad_push(pad, gst_buffer_ref(packet));
    }
    gst_buffer_unref(packet);
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = flow;
    return GST_PAD_PROBE_HANDLED;
}

static void fallback_free(gpointer data, GClosure *closure)
{
    Fallback *self = data;
    gst_clear_buffer(&self->key);
    gst_object_unref(self->filter);
    g_free(self);
}

GstElement *fallback_new(Attempt *attempt, GstElement *decodebin)
{
    Fallback *self = g_new(Fallback, 1);
    *self =
        (Fallback){attempt, GST_BIN(decodebin),
                   gst_object_ref_sink(g_object_new(GST_TYPE_BUS, "enable-async", FALSE, NULL))};
    gst_bus_set_sync_handler(self->filter, hold_back_errors, self, NULL);
    g_signal_connect_data(decodebin, "element-added", G_CALLBACK(prepare), self, fallback_free, 0);
    GstElement *element = gst_element_factory_make("identity", NULL);
    gst_pad_add_probe(element->sinkpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self,
                      NULL);
    gst_pad_add_probe(element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_packet, self, NULL);
    return element;
}
