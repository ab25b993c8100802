/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The driver makes only so many decoders. One that it refuses takes the refusal for a damaged
 * packet: it says nothing, and asks again with each further one, which holds up all other cameras.
 *
 * So the first key frame of each format is a trial, in which any error counts. If that fails,
 * decodebin starts again with software, and gets the key frame once more. */
#include "command/command.h"
#include "command/watch/attempt.h"
#include "command/watch/streams.h"

#include <gst/video/gstvideodecoder.h>

/* cudaparalleldec reports a refusal itself. */
static gboolean is_gpu_decoder(gpointer object)
{
    GstElementFactory *factory =
        GST_IS_VIDEO_DECODER(object) ? gst_element_get_factory(object) : NULL;
    return factory && g_strcmp0(gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)),
                                "nvcodec") == 0;
}

static void set_patience(GstElement *decodebin, GstElement *element, Fallback *self)
{
    if (!is_gpu_decoder(element))
        return;
    self->is_on_gpu = TRUE;
    gst_video_decoder_set_max_errors(GST_VIDEO_DECODER(element), self->is_on_trial ? 0 : -1);
}

static void visit(const GValue *element, gpointer self)
{
    set_patience(NULL, g_value_get_object(element), self);
}

static void set_on_trial(Fallback *self, gboolean is_on_trial)
{
    self->is_on_trial = is_on_trial;
    self->is_on_gpu = FALSE;
    g_autoptr(GstIterator) elements = gst_bin_iterate_elements(GST_BIN(self->decodebin));
    gst_iterator_foreach(elements, visit, self);
}

gboolean fallback_takes(Fallback *self, GstMessage *error)
{
    if (!self->is_on_trial || !is_gpu_decoder(GST_MESSAGE_SRC(error)))
        return FALSE;
    self->has_failed = TRUE;
    return TRUE;
}

/* A new link has the pad send its caps and segment again. */
static void go_to_software(Attempt *attempt, GstPad *pad, GstPad *sink)
{
    GstElement *decodebin = attempt->fallback.decodebin;
    if (!atomic_exchange(&attempt->camera->told_of_software, TRUE))
        complain("%s: The GPU refuses to decode its video, so the CPU does. A GPU holds only so "
                 "many decoders: give it fewer streams, or free its memory.",
                 attempt->camera->name);
    gst_pad_unlink(pad, sink);
    gst_element_set_state(decodebin, GST_STATE_NULL);
    streams_shun_hardware(decodebin);
    gst_element_sync_state_with_parent(decodebin);
    gst_pad_link(pad, sink);
}

static GstPadProbeReturn on_data(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Attempt *attempt = data;
    Fallback *self = &attempt->fallback;
    if (GST_IS_EVENT(info->data)) {
        self->is_due |= GST_EVENT_TYPE(info->data) == GST_EVENT_CAPS;
        return GST_PAD_PROBE_OK;
    }
    if (!self->is_due || GST_BUFFER_FLAG_IS_SET(info->data, GST_BUFFER_FLAG_DELTA_UNIT))
        return GST_PAD_PROBE_OK;
    self->is_due = FALSE;

    GstPad *sink = self->decodebin->sinkpads->data;
    const gint64 last_frame = attempt->last_frame;
    set_on_trial(self, TRUE);
    const GstFlowReturn flow = gst_pad_chain(sink, gst_buffer_ref(info->data));
    set_on_trial(self, FALSE);
    /* The decoders for JPEG and MPEG post no error. After a frame it would be the detector's. */
    if (self->has_failed ||
        (self->is_on_gpu && flow == GST_FLOW_ERROR && attempt->last_frame == last_frame)) {
        go_to_software(attempt, pad, sink);
        return GST_PAD_PROBE_REMOVE;
    }
    gst_buffer_unref(info->data);
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = flow;
    return GST_PAD_PROBE_HANDLED;
}

GstElement *fallback_new(Attempt *attempt, GstElement *decodebin)
{
    GstElement *element = gst_element_factory_make("identity", NULL);
    attempt->fallback.decodebin = decodebin;
    g_signal_connect(decodebin, "element-added", G_CALLBACK(set_patience), &attempt->fallback);
    gst_pad_add_probe(element->srcpads->data,
                      GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_data,
                      attempt, NULL);
    return element;
}
