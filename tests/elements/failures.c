/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: a driver that fails or has no memory left. */
#include "elements/rig.h"

#include <string.h>

#define FRAMES 4

typedef enum {
    TO_HOST,
    TO_CUDA,
    TO_ANOTHER_ELEMENT, /* of ours, in CUDA memory */
    N_ROUTES,
} Route;

static Route count_routes(const Subject *subject)
{
    return subject->is_sink ? TO_CUDA : N_ROUTES;
}

static Rig *rig_on(const Subject *subject, Route route, const char *backend, int depth)
{
    g_autofree char *element =
        g_strdup_printf("%s %s backend=%s queue-depth=%d measure-gpu-time=%d", subject->name,
                        subject->settings, backend, depth, route == TO_HOST);
    Rig *rig =
        route == TO_ANOTHER_ELEMENT ? rig_new("%s ! %s", element, element) : rig_new("%s", element);
    const gboolean cuda = route == TO_CUDA && g_str_equal(backend, "cuda");
    gst_harness_set_sink_caps_str(rig->harness, cuda ? CUDA_CAPS : "video/x-raw,format=NV12");
    /* Rows of 32 bytes are copied in one piece, and rows of 40 by another call. */
    gst_video_info_set_format(&rig->info, GST_VIDEO_FORMAT_NV12, route == TO_HOST ? 32 : 40, 24);
    return rig;
}

/* Plays a short stream as a source would, as far as the element takes it, and stops. */
static void play(Rig *rig)
{
    if (rig_start_again(rig)) {
        g_autoptr(GstCaps) caps = gst_video_info_to_caps(&rig->info);
        GstSegment segment;
        gst_segment_init(&segment, GST_FORMAT_TIME);
        gst_harness_push_event(rig->harness, gst_event_new_caps(caps));
        gst_harness_push_event(rig->harness, gst_event_new_segment(&segment));
        for (int i = 0; i < FRAMES; i++)
            if (gst_harness_push(rig->harness, rig_frame(rig, i)) != GST_FLOW_OK)
                break;
        gst_harness_push_event(rig->harness, gst_event_new_eos());
    }
    g_assert_true(gst_element_set_state(rig->element, GST_STATE_NULL));
}

/* The text of the first error, or NULL. In a chain the other element may add GStreamer's general
 * complaint about the stream, or run out of memory itself if that is `scarce`. */
static char *pop_cause(Rig *rig, gboolean scarce)
{
    char *cause = NULL;
    const GstObject *culprit = NULL;
    for (GstMessage *message; (message = gst_bus_pop_filtered(rig->bus, GST_MESSAGE_ERROR));
         gst_message_unref(message)) {
        g_autoptr(GError) error = NULL;
        gst_message_parse_error(message, &error, NULL);
        const gboolean may_follow =
            g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED) ||
            (scarce &&
             g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT));
        if (!cause) {
            cause = g_strdup(error->message);
            culprit = GST_MESSAGE_SRC(message);
        } else if (!may_follow || GST_MESSAGE_SRC(message) == culprit) {
            g_error("\"%s\" came after \"%s\"", error->message, cause);
        }
    }
    return cause;
}

/* No frame is wrong, and without an error none is missing. Returns the error's text. */
static char *check_outcome(Rig *rig, Rig *plain, gboolean scarce)
{
    char *cause = pop_cause(rig, scarce);
    if (!cause)
        g_assert_cmpint(gst_harness_buffers_in_queue(rig->harness), ==, FRAMES);
    play(plain);
    rig_assert_same_so_far(rig, plain);
    return cause;
}

static void assert_starts_again(Rig *rig, Rig *plain)
{
    play(rig);
    g_autofree char *cause = check_outcome(rig, plain, FALSE);
    g_assert_cmpstr(cause, ==, NULL);
}

static void assert_names(const char *cause, const char *call)
{
    g_autofree char *name = g_strndup(call, strcspn(call, "_"));
    if (!strstr(cause, name) ||
        (strstr(name, "Alloc") && !g_regex_match_simple("[1-9][0-9]* bytes", cause, 0, 0)))
        g_error("%s failed, and the error is: %s", name, cause);
}

static void share_context(Rig *from, Rig *to)
{
    g_autoptr(GstQuery) query = gst_query_new_context("gst.cuda.context");
    GstContext *context = NULL;
    g_assert_true(gst_pad_peer_query(from->harness->sinkpad, query));
    gst_query_parse_context(query, &context);
    gst_element_set_context(to->element, context);
}

