/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Order and memory. Nothing can deadlock: pieces get workers in order, so the head always has one;
 * the head may always have a few frames waiting; and playing them needs no further input. */
#include "decode/pieces.h"

#include "common/errors.h"
#include "common/log.h"

#define HEAD_FRAMES 4

/* How far the encoded stream is read ahead, to find pieces for all decoders. */
#define MAX_INPUT_BYTES (128 << 20)
#define REFILL_BYTES (1 << 20)

/* How long an error waits for a pipeline that is not playing, or has stalled. */
#define PATIENCE (5 * G_TIME_SPAN_SECOND)

GstCmStep *gst_cm_step_new(GstCmStepKind kind, guint segment)
{
    GstCmStep *step = g_new0(GstCmStep, 1);
    step->kind = kind;
    step->segment = segment;
    return step;
}

void gst_cm_step_free(gpointer data)
{
    GstCmStep *step = data;
    gst_cm_unit_clear(&step->unit);
    gst_clear_event(&step->event);
    gst_cm_frame_clear(&step->frame);
    g_free(step);
}

static GstCmWorker *worker_at(const GstCmSchedule *self, guint index)
{
    return g_ptr_array_index(self->workers, index);
}

static gboolean is_head(const GstCmSchedule *self, const GstCmPiece *piece)
{
    return self->pieces.head->data == piece;
}

void gst_cm_schedule_log(GstCmSchedule *self, GstCmPiece *piece, GstCmStep *step)
{
    g_queue_push_tail(&piece->log, step);
    /* A unit alone changes nothing downstream, and the player need not wake for it. */
    const gboolean can_wait = step->kind == GST_CM_STEP_UNIT && piece->input.length > 0;
    if (self->player_waits && is_head(self, piece) && !can_wait) {
        self->player_waits = FALSE;
        g_cond_signal(&self->playable);
    }
}

void gst_cm_schedule_wake_streamer(GstCmSchedule *self)
{
    if (self->streamer_waits &&
        (self->interrupted || self->input_bytes <= self->awaited_input_bytes)) {
        self->streamer_waits = FALSE;
        g_cond_signal(&self->played);
    }
}

static void await_progress(GstCmSchedule *self, guint64 input_bytes)
{
    self->streamer_waits = TRUE;
    self->awaited_input_bytes = input_bytes;
    g_cond_wait(&self->played, &self->lock);
}

/* Frames wait so that other decoders can work meanwhile, so a lone decoder gains nothing by it. */
static guint64 usable_memory(const GstCmSchedule *self)
{
    guint working = 0;
    for (guint i = 0; i < self->workers->len; i++)
        working += !worker_at(self, i)->retired;
    return working > 1 ? self->max_memory : 0;
}

/* Memory goes to the pieces that are needed first. Shared evenly it would hold the beginnings of
 * many pieces, and the rest of each would be decoded at the speed of one decoder. */
gboolean gst_cm_schedule_has_room(const GstCmSchedule *self, const GstCmPiece *piece, gsize bytes)
{
    const guint64 memory = usable_memory(self);
    if (is_head(self, piece))
        return piece->waiting < HEAD_FRAMES ||
               (self->pieces.length > 1 && self->waiting_bytes + bytes <= memory);

    guint64 frames = 1;
    for (guint i = 0; i < self->workers->len; i++) {
        const GstCmPiece *other = worker_at(self, i)->piece;
        if (other && other->number < piece->number && !is_head(self, other))
            frames += other->units - MIN(other->frames, other->units);
    }
    return self->waiting_bytes + frames * bytes <= memory;
}

void gst_cm_schedule_wake_blocked(GstCmSchedule *self)
{
    for (guint i = 0; i < self->workers->len; i++) {
        GstCmWorker *worker = worker_at(self, i);
        if (worker->piece && worker->blocked &&
            gst_cm_schedule_has_room(self, worker->piece, worker->blocked))
            g_cond_signal(&worker->wake);
    }
}

static gboolean is_fatal(GstFlowReturn flow)
{
    return flow == GST_FLOW_FLUSHING || flow < GST_FLOW_EOS;
}

