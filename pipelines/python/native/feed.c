/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of a file. It feeds a decoder the packets that they need, run after run.
 *
 * Each packet is stamped with its frame's rank, so whatever comes out says which frame it is, and a
 * frame that fails to come is noticed. */
#include "codec/libav.h"
#include "common/log.h"
#include "python/native/decoder.h"
#include "python/native/gpu.h"

#define RANK_STEP (40 * GST_MSECOND)
#define POLL_US 1000

typedef struct {
    GstCmVideo *video;
    guint *frames, *wanted; /* their numbers, and their packets */
    guint count;
    Cursor *cursor;
    GstCmPackets *packets;

    /* The way of decoding. After a failure a plainer one is tried, which gives the same bytes. */
    int device;
    Decoding decoding;
    bool may_take_kept;
    Decoder *decoder;

    /* Shared with the thread that the frames come out on, while a run is under way. */
    const GstCmFormat *format;
    _Atomic guint position; /* of the next frame that is wanted */
    guint run_end, counted;
    _Atomic bool drained;
    GstCaps *raw_caps;
    Frame latest; /* its buffer is kept only where frames can be left out of the stream */
} Feed;

typedef enum {
    DONE,
    NO_DECODER,
    DECODER_FAILED,
    FILE_FAILED,
} Outcome;

/* Some old codecs code no frame where the picture stays, and only their decoders can tell. */
static bool skips_frames(const Feed *self)
{
    return self->video->counted || (self->format->coding.codec == GST_CM_CODEC_OTHER &&
                                    !gst_cm_is_intra_only(self->format->caps));
}

/* By default a decoder passes over the frames that it cannot decode. */
static void set_strict(const Feed *self, bool strict)
{
    if (GST_IS_VIDEO_DECODER(self->decoder->element))
        gst_video_decoder_set_max_errors(GST_VIDEO_DECODER(self->decoder->element),
                                         strict ? 0 : -1);
}

/* A kept decoder sends no caps if it sees no change, but this clip's colours may differ. */
static void follow_caps(Feed *self)
{
    g_autoptr(GstCaps) raw = gst_pad_get_current_caps(self->decoder->pipe->tail);
    if (!raw || !gst_caps_replace(&self->raw_caps, raw))
        return;
    GstCaps *caps = gst_cm_settle_colors(&self->format->coding, raw);
    int across = 1, down = 1;
    if (gst_structure_get_fraction(gst_caps_get_structure(self->format->caps, 0),
                                   "pixel-aspect-ratio", &across, &down) ||
        self->format->coding.settled)
        gst_caps_set_simple(caps, "pixel-aspect-ratio", GST_TYPE_FRACTION, across, down, NULL);
    gst_caps_take(&self->latest.caps, caps);
    /* libav leaves out as much of a crop at the left as would spoil the alignment of its rows. */
    self->latest.width = self->format->coding.crops_corner ? self->format->coding.width : 0;
}

static guint32 wanted_rank(const Feed *self)
{
    return self->video->index.packets[self->wanted[self->position]].rank;
}

/* Gives the latest frame for all that are wanted below rank `end`. */
static bool deliver_below(Feed *self, guint64 end)
{
    for (; self->position < self->run_end && wanted_rank(self) < end; self->position++) {
        self->latest.time = self->video->frames[self->frames[self->position]].time;
        if (!self->latest.buffer || !self->latest.caps)
            return false;
        /* After a run the decoder may be freed, or remade for another size. */
        CmError error;
        if (self->position + 1 == self->run_end && !gpu_finish_frame(self->latest.buffer, &error))
            return false;
        if (!cursor_add(self->cursor, &self->latest))
            return false;
    }
    return true;
}

static guint64 rank_of(Feed *self, GstBuffer *frame)
{
    const GstCmVideo *video = self->video;
    if (!video->counted)
        return (GST_BUFFER_PTS(frame) + RANK_STEP / 2) / RANK_STEP;
    const guint number = MIN(self->counted, video->n_frames - 1);
    self->counted++;
    return video->index.packets[video->frames[number].packet].rank;
}

