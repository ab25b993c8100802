/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/decoder.h"

#include "codec/libav.h"
#include "common/log.h"
#include "gpu/context.h"

#if HAVE_CUDA
#include "gpu/streams.h"
#endif

struct GstCmDecoder {
    GstCmDecoderSetup setup;
    GstElement *element;
    GstPad *feed, *collect;
    GstMiniObject *lane;
    GstCaps *label; /* of the metadata that takes a unit's number through the decoder */
    GstCaps *output_caps;
    gboolean stepwise;   /* it is libav, and has no frame threads */
    gboolean has_output; /* since it was made, drained or flushed */
    _Atomic(char *) problem;

    /* What the decoder has been told. */
    GstCaps *input_caps;
    gboolean in_segment;
    GstSegmentFlags flags;
    guint64 sets_version;
    guint reconfigurations;
};

void gst_cm_unit_clear(GstCmUnit *unit)
{
    gst_clear_buffer(&unit->buffer);
    gst_clear_buffer(&unit->sets);
    gst_clear_caps(&unit->caps);
    gst_clear_object(&unit->factory);
}

void gst_cm_frame_clear(GstCmFrame *frame)
{
    gst_clear_buffer(&frame->buffer);
    gst_clear_caps(&frame->caps);
    g_clear_pointer(&frame->pending, g_array_unref);
}

static GArray *list_pending(GstCmDecoder *self)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(guint64));
    GList *frames = gst_video_decoder_get_frames(GST_VIDEO_DECODER(self->element));
    for (const GList *link = frames; link; link = link->next) {
        GstBuffer *input = ((GstVideoCodecFrame *)link->data)->input_buffer;
        const GstReferenceTimestampMeta *meta =
            input ? gst_buffer_get_reference_timestamp_meta(input, self->label) : NULL;
        if (meta)
            g_array_append_val(numbers, meta->timestamp);
    }
    g_list_free_full(frames, (GDestroyNotify)gst_video_codec_frame_unref);
    return numbers;
}

static GstFlowReturn on_frame(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    GstCmDecoder *self = gst_pad_get_element_private(pad);
    if (!self->output_caps) {
        gst_buffer_unref(buffer);
        return GST_FLOW_NOT_NEGOTIATED;
    }
    GstCmFrame frame = {.buffer = gst_buffer_make_writable(buffer),
                        .caps = gst_caps_ref(self->output_caps),
                        .pending = list_pending(self)};
    /* A piece's first frame is not the stream's. A later flag marks damage, and stays. */
    if (!self->has_output)
        GST_BUFFER_FLAG_UNSET(frame.buffer, GST_BUFFER_FLAG_DISCONT);
    self->has_output = TRUE;
    GstReferenceTimestampMeta *meta =
        gst_buffer_get_reference_timestamp_meta(frame.buffer, self->label);
    if (meta) {
        frame.number = meta->timestamp;
        gst_buffer_remove_meta(frame.buffer, &meta->parent);
    }
    return self->setup.collect(self->setup.data, &frame);
}

static gboolean on_output_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    GstCmDecoder *self = gst_pad_get_element_private(pad);
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
        GstCaps *caps = NULL;
        gst_event_parse_caps(event, &caps);
        gst_caps_replace(&self->output_caps, caps);
        /* Downstream needs them before the allocation query. A refusal shows at the next frame. */
        if (!self->setup.waiting_frames)
            self->setup.collect(self->setup.data, &(GstCmFrame){.caps = gst_caps_ref(caps)});
    }
    gst_event_unref(event);
    return TRUE;
}

static gboolean drop_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    gst_event_unref(event);
    return TRUE;
}