/* A `segment` of 0 asks about the stream as a whole. */
gboolean gst_cm_schedule_wants(const GstCmSchedule *self, guint segment)
{
    return !self->interrupted && !is_fatal(self->flow) &&
           (segment == 0 || segment != self->ended_segment);
}

static GstCmWorker *find_worker(GstCmSchedule *self)
{
    for (guint i = 0; i < self->workers->len; i++)
        if (!worker_at(self, i)->piece && !worker_at(self, i)->retired &&
            !worker_at(self, i)->primer.buffer)
            return worker_at(self, i);
    return NULL;
}

static GstCmWorker *add_worker(GstCmSchedule *self, const GstCmUnit *primer)
{
    GstCmWorker *worker = g_new0(GstCmWorker, 1);
    worker->schedule = self;
    if (primer)
        worker->primer = (GstCmUnit){.buffer = gst_buffer_ref(primer->buffer),
                                     .caps = gst_caps_ref(primer->caps),
                                     .factory = gst_object_ref(primer->factory),
                                     .sets = gst_buffer_ref(primer->sets),
                                     .sets_version = primer->sets_version};
    g_cond_init(&worker->wake);
    worker->thread = g_thread_new("parallel-decode", gst_cm_worker_run, worker);
    g_ptr_array_add(self->workers, worker);
    self->stats.decoders++;
    gst_cm_schedule_wake_blocked(self);
    return worker;
}

static gboolean is_priming(const GstCmSchedule *self)
{
    for (guint i = 0; i < self->workers->len; i++)
        if (worker_at(self, i)->primer.buffer)
            return TRUE;
    return FALSE;
}

/* One for each piece that waits, so a damaged key frame costs no more. The driver makes decoders in
 * turn, and other calls queue behind them all. So unless they are awaited, one is made at a time.
 */
static void add_primed_workers(GstCmSchedule *self)
{
    for (const GList *link = self->untaken; link && self->workers->len < self->allowed_workers &&
                                            (self->awaits_workers || !is_priming(self));
         link = link->next) {
        GstCmPiece *piece = link->data;
        const GstCmStep *first = g_queue_peek_head(&piece->input);
        if (!piece->tried && first && first->unit.sets) {
            piece->tried = TRUE;
            add_worker(self, &first->unit);
        }
    }
}

void gst_cm_schedule_assign(GstCmSchedule *self)
{
    if (self->interrupted)
        return;
    for (; self->untaken && !(self->awaits_workers && is_priming(self));
         self->untaken = self->untaken->next) {
        GstCmWorker *worker = self->workers->len ? find_worker(self) : add_worker(self, NULL);
        if (!worker)
            break;
        worker->piece = self->untaken->data;
        g_cond_signal(&worker->wake);
    }
    /* Started any sooner, they could take the room that the first decoder needs. */
    if (self->has_decoded)
        add_primed_workers(self);
}

void gst_cm_schedule_fail(GstCmSchedule *self, const CmError *error)
{
    g_mutex_lock(&self->lock);
    const gboolean first = !self->has_failed;
    self->has_failed = TRUE;
    g_mutex_unlock(&self->lock);
    /* Before upstream hears of it, so that the first error on the bus names the cause. */
    if (first)
        gst_cm_post_error(GST_ELEMENT(self->owner->element), error);
    g_mutex_lock(&self->lock);
    self->flow = GST_FLOW_ERROR;
    g_mutex_unlock(&self->lock);
}

static void note_flow(GstCmSchedule *self, const GstCmStep *step, GstFlowReturn flow)
{
    if (flow == GST_FLOW_EOS) {
        self->ended_segment = step->segment;
    } else if (flow != self->flow && !is_fatal(self->flow)) {
        self->flow = flow;
        self->flow_told = FALSE;
    }
}

