/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "app/app.h"
#include "codec/missing.h"
#include "command/command.h"
#include "command/watch/attempt.h"
#include "command/watch/output.h"

/* Hundreds of cameras take most of a minute to get their decoders. */
#define TIMEOUTS_TO_DECODE 3

#define POLL_INTERVAL (100 * GST_MSECOND)
#define LONGEST_PAUSE_SECONDS 30

/* After frames for this long, the pause before the next try is the shortest again. */
#define STEADY_SECONDS 10

typedef enum {
    ENDED,
    LOST, /* worth another try */
    FAILED,
} Outcome;

static gboolean build(Attempt *attempt, GError **error)
{
    const Camera *camera = attempt->camera;
    GstElement *source =
        gst_element_factory_make_full("uridecodebin", "uri", attempt->input.uri,
                                      "force-sw-decoders", camera_is_on_cpu(camera), NULL);
    if (!source)
        return fail(error,
                    "The element uridecodebin is missing. Install GStreamer's base plugins.");
    if (!attempt_build(attempt, error)) {
        gst_object_unref(gst_object_ref_sink(source));
        return FALSE;
    }
    gst_bin_add(GST_BIN(attempt->pipeline), source);
    route_from(attempt, source);
    if (address_is_recording(&camera->address))
        attempt->damage = damage_new(attempt->pipeline, camera->address.path);
    return TRUE;
}

static Outcome give_up(Attempt *attempt, Outcome outcome, const char *problem)
{
    g_free(attempt->problem);
    attempt->problem = g_strdup(problem);
    return outcome;
}

static Outcome take_error(Attempt *attempt, GstMessage *message)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *details = NULL;
    gst_message_parse_error(message, &error, &details);
    g_autofree char *missing = gst_cm_explain_missing(error, details);
    if (missing)
        return give_up(attempt, FAILED, missing);
    if (GST_MESSAGE_SRC(message) == GST_OBJECT(attempt->detector) ||
        address_is_recording(&attempt->camera->address))
        return give_up(attempt, FAILED, error->message);
    gboolean refused = FALSE;
    g_autofree char *problem = input_explain(&attempt->input, error, details, &refused);
    const gboolean lasting =
        refused || attempt->input.pace == PACE_RECORDING ||
        g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
        g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND);
    return give_up(attempt, lasting ? FAILED : LOST, problem);
}

static Outcome take_end_of_file(Attempt *attempt)
{
    g_autofree char *problem = attempt->damage ? damage_describe(attempt->damage) : NULL;
    if (problem)
        return give_up(attempt, FAILED, problem);
    return attempt->first_frame ? ENDED : give_up(attempt, FAILED, "It has no frames.");
}

static double seconds_between(gint64 earlier, gint64 later)
{
    return (double)(later - earlier) / G_USEC_PER_SEC;
}

/* Where frames are left out on purpose, packets have to do. */
static gint64 last_sign_of_life(const Attempt *attempt)
{
    const gboolean skips = attempt->camera->timing.fps > 0 || attempt->overloaded ||
                           attempt->camera->idle == IDLE_KEY_FRAMES;
    return MAX(attempt->last_frame, skips ? attempt->last_packet : 0);
}

/* But they would hide a decoder that never gives a frame. */
static gboolean never_decodes(const Attempt *attempt, gint64 start)
{
    const double waited = seconds_between(start, g_get_monotonic_time());
    return !attempt->first_frame && waited > TIMEOUTS_TO_DECODE * attempt->camera->watch->timeout;
}

