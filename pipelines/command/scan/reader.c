/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/scan/reader.h"

#include "codec/missing.h"
#include "command/damage/damage.h"
#include "command/watch/captured.h"
#include "command/watch/streams.h"

#define POLL_INTERVAL (100 * G_TIME_SPAN_MILLISECOND)
#define ASSUMED_DURATION ((gint64)(GST_SECOND / 25))

/* Video waits for the caller up to these limits. Each side wakes the other for a batch. */
#define MOST_PACKETS 128
#define MOST_BYTES (32 << 20)
#define BATCH 32

/* After an error, what is under way has come if nothing has for so many polls. */
#define IDLE_POLLS 3

typedef struct {
    Reader *reader;
    ItemKind kind;
    GstPad *pad;

    /* The streaming thread's. */
    GstSegment segment;
    GstCaps *caps;
    gint64 next_time;

    /* Under the lock. */
    GQueue items;
    gsize bytes;
    gboolean exists, ended;
} Track;

struct Reader {
    const Watch *watch;
    GstElement *pipeline;
    Damage *damage;
    Captured captured;
    _Atomic(const char *) orientation;
    _Atomic gint64 first_time;

    GMutex lock;
    GCond has_items, has_room;
    Track video, sound;
    GQueue messages;
    gboolean closing;

    /* The caller's. */
    char *error;
    gboolean has_failed;
    gint64 opened, video_end;
    guint64 position;
};

static gboolean is_full(const Track *track)
{
    return track->kind == ITEM_VIDEO &&
           (track->items.length >= MOST_PACKETS || track->bytes >= MOST_BYTES);
}

static Item *make_item(Track *track, GstBuffer *buffer)
{
    Item *item = g_new(Item, 1);
    *item = (Item){track->kind, buffer, gst_caps_ref(track->caps), track->next_time};
    const GstClockTime stamp =
        GST_BUFFER_PTS_IS_VALID(buffer) ? GST_BUFFER_PTS(buffer) : GST_BUFFER_DTS(buffer);
    if (stamp <= G_MAXINT64 / 4) {
        guint64 time = stamp;
        const int sign =
            track->segment.format == GST_FORMAT_TIME
                ? gst_segment_to_running_time_full(&track->segment, GST_FORMAT_TIME, stamp, &time)
                : 1;
        item->time = sign * (gint64)MIN(time, G_MAXINT64 / 4);
        item->shift = item->time - (gint64)stamp;
    } else {
        item->buffer = gst_buffer_make_writable(buffer);
        GST_BUFFER_PTS(item->buffer) = GST_CLOCK_TIME_NONE;
        GST_BUFFER_DTS(item->buffer) = 0;
        item->shift = item->time;
    }
    const GstClockTime duration = GST_BUFFER_DURATION(item->buffer);
    item->duration =
        duration > 0 && duration <= 3600 * GST_SECOND ? (gint64)duration : ASSUMED_DURATION;
    track->next_time = item->time + item->duration;
    return item;
}

static GstFlowReturn take_buffer(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    Track *track = gst_pad_get_element_private(pad);
    Reader *self = track->reader;
    if (!track->caps) {
        gst_buffer_unref(buffer);
        return GST_FLOW_NOT_NEGOTIATED;
    }
    Item *item = make_item(track, buffer);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    track->bytes += gst_buffer_get_size(item->buffer);
    g_queue_push_tail(&track->items, item);
    if (track->items.length == BATCH || is_full(track))
        g_cond_signal(&self->has_items);
    while (is_full(track) && !self->closing)
        g_cond_wait(&self->has_room, &self->lock);
    return self->closing ? GST_FLOW_FLUSHING : GST_FLOW_OK;
}

static void take_tags(Reader *self, GstEvent *event)
{
    GstTagList *tags = NULL;
    const char *orientation = NULL;
    gst_event_parse_tag(event, &tags);
    if (gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation))
        self->orientation = g_intern_string(orientation);
    captured_observe(&self->captured, GST_MINI_OBJECT_CAST(event), FALSE);
}

static gboolean take_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    Track *track = gst_pad_get_element_private(pad);
    Reader *self = track->reader;
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_CAPS) {
        GstCaps *caps = NULL;
        gst_event_parse_caps(event, &caps);
        gst_caps_replace(&track->caps, caps);
    } else if (type == GST_EVENT_SEGMENT) {
        gst_event_copy_segment(event, &track->segment);
    } else if (type == GST_EVENT_TAG && track->kind == ITEM_VIDEO) {
        take_tags(self, event);
    } else if (type == GST_EVENT_EOS) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
        track->ended = TRUE;
        g_cond_signal(&self->has_items);
    }
    gst_event_unref(event);
    return TRUE;
}