static void play_step(GstCmSchedule *self, GstCmPiece *piece, GstCmStep *step)
{
    GstVideoDecoder *element = self->owner->element;
    const gboolean is_frame = step->kind == GST_CM_STEP_FRAME;
    const gboolean wanted = step->kind == GST_CM_STEP_EVENT || step->kind == GST_CM_STEP_DRAINED ||
                            gst_cm_schedule_wants(self, step->segment);
    /* Upstream reports a failure that it is told of, but it may have finished long ago. */
    const GstFlowReturn untold = self->flow_told || self->has_failed ? GST_FLOW_OK : self->flow;
    self->playing = TRUE;
    g_mutex_unlock(&self->lock);

    const GstEventType type = step->event ? GST_EVENT_TYPE(step->event) : GST_EVENT_UNKNOWN;
    if ((type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE) &&
        (untold == GST_FLOW_NOT_LINKED || untold < GST_FLOW_EOS))
        GST_ELEMENT_FLOW_ERROR(element, untold);
    GstFlowReturn flow = GST_FLOW_ERROR;
    CmError error;
    if (wanted && step->kind == GST_CM_STEP_FAILURE) {
        cm_fail(&error, CM_ERROR_FRAME,
                "The stream is damaged: decoding has failed more often than max-errors allows. "
                "With max-errors=-1 such frames are passed over.");
        gst_cm_schedule_fail(self, &error);
    } else if (wanted && (!is_frame ||
                          gst_cm_waiting_frames_await(self->waiting_frames, step->frame.buffer))) {
        flow = self->play(element, step);
    } else if (!gst_cm_waiting_frames_check(self->waiting_frames, &error)) {
        gst_cm_schedule_fail(self, &error);
    }
    gst_cm_frame_clear(&step->frame);

    g_mutex_lock(&self->lock);
    self->playing = FALSE;
    if (is_frame) {
        if (wanted)
            note_flow(self, step, flow);
        self->waiting_bytes -= step->bytes;
        piece->waiting--;
        gst_cm_schedule_wake_blocked(self);
    } else if (step->kind == GST_CM_STEP_UNIT || step->kind == GST_CM_STEP_EVENT) {
        self->input_bytes -= GST_CM_STEP_BYTES;
    }
    gst_cm_step_free(step);
}

static gpointer run_player(gpointer data)
{
    GstCmSchedule *self = data;
    g_mutex_lock(&self->lock);
    while (!self->quitting) {
        GstCmPiece *piece = self->interrupted ? NULL : g_queue_peek_head(&self->pieces);
        if (piece && piece->log.length > 0) {
            play_step(self, piece, g_queue_pop_head(&piece->log));
        } else if (piece && piece->done) {
            GST_DEBUG_OBJECT(self->owner->element, "piece %" G_GUINT64_FORMAT " is played",
                             piece->number);
            g_free(g_queue_pop_head(&self->pieces));
            gst_cm_schedule_wake_blocked(self);
        } else {
            self->player_waits = TRUE;
            g_cond_wait(&self->playable, &self->lock);
            continue;
        }
        gst_cm_schedule_wake_streamer(self);
    }
    g_mutex_unlock(&self->lock);
    return NULL;
}

GstCmSchedule *gst_cm_schedule_new(GstCmOwner *owner, GstCmWaitingFrames *waiting_frames,
                                   guint64 max_memory, GstCmPlay *play)
{
    GstCmSchedule *self = g_new(GstCmSchedule, 1);
    *self = (GstCmSchedule){.owner = owner,
                            .waiting_frames = waiting_frames,
                            .play = play,
                            .max_memory = max_memory,
                            .workers = g_ptr_array_new_with_free_func(g_free),
                            .allowed_workers = 1,
                            .segment = 1};
    g_mutex_init(&self->lock);
    g_cond_init(&self->played);
    g_cond_init(&self->playable);
    self->player = g_thread_new("parallel-order", run_player, self);
    return self;
}

void gst_cm_schedule_allow(GstCmSchedule *self, guint workers, gboolean awaited)
{
    g_mutex_lock(&self->lock);
    self->allowed_workers = MAX(self->allowed_workers, workers);
    self->awaits_workers = awaited;
    gst_cm_schedule_assign(self);
    g_mutex_unlock(&self->lock);
}

