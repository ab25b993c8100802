/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/flight.h"

#include "common/errors.h"
#include "common/log.h"

/* Frames that come further apart than this, on average, are a light load. */
#define LIGHT_LOAD_INTERVAL (5 * GST_MSECOND)

/* The average spans this many frames, so that a decoder's bursts do not look like a heavy load. */
#define INTERVAL_FRAMES 8

/* Where the average starts, and the most that one pause adds to it. */
#define LONGEST_INTERVAL (40 * GST_MSECOND)

/* So many frames of the first preroll wait for the one before them, each for at most so long. */
#define PACED_FRAMES 8
#define PACE_MICROSECONDS 10000

void gst_cm_flight_init(GstCmFlight *flight, GstElement *element, GstPad *srcpad, GstCmStats *stats)
{
    *flight = (GstCmFlight){
        .element = element, .srcpad = srcpad, .stats = stats, .depth = 1, .flushing = TRUE};
    g_mutex_init(&flight->lock);
    g_cond_init(&flight->work);
    g_cond_init(&flight->progress);
}

void gst_cm_flight_clear(GstCmFlight *flight)
{
    g_mutex_clear(&flight->lock);
    g_cond_clear(&flight->work);
    g_cond_clear(&flight->progress);
}

/* Posts `error` unless one has been posted, and refuses frames until the next resume. */
static GstFlowReturn fail(GstCmFlight *flight, const CmError *error)
{
    g_mutex_lock(&flight->lock);
    const gboolean first = !flight->error_posted;
    flight->error_posted = TRUE;
    g_mutex_unlock(&flight->lock);

    /* Upstream is told afterwards, so that the cause is on the bus before its own complaint. */
    if (first)
        gst_cm_post_error(flight->element, error);

    g_mutex_lock(&flight->lock);
    flight->failed = TRUE;
    g_cond_signal(&flight->progress);
    g_mutex_unlock(&flight->lock);
    return GST_FLOW_ERROR;
}

/* With the lock held: why no frame can be taken, or GST_FLOW_OK. */
static GstFlowReturn obstacle(const GstCmFlight *flight)
{
    if (flight->flushing)
        return GST_FLOW_FLUSHING;
    return flight->failed ? GST_FLOW_ERROR : GST_FLOW_OK;
}

static GstCmJob *pop_job(GQueue *queue)
{
    GList *link = g_queue_pop_head_link(queue);
    return link ? link->data : NULL;
}

/* Only once the device is done with the job. An input that was only read becomes the output. */
static void release_input(const GstCmFlight *flight, GstCmJob *job)
{
    gst_cm_frame_unmap(&job->input_frame);
    gst_cm_frame_unmap(&job->output_frame);
    if (flight->conclude && !job->output)
        job->output = g_steal_pointer(&job->input);
    gst_clear_buffer(&job->input);
}

/* With the lock held. Returns the job's output, unless that was handed over. */
static GstBuffer *retire(GstCmFlight *flight, GstCmJob *job)
{
    g_queue_push_head_link(&flight->spare, &job->link);
    gst_cm_stats_set(flight->stats, GST_CM_STAT_IN_FLIGHT, --flight->in_flight);
    g_cond_signal(&flight->progress);
    return g_steal_pointer(&job->output);
}

static void drop_job(GstCmFlight *flight, GstCmJob *job)
{
    release_input(flight, job);
    g_mutex_lock(&flight->lock);
    GstBuffer *output = retire(flight, job);
    g_mutex_unlock(&flight->lock);
    gst_clear_buffer(&output);
}

void gst_cm_flight_discard(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    GQueue dropped = flight->waiting;
    g_queue_init(&flight->waiting);
    for (int b = flight->n_begun - 1; b >= 0; b--)
        for (int i = flight->begun[b].count - 1; i >= 0; i--)
            g_queue_push_head_link(&dropped, &flight->begun[b].job[i]->link);
    flight->n_begun = 0;
    for (const GList *link = dropped.tail; link; link = link->prev)
        flight->events =
            g_list_concat(g_steal_pointer(&((GstCmJob *)link->data)->events), flight->events);
    g_mutex_unlock(&flight->lock);

    if (dropped.length > 0)
        flight->backend->ops->quiesce(flight->backend);
    for (GstCmJob *job = pop_job(&dropped); job; job = pop_job(&dropped))
        drop_job(flight, job);
}

