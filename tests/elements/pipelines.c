/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: whole pipelines that seek, branch and stop. */
#include "elements/rig.h"

#define SOURCE                                                                                     \
    "videotestsrc pattern=ball ! video/x-raw,format=NV12,width=64,height=48,framerate=25/1"
#define SINK(name) "appsink name=" name " sync=false max-buffers=2 enable-last-sample=false"

/* Each @ in `description` stands for the subject. */
static GstElement *pipeline_new(const Subject *subject, const char *backend, int depth,
                                const char *description)
{
    g_autofree char *element = g_strdup_printf("%s %s backend=%s queue-depth=%d", subject->name,
                                               subject->settings, backend, depth);
    g_autoptr(GString) whole = g_string_new(description);
    g_string_replace(whole, "@", element, 0);
    return pipeline_from(whole->str);
}

static GstBuffer *pull(GstElement *pipeline, const char *name)
{
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), name);
    g_autoptr(GstSample) sample = NULL;
    g_signal_emit_by_name(sink, "try-pull-sample", PATIENCE, &sample);
    g_assert_nonnull(sample);
    return gst_buffer_ref(gst_sample_get_buffer(sample));
}

static void assert_frames(GstElement *pipeline, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        g_autoptr(GstBuffer) frame = pull(pipeline, "out");
        g_assert_cmpuint(GST_BUFFER_PTS(frame), ==, i * FRAME_DURATION);
    }
}

static void seek(GstElement *pipeline, GstSeekFlags flags, int first, int count)
{
    g_assert_true(gst_element_seek(pipeline, 1, GST_FORMAT_TIME, flags, GST_SEEK_TYPE_SET,
                                   first * FRAME_DURATION, GST_SEEK_TYPE_SET,
                                   (first + count) * FRAME_DURATION - 1));
}

static void test_flushing_seeks(const Subject *subject)
{
    GstElement *pipeline = pipeline_new(subject, test_backend, 8, SOURCE " ! @ ! " SINK("out"));
    for (int round = 0; round < 10; round++) {
        reach(pipeline, round % 2 ? GST_STATE_PLAYING : GST_STATE_PAUSED);
        seek(pipeline, GST_SEEK_FLAG_FLUSH, 1000 - round * 100, round % 3 ? 50 : 6);
        reach(pipeline, GST_STATE_PLAYING);
        assert_frames(pipeline, 1000 - round * 100, 6);
    }
    pipeline_free(pipeline);
}

static void test_segment_seeks(const Subject *subject)
{
    GstElement *pipeline = pipeline_new(subject, test_backend, 8, SOURCE " ! @ ! " SINK("out"));
    reach(pipeline, GST_STATE_PLAYING);
    for (int round = 0; round < 4; round++) {
        seek(pipeline, GST_SEEK_FLAG_SEGMENT | (round == 0 ? GST_SEEK_FLAG_FLUSH : 0), 20, 12);
        assert_frames(pipeline, 20, 12);
        g_autoptr(GstMessage) done = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), PATIENCE,
                                                                GST_MESSAGE_SEGMENT_DONE);
        g_assert_nonnull(done);
    }
    pipeline_free(pipeline);
}

/* Two elements read the same input, and two sinks the same output. */
static void test_tee(const Subject *subject)
{
    static const char *const sinks[] = {"a", "b", "c"};
    GstElement *plain = pipeline_new(subject, "cpu", 1, SOURCE " ! @ ! " SINK("out"));
    // clang-format off
    GstElement *pipeline = pipeline_new(subject, test_backend, 8,
        SOURCE " ! tee name=input "
        "input. ! queue ! @ ! video/x-raw ! " SINK("a") " "
        "input. ! queue ! @ ! video/x-raw ! tee name=output "
        "output. ! queue ! " SINK("b") " "
        "output. ! queue ! " SINK("c"));
    // clang-format on
    reach(plain, GST_STATE_PLAYING);
    reach(pipeline, GST_STATE_PLAYING);
    for (int i = 0; i < 30; i++) {
        g_autoptr(GstBuffer) expected = pull(plain, "out");
        for (gsize s = 0; s < G_N_ELEMENTS(sinks); s++) {
            g_autoptr(GstBuffer) got = pull(pipeline, sinks[s]);
            assert_same_picture(got, expected);
        }
    }
    pipeline_free(pipeline);
    pipeline_free(plain);
}

