/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cmav1dec: decodes AV1 with dav1d. See docs/decoding.md#av1. */
#include "av1/picture.h"
#include "codec/obu.h"
#include "common/elements.h"
#include "common/log.h"

#include <errno.h>

#define SINK_CAPS "video/x-av1, stream-format = (string) obu-stream, alignment = (string) tu"

/* The bytes of codec_data, an av1C record, that come before its units. */
#define RECORD_FIELDS 4
/* The largest frame that the scalers take. A damaged header could ask for sixteen times that. */
#define MAX_PIXELS (16384 * 16384)

G_DECLARE_FINAL_TYPE(GstCmAv1Dec, gst_cm_av1_dec, GST_CM, AV1_DEC, GstVideoDecoder)

struct _GstCmAv1Dec {
    GstVideoDecoder parent;
    int max_threads; /* under the object lock; the rest is under the stream lock */

    Dav1dContext *dav1d;
    GstVideoCodecState *input;
    GBytes *header;    /* the latest sequence header, which dav1d forgets in a flush */
    gboolean has_key;  /* a key frame has come since the start or the last flush */
    gboolean new_caps; /* the input's caps have changed since the output's were set */
    gboolean takes_meta;
    GstVideoInfo output;
    GstMemory *neutral;
};

G_DEFINE_TYPE(GstCmAv1Dec, gst_cm_av1_dec, GST_TYPE_VIDEO_DECODER)

enum {
    PROP_MAX_THREADS = 1
};

static GstFlowReturn report_damage(GstCmAv1Dec *self, int error)
{
    if (error == DAV1D_ERR(ENOMEM)) {
        GST_ELEMENT_ERROR(self, RESOURCE, NO_SPACE_LEFT, ("Out of memory for AV1 frames."), (NULL));
        return GST_FLOW_ERROR;
    }
    GstFlowReturn flow = GST_FLOW_OK;
    GST_VIDEO_DECODER_ERROR(self, 1, STREAM, DECODE, ("An AV1 packet cannot be decoded."),
                            ("dav1d: %s", g_strerror(ABS(error))), flow);
    return flow;
}

/* Packets are in the order of display, so those before a picture's own will give none. */
static void release_frames_before(GstVideoDecoder *decoder, guint32 number)
{
    GstVideoCodecFrame *frame = NULL;
    while ((frame = gst_video_decoder_get_oldest_frame(decoder))) {
        if ((gint32)(number - frame->system_frame_number) <= 0) {
            gst_video_codec_frame_unref(frame);
            return;
        }
        gst_video_decoder_release_frame(decoder, frame);
    }
}

/* This comes before the buffer is made, as its kind depends on downstream's answer. */
static GstFlowReturn negotiate_for(GstCmAv1Dec *self, const Dav1dPicture *picture)
{
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self);
    GstVideoInfo info;
    if (!gst_cm_av1_describe(picture, self->input->caps, &info))
        return GST_FLOW_NOT_NEGOTIATED;

    if (self->new_caps || !gst_video_info_is_equal(&info, &self->output)) {
        GstVideoCodecState *state = gst_video_decoder_set_output_state(
            decoder, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height, self->input);
        if (!state)
            return GST_FLOW_NOT_NEGOTIATED;
        state->info.colorimetry = info.colorimetry;
        state->info.chroma_site = info.chroma_site;
        gst_video_codec_state_unref(state);
        self->output = info;
        self->new_caps = FALSE;
    } else if (!gst_pad_needs_reconfigure(decoder->srcpad)) {
        return GST_FLOW_OK;
    }
    if (gst_video_decoder_negotiate(decoder))
        return GST_FLOW_OK;
    return GST_PAD_IS_FLUSHING(decoder->srcpad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
}

static gboolean copy_pixels(GstVideoInfo *info, GstBuffer *from, GstBuffer *to)
{
    GstVideoFrame source, target;
    if (!gst_video_frame_map(&source, info, from, GST_MAP_READ))
        return FALSE;
    gboolean copied = gst_video_frame_map(&target, info, to, GST_MAP_WRITE);
    if (copied) {
        copied = gst_video_frame_copy(&target, &source);
        gst_video_frame_unmap(&target);
    }
    gst_video_frame_unmap(&source);
    return copied;
}

static GstFlowReturn fill_frame(GstCmAv1Dec *self, GstVideoCodecFrame *frame, Dav1dPicture *picture)
{
    GstFlowReturn flow = negotiate_for(self, picture);
    if (flow != GST_FLOW_OK)
        return flow;
    GstBuffer *wrapped = gst_cm_av1_wrap(picture, &self->output, &self->neutral);
    if (self->takes_meta) {
        frame->output_buffer = wrapped;
        return GST_FLOW_OK;
    }
    flow = gst_video_decoder_allocate_output_frame(GST_VIDEO_DECODER(self), frame);
    if (flow == GST_FLOW_OK && !copy_pixels(&self->output, wrapped, frame->output_buffer)) {
        GST_ELEMENT_ERROR(self, RESOURCE, WRITE, ("Cannot write to an output buffer."), (NULL));
        flow = GST_FLOW_ERROR;
    }
    gst_buffer_unref(wrapped);
    return flow;
}