static void wake_worker_of(GstCmSchedule *self, const GstCmPiece *piece)
{
    for (guint i = 0; i < self->workers->len; i++) {
        GstCmWorker *worker = worker_at(self, i);
        if (worker->piece == piece && worker->starved) {
            worker->starved = FALSE;
            g_cond_signal(&worker->wake);
        }
    }
}

static void close_piece(GstCmSchedule *self)
{
    GstCmPiece *piece = g_queue_peek_tail(&self->pieces);
    if (piece) {
        piece->closed = TRUE;
        wake_worker_of(self, piece);
    }
}

static void add_step(GstCmSchedule *self, GstCmStep *step)
{
    GstCmPiece *piece = g_queue_peek_tail(&self->pieces);
    if (!piece || piece->closed) {
        piece = g_new0(GstCmPiece, 1);
        piece->number = ++self->stats.pieces;
        g_queue_push_tail(&self->pieces, piece);
        if (!self->untaken)
            self->untaken = self->pieces.tail;
        gst_cm_schedule_wake_blocked(self);
    }
    piece->units += step->kind == GST_CM_STEP_UNIT;
    self->input_bytes += step->bytes + GST_CM_STEP_BYTES;
    g_queue_push_tail(&piece->input, step);
    if (self->untaken && piece->input.length == 1)
        gst_cm_schedule_assign(self);
    wake_worker_of(self, piece);
    while (!self->interrupted && self->input_bytes > MAX_INPUT_BYTES)
        await_progress(self, MAX_INPUT_BYTES - REFILL_BYTES);
}

void gst_cm_schedule_add_unit(GstCmSchedule *self, GstCmUnit *unit, gboolean cut)
{
    g_mutex_lock(&self->lock);
    if (gst_cm_schedule_wants(self, self->segment)) {
        GstCmStep *step = gst_cm_step_new(GST_CM_STEP_UNIT, self->segment);
        step->unit = *unit;
        step->bytes = 1 + gst_buffer_get_size(unit->buffer) +
                      (unit->sets ? gst_buffer_get_size(unit->sets) : 0);
        *unit = (GstCmUnit){0};
        if (cut)
            close_piece(self);
        add_step(self, step);
    }
    g_mutex_unlock(&self->lock);
    gst_cm_unit_clear(unit);
}

GstFlowReturn gst_cm_schedule_tell_flow(GstCmSchedule *self)
{
    g_mutex_lock(&self->lock);
    GstFlowReturn flow = self->flow;
    self->flow_told = TRUE;
    if (self->interrupted)
        flow = GST_FLOW_FLUSHING;
    else if (!is_fatal(flow) && self->segment == self->ended_segment)
        flow = GST_FLOW_EOS;
    g_mutex_unlock(&self->lock);
    return flow;
}

gboolean gst_cm_schedule_add_event(GstCmSchedule *self, GstEvent *event)
{
    g_mutex_lock(&self->lock);
    const GstEventType type = GST_EVENT_TYPE(event);
    self->segment += type == GST_EVENT_SEGMENT || type == GST_EVENT_STREAM_START;
    GstCmStep *step = gst_cm_step_new(GST_CM_STEP_EVENT, self->segment);
    step->event = event;
    add_step(self, step);
    const gboolean taken = !self->interrupted;
    g_mutex_unlock(&self->lock);
    return taken;
}

static gboolean is_behind(const GstCmSchedule *self, gboolean drain)
{
    return self->playing ||
           (!self->interrupted && (self->pieces.length > (drain ? 0 : 1) || self->input_bytes > 0 ||
                                   self->waiting_bytes > 0));
}

void gst_cm_schedule_wait(GstCmSchedule *self, gboolean drain)
{
    g_mutex_lock(&self->lock);
    if (drain)
        close_piece(self);
    while (is_behind(self, drain))
        await_progress(self, 0);
    g_mutex_unlock(&self->lock);
}