/* The frames that were pulled outlive the pipeline. */
static void check_stopping(const Subject *subject, const char *description, const char *reference)
{
    GstElement *plain = pipeline_new(subject, "cpu", 1, reference);
    GstBuffer *expected[4], *held[4];
    reach(plain, GST_STATE_PLAYING);
    for (int i = 0; i < 4; i++)
        expected[i] = pull(plain, "out");
    pipeline_free(plain);

    for (int round = 0; round < 20; round++) {
        GstElement *pipeline = pipeline_new(subject, test_backend, 1 << round % 4, description);
        const int count = round % 5;
        g_assert_true(gst_element_set_state(pipeline, GST_STATE_PLAYING));
        for (int i = 0; i < count; i++)
            held[i] = pull(pipeline, "out");
        /* Only moves the moment of stopping. */
        g_usleep(round * 100UL);
        pipeline_free(pipeline);
        for (int i = 0; i < count; i++) {
            assert_same_picture(held[i], expected[i]);
            gst_buffer_unref(held[i]);
        }
    }
    for (int i = 0; i < 4; i++)
        gst_buffer_unref(expected[i]);
}

static void test_stopping(const Subject *subject)
{
    const char *chain = SOURCE " ! @ ! @ ! video/x-raw ! " SINK("out");
    check_stopping(subject, chain, chain);
}

static void test_stopping_with_cuda_output(const Subject *subject)
{
    check_stopping(subject, SOURCE " ! @ ! " CUDA_CAPS " ! " SINK("out"),
                   SOURCE " ! @ ! video/x-raw,format=NV12 ! " SINK("out"));
}

static GstPadProbeReturn drop_early_frames(GstPad *pad, GstPadProbeInfo *info, gpointer frames)
{
    const GstClockTime end = GPOINTER_TO_INT(frames) * FRAME_DURATION;
    return GST_BUFFER_PTS(info->data) < end ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

/* In its first preroll an element takes its first frames 10 ms apart, so that a short preroll does
 * not fill its pools. It does go on, as another branch may need that to preroll. */
static void test_preroll_behind_a_late_branch(const Subject *subject)
{
    const int missed = 6;
    GstElement *pipeline = pipeline_new(
        subject, test_backend, 8, SOURCE " ! tee name=t ! @ ! " SINK("out") " t. ! " SINK("late"));
    g_autoptr(GstElement) late = gst_bin_get_by_name(GST_BIN(pipeline), "late");
    g_autoptr(GstPad) pad = gst_element_get_static_pad(late, "sink");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, drop_early_frames, GINT_TO_POINTER(missed),
                      NULL);

    const gint64 start = g_get_monotonic_time();
    reach(pipeline, GST_STATE_PAUSED);
    /* A context that the cases share has a MOG2 stream already, which is a rival to a second. */
    if (!gpu_context || !subject->has_model || subject->samples)
        g_assert_cmpint(g_get_monotonic_time() - start, >=,
                        10 * G_TIME_SPAN_MILLISECOND * (missed - 1));
    reach(pipeline, GST_STATE_PLAYING);
    assert_frames(pipeline, 0, missed);
    pipeline_free(pipeline);
}

void add_pipeline_tests(void)
{
    add_filter_test("flushing-seeks", NEEDS_NOTHING, test_flushing_seeks);
    add_filter_test("segment-seeks", NEEDS_NOTHING, test_segment_seeks);
    add_filter_test("tee", NEEDS_NOTHING, test_tee);
    add_filter_test("late-branch", NEEDS_NOTHING, test_preroll_behind_a_late_branch);
    add_filter_test("stopping", NEEDS_NOTHING, test_stopping);
    add_filter_test("stopping-with-cuda-output", NEEDS_CUDA, test_stopping_with_cuda_output);
}