/* Pushes dav1d's next picture. `idle` is raised if it has neither a picture nor an error. */
static GstFlowReturn push_picture(GstCmAv1Dec *self, int *idle)
{
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self);
    Dav1dPicture picture = {0};
    const int result = dav1d_get_picture(self->dav1d, &picture);
    if (result == DAV1D_ERR(EAGAIN)) {
        ++*idle;
        return GST_FLOW_OK;
    }
    if (result < 0)
        return report_damage(self, result);

    GstFlowReturn flow = GST_FLOW_OK;
    GstVideoCodecFrame *frame = gst_video_decoder_get_frame(decoder, (int)picture.m.offset);
    if (frame) {
        release_frames_before(decoder, frame->system_frame_number);
        flow = fill_frame(self, frame, &picture);
        if (flow == GST_FLOW_OK)
            flow = gst_video_decoder_finish_frame(decoder, frame);
        else
            gst_video_decoder_release_frame(decoder, frame);
    } else {
        GST_WARNING_OBJECT(self, "dropping a second picture of one temporal unit");
    }
    dav1d_picture_unref(&picture);
    return flow;
}

static GstFlowReturn drain(GstVideoDecoder *decoder)
{
    GstCmAv1Dec *self = GST_CM_AV1_DEC(decoder);
    GstFlowReturn flow = GST_FLOW_OK;
    /* dav1d waits for its threads only from the second request after a packet. */
    for (int idle = 0; self->dav1d && flow == GST_FLOW_OK && idle < 2;)
        flow = push_picture(self, &idle);
    return flow;
}

/* Takes `data`. It asks for one picture after each offer, so that frames decode side by side. */
static GstFlowReturn decode(GstCmAv1Dec *self, Dav1dData *data)
{
    GstFlowReturn flow = GST_FLOW_OK;
    for (int idle = 0; flow == GST_FLOW_OK && data->sz > 0;) {
        const int result = dav1d_send_data(self->dav1d, data);
        if (result < 0 && result != DAV1D_ERR(EAGAIN)) {
            /* The error may end the stream, so the frames before it go first. */
            flow = drain(GST_VIDEO_DECODER(self));
            if (flow == GST_FLOW_OK)
                flow = report_damage(self, result);
            break;
        }
        flow = push_picture(self, &idle);
    }
    dav1d_data_unref(data);
    return flow;
}

static GstFlowReturn decode_frame(GstCmAv1Dec *self, GstBuffer *packet, GBytes *prefix,
                                  guint32 number)
{
    gsize before = 0;
    const void *header = prefix ? g_bytes_get_data(prefix, &before) : NULL;
    const gsize size = gst_buffer_get_size(packet);
    /* A copy, because dav1d's threads would keep upstream's buffer for several frames. */
    Dav1dData data = {0};
    uint8_t *bytes = dav1d_data_create(&data, before + size);
    if (!bytes)
        return report_damage(self, DAV1D_ERR(ENOMEM));
    if (header)
        memcpy(bytes, header, before);
    gst_buffer_extract(packet, 0, bytes + before, size);
    data.m.offset = number;
    return decode(self, &data);
}

static void keep_header(GstCmAv1Dec *self, GBytes *header)
{
    if (!header)
        return;
    g_clear_pointer(&self->header, g_bytes_unref);
    self->header = header;
}

static GstFlowReturn handle_frame(GstVideoDecoder *decoder, GstVideoCodecFrame *frame)
{
    GstCmAv1Dec *self = GST_CM_AV1_DEC(decoder);
    GBytes *own_header = gst_cm_av1_sequence_header(frame->input_buffer, 0);
    const gboolean is_key = GST_VIDEO_CODEC_FRAME_IS_SYNC_POINT(frame);
    keep_header(self, own_header);
    self->has_key = self->has_key || is_key || own_header;
    if (!self->has_key || gst_buffer_get_size(frame->input_buffer) == 0) {
        gst_video_decoder_release_frame(decoder, frame);
        return GST_FLOW_OK;
    }

    /* Without this a long run of broken packets would pile up. */
    const guint32 number = frame->system_frame_number;
    release_frames_before(decoder, number - DAV1D_MAX_FRAME_DELAY);

    /* The base class has a reference too, which lasts until the picture comes. */
    g_autoptr(GstBuffer) packet = gst_buffer_ref(frame->input_buffer);
    gst_video_codec_frame_unref(frame);
    return decode_frame(self, packet, is_key && !own_header ? self->header : NULL, number);
}

static void log_message(void *self, const char *format, va_list arguments)
{
    gst_debug_log_valist(GST_CAT_DEFAULT, GST_LEVEL_INFO, __FILE__, "dav1d", __LINE__, self, format,
                         arguments);
}

