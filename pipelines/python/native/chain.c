/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/chain.h"

#include "app/app.h"
#include "python/native/elements.h"
#include "python/native/gpu.h"
#include "python/native/source.h"

/* Each frame in flight costs a decoded frame and a scaled one. This many keep a decoder busy. */
#define QUEUE_DEPTH 4
#define USUAL_FRAME_DURATION (GST_SECOND / 25)

/* Scaling and converting in one step keeps more of the colours' detail. */
#define COLOR_CAPS "video/x-raw(ANY),format=RGBP"

static GstPad *pad_of(GstElement *element, const char *name)
{
    GstPad *pad = gst_element_get_static_pad(element, name);
    gst_object_unref(pad); /* the element keeps it */
    return pad;
}

/* The sink turns the frames, so they are scaled to the size that they have before that. */
static void orient(Chain *self)
{
    const Clip *clip = &self->clip;
    const gboolean swapped = swaps_sides(clip->orientation);
    g_object_set(self->scaler, "width", swapped ? clip->options.height : clip->options.width,
                 "height", swapped ? clip->options.width : clip->options.height, NULL);
    g_object_set(clip->sink, "video-direction", clip->orientation, NULL);
}

static gboolean is_gray(const GstCaps *caps)
{
    GstVideoInfo info;
    return gst_structure_has_field(gst_caps_get_structure(caps, 0), "cudamotion-gray") ||
           (gst_video_info_from_caps(&info, caps) && GST_VIDEO_INFO_IS_GRAY(&info));
}

static void on_caps(Chain *self, GstPadProbeInfo *info)
{
    g_autoptr(GstEvent) event = GST_PAD_PROBE_INFO_EVENT(info);
    GstCaps *caps = NULL;
    gst_event_parse_caps(event, &caps);
    int frames = 0, seconds = 1;
    gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
    self->frame_duration =
        frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames) : USUAL_FRAME_DURATION;
    if (!self->decoder)
        gst_util_set_object_arg(G_OBJECT(self->filter), "caps", is_gray(caps) ? "ANY" : COLOR_CAPS);

    g_autoptr(GstCaps) settled = settle_colors(&self->clip.coding, caps);
    GST_PAD_PROBE_INFO_DATA(info) = gst_event_new_caps(settled);
}

static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Chain *self = data;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS)
        on_caps(self, info);
    else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT)
        gst_event_copy_segment(event, &self->segment);
    else if (!self->decoder && parse_orientation(event, &self->clip.orientation))
        orient(self);
    return GST_PAD_PROBE_OK;
}

/* By default a decoder passes over the frames that it cannot decode. */
static void set_strict(Chain *self, gboolean strict)
{
    if (GST_IS_VIDEO_DECODER(self->first))
        gst_video_decoder_set_max_errors(GST_VIDEO_DECODER(self->first), strict ? 0 : -1);
}

/* A kept decoder sends no caps if it sees no change, but this clip's colours may differ. */
static void repeat_caps(GstPad *pad)
{
    g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(peer);
    if (caps)
        gst_pad_send_event(pad, gst_event_new_caps(caps));
}

/* Bare streams have no timestamps, so their frames are counted. */
static gint64 time_frame(Chain *self, GstPadProbeInfo *info)
{
    GstBuffer *frame = GST_PAD_PROBE_INFO_BUFFER(info);
    if (!GST_BUFFER_PTS_IS_VALID(frame)) {
        GST_PAD_PROBE_INFO_DATA(info) = frame = gst_buffer_make_writable(frame);
        GST_BUFFER_PTS(frame) = self->next_pts;
    }
    const GstClockTime pts = GST_BUFFER_PTS(frame);
    self->next_pts = pts + self->frame_duration;
    return self->segment.format == GST_FORMAT_TIME ? stream_time_of(&self->segment, pts)
                                                   : (gint64)pts;
}

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Chain *self = data;
    const ReaderOptions *options = &self->clip.options;
    if (self->decoded++ == 0) {
        self->clip.on_first_frame(self->clip.data);
        if (self->decoder)
            repeat_caps(pad);
    }
    const gint64 time = time_frame(self, info);
    if (options->end >= 0 && time >= options->end) {
        /* The pad then answers further frames with EOS, which stops a source. */
        self->past_end = true;
        gst_pad_send_event(pad, gst_event_new_eos());
        return GST_PAD_PROBE_DROP;
    }
    if (time < options->start)
        return GST_PAD_PROBE_DROP;
    if (self->in_range == 0)
        set_strict(self, TRUE);
    return self->in_range++ % options->every == 0 ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