static void on_pad(GstElement *source, GstPad *pad, Reader *self)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    if (!caps || !(streams_is_video(caps) || streams_is_sound(caps)))
        return;
    Track *track = streams_is_sound(caps) ? &self->sound : &self->video;
    if (gst_pad_is_linked(track->pad) || gst_pad_link(pad, track->pad) != GST_PAD_LINK_OK)
        return;
    if (track == &self->video && !streams_is_raw_video(caps))
        damage_follow_packets(self->damage, pad);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    track->exists = TRUE;
}

static GstPadProbeReturn note_first_time(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
    const GstSegment *segment = NULL;
    if (event)
        gst_event_parse_segment(event, &segment);
    const GstClockTime time =
        segment && segment->format == GST_FORMAT_TIME
            ? gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(info->data))
            : GST_CLOCK_TIME_NONE;
    gint64 none = G_MAXINT64;
    if (time <= G_MAXINT64 / 4)
        atomic_compare_exchange_strong(&((Reader *)data)->first_time, &none, (gint64)time);
    return GST_PAD_PROBE_REMOVE;
}

static void on_element(GstBin *pipeline, GstBin *parent, GstElement *element, Reader *self)
{
    GstElementFactory *factory = gst_element_get_factory(element);
    if (factory && element->sinkpads &&
        gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_PARSER |
                                                      GST_ELEMENT_FACTORY_TYPE_MEDIA_VIDEO))
        gst_pad_add_probe(element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, note_first_time, self,
                          NULL);
}

/* A parser would copy each packet, which is most of the work for those that are then left out. */
static gboolean on_continue(GstElement *source, GstPad *pad, GstCaps *caps, gpointer unused)
{
    static GstStaticCaps whole = GST_STATIC_CAPS("video/x-h264, alignment=au, stream-format=avc; "
                                                 "video/x-h265, alignment=au, stream-format=hvc1");
    g_autoptr(GstCaps) kinds = gst_static_caps_get(&whole);
    return !gst_caps_is_fixed(caps) || !gst_caps_is_subset(caps, kinds);
}

static void on_no_more_pads(GstElement *source, Reader *self)
{
    if (!gst_pad_is_linked(self->video.pad))
        GST_ELEMENT_ERROR(source, STREAM, WRONG_TYPE, (NO_VIDEO), (NULL));
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data)
{
    Reader *self = data;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ||
        GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
        g_queue_push_tail(&self->messages, gst_message_ref(message));
        g_cond_signal(&self->has_items);
    }
    gst_message_unref(message);
    return GST_BUS_DROP;
}

static void init_track(Reader *self, Track *track, ItemKind kind)
{
    /* Without a template, a pad takes no caps but its first. */
    static GstStaticPadTemplate any =
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
    *track = (Track){self, kind, gst_object_ref_sink(gst_pad_new_from_static_template(&any, NULL))};
    gst_pad_set_element_private(track->pad, track);
    gst_pad_set_chain_function(track->pad, take_buffer);
    gst_pad_set_event_function(track->pad, take_event);
    gst_pad_set_active(track->pad, TRUE);
}

Reader *reader_new(const char *path, const Watch *watch)
{
    Reader *self = g_new(Reader, 1);
    *self = (Reader){watch, gst_object_ref_sink(gst_pipeline_new(NULL)),
                     .opened = g_get_monotonic_time(), .video_end = G_MININT64,
                     .first_time = G_MAXINT64};
    g_mutex_init(&self->lock);
    g_cond_init(&self->has_items);
    g_cond_init(&self->has_room);
    init_track(self, &self->video, ITEM_VIDEO);
    init_track(self, &self->sound, ITEM_SOUND);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(self->pipeline), on_message, self, NULL);
    self->damage = damage_new(self->pipeline, path);
    g_signal_connect(self->pipeline, "deep-element-added", G_CALLBACK(on_element), self);

    g_autofree char *uri = g_filename_to_uri(path, NULL, NULL);
    GstElement *source =
        gst_element_factory_make_full("uridecodebin", "uri", uri, "force-sw-decoders", TRUE, NULL);
    streams_choose(source, watch->clips != NULL);
    g_signal_connect(source, "autoplug-continue", G_CALLBACK(on_continue), NULL);
    g_signal_connect(source, "pad-added", G_CALLBACK(on_pad), self);
    g_signal_connect(source, "no-more-pads", G_CALLBACK(on_no_more_pads), self);
    gst_bin_add(GST_BIN(self->pipeline), source);
    self->has_failed =
        gst_element_set_state(self->pipeline, GST_STATE_PAUSED) == GST_STATE_CHANGE_FAILURE;
    return self;
}