static GstFlowReturn on_frame(gpointer data, GstBuffer *frame)
{
    Feed *self = data;
    if (!GST_BUFFER_PTS_IS_VALID(frame) && !self->video->counted) {
        gst_buffer_unref(frame);
        return GST_FLOW_OK;
    }
    const guint64 rank = rank_of(self, frame);
    bool ok = deliver_below(self, rank);
    gst_clear_buffer(&self->latest.buffer);
    self->latest.buffer = frame;
    follow_caps(self);
    ok = ok && deliver_below(self, rank + 1);
    if (!ok || !skips_frames(self))
        gst_clear_buffer(&self->latest.buffer);
    return ok ? GST_FLOW_OK : GST_FLOW_FLUSHING;
}

static void on_event(gpointer data, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS)
        ((Feed *)data)->drained = true;
}

static void let_go_of_decoder(Feed *self, void (*give)(Decoder *decoder))
{
    if (!self->decoder)
        return;
    self->decoder->pipe->on_buffer = NULL;
    self->decoder->pipe->on_event = NULL;
    give(g_steal_pointer(&self->decoder));
}

static bool ensure_decoder(Feed *self, bool starts_open, CmError *error)
{
    const GstCmFormat *format = self->format;
    const Decoder *old = self->decoder;
    self->decoding.stepwise |= starts_open;
    if (old && decoder_suits(old, format) &&
        (old->stepwise || !starts_open || !gst_cm_is_libav(old->element)))
        return true;
    let_go_of_decoder(self, decoder_give_back);
    const char *name = decoder_name_for(format, self->device, error);
    if (!name)
        return false;
    self->decoding.parallel &= gst_cm_codec_has_nal_units(format->coding.codec);
    if (self->may_take_kept && !self->decoding.parallel)
        self->decoder = decoder_take(name, self->device, self->decoding.stepwise, format);
    if (!self->decoder)
        self->decoder = decoder_new(name, format, self->device, self->decoding, error);
    if (!self->decoder)
        return false;
    self->decoder->pipe->data = self;
    self->decoder->pipe->on_buffer = on_frame;
    self->decoder->pipe->on_event = on_event;
    cursor_set_decoder(self->cursor, self->decoding.parallel ? "cudaparalleldec" : name,
                       self->decoder->was_kept);
    return true;
}

static bool awaits_frames(Feed *self)
{
    return self->position < self->run_end && !cursor_is_closed(self->cursor);
}

/* Lets all frames out, and makes the decoder ready for an entry. */
static void drain(Feed *self)
{
    GstCmPipe *pipe = self->decoder->pipe;
    CmError error;
    self->drained = false;
    if (awaits_frames(self) && gst_pad_push_event(pipe->feed, gst_event_new_eos())) {
        /* Only cudaparalleldec has not finished by now. */
        while (self->decoder->parallel && !self->drained && awaits_frames(self) &&
               gst_cm_pipe_check(pipe, &error))
            g_usleep(POLL_US);
    }
    gst_cm_pipe_flush(pipe);
}

/* One run on its way into the decoder. */
typedef struct {
    GstCmRun run;
    const guint *wanted;
    GstCmScanner *scanner;
    GstCaps *caps; /* that the decoder has been given since it was last drained, or NULL */
} Feeding;

