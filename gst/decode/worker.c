/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A thread that takes piece after piece through one decoder. It holds the schedule's lock except
 * while it waits or is in the decoder. */
#include "decode/pieces.h"

#include "common/log.h"

/* How a piece has gone. */
typedef struct {
    GstFlowReturn failure;
    guint64 fed;
    GstClockTime start;
    gboolean skipped; /* some of it was not wanted */
} Outcome;

/* The frame has left the decoder's own surfaces, so waiting here holds up nothing else. */
static GstFlowReturn collect(gpointer data, GstCmFrame *frame)
{
    GstCmWorker *worker = data;
    GstCmSchedule *schedule = worker->schedule;
    const gsize bytes =
        MAX(gst_cm_waiting_frames_mark_written(schedule->waiting_frames, frame->buffer), 1);

    g_mutex_lock(&schedule->lock);
    GstCmPiece *piece = worker->piece;
    worker->blocked = bytes;
    while (piece && !schedule->interrupted && !gst_cm_schedule_has_room(schedule, piece, bytes))
        g_cond_wait(&worker->wake, &schedule->lock);
    worker->blocked = 0;
    const gboolean kept = piece && !schedule->interrupted;
    if (kept) {
        GstCmStep *step = gst_cm_step_new(GST_CM_STEP_FRAME, worker->segment);
        step->frame = *frame;
        step->bytes = bytes;
        if (piece->frames++ == 0)
            GST_DEBUG_OBJECT(schedule->owner->element, "piece %" G_GUINT64_FORMAT " has a frame",
                             piece->number);
        piece->waiting++;
        worker->has_decoded = TRUE;
        if (!schedule->has_decoded) {
            schedule->has_decoded = TRUE;
            gst_cm_schedule_assign(schedule);
        }
        schedule->waiting_bytes += bytes;
        schedule->stats.peak_waiting_bytes =
            MAX(schedule->stats.peak_waiting_bytes, schedule->waiting_bytes);
        gst_cm_schedule_log(schedule, piece, step);
    }
    g_mutex_unlock(&schedule->lock);
    if (!kept)
        gst_cm_frame_clear(frame);
    return kept ? GST_FLOW_OK : GST_FLOW_FLUSHING;
}

static void check_waiting_frames(GstCmSchedule *schedule)
{
    CmError error;
    if (!gst_cm_waiting_frames_check(schedule->waiting_frames, &error))
        gst_cm_schedule_fail(schedule, &error);
}

static void drain(GstCmWorker *worker, GstCmDecoder *decoder)
{
    GstCmSchedule *schedule = worker->schedule;
    g_mutex_unlock(&schedule->lock);
    gst_cm_decoder_drain(decoder);
    check_waiting_frames(schedule);
    g_mutex_lock(&schedule->lock);
    gst_cm_schedule_log(schedule, worker->piece,
                        gst_cm_step_new(GST_CM_STEP_DRAINED, worker->segment));
}

/* The events at which GstVideoDecoder drains. */
static gboolean drains(GstEvent *event)
{
    const GstEventType type = GST_EVENT_TYPE(event);
    gboolean still = FALSE;
    return type == GST_EVENT_EOS || type == GST_EVENT_STREAM_START ||
           type == GST_EVENT_SEGMENT_DONE ||
           (gst_video_event_parse_still_frame(event, &still) && still);
}

/* A decoder that refuses the very start will refuse the rest, and there is nothing to save. */
static void refuse_stream(GstCmSchedule *schedule, GstCmDecoder *decoder, const GstCmUnit *unit)
{
    g_autofree char *problem = gst_cm_decoder_discard(decoder);
    CmError error;
    cm_fail(&error, CM_ERROR_FORMAT,
            "%s cannot decode this stream into a format that downstream takes. %s%sCheck the caps "
            "that follow the element, or set decoder to another one.",
            GST_OBJECT_NAME(unit->factory), problem ? problem : "", problem ? " " : "");
    gst_cm_schedule_fail(schedule, &error);
}