/* Another stream runs all the while; above depth 1 it is in the same CUDA context. */
static void fail_each_call(const Subject *subject, Route route, int depth)
{
    /* It has to give each frame at once, which a sink with longer sequences does not. */
    const Subject *neighbour = subject->is_sink ? subject_at(0) : subject;
    g_autoptr(Rig) other = rig_for(neighbour, 4);
    g_autoptr(Rig) other_plain = rig_plain(neighbour);
    g_autoptr(Rig) plain = rig_on(subject, route, "cpu", 1);
    rig_set_input(other, "NV12", 32, 24);
    rig_set_input(other_plain, "NV12", 32, 24);
    gst_element_set_state(plain->element, GST_STATE_NULL);

    int errors = 0;
    for (int n = 1;; n++) {
        expect_progress();
        g_autoptr(Rig) rig = rig_on(subject, route, "cuda", depth);
        gst_element_set_state(rig->element, GST_STATE_NULL);
        if (depth > 1)
            share_context(other, rig);
        standin_driver->fail_call(n);
        play(rig);
        const char *call = standin_driver->failed_call();
        standin_driver->fail_call(0);
        g_test_message("route %d, depth %d, call %d: %s", route, depth, n, call ? call : "none");

        /* A call fails without an error where there is another way, as in stopping. */
        g_autofree char *cause = check_outcome(rig, plain, FALSE);
        if (!call) {
            g_assert_cmpstr(cause, ==, NULL);
            break;
        }
        if (cause) {
            assert_names(cause, call);
            errors++;
        }
        assert_starts_again(rig, plain);
        rig_push(other, n, 1);
        rig_push(other_plain, n, 1);
        rig_assert_same(other, other_plain, 1);
    }
    g_assert_cmpint(errors, >, 20);
}

static void test_each_call_fails(const Subject *subject)
{
    for (Route route = 0; route < count_routes(subject); route++) {
        fail_each_call(subject, route, 1);
        fail_each_call(subject, route, 4);
    }
}

static void test_out_of_memory(const Subject *subject)
{
    for (Route route = 0; route < count_routes(subject); route++) {
        g_autoptr(Rig) rig = rig_on(subject, route, "cuda", 4);
        g_autoptr(Rig) plain = rig_on(subject, route, "cpu", 1);
        gst_element_set_state(rig->element, GST_STATE_NULL);
        gst_element_set_state(plain->element, GST_STATE_NULL);
        for (long limit = 1;; limit += 512 + limit / 4) {
            standin_driver->limit_memory(limit);
            play(rig);
            standin_driver->limit_memory(0);
            g_autofree char *cause = check_outcome(rig, plain, TRUE);
            if (!cause) {
                g_assert_cmpint(limit, >, 1);
                break;
            }
            assert_names(cause, "cuMemAlloc");
            assert_starts_again(rig, plain);
        }
    }
}

/* An element keeps the context that it has made, so only a new one makes this call. */
static void test_no_context(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_on(subject, TO_HOST, "cpu", 4);
    g_autoptr(Rig) plain = rig_on(subject, TO_HOST, "cpu", 1);
    gst_element_set_state(rig->element, GST_STATE_NULL);
    gst_element_set_state(plain->element, GST_STATE_NULL);
    gst_util_set_object_arg(G_OBJECT(rig->element), "backend", "cuda");
    standin_driver->fail_call(1);
    play(rig);
    standin_driver->fail_call(0);
    rig_assert_error(rig, "cuCtxCreate");
    assert_starts_again(rig, plain);
}

/* One ends with a short sequence, and one has to join its pieces. */
static void test_longer_sequences(void)
{
    static const char *const settings[] = {"async=false sequence-length=3",
                                           "async=false sequence-length=0 expected-frames=1"};
    for (gsize i = 0; i < G_N_ELEMENTS(settings); i++) {
        const Subject subject = {"cudatensorsink", settings[i], .is_sink = TRUE};
        test_each_call_fails(&subject);
        test_out_of_memory(&subject);
    }
}

void add_failure_tests(void)
{
    add_test("/tensors/failures", NEEDS_STANDIN, test_longer_sequences);
    add_shared_test("no-context", NEEDS_STANDIN, test_no_context);
    add_shared_test("each-call-fails", NEEDS_STANDIN, test_each_call_fails);
    add_shared_test("out-of-memory", NEEDS_STANDIN, test_out_of_memory);
}
