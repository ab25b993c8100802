/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/output.h"

#include "common/padformat.h"

static guint64 number_of(GstVideoCodecFrame *frame)
{
    return *(guint64 *)gst_video_codec_frame_get_user_data(frame);
}

void gst_cm_output_clear(GstCmOutput *self)
{
    g_queue_clear_full(&self->pending, (GDestroyNotify)gst_video_codec_frame_unref);
    gst_clear_caps(&self->caps);
}

void gst_cm_output_expect(GstCmOutput *self, GstVideoCodecFrame *frame, guint64 number)
{
    gst_video_codec_frame_set_user_data(frame, g_memdup2(&number, sizeof number), g_free);
    g_queue_push_tail(&self->pending, frame);
}

void gst_cm_output_forget(GstCmOutput *self)
{
    GST_VIDEO_DECODER_STREAM_LOCK(self->element);
    for (GstVideoCodecFrame *frame; (frame = g_queue_pop_head(&self->pending));)
        gst_video_decoder_release_frame(self->element, frame);
    GST_VIDEO_DECODER_STREAM_UNLOCK(self->element);
}

static gboolean contains(const GArray *numbers, guint64 number)
{
    for (guint i = numbers->len; i > 0; i--)
        if (g_array_index(numbers, guint64, i - 1) == number)
            return TRUE;
    return FALSE;
}

/* Finds the frame's unit, and gives up those that the decoder has dropped. If the decoder lost the
 * number, the frame goes with the first unit that it no longer holds. */
static GstVideoCodecFrame *settle(GstCmOutput *self, const GstCmFrame *decoded)
{
    GstVideoCodecFrame *found = NULL;
    for (GList *link = self->pending.head, *next; link; link = next) {
        GstVideoCodecFrame *frame = link->data;
        const guint64 number = number_of(frame);
        next = link->next;
        if (number != decoded->number && contains(decoded->pending, number))
            continue;
        g_queue_delete_link(&self->pending, link);
        if (!found && (number == decoded->number || decoded->number == 0))
            found = frame;
        else
            gst_video_decoder_release_frame(self->element, frame);
    }
    return found;
}

static gboolean negotiate(GstCmOutput *self)
{
    GstVideoInfo info;
    if (!gst_video_info_from_caps(&info, self->caps))
        return FALSE;
    GstCaps *caps = gst_caps_copy(self->caps);
    self->downloading =
        gst_caps_features_contains(gst_caps_get_features(caps, 0), GST_CM_CUDA_FEATURE) &&
        !gst_pad_peer_query_accept_caps(self->element->srcpad, caps);
    if (self->downloading)
        gst_caps_set_features(caps, 0, NULL);

    GstVideoCodecState *state = gst_video_decoder_set_output_state(
        self->element, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height, NULL);
    if (!state) {
        gst_caps_unref(caps);
        return FALSE;
    }
    state->info = info;
    state->caps = caps;
    gst_video_codec_state_unref(state);
    return gst_video_decoder_negotiate(self->element);
}

static GstFlowReturn follow_caps(GstCmOutput *self, GstCaps *caps)
{
    GstPad *pad = self->element->srcpad;
    const gboolean same = self->caps && (caps == self->caps || gst_caps_is_equal(caps, self->caps));
    gst_caps_replace(&self->caps, caps);
    gboolean agreed = same || negotiate(self);
    /* decodebin links downstream only once it has seen caps. */
    if (gst_pad_needs_reconfigure(pad))
        agreed = negotiate(self);
    if (agreed)
        return GST_FLOW_OK;
    gst_clear_caps(&self->caps);
    return GST_PAD_IS_FLUSHING(pad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
}

static gboolean copy_meta(GstBuffer *from, GstMeta **meta, gpointer to)
{
    const GstMetaInfo *info = (*meta)->info;
    GstMetaTransformCopy whole = {FALSE, 0, -1};
    if (info->api != GST_VIDEO_META_API_TYPE && info->transform_func)
        info->transform_func(to, *meta, from, g_quark_from_static_string("gst-copy"), &whole);
    return TRUE;
}

/* Only for frames that were already waiting: the decoders follow downstream's change of mind. */
static GstBuffer *download(GstBuffer *buffer, const GstCaps *caps)
{
    GstVideoInfo info;
    GstVideoFrame from, to;
    if (!gst_video_info_from_caps(&info, caps) ||
        !gst_video_frame_map(&from, &info, buffer, GST_MAP_READ))
        return NULL;
    GstBuffer *copy = gst_buffer_new_allocate(NULL, info.size, NULL);
    gboolean copied = gst_video_frame_map(&to, &info, copy, GST_MAP_WRITE);
    if (copied) {
        copied = gst_video_frame_copy(&to, &from);
        gst_video_frame_unmap(&to);
    }
    gst_video_frame_unmap(&from);
    gst_buffer_copy_into(copy, buffer, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    gst_buffer_foreach_meta(buffer, copy_meta, copy);
    if (!copied)
        gst_clear_buffer(&copy);
    return copy;
}

static GstFlowReturn fill(GstCmOutput *self, GstVideoCodecFrame *frame, GstCmFrame *decoded)
{
    GstBuffer *buffer = self->downloading ? download(decoded->buffer, decoded->caps)
                                          : g_steal_pointer(&decoded->buffer);
    if (!buffer) {
        GST_ELEMENT_ERROR(self->element, RESOURCE, FAILED,
                          ("A frame could not be copied from the GPU. Check it with nvidia-smi."),
                          (NULL));
        return GST_FLOW_ERROR;
    }
    /* A decoder may have joined two fields. */
    frame->duration = GST_BUFFER_DURATION(buffer);
    frame->output_buffer = buffer;
    return GST_FLOW_OK;
}

GstFlowReturn gst_cm_output_deliver(GstCmOutput *self, GstCmFrame *decoded)
{
    GST_VIDEO_DECODER_STREAM_LOCK(self->element);
    GstFlowReturn flow = follow_caps(self, decoded->caps);
    GstVideoCodecFrame *frame = decoded->buffer ? settle(self, decoded) : NULL;
    if (frame && flow == GST_FLOW_OK)
        flow = fill(self, frame, decoded);
    GST_VIDEO_DECODER_STREAM_UNLOCK(self->element);

    if (frame && flow == GST_FLOW_OK) {
        flow = gst_video_decoder_finish_frame(self->element, frame);
    } else if (frame) {
        gst_video_decoder_release_frame(self->element, frame);
    } else if (decoded->buffer && flow == GST_FLOW_OK) {
        /* A second frame from one unit, which keeps the time that its decoder gave it. */
        flow = gst_pad_push(self->element->srcpad, g_steal_pointer(&decoded->buffer));
    }
    gst_cm_frame_clear(decoded);
    return flow;
}