/* Takes `buffer`. */
static GstFlowReturn push(Feed *self, Feeding *feeding, guint number, GstBuffer *buffer,
                          bool starts_open)
{
    GstCmPipe *pipe = self->decoder->pipe;
    GstCaps *caps = gst_cm_format_of(self->video, number)->caps;
    if (!feeding->caps) {
        /* The stream may have them only at its start, and a kept decoder has another clip's. */
        GstBuffer *sets = gst_cm_scanner_get_sets(feeding->scanner);
        if (gst_buffer_get_size(sets) > 0)
            gst_buffer_prepend_memory(buffer, gst_buffer_get_all_memory(sets));
        gst_buffer_unref(sets);
        GST_BUFFER_FLAG_UNSET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
        gst_cm_pipe_begin(pipe, caps, GST_FORMAT_TIME);
    } else if (caps != feeding->caps) {
        gst_pad_push_event(pipe->feed, gst_event_new_caps(caps));
    }
    feeding->caps = caps;
    GST_BUFFER_PTS(buffer) = self->video->index.packets[number].rank * RANK_STEP;
    GST_BUFFER_DURATION(buffer) = RANK_STEP;
    return starts_open && self->decoder->stepwise
               ? gst_cm_libav_push_open_start(pipe->feed, self->decoder->element, buffer)
               : gst_pad_push(pipe->feed, buffer);
}

static Outcome feed_packet(Feed *self, Feeding *feeding, guint number, CmError *error)
{
    const GstCmVideo *video = self->video;
    const GstCmFormat *format = gst_cm_format_of(video, number);
    if (format->caps != feeding->caps)
        gst_cm_scanner_set_caps(feeding->scanner, format->caps);
    if (number == feeding->run.first)
        gst_cm_scanner_set_sets(feeding->scanner, format->sets);
    g_autoptr(GstBuffer) buffer = gst_cm_packets_get(self->packets, number, error);
    if (!buffer)
        return FILE_FAILED;
    const GstCmPacketInfo info = gst_cm_scanner_read(feeding->scanner, buffer);
    if (info.broken) {
        cm_fail(error, CM_ERROR_READ,
                "It is damaged: a frame holds no picture." GST_CM_DAMAGE_ADVICE);
        return FILE_FAILED;
    }
    if (gst_buffer_get_size(buffer) == 0 ||
        (info.disposable && !video->counted &&
         !gst_cm_run_wants(&video->index, &feeding->run, feeding->wanted, number)))
        return DONE;

    if (feeding->caps && info.picture == GST_CM_PICTURE_DISCARDING && info.afresh) {
        drain(self);
        feeding->caps = NULL;
    }
    const bool starts_open = !feeding->caps && gst_cm_starts_open(format->coding.codec, &info);
    if (!feeding->caps && !ensure_decoder(self, starts_open, error))
        return NO_DECODER;
    /* Pictures that lead an open group may be referred to, though they cannot be decoded. */
    set_strict(self, !info.hidden || format->coding.codec != GST_CM_CODEC_H264);
    const GstFlowReturn flow = push(self, feeding, number, g_steal_pointer(&buffer), starts_open);
    return flow == GST_FLOW_OK ? DONE : DECODER_FAILED;
}

/* Of the wanted frames from the next on, how many have its caps. */
static guint count_alike(const Feed *self)
{
    const GstCaps *caps = self->format->caps;
    guint end = self->position + 1;
    while (end < self->count && gst_cm_format_of(self->video, self->wanted[end])->caps == caps)
        end++;
    return end - self->position;
}

