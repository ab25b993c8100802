/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The demuxer and the parser are plugged here, and not by parsebin, which can lose the error of a
 * demuxer that fails at once and would parse the other tracks too. */
#include "python/native/source.h"

#include "app/app.h"
#include "python/native/elements.h"

#include <errno.h>
#include <gst/app/gstappsink.h>
#include <gst/base/gsttypefindhelper.h>
#include <stdio.h>

#define SNIFFED_BYTES 65536
#define POLL (20 * GST_MSECOND)
#define PATIENCE_SECONDS 30
#define MAX_BYTES_AHEAD (64 << 20)
#define FOLLOWS_LOSS GST_VIDEO_BUFFER_FLAG_LAST

/* Demuxers look key frames up by their decoding time, which can lie this far before they show. */
#define SEEK_MARGIN GST_SECOND

gint64 stream_time_of(const GstSegment *segment, GstClockTime pts)
{
    guint64 time = 0;
    const int sign = segment->format == GST_FORMAT_TIME && GST_CLOCK_TIME_IS_VALID(pts)
                         ? gst_segment_to_stream_time_full(segment, GST_FORMAT_TIME, pts, &time)
                         : 0;
    return sign ? sign * (gint64)time : G_MININT64;
}

static gint64 time_of(GstSample *packet)
{
    return stream_time_of(gst_sample_get_segment(packet),
                          GST_BUFFER_PTS(gst_sample_get_buffer(packet)));
}

gboolean parse_orientation(GstEvent *event, GstVideoOrientationMethod *orientation)
{
    if (GST_EVENT_TYPE(event) != GST_EVENT_TAG)
        return FALSE;
    GstTagList *tags = NULL;
    gst_event_parse_tag(event, &tags);
    return gst_video_orientation_from_tag(tags, orientation);
}

gboolean swaps_sides(GstVideoOrientationMethod orientation)
{
    return orientation == GST_VIDEO_ORIENTATION_90R || orientation == GST_VIDEO_ORIENTATION_90L ||
           orientation == GST_VIDEO_ORIENTATION_UL_LR || orientation == GST_VIDEO_ORIENTATION_UR_LL;
}

static const char *name_of(const GstCaps *caps)
{
    return gst_caps_get_size(caps) ? gst_structure_get_name(gst_caps_get_structure(caps, 0)) : "";
}

static gboolean has_pictures(const GstCaps *caps)
{
    return g_str_has_prefix(name_of(caps), "video/") || g_str_has_prefix(name_of(caps), "image/") ||
           g_str_equal(name_of(caps), "application/x-yuv4mpeg");
}

static GstCaps *sniff(const char *path, GError **error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        fail(error, "%s.", g_strerror(errno));
        return NULL;
    }
    guint8 head[SNIFFED_BYTES];
    const gsize size = fread(head, 1, SNIFFED_BYTES, file);
    (void)fclose(file);
    GstCaps *caps = size ? gst_type_find_helper_for_data(NULL, head, size, NULL) : NULL;
    if (!caps)
        fail(error, "It is not a video, or of no kind that GStreamer knows.");
    return caps;
}

static GstElement *add_best(Source *self, GstElementFactoryListType kind, GstRank least,
                            const GstCaps *caps)
{
    GList *factories = software_factories(kind, least, caps);
    GstElement *element =
        factories ? add_element(self->pipeline, GST_OBJECT_NAME(factories->data), NULL) : NULL;
    gst_plugin_feature_list_free(factories);
    return element;
}