static Outcome play(Attempt *attempt)
{
    const Watch *watch = attempt->camera->watch;
    const AddressKind kind = attempt->camera->address.kind;
    const gboolean started =
        gst_element_set_state(attempt->pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
    gint64 start = g_get_monotonic_time();
    for (gboolean gave_up = FALSE, has_loss = FALSE; !watch->stopping;) {
        g_autoptr(GstMessage) message =
            gst_bus_timed_pop(GST_ELEMENT_BUS(attempt->pipeline), POLL_INTERVAL);
        has_loss |= message && messages_is_loss(message);
        if ((attempt->damage && damage_take(attempt->damage, message)) ||
            (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING))
            continue;
        if (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
            return has_loss && !attempt->first_frame ? give_up(attempt, FAILED, LOSS)
                                                     : take_error(attempt, message);
        const Pace pace = attempt->input.pace;
        if (message && (pace == PACE_REAL_TIME || pace == PACE_UNKNOWN))
            return give_up(attempt, LOST, "The camera ended the stream.");
        if (message)
            return take_end_of_file(attempt);
        if (!started)
            return give_up(attempt, FAILED, "Its pipeline does not start. GST_DEBUG=2 shows why.");
        /* Its own error has had a poll's time to come. */
        if (gave_up)
            return give_up(attempt, FAILED, UNREADABLE);
        gave_up = attempt->damage && !attempt->intake && damage_demuxer_gave_up(attempt->damage);
        if (attempt->damage && kind != ADDRESS_FILE && !damage_pipe_has_ended(attempt->damage))
            start = g_get_monotonic_time();
        const gint64 since = MAX(start, output_held_until());
        const gint64 last_sign = MAX(since, last_sign_of_life(attempt));
        if (seconds_between(last_sign, g_get_monotonic_time()) <= watch->timeout &&
            !never_decodes(attempt, since))
            continue;
        if (!address_is_recording(&attempt->camera->address))
            return give_up(attempt, pace == PACE_RECORDING ? FAILED : LOST,
                           "No frame came within the timeout.");
        if (!attempt->entrance)
            return give_up(attempt, FAILED, "No video was found in it within the timeout.");
    }
    return ENDED;
}

static Outcome stop(Attempt *attempt, Outcome outcome)
{
    g_autofree char *problem = attempt_stop(attempt);
    return problem ? give_up(attempt, FAILED, problem) : outcome;
}

static Outcome try_once(Attempt *attempt)
{
    g_autoptr(GError) error = NULL;
    gboolean lasting = TRUE;
    const Outcome outcome = input_open(&attempt->input, &lasting, &error) && build(attempt, &error)
                                ? stop(attempt, play(attempt))
                                : give_up(attempt, lasting ? FAILED : LOST, error->message);
    input_close(&attempt->input);
    return outcome;
}

static void rest(const Watch *watch, int seconds)
{
    const gint64 start = g_get_monotonic_time();
    while (!watch->stopping && seconds_between(start, g_get_monotonic_time()) < seconds)
        g_usleep(POLL_INTERVAL / GST_USECOND);
}

static char *keep_trying(Camera *camera)
{
    const Watch *watch = camera->watch;
    g_autofree char *problem = NULL;
    gint64 retries = 0;
    for (int pause = 1; !watch->stopping; pause = MIN(2 * pause, LONGEST_PAUSE_SECONDS)) {
        Attempt attempt = {.camera = camera, .input = {&camera->address, watch->trusted}};
        attempt.input.wants_sound = watch->clips && !camera->refuses_sound;
        const Outcome outcome = try_once(&attempt);
        if (outcome != ENDED && input_failed_over_sound(&attempt.input)) {
            complain("%s: Clips will have no sound, as the camera refuses to send it.",
                     camera->name);
            camera->refuses_sound = TRUE;
            g_free(attempt.problem);
            continue;
        }
        const gboolean is_news = attempt.first_frame || g_strcmp0(problem, attempt.problem) != 0;
        g_free(problem);
        problem = attempt.problem;
        if (outcome == ENDED)
            break;
        if (attempt.first_frame)
            retries = 0;
        if (outcome == FAILED || retries++ == watch->retries)
            return g_steal_pointer(&problem);
        if (is_news) {
            g_autoptr(GstStructure) line = gst_structure_new_empty("camera-lost");
            camera_report_problem(camera, line, camera->name, problem);
        }
        if (seconds_between(attempt.first_frame, attempt.last_frame) >= STEADY_SECONDS)
            pause = 1;
        rest(watch, pause);
    }
    return NULL;
}

void camera_watch(Camera *camera)
{
    camera_run(camera, keep_trying);
}