static gboolean is_live(GstVideoDecoder *decoder)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean live = FALSE;
    if (gst_pad_peer_query(decoder->sinkpad, query))
        gst_query_parse_latency(query, &live, NULL, NULL);
    return live;
}

static gboolean open_dav1d(GstCmAv1Dec *self)
{
    Dav1dSettings settings;
    dav1d_default_settings(&settings);
    GST_OBJECT_LOCK(self);
    settings.n_threads = MIN(self->max_threads, DAV1D_MAX_THREADS);
    GST_OBJECT_UNLOCK(self);
    settings.max_frame_delay = is_live(GST_VIDEO_DECODER(self)) ? 1 : 0;
    settings.apply_grain = 1;
    settings.all_layers = 0;
    settings.frame_size_limit = MAX_PIXELS;
    settings.logger = (Dav1dLogger){.cookie = self, .callback = log_message};

    const int result = dav1d_open(&self->dav1d, &settings);
    if (result < 0)
        GST_ELEMENT_ERROR(self, LIBRARY, INIT, ("Cannot start the AV1 decoder."),
                          ("dav1d: %s", g_strerror(ABS(result))));
    return result >= 0;
}

static gboolean set_format(GstVideoDecoder *decoder, GstVideoCodecState *state)
{
    GstCmAv1Dec *self = GST_CM_AV1_DEC(decoder);
    /* The pictures that dav1d still has belong to the old caps. */
    if (drain(decoder) == GST_FLOW_ERROR)
        return FALSE;
    g_clear_pointer(&self->input, gst_video_codec_state_unref);
    self->input = gst_video_codec_state_ref(state);
    self->new_caps = TRUE;
    if (state->codec_data)
        keep_header(self, gst_cm_av1_sequence_header(state->codec_data, RECORD_FIELDS));
    return self->dav1d || open_dav1d(self);
}

static gboolean flush(GstVideoDecoder *decoder)
{
    GstCmAv1Dec *self = GST_CM_AV1_DEC(decoder);
    if (self->dav1d)
        dav1d_flush(self->dav1d);
    self->has_key = FALSE;
    return TRUE;
}

static gboolean stop(GstVideoDecoder *decoder)
{
    GstCmAv1Dec *self = GST_CM_AV1_DEC(decoder);
    if (self->dav1d)
        dav1d_close(&self->dav1d);
    g_clear_pointer(&self->input, gst_video_codec_state_unref);
    g_clear_pointer(&self->header, g_bytes_unref);
    g_clear_pointer(&self->neutral, gst_memory_unref);
    self->has_key = FALSE;
    return TRUE;
}

static gboolean decide_allocation(GstVideoDecoder *decoder, GstQuery *query)
{
    GST_CM_AV1_DEC(decoder)->takes_meta =
        gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return GST_VIDEO_DECODER_CLASS(gst_cm_av1_dec_parent_class)->decide_allocation(decoder, query);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    if (id == PROP_MAX_THREADS)
        GST_CM_AV1_DEC(object)->max_threads = g_value_get_int(value);
    else
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    if (id == PROP_MAX_THREADS)
        g_value_set_int(value, GST_CM_AV1_DEC(object)->max_threads);
    else
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    GST_OBJECT_UNLOCK(object);
}

static void gst_cm_av1_dec_class_init(GstCmAv1DecClass *klass)
{
    static GstStaticPadTemplate sink =
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(SINK_CAPS));
    static GstStaticPadTemplate source =
        GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS,
                                GST_STATIC_CAPS(GST_VIDEO_CAPS_MAKE(GST_CM_AV1_FORMATS)));

    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_MAX_THREADS,
        g_param_spec_int("max-threads", "Maximum threads",
                         "The most threads that decode; 0 takes one for each core", 0, G_MAXINT, 0,
                         G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));

    GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
    gst_element_class_add_static_pad_template(element_class, &sink);
    gst_element_class_add_static_pad_template(element_class, &source);
    gst_element_class_set_static_metadata(element_class, "AV1 decoder", "Codec/Decoder/Video",
                                          "Decodes AV1 on the CPU with dav1d", GST_CM_AUTHOR);

    GstVideoDecoderClass *decoder_class = GST_VIDEO_DECODER_CLASS(klass);
    decoder_class->stop = stop;
    decoder_class->set_format = set_format;
    decoder_class->handle_frame = handle_frame;
    decoder_class->drain = decoder_class->finish = drain;
    decoder_class->flush = flush;
    decoder_class->decide_allocation = decide_allocation;
}

static void gst_cm_av1_dec_init(GstCmAv1Dec *self)
{
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self);
    gst_video_decoder_set_packetized(decoder, TRUE);
    gst_video_decoder_set_needs_format(decoder, TRUE);
    gst_video_decoder_set_use_default_pad_acceptcaps(decoder, TRUE);
    GST_PAD_SET_ACCEPT_TEMPLATE(decoder->sinkpad);
    /* Demuxers and av1parse may leave stream-format out. */
    GST_PAD_SET_ACCEPT_INTERSECT(decoder->sinkpad);
}