static void push_events(GstCmFlight *flight, GList *events)
{
    for (const GList *item = events; item; item = item->next)
        gst_pad_push_event(flight->srcpad, item->data);
    g_list_free(events);
}

static GstFlowReturn push_counted(GstCmFlight *flight, GstBuffer *output)
{
    const GstClockTime start = gst_util_get_timestamp();
    gst_cm_stats_add(flight->stats, GST_CM_STAT_FRAMES, 1);
    const GstFlowReturn flow = gst_pad_push(flight->srcpad, output);
    gst_cm_stats_add_since(flight->stats, GST_CM_STAT_DOWNSTREAM_WAIT, start);
    return flow;
}

/* With the lock held, which it drops while downstream has the frame. */
static void push(GstCmFlight *flight, GList *events, GstBuffer *output)
{
    g_mutex_unlock(&flight->lock);
    push_events(flight, events);
    const GstFlowReturn flow = push_counted(flight, output);
    g_mutex_lock(&flight->lock);

    /* A later frame that gets through must not hide a refusal from upstream. */
    if (flight->flow_told || flow < flight->flow) {
        flight->flow_told = flight->flow_told && flow == flight->flow;
        flight->flow = flow;
    }
}

/* With the lock held. Under a light load latency counts, so frames start from the streaming thread
 * and are handed over early. Under a heavy one both cost throughput: they take the decoder's
 * thread, and keep batches from forming. */
static gboolean load_is_light(const GstCmFlight *flight)
{
    return flight->mean_interval > LIGHT_LOAD_INTERVAL;
}

static void note_arrival(GstCmFlight *flight)
{
    const GstClockTime now = gst_util_get_timestamp();
    const GstClockTime interval = MIN(now - flight->last_arrival, LONGEST_INTERVAL);
    flight->mean_interval =
        (flight->mean_interval * (INTERVAL_FRAMES - 1) + interval) / INTERVAL_FRAMES;
    flight->last_arrival = now;
}

static gboolean hands_over(const GstCmFlight *flight)
{
    return flight->backend->may_hand_over && flight->depth > 1 && flight->hurrying;
}

static void hand_over(GstCmFlight *flight, const GstCmBatch *batch)
{
    for (int i = 0; i < batch->count; i++)
        gst_cm_frame_unmap(&batch->job[i]->output_frame);
    g_mutex_lock(&flight->lock);
    for (int i = 0; i < batch->count; i++)
        push(flight, g_steal_pointer(&batch->job[i]->events),
             g_steal_pointer(&batch->job[i]->output));
    g_mutex_unlock(&flight->lock);
}

/* With the lock held. A pause pays only if frames pile up during it, and there is room for them. */
static GstCmWait patience(const GstCmFlight *flight)
{
    const bool could_grow =
        flight->latest_count > 1 && flight->latest_count < MIN(flight->depth, CM_MAX_BATCH);
    return could_grow && !load_is_light(flight) ? GST_CM_WAIT_FOR_GAP : GST_CM_WAIT_FOR_ROOM;
}

/* With the lock held. A few frames behind a running batch would cut the depth into three small
 * batches: one that runs, one that is queued, and one that upstream fills. */
static guint fewest_to_launch(const GstCmFlight *flight)
{
    const bool can_grow =
        flight->n_begun > 0 && flight->gains_from_batches && !load_is_light(flight);
    return can_grow ? CLAMP(flight->depth / 2, 1, CM_MAX_BATCH) : 1;
}