static Outcome decode_run(Feed *self, guint alike, CmError *error)
{
    const GstCmVideo *video = self->video;
    const guint *wanted = self->wanted + self->position;
    Feeding feeding = {gst_cm_plan_run(&video->index, wanted, alike), wanted, gst_cm_scanner_new()};
    self->run_end = self->position + feeding.run.frames;
    self->counted = 0;
    gst_clear_caps(&self->raw_caps);

    Outcome outcome = DONE;
    const guint last = video->counted ? video->index.count - 1 : feeding.run.last;
    for (guint p = feeding.run.first; p <= last && outcome == DONE && awaits_frames(self); p++)
        outcome = feed_packet(self, &feeding, p, error);
    if (feeding.caps) {
        drain(self);
        GstCmCoding coding = self->format->coding;
        gst_cm_scanner_refine(feeding.scanner, &coding);
        decoder_note(self->decoder, feeding.caps, &coding);
    }
    gst_cm_scanner_free(feeding.scanner);
    if (outcome == DONE && feeding.caps && gst_cm_pipe_check(self->decoder->pipe, error))
        deliver_below(self, G_MAXUINT64);
    gst_clear_buffer(&self->latest.buffer);
    if (outcome == FILE_FAILED || outcome == NO_DECODER)
        return outcome;
    if (self->decoder && !gst_cm_pipe_check(self->decoder->pipe, error))
        return DECODER_FAILED;
    if (self->position == self->run_end || cursor_is_closed(self->cursor))
        return DONE;
    cm_fail(error, CM_ERROR_READ, "It is damaged: frame %u does not decode." GST_CM_DAMAGE_ADVICE,
            self->frames[self->position]);
    return DECODER_FAILED;
}

/* NVDEC is tried before software, and each with a shortcut before it is without. */
static bool choose_plainer_way(Feed *self)
{
    const Decoder *failed = self->decoder;
    const bool had_shortcut = failed && (failed->parallel || failed->was_kept ||
                                         (gst_cm_is_libav(failed->element) && !failed->stepwise));
    let_go_of_decoder(self, decoder_free);
    if (had_shortcut) {
        self->may_take_kept = false;
        self->decoding.parallel = false;
        self->decoding.stepwise |= self->device == CPU_DEVICE;
        return true;
    }
    if (self->device == CPU_DEVICE)
        return false;
    self->device = CPU_DEVICE;
    self->may_take_kept = true;
    return true;
}

static bool decode_all(Feed *self, CmError *error)
{
    bool has_failed = false; /* a decoder, which says more than the lack of another */
    for (guint alike_end = 0; self->position < self->count && !cursor_is_closed(self->cursor);) {
        self->format = gst_cm_format_of(self->video, self->wanted[self->position]);
        if (self->position >= alike_end)
            alike_end = self->position + count_alike(self);
        CmError problem;
        const Outcome outcome = decode_run(self, alike_end - self->position, &problem);
        if (outcome == DONE)
            continue;
        GST_INFO("decoding stopped: %s", problem.text);
        if (outcome != NO_DECODER || !has_failed)
            *error = problem;
        has_failed |= outcome == DECODER_FAILED;
        if (outcome == FILE_FAILED || !choose_plainer_way(self))
            return false;
    }
    return true;
}

static void run(Cursor *cursor, gpointer data)
{
    Feed *self = data;
    CmError error;
    self->packets = gst_cm_packets_new(self->video);
    const bool ok = decode_all(self, &error);
    gst_cm_packets_free(self->packets);
    cursor_end(cursor, ok ? NULL : &error);
    let_go_of_decoder(self, ok ? decoder_give_back : decoder_free);
}

static void free_feed(gpointer data)
{
    Feed *self = data;
    gst_clear_caps(&self->raw_caps);
    gst_clear_caps(&self->latest.caps);
    gst_cm_video_unref(self->video);
    g_free(self->frames);
    g_free(self->wanted);
    g_free(self);
}

Cursor *cursor_new_for_video(GstCmVideo *video, const guint *frames, guint count, int device,
                             Decoding decoding)
{
    static const Maker maker = {run, free_feed};
    Feed *self = g_new(Feed, 1);
    *self = (Feed){.video = gst_cm_video_ref(video),
                   .frames = g_memdup2(frames, count * sizeof *frames),
                   .wanted = g_new(guint, count),
                   .count = count,
                   .device = device,
                   .decoding = decoding,
                   .may_take_kept = true,
                   .latest = {.orientation = video->orientation}};
    for (guint i = 0; i < count; i++)
        self->wanted[i] = video->frames[frames[i]].packet;
    return self->cursor = cursor_new(&maker, self, device);
}