static gboolean answer_caps(GstPad *source, GstQuery *query)
{
    GstCaps *filter = NULL;
    gst_query_parse_caps(query, &filter);
    g_autoptr(GstCaps) ours = gst_pad_get_pad_template_caps(source);
    g_autoptr(GstCaps) possible =
        filter ? gst_caps_intersect_full(filter, ours, GST_CAPS_INTERSECT_FIRST)
               : gst_caps_ref(ours);
    g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(source, possible);
    gst_query_set_caps_result(query, allowed);
    return TRUE;
}

static gboolean offer_pool(GstCmDecoder *self, GstQuery *query)
{
    GstCaps *caps = NULL;
    gst_query_parse_allocation(query, &caps, NULL);
    g_autoptr(GstBufferPool) pool =
        caps ? gst_cm_waiting_frames_new_pool(self->setup.waiting_frames, caps, &self->lane) : NULL;
    if (!pool)
        return FALSE;
    g_autoptr(GstStructure) config = gst_buffer_pool_get_config(pool);
    guint size = 0;
    gst_buffer_pool_config_get_params(config, NULL, &size, NULL, NULL);
    gst_query_add_allocation_pool(query, pool, size, 0, 0);
    return TRUE;
}

static gboolean on_query(GstPad *pad, GstObject *parent, GstQuery *query)
{
    GstCmDecoder *self = gst_pad_get_element_private(pad);
    GstCmOwner *owner = self->setup.owner;
    GstPad *outer = pad == self->feed ? owner->element->sinkpad : owner->element->srcpad;
    switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_CONTEXT:
        return gst_cm_context_answer(GST_ELEMENT(owner->element), query, owner->context) ||
               gst_pad_peer_query(outer, query);
    case GST_QUERY_CAPS:
        return pad == self->collect ? answer_caps(outer, query)
                                    : gst_pad_query_default(pad, parent, query);
    case GST_QUERY_ACCEPT_CAPS:
        gst_query_set_accept_caps_result(query, TRUE);
        return TRUE;
    case GST_QUERY_ALLOCATION:
        return self->setup.waiting_frames ? offer_pool(self, query)
                                          : gst_pad_peer_query(outer, query);
    default:
        return !self->setup.waiting_frames && gst_pad_peer_query(outer, query);
    }
}

static void keep_problem(GstCmDecoder *self, const char *text)
{
    char *none = NULL, *copy = g_strdup(text);
    if (!atomic_compare_exchange_strong(&self->problem, &none, copy))
        g_free(copy);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data)
{
    GstCmDecoder *self = data;
    GstVideoDecoder *owner = self->setup.owner->element;
    g_autoptr(GError) error = NULL;
    g_autofree char *details = NULL;
    GstMessage *ours = NULL;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
        gst_message_parse_error(message, &error, &details);
        keep_problem(self, error->message);
        if (!self->setup.waiting_frames)
            ours = gst_message_new_error(GST_OBJECT(owner), error, details);
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
        gst_message_parse_warning(message, &error, &details);
        ours = gst_message_new_warning(GST_OBJECT(owner), error, details);
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_LATENCY && !self->setup.waiting_frames) {
        GstClockTime least = 0, most = 0;
        gst_video_decoder_get_latency(GST_VIDEO_DECODER(self->element), &least, &most);
        gst_video_decoder_set_latency(owner, least, most);
    }
    if (ours)
        gst_element_post_message(GST_ELEMENT(owner), ours);
    gst_message_unref(message);
    return GST_BUS_DROP;
}

static GstPad *new_pad(GstCmDecoder *self, const char *name, GstPadDirection direction,
                       GstPadEventFunction on_event)
{
    GstPad *pad = gst_object_ref_sink(gst_pad_new(name, direction));
    gst_pad_set_element_private(pad, self);
    gst_pad_set_event_function(pad, on_event);
    gst_pad_set_query_function(pad, on_query);
    if (direction == GST_PAD_SINK)
        gst_pad_set_chain_function(pad, on_frame);
    gst_pad_set_active(pad, TRUE);
    return pad;
}