/* Begins the waiting frames as one batch, if the device may have another. */
static bool launch(GstCmFlight *flight, bool may_wait, CmError *error)
{
    g_mutex_lock(&flight->lock);
    /* A batch that is handed over would overtake an earlier one that was not. */
    const int most = hands_over(flight) ? 1 : flight->backend->max_batches;
    bool ready = flight->waiting.length >= fewest_to_launch(flight) && flight->n_begun < most;
    const GstCmWait wait = may_wait ? patience(flight) : GST_CM_WAIT_NEVER;
    g_mutex_unlock(&flight->lock);
    if (ready && flight->gains_from_batches && flight->depth > 1 &&
        !flight->backend->ops->take_turn(flight->backend, wait, &ready, error))
        return false;
    if (!ready)
        return true;

    GstCmBatch *batch = &flight->begun[flight->n_begun];
    g_mutex_lock(&flight->lock);
    batch->count = (int)MIN(flight->waiting.length, CM_MAX_BATCH);
    for (int i = 0; i < batch->count; i++)
        batch->job[i] = pop_job(&flight->waiting);
    g_mutex_unlock(&flight->lock);

    flight->n_begun++;
    flight->latest_count = batch->count;
    gst_cm_stats_add(flight->stats, GST_CM_STAT_LAUNCHED_FRAMES, batch->count);
    gst_cm_stats_add(flight->stats, GST_CM_STAT_LAUNCHES, 1);
    if (!flight->backend->ops->begin(flight->backend, batch, error))
        return false;
    if (hands_over(flight))
        hand_over(flight, batch);
    return true;
}

static bool launch_without_waiting(GstCmFlight *flight, CmError *error)
{
    return launch(flight, false, error);
}

/* Takes `buffer`. If it is shared, the copy shares its memory and keeps it out of its pool, which
 * would otherwise find the memory in use and allocate anew. */
static GstBuffer *open_for_metadata(GstBuffer *buffer)
{
    if (gst_buffer_is_writable(buffer))
        return buffer;
    GstBuffer *copy = gst_buffer_copy(buffer);
    gst_buffer_add_parent_buffer_meta(copy, buffer);
    gst_buffer_unref(buffer);
    return copy;
}

/* With the lock held, which it drops while the element looks at the job's result. */
static void conclude(GstCmFlight *flight, GstCmJob *job)
{
    g_mutex_unlock(&flight->lock);
    GstMiniObject *item = flight->conclude(
        flight->element, open_for_metadata(g_steal_pointer(&job->output)), job->result.data);
    if (GST_IS_BUFFER(item)) {
        job->output = GST_BUFFER_CAST(item);
    } else {
        GList *events = g_steal_pointer(&job->events);
        gst_cm_stats_add(flight->stats, GST_CM_STAT_FRAMES, 1);
        push_events(flight, item ? g_list_append(events, item) : events);
    }
    g_mutex_lock(&flight->lock);
}

/* Takes the oldest frames all the way out. There is at least one. */
static bool advance(GstCmFlight *flight, CmError *error)
{
    if (!launch(flight, flight->n_begun == 0, error) ||
        !flight->backend->ops->finish(flight->backend, &flight->begun[0], error))
        return false;
    const GstCmBatch finished = flight->begun[0];
    flight->begun[0] = flight->begun[1];
    flight->n_begun--;

    /* The device works on the next frames while downstream takes these. */
    const bool launched = hands_over(flight) || launch_without_waiting(flight, error);
    for (int i = 0; i < finished.count; i++)
        release_input(flight, finished.job[i]);
    g_mutex_lock(&flight->lock);
    for (int i = 0; i < finished.count; i++) {
        if (flight->conclude)
            conclude(flight, finished.job[i]);
        GList *events = g_steal_pointer(&finished.job[i]->events);
        GstBuffer *output = retire(flight, finished.job[i]);
        if (output)
            push(flight, events, output);
    }
    g_mutex_unlock(&flight->lock);
    return launched;
}

/* With the lock held and no other thread driving. Drops the lock meanwhile. */
static void drive(GstCmFlight *flight, bool (*step)(GstCmFlight *flight, CmError *error))
{
    gboolean failed = flight->failed;
    flight->driving = TRUE;
    flight->hurrying = load_is_light(flight);
    g_mutex_unlock(&flight->lock);

    CmError error;
    if (!failed && !step(flight, &error)) {
        fail(flight, &error);
        failed = TRUE;
    }
    if (failed)
        gst_cm_flight_discard(flight);

    g_mutex_lock(&flight->lock);
    /* Events behind the last frame go out with it, as no further frame may come. */
    if (flight->events && flight->in_flight == 0 && obstacle(flight) == GST_FLOW_OK) {
        GList *events = g_steal_pointer(&flight->events);
        g_mutex_unlock(&flight->lock);
        push_events(flight, events);
        g_mutex_lock(&flight->lock);
    }
    flight->driving = FALSE;
    if (flight->in_flight == 0) {
        flight->idle_since = gst_util_get_timestamp();
        g_cond_signal(&flight->progress);
    }
}