/* Each clip's sink wants what the last one did, so the scaler can keep its frames. */
static GstPadProbeReturn ignore_relinking(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    return GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_RECONFIGURE
               ? GST_PAD_PROBE_DROP
               : GST_PAD_PROBE_OK;
}

static Chain *chain_new(GstElement *pipeline, int device)
{
    Chain *self = g_new0(Chain, 1);
    self->pipeline = gst_object_ref_sink(pipeline);
    self->device = device;
    gpu_give_context(pipeline, device);
    return self;
}

static gboolean set_up_scaler(Chain *self, GError **error)
{
    self->filter = add_element(self->pipeline, "capsfilter", error);
    if (!self->filter)
        return FALSE;
    set_device(self->scaler, self->device);
    g_object_set(self->scaler, "queue-depth", QUEUE_DEPTH, NULL);
    gst_element_link_pads_full(self->scaler, "src", self->filter, "sink",
                               GST_PAD_LINK_CHECK_NOTHING);
    GstPad *pad = pad_of(self->scaler, "sink");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self, NULL);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, on_frame, self, NULL);
    return TRUE;
}

static gboolean add_decoder(Chain *self, gboolean on_gpu, GError **error)
{
    GstElement *decoder =
        add_element(self->pipeline, self->parallel ? "cudaparalleldec" : self->decoder, error);
    if (!decoder)
        return FALSE;
    self->first = decoder;
    if (self->parallel)
        g_object_set(decoder, "decoder", self->decoder, NULL);
    GstElement *last = on_gpu ? decoder : add_element(self->pipeline, "videoconvert", error);
    if (!last)
        return FALSE;
    if (last != decoder)
        gst_element_link_pads_full(decoder, "src", last, "sink", GST_PAD_LINK_CHECK_NOTHING);
    gst_element_link_pads_full(last, "src", self->scaler, "sink", GST_PAD_LINK_CHECK_NOTHING);

    gst_util_set_object_arg(G_OBJECT(self->filter), "caps", COLOR_CAPS);
    gst_pad_add_probe(pad_of(self->filter, "src"), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM,
                      ignore_relinking, NULL, NULL);
    self->feed = gst_object_ref_sink(gst_pad_new("feed", GST_PAD_SRC));
    gst_pad_set_active(self->feed, TRUE);
    gst_pad_link_full(self->feed, pad_of(decoder, "sink"), GST_PAD_LINK_CHECK_NOTHING);
    return TRUE;
}

Chain *chain_new_for_decoder(const char *decoder, gboolean on_gpu, gboolean parallel, int device,
                             GError **error)
{
    Chain *self = chain_new(gst_pipeline_new(NULL), device);
    self->decoder = g_intern_string(decoder);
    self->parallel = parallel;
    self->scaler = add_element(self->pipeline, "cudadownscale", error);
    if (self->scaler && set_up_scaler(self, error) && add_decoder(self, on_gpu, error) &&
        play(self->pipeline, error))
        return self;
    chain_free(self);
    return NULL;
}