static gboolean open_element(GstCmDecoder *self, const GstCmUnit *unit)
{
    GstElement *element = gst_element_factory_create(unit->factory, NULL);
    if (!element)
        return FALSE;
    self->element = gst_object_ref_sink(element);
    if (!GST_IS_VIDEO_DECODER(element))
        return FALSE;
    /* The pieces are the threads. With its own, libav loses frames whose references are missing. */
    if (self->setup.waiting_frames &&
        g_object_class_find_property(G_OBJECT_GET_CLASS(element), "max-threads"))
        gst_util_set_object_arg(G_OBJECT(element), "max-threads", "1");
    self->stepwise = gst_cm_is_libav(element) && (self->setup.waiting_frames || unit->starts_open);
    if (self->stepwise)
        gst_cm_libav_go_stepwise(element);
    gst_video_decoder_set_max_errors(GST_VIDEO_DECODER(element),
                                     gst_video_decoder_get_max_errors(self->setup.owner->element));
    g_autoptr(GstBus) bus = gst_bus_new();
    gst_bus_set_sync_handler(bus, on_message, self, NULL);
    gst_element_set_bus(element, bus);

    self->feed = new_pad(self, "feed", GST_PAD_SRC, drop_event);
    self->collect = new_pad(self, "collect", GST_PAD_SINK, on_output_event);
    const GstVideoDecoder *decoder = GST_VIDEO_DECODER(element);
    gst_pad_link_full(self->feed, decoder->sinkpad, GST_PAD_LINK_CHECK_NOTHING);
    gst_pad_link_full(decoder->srcpad, self->collect, GST_PAD_LINK_CHECK_NOTHING);
    self->reconfigurations = self->setup.owner->reconfigurations;
    return gst_element_set_state(element, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE &&
           gst_pad_push_event(self->feed, gst_event_new_stream_start("piece"));
}

static void finish_copies(GstCmDecoder *self)
{
#if HAVE_CUDA
    CmError error;
    if (self->lane && !gst_cm_stream_finish((GstCudaStream *)self->lane, &error))
        keep_problem(self, error.text);
#endif
}

static void close_element(GstCmDecoder *self)
{
    finish_copies(self);
    if (self->element) {
        gst_element_set_state(self->element, GST_STATE_NULL);
        gst_element_set_bus(self->element, NULL);
    }
    gst_clear_object(&self->element);
    gst_clear_object(&self->feed);
    gst_clear_object(&self->collect);
    gst_clear_caps(&self->input_caps);
    gst_clear_caps(&self->output_caps);
    self->in_segment = self->has_output = FALSE;
}

GstCmDecoder *gst_cm_decoder_new(const GstCmDecoderSetup *setup)
{
    GstCmDecoder *self = g_new0(GstCmDecoder, 1);
    self->setup = *setup;
    self->label = gst_caps_new_empty_simple("timestamp/x-cudaparalleldec-unit");
    return self;
}

char *gst_cm_decoder_discard(GstCmDecoder *self)
{
    close_element(self);
    return atomic_exchange(&self->problem, NULL);
}

void gst_cm_decoder_free(GstCmDecoder *self)
{
    g_free(gst_cm_decoder_discard(self));
    gst_clear_mini_object(&self->lane);
    gst_caps_unref(self->label);
    g_free(self);
}

static gboolean differ_in_size(const GstCaps *a, const GstCaps *b)
{
    int sizes[2][2] = {{0}};
    for (int i = 0; i < 2; i++)
        gst_structure_get(gst_caps_get_structure(i ? a : b, 0), "width", G_TYPE_INT, &sizes[i][0],
                          "height", G_TYPE_INT, &sizes[i][1], NULL);
    return sizes[0][0] != sizes[1][0] || sizes[0][1] != sizes[1][1];
}

static GstFlowReturn prepare(GstCmDecoder *self, const GstCmUnit *unit, GstSegmentFlags flags)
{
    if (self->element &&
        (gst_element_get_factory(self->element) != unit->factory ||
         (unit->starts_open && !self->stepwise && gst_cm_is_libav(self->element)))) {
        gst_cm_decoder_drain(self);
        close_element(self);
    }
    if (!self->element && !open_element(self, unit)) {
        keep_problem(self, "The decoder does not start.");
        close_element(self);
        return GST_FLOW_NOT_NEGOTIATED;
    }
    if (self->input_caps != unit->caps) {
        if (self->lane && self->input_caps && differ_in_size(self->input_caps, unit->caps)) {
            const gboolean goes_on = self->has_output;
            gst_cm_decoder_drain(self);
            finish_copies(self);
            self->has_output = goes_on;
        }
        gst_caps_replace(&self->input_caps, unit->caps);
        gst_pad_push_event(self->feed, gst_event_new_caps(unit->caps));
        self->sets_version = 0;
    }
    if (!self->in_segment || flags != self->flags) {
        GstSegment segment;
        gst_segment_init(&segment, GST_FORMAT_TIME);
        segment.flags = self->flags = flags;
        gst_pad_push_event(self->feed, gst_event_new_segment(&segment));
        self->in_segment = TRUE;
    }
    const guint reconfigurations = self->setup.owner->reconfigurations;
    if (self->reconfigurations != reconfigurations)
        gst_pad_mark_reconfigure(GST_VIDEO_DECODER_SRC_PAD(self->element));
    self->reconfigurations = reconfigurations;
    return GST_FLOW_OK;
}

GstFlowReturn gst_cm_decoder_feed(GstCmDecoder *self, const GstCmUnit *unit, GstSegmentFlags flags)
{
    const GstFlowReturn prepared = prepare(self, unit, flags);
    if (prepared != GST_FLOW_OK)
        return prepared;
    GstBuffer *buffer = gst_buffer_copy(unit->buffer);
    if (unit->sets && self->sets_version != unit->sets_version && gst_buffer_n_memory(unit->sets))
        gst_buffer_prepend_memory(buffer, gst_buffer_get_all_memory(unit->sets));
    self->sets_version = unit->sets_version;
    gst_buffer_add_reference_timestamp_meta(buffer, self->label, unit->number, GST_CLOCK_TIME_NONE);
    return unit->starts_open && self->stepwise
               ? gst_cm_libav_push_open_start(self->feed, self->element, buffer)
               : gst_pad_push(self->feed, buffer);
}

/* After the end of a stream a decoder would take no more. After that of a segment it does. */
void gst_cm_decoder_drain(GstCmDecoder *self)
{
    if (self->in_segment)
        gst_pad_push_event(self->feed, gst_event_new_segment_done(GST_FORMAT_TIME, -1));
    self->in_segment = self->has_output = FALSE;
}

void gst_cm_decoder_flush(GstCmDecoder *self)
{
    if (!self->element)
        return;
    gst_pad_push_event(self->feed, gst_event_new_flush_start());
    gst_pad_push_event(self->feed, gst_event_new_flush_stop(TRUE));
    self->in_segment = self->has_output = FALSE;
    self->sets_version = 0;
}

gboolean gst_cm_decoder_try(GstCmDecoder *self, const GstCmUnit *unit)
{
    if (prepare(self, unit, GST_SEGMENT_FLAG_NONE) != GST_FLOW_OK)
        return FALSE;
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self->element);
    const int max_errors = gst_video_decoder_get_max_errors(decoder);
    gst_video_decoder_set_max_errors(decoder, 0);
    const GstFlowReturn flow = gst_cm_decoder_feed(self, unit, GST_SEGMENT_FLAG_NONE);
    gst_video_decoder_set_max_errors(decoder, max_errors);
    gst_cm_decoder_drain(self);
    gst_cm_decoder_flush(self);
    return flow >= GST_FLOW_EOS;
}