void gst_cm_schedule_catch_up(GstCmSchedule *self, gboolean may_stall)
{
    for (GstState state = GST_STATE_PLAYING; state == GST_STATE_PLAYING;) {
        const gint64 end = g_get_monotonic_time() + PATIENCE;
        gboolean timed_out = FALSE;
        g_mutex_lock(&self->lock);
        const guint64 unplayed = self->input_bytes;
        while (!timed_out && self->flow == GST_FLOW_OK && is_behind(self, FALSE)) {
            self->streamer_waits = TRUE;
            self->awaited_input_bytes = 0;
            timed_out = !g_cond_wait_until(&self->played, &self->lock, end);
        }
        const gboolean stalls = may_stall && self->input_bytes == unplayed;
        g_mutex_unlock(&self->lock);
        if (!timed_out || stalls)
            return;
        gst_element_get_state(GST_ELEMENT(self->owner->element), &state, NULL, 0);
    }
}

static void wake_all(GstCmSchedule *self)
{
    for (guint i = 0; i < self->workers->len; i++)
        g_cond_signal(&worker_at(self, i)->wake);
    g_cond_signal(&self->playable);
    g_cond_signal(&self->played);
}

void gst_cm_schedule_interrupt(GstCmSchedule *self)
{
    g_mutex_lock(&self->lock);
    self->interrupted = TRUE;
    wake_all(self);
    g_mutex_unlock(&self->lock);
}

static gboolean is_busy(const GstCmSchedule *self)
{
    for (guint i = 0; i < self->workers->len; i++)
        if (worker_at(self, i)->piece)
            return TRUE;
    return self->playing;
}

/* Upstream does not send a sticky event again once it was taken. */
static GList *drop_steps(GQueue *steps, GList *kept)
{
    for (GstCmStep *step; (step = g_queue_pop_head(steps)); gst_cm_step_free(step)) {
        const GstEventType type = step->event ? GST_EVENT_TYPE(step->event) : GST_EVENT_UNKNOWN;
        if (step->event && GST_EVENT_IS_STICKY(step->event) && type != GST_EVENT_SEGMENT &&
            type != GST_EVENT_EOS && type != GST_EVENT_STREAM_GROUP_DONE)
            kept = g_list_prepend(kept, g_steal_pointer(&step->event));
    }
    return kept;
}

static GList *drop_work(GstCmSchedule *self)
{
    self->interrupted = TRUE;
    wake_all(self);
    while (is_busy(self))
        await_progress(self, 0);
    GList *kept = NULL;
    for (GstCmPiece *piece; (piece = g_queue_pop_head(&self->pieces)); g_free(piece))
        kept = drop_steps(&piece->input, drop_steps(&piece->log, kept));
    self->untaken = NULL;
    self->input_bytes = self->waiting_bytes = 0;
    return g_list_reverse(kept);
}

GList *gst_cm_schedule_restart(GstCmSchedule *self)
{
    g_mutex_lock(&self->lock);
    GList *kept = drop_work(self);
    self->ended_segment = 0;
    self->flow = self->has_failed ? GST_FLOW_ERROR : GST_FLOW_OK;
    self->interrupted = FALSE;
    g_mutex_unlock(&self->lock);
    return kept;
}

/* Each worker destroys its own decoder, so those waits overlap. */
void gst_cm_schedule_free(GstCmSchedule *self)
{
    g_mutex_lock(&self->lock);
    g_list_free_full(drop_work(self), (GDestroyNotify)gst_mini_object_unref);
    self->quitting = TRUE;
    wake_all(self);
    g_mutex_unlock(&self->lock);
    g_thread_join(self->player);
    for (guint i = 0; i < self->workers->len; i++) {
        g_thread_join(worker_at(self, i)->thread);
        g_cond_clear(&worker_at(self, i)->wake);
    }
    g_ptr_array_unref(self->workers);
    g_cond_clear(&self->playable);
    g_cond_clear(&self->played);
    g_mutex_clear(&self->lock);
    g_free(self);
}

GstCmScheduleStats gst_cm_schedule_get_stats(GstCmSchedule *self)
{
    g_mutex_lock(&self->lock);
    const GstCmScheduleStats stats = self->stats;
    g_mutex_unlock(&self->lock);
    return stats;
}