Chain *chain_new_for_description(const char *description, int device, GError **error)
{
    g_autofree char *whole = g_strconcat(description, " ! cudadownscale name=reader-scaler", NULL);
    GstElement *pipeline = gst_parse_launch_full(whole, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!pipeline)
        return NULL;
    Chain *self = chain_new(pipeline, device);
    g_autoptr(GstElement) scaler =
        GST_IS_BIN(pipeline) ? gst_bin_get_by_name(GST_BIN(pipeline), "reader-scaler") : NULL;
    self->scaler = scaler;
    if (scaler ? set_up_scaler(self, error) : fail(error, "It has a quote that is not closed."))
        return self;
    chain_free(self);
    return NULL;
}

gboolean chain_begin(Chain *self, const Clip *clip, GError **error)
{
    self->clip = *clip;
    self->past_end = false;
    self->pushed = self->decoded = self->in_range = self->next_pts = 0;
    self->resized = FALSE;
    gst_segment_init(&self->segment, GST_FORMAT_UNDEFINED);
    set_properties(self->scaler, clip->options.scaler);
    orient(self);
    gst_pad_link_full(pad_of(self->filter, "src"), pad_of(clip->sink, "sink"),
                      GST_PAD_LINK_CHECK_NOTHING);
    if (!self->decoder)
        return play(self->pipeline, error);
    gst_pad_push_event(self->feed, gst_event_new_stream_start("clip"));
    return TRUE;
}

static void update_segment(Chain *self, const GstSegment *wanted)
{
    GstSegment segment = *wanted;
    if (segment.format != GST_FORMAT_TIME)
        gst_segment_init(&segment, GST_FORMAT_TIME);
    if (GST_CLOCK_TIME_IS_VALID(segment.stop))
        segment.stop += self->clip.overhang;
    g_autoptr(GstEvent) last = gst_pad_get_sticky_event(self->feed, GST_EVENT_SEGMENT, 0);
    const GstSegment *current = NULL;
    if (last)
        gst_event_parse_segment(last, &current);
    if (!current || !gst_segment_is_equal(current, &segment))
        gst_pad_push_event(self->feed, gst_event_new_segment(&segment));
}

GstFlowReturn chain_push(Chain *self, GstSample *packet)
{
    g_autoptr(GstCaps) current = gst_pad_get_current_caps(self->feed);
    GstCaps *caps = gst_sample_get_caps(packet);
    if (current != caps) {
        self->resized |= self->pushed > 0 && !(same_field(current, caps, "width") &&
                                               same_field(current, caps, "height"));
        gst_pad_push_event(self->feed, gst_event_new_caps(caps));
    }
    if (self->pushed++ == 0)
        set_strict(self, !may_open_a_group(packet));
    update_segment(self, gst_sample_get_segment(packet));
    return gst_pad_push(self->feed, gst_buffer_ref(gst_sample_get_buffer(packet)));
}

void chain_push_end(Chain *self)
{
    gst_pad_push_event(self->feed, gst_event_new_eos());
}

void chain_interrupt(Chain *self)
{
    if (self->decoder)
        gst_pad_push_event(self->feed, gst_event_new_flush_start());
}

void chain_finish(Chain *self)
{
    GstPad *last = pad_of(self->filter, "src");
    g_autoptr(GstPad) sink = gst_pad_get_peer(last);
    if (self->decoder) {
        chain_interrupt(self);
        /* The scaler's thread has stopped by now. The sink stays flushing until it is taken down.
         */
        if (sink)
            gst_pad_unlink(last, sink);
        gst_pad_push_event(self->feed, gst_event_new_flush_stop(TRUE));
    } else {
        if (sink)
            gst_pad_send_event(sink, gst_event_new_flush_start());
        gst_element_set_state(self->pipeline, GST_STATE_NULL);
    }
    self->clip = (Clip){0};
}

gboolean chain_was_steady(const Chain *self)
{
    return self->decoded > 0 && !self->resized;
}

void chain_free(Chain *self)
{
    if (!self)
        return;
    discard(self->pipeline);
    gst_clear_object(&self->feed);
    gst_clear_caps(&self->history.caps);
    g_free(self);
}