/* With the lock held, which it gives up meanwhile. */
static void take_messages(Reader *self)
{
    for (GstMessage *message; (message = g_queue_pop_head(&self->messages));) {
        g_mutex_unlock(&self->lock);
        const gboolean is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
        if (!damage_take(self->damage, message) && is_error && !self->error)
            self->error = gst_cm_text_of_error(message);
        self->has_failed |= is_error;
        gst_message_unref(message);
        g_mutex_lock(&self->lock);
    }
}

static gboolean sound_is_next(Reader *self)
{
    const Item *frame = g_queue_peek_head(&self->video.items),
               *sound = g_queue_peek_head(&self->sound.items);
    return sound && sound->time < MAX(frame ? frame->time + 1 : G_MININT64, self->video_end);
}

static gboolean has_next(Reader *self)
{
    return self->video.items.length > 0 || sound_is_next(self);
}

/* With the lock held, which it gives up meanwhile. */
static void look_for_video(Reader *self)
{
    const double waited = (double)(g_get_monotonic_time() - self->opened) / G_USEC_PER_SEC;
    g_mutex_unlock(&self->lock);
    const gboolean gave_up = damage_demuxer_gave_up(self->damage);
    g_mutex_lock(&self->lock);
    if (self->messages.length > 0 || !(gave_up || waited > self->watch->timeout))
        return;
    self->error = g_strdup(gave_up ? UNREADABLE : "No video was found in it within the timeout.");
    self->has_failed = TRUE;
}

static gboolean has_ended(Reader *self, int idle_polls)
{
    if (idle_polls > 0 && !self->video.exists && !self->has_failed)
        look_for_video(self);
    if (self->has_failed && (!self->video.exists || idle_polls >= IDLE_POLLS))
        return TRUE;
    return self->video.ended &&
           (!self->sound.exists || self->sound.ended || self->sound.items.length > 0);
}

Item *reader_next(Reader *self)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    take_messages(self);
    for (int idle_polls = 0; !has_next(self); take_messages(self)) {
        if (self->watch->stopping || has_ended(self, idle_polls))
            return NULL;
        g_cond_signal(&self->has_room);
        idle_polls += !g_cond_wait_until(&self->has_items, &self->lock,
                                         g_get_monotonic_time() + POLL_INTERVAL);
    }
    Track *track = sound_is_next(self) ? &self->sound : &self->video;
    Item *item = g_queue_pop_head(&track->items);
    const gsize size = gst_buffer_get_size(item->buffer);
    track->bytes -= size;
    item->position = self->position += size;
    if (track == &self->video)
        self->video_end = MAX(self->video_end, item->time + item->duration);
    if (track == &self->video && track->items.length <= MOST_PACKETS - BATCH)
        g_cond_signal(&self->has_room);
    return item;
}

FileFacts reader_get_facts(Reader *self)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    return (FileFacts){self->sound.exists, self->first_time, captured_at(&self->captured, 0),
                       self->orientation};
}

char *reader_describe_problem(Reader *self)
{
    const gboolean has_frames = self->video_end > G_MININT64;
    char *problem = has_frames || !self->error ? damage_describe(self->damage) : NULL;
    if (!problem && self->error)
        return g_strdup(self->error);
    return problem || has_frames ? problem : g_strdup("It has no frames.");
}

static void clear_track(Track *track)
{
    gst_object_unref(track->pad);
    gst_clear_caps(&track->caps);
    items_clear(&track->items);
}

void reader_free(Reader *self)
{
    g_mutex_lock(&self->lock);
    self->closing = TRUE;
    g_cond_signal(&self->has_room);
    g_mutex_unlock(&self->lock);
    gst_element_set_state(self->pipeline, GST_STATE_NULL);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(self->pipeline), NULL, NULL, NULL);
    damage_free(self->damage);
    gst_object_unref(self->pipeline);
    clear_track(&self->video);
    clear_track(&self->sound);
    g_queue_clear_full(&self->messages, (GDestroyNotify)gst_mini_object_unref);
    g_free(self->error);
    g_cond_clear(&self->has_items);
    g_cond_clear(&self->has_room);
    g_mutex_clear(&self->lock);
    g_free(self);
}