static void run_task(gpointer data)
{
    GstCmFlight *flight = data;
    g_mutex_lock(&flight->lock);
    while (!flight->flushing &&
           (flight->driving || (flight->n_begun == 0 && flight->waiting.length == 0)))
        g_cond_wait(&flight->work, &flight->lock);
    const gboolean flushing = flight->flushing;
    if (!flushing)
        drive(flight, advance);
    g_mutex_unlock(&flight->lock);
    if (flushing)
        gst_pad_pause_task(flight->srcpad);
}

/* With the lock held. While a sink prerolls, every element before it would fill up with frames, and
 * their pools never shrink. The wait has an end, as another branch may need those frames to flow.
 * Streams that compete for the device come to need all their frames, and had better make them now.
 */
static void pace_preroll(GstCmFlight *flight)
{
    if (flight->frames_to_pace == 0 || flight->backend->ops->has_rivals(flight->backend))
        return;
    const gint64 end = g_get_monotonic_time() + PACE_MICROSECONDS;
    while (flight->frames_to_pace > 0 && obstacle(flight) == GST_FLOW_OK &&
           (flight->in_flight > 0 || flight->driving))
        if (!g_cond_wait_until(&flight->progress, &flight->lock, end))
            break;
    flight->frames_to_pace = MAX(flight->frames_to_pace - 1, 0);
}

GstFlowReturn gst_cm_flight_wait_for_room(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    pace_preroll(flight);
    while (obstacle(flight) == GST_FLOW_OK && flight->in_flight >= flight->depth)
        g_cond_wait(&flight->progress, &flight->lock);
    const GstFlowReturn flow = obstacle(flight);
    g_mutex_unlock(&flight->lock);
    return flow;
}

/* With the lock held. */
static void end_idling(GstCmFlight *flight)
{
    if (flight->idle_since)
        gst_cm_stats_add_since(flight->stats, GST_CM_STAT_INPUT_WAIT, flight->idle_since);
    flight->idle_since = 0;
}

GstFlowReturn gst_cm_flight_pass(GstCmFlight *flight, GstBuffer *buffer)
{
    g_mutex_lock(&flight->lock);
    end_idling(flight);
    g_mutex_unlock(&flight->lock);
    const GstFlowReturn flow = push_counted(flight, buffer);
    g_mutex_lock(&flight->lock);
    flight->idle_since = gst_util_get_timestamp();
    g_mutex_unlock(&flight->lock);
    return flow;
}

gboolean gst_cm_flight_hold_event(GstCmFlight *flight, GstEvent *event)
{
    g_mutex_lock(&flight->lock);
    const gboolean held = obstacle(flight) == GST_FLOW_OK && flight->in_flight > 0;
    if (held)
        flight->events = g_list_append(flight->events, event);
    g_mutex_unlock(&flight->lock);
    return held;
}

void gst_cm_flight_drop_events(GstCmFlight *flight)
{
    g_clear_list(&flight->events, (GDestroyNotify)gst_mini_object_unref);
}

static GstCmJob *take_job(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    GstCmJob *job = pop_job(&flight->spare);
    gst_cm_stats_set(flight->stats, GST_CM_STAT_IN_FLIGHT, ++flight->in_flight);
    end_idling(flight);
    g_mutex_unlock(&flight->lock);
    if (!job) {
        job = g_malloc0(flight->backend->ops->job_size);
        job->link.data = job;
    }
    return job;
}

/* With the lock held. */
static GstFlowReturn tell_flow(GstCmFlight *flight)
{
    if (obstacle(flight) != GST_FLOW_OK)
        return obstacle(flight);
    flight->flow_told = TRUE;
    return flight->flow;
}

GstFlowReturn gst_cm_flight_refuse(GstCmFlight *flight, const CmError *error)
{
    const GstFlowReturn flow = gst_cm_flight_drain(flight);
    return flow == GST_FLOW_OK ? fail(flight, error) : flow;
}