static void decode(GstCmWorker *worker, GstCmDecoder *decoder, GstCmStep *step, Outcome *outcome)
{
    GstCmSchedule *schedule = worker->schedule;
    GstCmUnit unit = step->unit;
    const gsize bytes = step->bytes;
    const gboolean wanted = gst_cm_schedule_wants(schedule, step->segment);
    const gboolean at_start = !schedule->has_decoded && worker->piece->number == 1;
    step->unit = (GstCmUnit){.buffer = gst_buffer_new(), .number = unit.number};
    gst_buffer_copy_into(step->unit.buffer, unit.buffer,
                         GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    gst_cm_schedule_log(schedule, worker->piece, step);
    g_mutex_unlock(&schedule->lock);

    GstFlowReturn flow = GST_FLOW_OK;
    outcome->skipped |= !wanted;
    if (wanted) {
        if (outcome->fed++ == 0)
            outcome->start = GST_BUFFER_PTS(unit.buffer);
        flow = gst_cm_decoder_feed(decoder, &unit, GST_SEGMENT_FLAG_NONE);
        check_waiting_frames(schedule);
        if (flow == GST_FLOW_NOT_NEGOTIATED && at_start)
            refuse_stream(schedule, decoder, &unit);
        else if (flow < GST_FLOW_EOS)
            outcome->failure = flow;
    }
    gst_cm_unit_clear(&unit);

    g_mutex_lock(&schedule->lock);
    /* In its turn, so that the frames before the damage still go out. */
    if (flow == GST_FLOW_ERROR && gst_video_decoder_get_max_errors(schedule->owner->element) >= 0) {
        gst_cm_schedule_log(schedule, worker->piece,
                            gst_cm_step_new(GST_CM_STEP_FAILURE, worker->segment));
        *outcome = (Outcome){.skipped = TRUE};
    }
    schedule->input_bytes -= bytes;
    gst_cm_schedule_wake_streamer(schedule);
}

/* The next piece gets a new decoder, in case the damage has left this one in a bad state. */
static void report_damage(GstCmWorker *worker, GstCmDecoder *decoder, const Outcome *outcome)
{
    GstCmSchedule *schedule = worker->schedule;
    const guint64 frames = worker->piece->frames;
    const gboolean barren = outcome->fed > 0 && frames == 0 && !outcome->skipped;
    if (!gst_cm_schedule_wants(schedule, 0) || (!barren && outcome->failure == GST_FLOW_OK))
        return;
    /* One that the GPU has no room for fails fast, and would take most pieces from the others. */
    worker->retired = !worker->has_decoded && schedule->has_decoded;
    g_mutex_unlock(&schedule->lock);
    g_autofree char *problem = gst_cm_decoder_discard(decoder);
    g_autofree char *place =
        GST_CLOCK_TIME_IS_VALID(outcome->start)
            ? g_strdup_printf(" at %" GST_TIME_FORMAT, GST_TIME_ARGS(outcome->start))
            : g_strdup("");
    GST_ELEMENT_WARNING_WITH_DETAILS(
        schedule->owner->element, STREAM, DECODE,
        ("Only %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
         " pictures of a piece%s could be decoded; the other pieces go on. If the "
         "stream is not damaged, free some GPU memory or lower n-decoders.",
         frames, outcome->fed, place),
        ("%s", problem ? problem : gst_flow_get_name(outcome->failure)),
        ("timestamp", G_TYPE_UINT64, outcome->start, NULL));
    g_mutex_lock(&schedule->lock);
}

static void work_through(GstCmWorker *worker, GstCmDecoder *decoder)
{
    GstCmSchedule *schedule = worker->schedule;
    GstCmPiece *piece = worker->piece;
    Outcome outcome = {GST_FLOW_OK};
    while (!schedule->interrupted && !(piece->closed && piece->input.length == 0)) {
        GstCmStep *step = g_queue_pop_head(&piece->input);
        if (!step) {
            worker->starved = TRUE;
            g_cond_wait(&worker->wake, &schedule->lock);
            continue;
        }
        if (step->kind == GST_CM_STEP_UNIT) {
            worker->segment = step->segment;
            decode(worker, decoder, step, &outcome);
            continue;
        }
        if (drains(step->event)) {
            drain(worker, decoder);
            if (GST_EVENT_TYPE(step->event) == GST_EVENT_EOS) {
                report_damage(worker, decoder, &outcome);
                outcome = (Outcome){.skipped = outcome.skipped};
            }
        }
        gst_cm_schedule_log(schedule, piece, step);
    }
    if (!schedule->interrupted) {
        drain(worker, decoder);
        report_damage(worker, decoder, &outcome);
    }
    if (schedule->interrupted || outcome.skipped) {
        g_mutex_unlock(&schedule->lock);
        gst_cm_decoder_flush(decoder);
        g_mutex_lock(&schedule->lock);
    }
}

/* A stock decoder makes its hardware decoder at its first picture. */
static void prime(GstCmWorker *worker, GstCmDecoder *decoder)
{
    GstCmSchedule *schedule = worker->schedule;
    GST_DEBUG_OBJECT(schedule->owner->element, "making a decoder");
    g_mutex_unlock(&schedule->lock);
    const gboolean works = gst_cm_decoder_try(decoder, &worker->primer);
    if (!works) {
        g_autofree char *problem = gst_cm_decoder_discard(decoder);
        GST_ELEMENT_WARNING(schedule->owner->element, RESOURCE, FAILED,
                            ("A further decoder does not start, so the others do its work. If the "
                             "stream is not damaged, free some GPU memory or lower n-decoders."),
                            ("%s", problem ? problem : "no reason given"));
    }
    g_mutex_lock(&schedule->lock);
    GST_DEBUG_OBJECT(schedule->owner->element, "the decoder is ready");
    worker->retired = !works;
    gst_cm_unit_clear(&worker->primer);
    gst_cm_schedule_assign(schedule);
}

gpointer gst_cm_worker_run(gpointer data)
{
    GstCmWorker *worker = data;
    GstCmSchedule *schedule = worker->schedule;
    GstCmDecoder *decoder = gst_cm_decoder_new(
        &(GstCmDecoderSetup){schedule->owner, schedule->waiting_frames, collect, worker});
    g_mutex_lock(&schedule->lock);
    if (worker->primer.buffer)
        prime(worker, decoder);
    while (!schedule->quitting) {
        if (!worker->piece) {
            g_cond_wait(&worker->wake, &schedule->lock);
            continue;
        }
        GST_DEBUG_OBJECT(schedule->owner->element, "piece %" G_GUINT64_FORMAT " starts",
                         worker->piece->number);
        work_through(worker, decoder);
        GST_DEBUG_OBJECT(schedule->owner->element, "piece %" G_GUINT64_FORMAT " is decoded",
                         worker->piece->number);
        worker->piece->done = TRUE;
        worker->piece = NULL;
        gst_cm_schedule_assign(schedule);
        gst_cm_schedule_wake_blocked(schedule);
        g_cond_signal(&schedule->playable);
        gst_cm_schedule_wake_streamer(schedule);
    }
    g_mutex_unlock(&schedule->lock);
    gst_cm_decoder_free(decoder);
    return NULL;
}