/* Returns the element that takes a stream of `caps`: a parser if there is one, or else the sink. */
static GstElement *add_parser(Source *self, const GstCaps *caps, GstRank least)
{
    GstElement *parser = add_best(self, GST_ELEMENT_FACTORY_TYPE_PARSER, least, caps);
    if (!parser)
        return self->sink;

    g_autoptr(GstCaps) wanted = gst_caps_new_empty_simple(name_of(caps));
    if (has_nal_units(caps)) {
        /* With parameter sets at every key frame, decoding can start at any of them. */
        set_if_present(parser, "config-interval", "-1");
        gst_caps_set_simple(wanted, "stream-format", G_TYPE_STRING, "byte-stream", "alignment",
                            G_TYPE_STRING, "au", NULL);
        gst_app_sink_set_caps(GST_APP_SINK(self->sink), wanted);
    } else if (g_str_equal(name_of(caps), "video/x-vp9") ||
               g_str_equal(name_of(caps), "video/x-av1")) {
        const char *whole = g_str_equal(name_of(caps), "video/x-av1") ? "tu" : "super-frame";
        gst_caps_set_simple(wanted, "alignment", G_TYPE_STRING, self->for_gpu ? "frame" : whole,
                            NULL);
        gst_app_sink_set_caps(GST_APP_SINK(self->sink), wanted);
    }
    gst_element_link_pads_full(parser, "src", self->sink, "sink", GST_PAD_LINK_CHECK_NOTHING);
    gst_element_sync_state_with_parent(parser);
    return parser;
}

static GstPadProbeReturn drop(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    return GST_PAD_PROBE_DROP;
}

static void require_video(GstElement *demuxer, Source *self)
{
    if (!self->linked)
        GST_ELEMENT_ERROR(demuxer, STREAM, WRONG_TYPE, ("It has no video track."), (NULL));
}

static GstPadProbeReturn on_other_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS)
        require_video(GST_PAD_PARENT(pad), data);
    return GST_PAD_PROBE_OK;
}

/* The parser would drop such a packet in silence, and a decoder need not miss it. */
static GstPadProbeReturn on_demuxed(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Source *self = data;
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    if (!caps || !lacks_its_picture(caps, GST_PAD_PROBE_INFO_BUFFER(info)))
        return GST_PAD_PROBE_OK;
    self->lost = true;
    return GST_PAD_PROBE_DROP;
}

/* The packets up to the next key frame carry the news, so a loss that is skipped is no error. */
static GstPadProbeReturn mark_loss(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Source *self = data;
    if (!(GST_PAD_PROBE_INFO_TYPE(info) & GST_PAD_PROBE_TYPE_BUFFER)) {
        if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_FLUSH_STOP)
            self->lost = false;
    } else if (self->lost) {
        GstBuffer *packet = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
        GST_PAD_PROBE_INFO_DATA(info) = packet;
        GST_BUFFER_FLAG_SET(packet, FOLLOWS_LOSS);
        self->lost = GST_BUFFER_FLAG_IS_SET(packet, GST_BUFFER_FLAG_DELTA_UNIT);
    }
    return GST_PAD_PROBE_OK;
}

static void on_pad_added(GstElement *demuxer, GstPad *pad, Source *self)
{
    g_autoptr(GstCaps) current = gst_pad_get_current_caps(pad);
    g_autoptr(GstCaps) caps = current ? gst_caps_ref(current) : gst_pad_query_caps(pad, NULL);
    if (self->linked || !has_pictures(caps)) {
        gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST, drop,
                          NULL, NULL);
        gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_other_event, self, NULL);
        return;
    }
    /* Pictures come whole from a container, and their parsers pass over broken ones in silence. */
    GstElement *taker = g_str_has_prefix(name_of(caps), "image/")
                            ? self->sink
                            : add_parser(self, caps, GST_RANK_MARGINAL);
    g_autoptr(GstPad) next = gst_element_get_static_pad(taker, "sink");
    gst_pad_link_full(pad, next, GST_PAD_LINK_CHECK_NOTHING);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, on_demuxed, self, NULL);
    self->linked = true;
}

static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Source *self = data;
    if (parse_orientation(GST_PAD_PROBE_INFO_EVENT(info), &self->orientation))
        return GST_PAD_PROBE_REMOVE;
    return GST_PAD_PROBE_OK;
}