GstFlowReturn gst_cm_flight_add(GstCmFlight *flight, GstBuffer *input, GstBuffer *output)
{
    GstCmJob *job = take_job(flight);
    job->input = input;
    job->output = output;
    CmError error;
    if (!gst_cm_backend_accept(flight->backend, job, &error)) {
        flight->backend->ops->quiesce(flight->backend);
        drop_job(flight, job);
        return gst_cm_flight_refuse(flight, &error);
    }

    g_mutex_lock(&flight->lock);
    job->events = g_steal_pointer(&flight->events);
    g_queue_push_tail_link(&flight->waiting, &job->link);
    note_arrival(flight);
    /* After an obstacle the frame is dropped with the others. */
    if (obstacle(flight) == GST_FLOW_OK && !flight->driving && flight->n_begun == 0 &&
        (flight->depth == 1 || load_is_light(flight)))
        drive(flight, flight->depth == 1 ? advance : launch_without_waiting);

    const gboolean needs_task = obstacle(flight) == GST_FLOW_OK && flight->depth > 1;
    if (needs_task && !flight->task_started)
        flight->task_started = gst_pad_start_task(flight->srcpad, run_task, flight, NULL);
    const gboolean stuck = needs_task && !flight->task_started;
    const GstFlowReturn flow = tell_flow(flight);
    g_mutex_unlock(&flight->lock);
    if (needs_task)
        g_cond_signal(&flight->work);

    if (stuck) {
        cm_fail(&error, CM_ERROR_MEMORY,
                "No thread could be started. Run fewer streams, or set queue-depth=1.");
        return fail(flight, &error);
    }
    return flow;
}

GstFlowReturn gst_cm_flight_drain(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    while (obstacle(flight) == GST_FLOW_OK && (flight->in_flight > 0 || flight->driving))
        g_cond_wait(&flight->progress, &flight->lock);
    const GstFlowReturn flow = obstacle(flight);
    GList *events = flow == GST_FLOW_OK ? g_steal_pointer(&flight->events) : NULL;
    g_mutex_unlock(&flight->lock);
    push_events(flight, events);
    return flow;
}

void gst_cm_flight_set_depth(GstCmFlight *flight, guint depth)
{
    g_mutex_lock(&flight->lock);
    flight->depth = depth;
    g_mutex_unlock(&flight->lock);
}

void gst_cm_flight_set_prerolling(GstCmFlight *flight, gboolean prerolling)
{
    g_mutex_lock(&flight->lock);
    flight->frames_to_pace = prerolling ? PACED_FRAMES : 0;
    g_cond_signal(&flight->progress);
    g_mutex_unlock(&flight->lock);
}

GstFlowReturn gst_cm_flight_take_untold_flow(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    const GstFlowReturn flow = flight->flow_told ? GST_FLOW_OK : flight->flow;
    flight->flow_told = TRUE;
    g_mutex_unlock(&flight->lock);
    return flow;
}

void gst_cm_flight_forget_flow(GstCmFlight *flight, GstFlowReturn flow)
{
    g_mutex_lock(&flight->lock);
    if (flight->flow == flow)
        flight->flow = GST_FLOW_OK;
    g_mutex_unlock(&flight->lock);
}

void gst_cm_flight_interrupt(GstCmFlight *flight, gboolean stop_task)
{
    g_mutex_lock(&flight->lock);
    flight->flushing = TRUE;
    flight->task_started = FALSE;
    g_cond_signal(&flight->work);
    g_cond_signal(&flight->progress);
    g_mutex_unlock(&flight->lock);

    if (stop_task)
        gst_pad_stop_task(flight->srcpad);
    else
        gst_pad_pause_task(flight->srcpad);
}

void gst_cm_flight_resume(GstCmFlight *flight)
{
    g_mutex_lock(&flight->lock);
    flight->flushing = flight->failed = flight->error_posted = FALSE;
    flight->flow = GST_FLOW_OK;
    flight->mean_interval = LONGEST_INTERVAL;
    flight->idle_since = 0;
    g_mutex_unlock(&flight->lock);
}

void gst_cm_flight_free_jobs(GstCmFlight *flight)
{
    for (GstCmJob *job = pop_job(&flight->spare); job; job = pop_job(&flight->spare))
        gst_cm_backend_free_job(flight->backend, job);
}