/* Returns the element that the file goes into. */
static GstElement *add_demuxer(Source *self, const GstCaps *kind, GError **error)
{
    GstElement *demuxer = add_best(self, GST_ELEMENT_FACTORY_TYPE_DEMUXER, GST_RANK_MARGINAL, kind);
    g_autoptr(GstPad) only_pad = demuxer ? gst_element_get_static_pad(demuxer, "src") : NULL;
    if (demuxer && !only_pad) {
        const char *name = GST_OBJECT_NAME(gst_element_get_factory(demuxer));
        self->indexed = g_str_equal(name, "qtdemux") || g_str_equal(name, "matroskademux");
        g_signal_connect(demuxer, "pad-added", G_CALLBACK(on_pad_added), self);
        g_signal_connect(demuxer, "no-more-pads", G_CALLBACK(require_video), self);
        return demuxer;
    }
    if (!has_pictures(kind)) {
        fail(error, "It is not a video, but %s.", name_of(kind));
        return NULL;
    }
    if (demuxer) {
        gst_element_link(demuxer, self->sink);
        return demuxer;
    }
    GstElement *parser = add_parser(self, kind, GST_RANK_NONE);
    if (parser != self->sink)
        return parser;
    fail(error,
         "No demuxer or parser for %s is installed. Install GStreamer's good and bad plugins.",
         name_of(kind));
    return NULL;
}

static gboolean build(Source *self, const char *path, GError **error)
{
    g_autoptr(GstCaps) kind = sniff(path, error);
    GstElement *file = kind ? add_element(self->pipeline, "filesrc", error) : NULL;
    self->sink = file ? add_element(self->pipeline, "appsink", error) : NULL;
    GstElement *first = self->sink ? add_demuxer(self, kind, error) : NULL;
    if (!first)
        return FALSE;
    g_object_set(file, "location", path, NULL);
    /* It has to preroll. With async=false it can fill up while PAUSED, and then blocks with the
     * lock that the change to PLAYING needs. */
    set_properties(self->sink, "sync=false enable-last-sample=false max-buffers=16");
    /* The frames that are shown can refer to those that an edit list hides. */
    gst_base_sink_set_drop_out_of_segment(GST_BASE_SINK(self->sink), FALSE);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(self->sink, "sink");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self, NULL);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_FLUSH, mark_loss,
                      self, NULL);
    /* When it pulls, this demuxer can miss the start of a file. A queue makes it take pushes. */
    if (g_str_equal(GST_OBJECT_NAME(gst_element_get_factory(first)), "mpegpsdemux")) {
        self->pushed = TRUE;
        GstElement *queue = add_element(self->pipeline, "queue", error);
        if (!queue)
            return FALSE;
        gst_element_link_pads_full(queue, "src", first, "sink", GST_PAD_LINK_CHECK_NOTHING);
        first = queue;
    }
    gst_element_link_pads_full(file, "src", first, "sink", GST_PAD_LINK_CHECK_NOTHING);
    return TRUE;
}

static GstSample *pull(Source *self, GError **error)
{
    GstAppSink *sink = GST_APP_SINK(self->sink);
    for (GstClockTime waited = 0; waited < PATIENCE_SECONDS * GST_SECOND; waited += POLL) {
        if (*self->cancelled) {
            fail(error, "The reader was closed.");
            return NULL;
        }
        GstSample *packet = gst_app_sink_try_pull_sample(sink, POLL);
        if (packet)
            return packet;
        /* An error comes before the end that it causes. */
        const gboolean ended = gst_app_sink_is_eos(sink);
        if (!check_bus(self->pipeline, error) || ended)
            return NULL;
    }
    fail(error, "No video came from it for %d seconds.", PATIENCE_SECONDS);
    return NULL;
}

/* Pulls up to the next key frame, which is then the only packet ahead. There is none at the end. */
static gboolean find_key_frame(Source *self, GError **error)
{
    g_queue_clear_full(&self->ahead, (GDestroyNotify)gst_sample_unref);
    GError *problem = NULL;
    for (GstSample *packet; (packet = pull(self, &problem)); gst_sample_unref(packet)) {
        if (gst_sample_get_caps(packet) &&
            !GST_BUFFER_FLAG_IS_SET(gst_sample_get_buffer(packet), GST_BUFFER_FLAG_DELTA_UNIT)) {
            g_queue_push_tail(&self->ahead, packet);
            return TRUE;
        }
    }
    if (problem)
        g_propagate_error(error, problem);
    return !problem;
}

static gboolean describe(Source *self, GError **error)
{
    GstSample *first = g_queue_peek_head(&self->ahead);
    if (!first)
        return fail(error, "It has no frames.");
    self->caps = gst_caps_ref(gst_sample_get_caps(first));
    self->coding = describe_coding(first);
    self->origin = MAX(time_of(first), 0);
    if (self->origin > 0)
        self->overhang = MAX(self->origin - (gint64)gst_sample_get_segment(first)->time, 0);
    self->open_start = may_open_a_group(first);
    if (self->pushed || !gst_element_query_duration(self->sink, GST_FORMAT_TIME, &self->duration) ||
        self->duration < 0)
        self->duration = 0;
    return TRUE;
}

Source *source_open(const char *path, gboolean for_gpu, const atomic_bool *cancelled,
                    GError **error)
{
    Source *self = g_new0(Source, 1);
    self->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
    self->cancelled = cancelled;
    self->for_gpu = for_gpu;
    if (build(self, path, error) && play(self->pipeline, error) && find_key_frame(self, error) &&
        describe(self, error))
        return self;
    source_close(self);
    return NULL;
}

static gboolean seek(Source *self, gint64 time)
{
    const GstSeekFlags flags =
        GST_SEEK_FLAG_FLUSH | (time > 0 ? GST_SEEK_FLAG_KEY_UNIT | GST_SEEK_FLAG_SNAP_BEFORE : 0);
    return gst_element_seek_simple(self->sink, GST_FORMAT_TIME, flags, time);
}

/* A file whose index is missing or wrong is read from its start. */
static gboolean seek_before(Source *self, gint64 start, GError **error)
{
    if (!self->indexed || start <= self->origin + (gint64)SEEK_MARGIN ||
        !seek(self, start - (gint64)SEEK_MARGIN))
        return TRUE;
    if (!find_key_frame(self, error))
        return FALSE;
    GstSample *found = g_queue_peek_head(&self->ahead);
    if (found && time_of(found) != G_MININT64 && time_of(found) <= start)
        return TRUE;
    return seek(self, 0) ? find_key_frame(self, error)
                         : fail(error, "Seeking in it failed. Read it without a start time.");
}

gboolean source_skip_to(Source *self, gint64 start, GError **error)
{
    if (!seek_before(self, start, error))
        return FALSE;

    /* Which IDR picture is the last one before the start shows only on getting there. */
    GError *problem = NULL;
    GstSample *packet = g_queue_peek_tail(&self->ahead);
    gsize bytes = 0;
    while (packet && has_nal_units(self->caps) && time_of(packet) != G_MININT64 &&
           time_of(packet) < start && bytes < MAX_BYTES_AHEAD) {
        packet = pull(self, &problem);
        if (!packet)
            break;
        if (time_of(packet) != G_MININT64 && time_of(packet) <= start && is_idr(packet)) {
            g_queue_clear_full(&self->ahead, (GDestroyNotify)gst_sample_unref);
            bytes = 0;
        }
        g_queue_push_tail(&self->ahead, packet);
        bytes += gst_buffer_get_size(gst_sample_get_buffer(packet));
    }
    GstSample *first = g_queue_peek_head(&self->ahead);
    self->skipped = first && time_of(first) <= start;
    if (problem)
        g_propagate_error(error, problem);
    return !problem;
}

GstSample *source_next(Source *self, GError **error)
{
    GError *problem = NULL;
    g_autoptr(GstSample) packet =
        g_queue_is_empty(&self->ahead) ? pull(self, &problem) : g_queue_pop_head(&self->ahead);
    const gboolean lost =
        packet ? GST_BUFFER_FLAG_IS_SET(gst_sample_get_buffer(packet), FOLLOWS_LOSS) : self->lost;
    self->damaged = lost && !self->skipped;
    self->skipped = FALSE;
    if (problem)
        g_propagate_error(error, problem);
    else if (self->damaged)
        fail(error, "It is damaged: a frame holds no picture. Copy it again, or read what is left "
                    "with a pipeline description.");
    else
        return g_steal_pointer(&packet);
    return NULL;
}

void source_close(Source *self)
{
    if (!self)
        return;
    discard(self->pipeline);
    g_queue_clear_full(&self->ahead, (GDestroyNotify)gst_sample_unref);
    gst_clear_caps(&self->caps);
    g_free(self);
}
