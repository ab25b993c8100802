/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Seeks, stops, failures, memory, and the choice of decoders. */
#include "decode/rig.h"

#include "support/gpu.h"
#include "support/standin/standin.h"

extern const Standin *standin_driver;

#define FRAME_BYTES ((guint64)160 * 120 * 3 / 2)
#define PADDED_FRAME_BYTES ((guint64)512 * 120 * 3 / 2) /* in CUDA memory */
#define FRAME_TIME (GST_SECOND / 25)

typedef struct {
    double rate;
    GstSeekFlags flags;
    int start, stop; /* in frames */
    guint frames;
} Seek;

static void seek_to(Run *run, const Seek *seek)
{
    g_assert_true(gst_element_seek(
        run->pipeline, seek->rate, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH | seek->flags,
        GST_SEEK_TYPE_SET, seek->start * FRAME_TIME, GST_SEEK_TYPE_SET, seek->stop * FRAME_TIME));
}

static void settle(Run *run)
{
    g_assert_cmpint(gst_element_get_state(run->pipeline, NULL, NULL, 60 * GST_SECOND), ==,
                    GST_STATE_CHANGE_SUCCESS);
}

static void seek_once(Run *run)
{
    seek_to(run, run->data);
}

static void test_seek(gconstpointer data)
{
    g_auto(Run) run = compare((Run){usual_mp4(), .act = seek_once, .data = (gpointer)data},
                              on_fakes ? 0 : ((const Seek *)data)->frames);
}

static void seek_wildly(Run *run)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(g_test_rand_int());
    for (int i = 0; i < (on_cuda && !on_fakes ? 8 : 20); i++) {
        gst_element_set_state(run->pipeline, i % 3 ? GST_STATE_PLAYING : GST_STATE_PAUSED);
        seek_to(run, &(Seek){i % 7 == 3 ? -1 : 1, 0, g_rand_int_range(random, 0, 100), 150});
        g_usleep(g_rand_int_range(random, 0, 4000));
    }
    gst_element_set_state(run->pipeline, GST_STATE_PAUSED);
    seek_to(run, &(Seek){1, GST_SEEK_FLAG_ACCURATE, 30, 150});
    settle(run);
    gst_bus_set_flushing(GST_ELEMENT_BUS(run->pipeline), TRUE);
    gst_bus_set_flushing(GST_ELEMENT_BUS(run->pipeline), FALSE);
}

static void test_many_seeks(void)
{
    g_auto(Run) run =
        compare((Run){usual_mp4(), .options = "max-memory=1000000", .act = seek_wildly}, 0);
}

/* Not with the stock decoder: nvh264dec cannot start again after a stop in mid-stream. */
static void stop_and_start(Run *run)
{
    if (!run->parallel)
        return;
    for (int i = 0; i < (on_cuda && !on_fakes ? 2 : 8); i++) {
        gst_element_set_state(run->pipeline, i % 2 ? GST_STATE_PLAYING : GST_STATE_PAUSED);
        g_usleep(g_test_rand_int_range(0, 5000));
        gst_element_set_state(run->pipeline, i % 4 < 2 ? GST_STATE_READY : GST_STATE_NULL);
    }
    gst_element_set_state(run->pipeline, GST_STATE_NULL);
    g_string_truncate(run->trace, 0);
    run->frames = 0;
}

/* Once it has been stopped, h264parse makes up times that it leaves out at first. */
static GstPadProbeReturn drop_time(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    info->data = gst_buffer_make_writable(info->data);
    GST_BUFFER_PTS(info->data) = GST_CLOCK_TIME_NONE;
    return GST_PAD_PROBE_OK;
}

static void test_stopping(void)
{
    const char *source = bare(usual_h264(), FALSE, "avc");
    g_auto(Run) run = compare(
        (Run){source, .options = "max-memory=0", .on_input = drop_time, .act = stop_and_start},
        150);
}

static GstPadProbeReturn refuse(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Run *run = data;
    if (!(info->type & GST_PAD_PROBE_TYPE_BUFFER) || run->frames < 60)
        return GST_PAD_PROBE_OK;
    gst_buffer_unref(info->data);
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GPOINTER_TO_INT(run->data);
    return GST_PAD_PROBE_HANDLED;
}

/* By the 60th frame upstream has long finished, and cannot report the failure. */
static void test_downstream_refuses(void)
{
    const GstFlowReturn flows[] = {GST_FLOW_ERROR, GST_FLOW_NOT_LINKED, GST_FLOW_EOS};
    for (gsize i = 0; i < G_N_ELEMENTS(flows); i++) {
        g_auto(Run) run = run_parallel(
            (Run){usual_mp4(), .on_output = refuse, .data = GINT_TO_POINTER(flows[i])});
        g_assert_cmpuint(run.frames, ==, 60);
        g_assert_cmpuint(run.errors, ==, flows[i] != GST_FLOW_EOS);
        g_assert_cmpstr(run.warning, ==, NULL);
    }
}

static GstPadProbeReturn fail_upstream(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Run *run = data;
    if (++run->inputs <= 110)
        return GST_PAD_PROBE_OK;
    GST_ELEMENT_ERROR(GST_PAD_PARENT(pad), RESOURCE, READ, ("The disk fails."), (NULL));
    gst_buffer_unref(info->data);
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_ERROR;
    return GST_PAD_PROBE_HANDLED;
}

static GstBusSyncReply note_error(GstBus *bus, GstMessage *message, gpointer data)
{
    const Run *run = data;
    guint *frames = run->data;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && *frames == G_MAXUINT)
        *frames = run->frames;
    return GST_BUS_PASS;
}

static void watch_for_errors(Run *run)
{
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(run->pipeline), NULL, NULL, NULL);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(run->pipeline), note_error, run, NULL);
}

/* The fake holds the last frame back. */
static void test_upstream_fails(void)
{
    guint frames_at_error = G_MAXUINT;
    fakes = (Fakes){.microseconds = 1000};
    g_auto(Run) run =
        run_parallel((Run){usual_mp4(), .decoder = "fakedec", .on_input = fail_upstream,
                           .prepare = watch_for_errors, .data = &frames_at_error});
    fakes = (Fakes){0};
    g_assert_cmpstr(run.error, ==, "The disk fails.");
    g_assert_cmpuint(frames_at_error, ==, 109);
}

/* A sink that gets nothing keeps the pipeline from playing, so the frames can never go out. */
static void test_upstream_fails_before_playing(void)
{
    g_autofree char *source = g_strconcat("fakesink ", usual_mp4(), NULL);
    g_auto(Run) run = run_parallel((Run){source, .decoder = "fakedec", .on_input = fail_upstream});
    g_assert_cmpstr(run.error, ==, "The disk fails.");
}

/* The muxer waits for the other branch, which lags, and is ended only after the error. */
static void test_upstream_fails_before_a_muxer(void)
{
    g_autofree char *source =
        g_strconcat(usual_mp4(),
                    " ! tee name=in ! queue max-size-time=0 min-threshold-buffers=30 ! "
                    "muxer.video_0 matroskamux name=muxer ! fakesink in.",
                    NULL);
    g_auto(Run) run =
        run_parallel((Run){source, "videoconvert ! tee name=out ! muxer.video_1 out. ! queue",
                           "fakedec", .on_input = fail_upstream});
    g_assert_cmpstr(run.error, ==, "The disk fails.");
}

static void test_two_give_the_bus_back(void)
{
    g_autofree char *description =
        g_strconcat(usual_mp4(),
                    " ! tee name=shared ! cudaparalleldec name=a decoder=fakedec n-decoders=2 ! "
                    "fakesink shared. ! cudaparalleldec name=b decoder=fakedec n-decoders=2 ! "
                    "fakesink",
                    NULL);
    for (int i = 0; i < 2; i++) {
        g_autoptr(GstElement) pipeline = gst_parse_launch(description, NULL);
        g_autoptr(GstElement) shared = gst_bin_get_by_name(GST_BIN(pipeline), "shared");
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        g_autoptr(GstMessage) end =
            gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, GST_MESSAGE_EOS);
        g_assert_nonnull(end);
        g_autoptr(GstElement) first = gst_bin_get_by_name(GST_BIN(pipeline), i ? "b" : "a");
        gst_element_set_state(first, GST_STATE_NULL);
        gst_element_set_state(pipeline, GST_STATE_NULL);
        g_assert_true(GST_ELEMENT_BUS(shared) == GST_BIN(pipeline)->child_bus);
    }
}

static void test_impossible_format(void)
{
    g_auto(Run) run = run_parallel((Run){usual_mp4(), "video/x-raw,format=RGB"});
    g_assert_cmpuint(run.errors, >, 0);
    g_assert_cmpuint(run.frames, ==, 0);
}

static void test_wrong_decoder(void)
{
    static const char *const cases[][2] = {{"nonesuch", "not installed"},
                                           {"identity", "not a plain video decoder"},
                                           {"cudaparalleldec", "not a plain video decoder"}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Run) run = run_parallel((Run){usual_mp4(), .decoder = cases[i][0]});
        assert_contains(run.error, cases[i][1]);
    }
    if (!on_fakes) {
        g_auto(Run) run = run_parallel((Run){usual_mp4(), .decoder = h265_decoder});
        assert_contains(run.error, "does not take this video/x-h264 stream");
    }
}

static GstPadProbeReturn tally(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    g_atomic_int_inc(&((Run *)run)->inputs);
    return GST_PAD_PROBE_OK;
}

/* Each frame has to leave after as many inputs as with one decoder. */
static GstPadProbeReturn note_latency(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Run *run = data;
    g_autoptr(GstQuery) query = gst_query_new_latency();
    GstClockTime least = 0;
    if (!(info->type & GST_PAD_PROBE_TYPE_BUFFER))
        return GST_PAD_PROBE_OK;
    g_string_append_printf(run->trace, "after %u inputs\n", run->inputs);
    if (run->frames == 40) {
        g_assert_true(gst_pad_peer_query(pad, query));
        gst_query_parse_latency(query, NULL, &least, NULL);
        g_string_append_printf(run->trace, "latency %" G_GUINT64_FORMAT "\n", least);
    }
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn be_live(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    if (GST_QUERY_TYPE(info->data) != GST_QUERY_LATENCY)
        return GST_PAD_PROBE_OK;
    gst_query_set_latency(info->data, TRUE, 0, GST_CLOCK_TIME_NONE);
    return GST_PAD_PROBE_HANDLED;
}

static void go_live(Run *run)
{
    g_autoptr(GstElement) input = gst_bin_get_by_name(GST_BIN(run->pipeline), "input");
    gst_pad_add_probe(input->srcpads->data,
                      GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PUSH, be_live, NULL,
                      NULL);
}

static void test_live(void)
{
    g_auto(Run) run = compare((Run){bare(usual_h264(), FALSE, "avc"), .on_input = tally,
                                    .on_output = note_latency, .prepare = go_live},
                              150);
    g_assert_cmpuint(run.decoders, ==, 1);
    g_assert_cmpuint(run.allocated_bytes, ==, 0);
}

static void linger(Run *run)
{
    g_usleep(100000);
}

static void test_memory_limit(void)
{
    for (guint64 frames = 0; frames <= 40; frames += 20) {
        g_autofree char *options =
            g_strdup_printf("n-decoders=5 max-memory=%" G_GUINT64_FORMAT, frames * FRAME_BYTES + 1);
        fakes.made = 0;
        g_auto(Run) run =
            compare((Run){usual_mp4(), .decoder = "fakedec", options, .act = linger}, 150);
        /* Four at the head; and one in each decoder, and two in the sink. Slabs add some. */
        g_assert_cmpuint(run.waiting_bytes, <=, (frames + 4) * (FRAME_BYTES + 512));
        g_assert_cmpuint(run.allocated_bytes, <=, (frames + 4 + 5 + 2 + 3) * (FRAME_BYTES + 512));
        g_assert_cmpint(fakes.made, ==, 1 + run.decoders);
    }
}

static void test_no_memory(void)
{
    g_auto(Run) run = compare((Run){usual_mp4(), .options = "max-memory=0"}, 150);
}

static GstPadProbeReturn offer_small_pool(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) ||
        GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    g_autoptr(GstBufferPool) pool = gst_video_buffer_pool_new();
    gst_query_add_allocation_pool(info->data, pool, FRAME_BYTES, 2, 3);
    return GST_PAD_PROBE_HANDLED;
}

static void test_bounded_pool(void)
{
    g_auto(Run) run =
        compare((Run){usual_mp4(), .decoder = "fakedec", .on_output = offer_small_pool}, 150);
}

static GstPadProbeReturn keep_copy(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    if (info->type & GST_PAD_PROBE_TYPE_BUFFER)
        g_ptr_array_add(((Run *)run)->data, gst_buffer_copy(info->data));
    return GST_PAD_PROBE_OK;
}

static void test_frames_outlive_the_element(void)
{
    g_autoptr(GPtrArray) kept =
        g_ptr_array_new_with_free_func((GDestroyNotify)gst_mini_object_unref);
    g_auto(Run) run = compare((Run){usual_mp4(), .decoder = "fakedec", "max-memory=0",
                                    .on_output = keep_copy, .data = kept},
                              150);
    for (guint i = 0; i < 150; i++) {
        guint8 row[160];
        gst_buffer_extract(kept->pdata[i], 0, row, sizeof row);
        g_assert_cmpint(gst_buffer_memcmp(kept->pdata[150 + i], 0, row, sizeof row), ==, 0);
    }
}

static void test_default_decoder(void)
{
    g_auto(Run) run = compare((Run){usual_mp4(), .options = "decoder=\"\" n-decoders=0"}, 150);
    g_assert_cmpuint(run.decoders, ==, 1);
    g_assert_cmpuint(run.warnings, ==, !on_cuda);
    if (!on_cuda)
        assert_contains(run.warning, "Running on the CPU, with avdec_h264");
}

static const char *long_h264(int copies)
{
    GByteArray *stream = usual_h264();
    const GByteArray *one = usual_h264();
    for (int i = 1; i < copies; i++)
        g_byte_array_append(stream, one->data, one->len);
    return bare(stream, FALSE, "byte-stream");
}

/* Each unit counts as 4 KiB or more of the 128 MiB. */
static void await_full_input(Run *run)
{
    for (guint before = 0; before != (guint)g_atomic_int_get(&run->inputs); linger(run))
        before = g_atomic_int_get(&run->inputs);
    g_assert_cmpuint(g_atomic_int_get(&run->inputs), <=, 32768);
}

static void test_reading_ahead_is_bounded(void)
{
    if (on_cuda) {
        g_test_skip("the same with any decoder");
        return;
    }
    g_auto(Run) run = run_parallel((Run){long_h264(240), .decoder = "fakedec", "max-memory=3000000",
                                         tally, .act = await_full_input, .skips_pixels = TRUE});
    g_assert_cmpuint(run.frames, ==, 36000);
}

static gboolean needs_cuda(void)
{
    if (!on_cuda)
        g_test_skip("needs CUDA");
    return !on_cuda;
}

static void test_long_stream_gets_more_decoders(void)
{
    if (needs_cuda())
        return;
    /* Each frame's pixels would take too long to fetch. By the last ones all decoders are at work.
     */
    g_auto(Run) run =
        compare((Run){long_h264(30), .options = "decoder=\"\" n-decoders=0 max-memory=30000000",
                      .pixels_from = 4200 * FRAME_TIME},
                4500);
    g_assert_cmpstr(run.warning, ==, NULL);
    g_test_message("%u decoders", run.decoders);
    /* The stand-in has no libnvcuvid to ask, and a real card may have one engine. */
    g_assert_cmpuint(run.decoders, >=, on_fakes ? 2 : 1);
    g_assert_cmpuint(run.decoders, <=, on_fakes ? 2 : 5);
}

/* The stand-in counts as two engines, and the stream is long enough for four decoders. */
static void test_decoders_per_engine(void)
{
    if (!on_fakes) {
        g_test_skip("needs the stand-in driver");
        return;
    }
    static const struct {
        const char *setting;
        guint decoders;
    } cases[] = {{"0", 1}, {"0.5", 1}, {"1.25", 3}, {"4", 4}, {"0.5 n-decoders=2", 2}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *options = g_strconcat("decoder=\"\" n-decoders=0 max-memory=30000000 "
                                               "decoders-per-engine=",
                                               cases[i].setting, NULL);
        g_auto(Run) run =
            run_parallel((Run){long_h264(40), .options = options, .skips_pixels = TRUE});
        g_assert_cmpuint(run.frames, ==, 6000);
        g_assert_cmpuint(run.decoders, ==, cases[i].decoders);
    }
}

/* There is room for one, and the first would lose a race for it. */
static void test_a_further_decoder_does_not_start(void)
{
    if (!on_fakes) {
        g_test_skip("needs the stand-in driver");
        return;
    }
    fakes = (Fakes){.room = 1, .slow_start = 1000000};
    g_auto(Run) run = run_parallel((Run){long_h264(60),
                                         .options = "decoder=\"\" n-decoders=0 max-memory=30000000",
                                         .skips_pixels = TRUE});
    fakes = (Fakes){0};
    g_assert_cmpuint(run.frames, ==, 9000);
    assert_contains(run.warning, "A further decoder does not start");
}

/* So short a stream gets one decoder, as any does on a card with one engine. */
static void test_a_lone_decoder_does_not_run_ahead(void)
{
    if (needs_cuda())
        return;
    g_auto(Run) run =
        compare((Run){usual_mp4(), .options = "decoder=\"\" n-decoders=0", .act = linger}, 150);
    g_assert_cmpuint(run.decoders, ==, 1);
    g_assert_cmpuint(run.pieces, >, 1);
    /* Four frames, with their share of a slab's rounding. */
    g_assert_cmpuint(run.waiting_bytes, <, 5 * PADDED_FRAME_BYTES);
}

static void test_our_elements_downstream(void)
{
    if (needs_cuda())
        return;
    g_auto(Run) run = compare((Run){usual_mp4(), "cudamog2 backend=cuda ! video/x-raw,format=GRAY8",
                                    .options = "max-memory=2000000"},
                              150);
}

static void test_stock_reader_downstream(void)
{
    if (needs_cuda())
        return;
    const Run plan = {usual_mp4(), .options = "max-memory=2000000", .on_output = read_late,
                      .skips_pixels = TRUE};
    g_auto(Run) alone = run_alone(plan);
    g_autofree char *expected = finish_reading_late();
    g_auto(Run) run = run_parallel(plan);
    g_autofree char *got = finish_reading_late();
    g_assert_cmpuint(run.frames, ==, 150);
    g_assert_cmpstr(got, ==, expected);
}

static void leave_the_gpu(Run *run)
{
    linger(run);
    g_autoptr(GstElement) filter = gst_bin_get_by_name(GST_BIN(run->pipeline), "filter");
    gst_util_set_object_arg(G_OBJECT(filter), "caps", "video/x-raw");
}

static void test_downstream_leaves_the_gpu(void)
{
    if (needs_cuda())
        return;
    g_auto(Run) run =
        compare((Run){usual_mp4(), "capsfilter name=filter caps=video/x-raw(memory:CUDAMemory)",
                      .act = leave_the_gpu},
                150);
}

static void test_gpu_memory_runs_out(void)
{
    if (!standin_driver) {
        g_test_skip("needs the stand-in driver");
        return;
    }
    standin_driver->limit_memory(1 << 20);
    g_auto(Run) run = run_parallel((Run){usual_mp4()});
    standin_driver->limit_memory(0);
    assert_contains(run.error, "A lower max-memory");
    g_assert_cmpint(standin_driver->count(STANDIN_DEVICE_BYTES), ==, 0);
    g_assert_cmpint(standin_driver->count(STANDIN_EVENTS), ==, 0);
    g_assert_cmpint(standin_driver->count(STANDIN_STREAMS), ==, 0);
}

static void test_decoders_overlap(void)
{
    fakes = (Fakes){.microseconds = 2000};
    g_auto(Run) run = run_parallel((Run){usual_mp4(), .decoder = "fakedec", "n-decoders=4"});
    g_assert_cmpint(fakes.most_at_once, >, 1);
    g_assert_cmpint(fakes.most_at_once, <=, 4);
    g_assert_cmpint(fakes.made, ==, run.decoders);
    fakes.microseconds = 0;
}

static void test_no_room_for_a_decoder(gconstpointer options)
{
    fakes = (Fakes){.microseconds = 4000, .room = 2};
    g_auto(Run) run = run_parallel((Run){long_h264(2), .decoder = "fakedec", options});
    fakes = (Fakes){0};
    g_assert_cmpuint(run.frames, ==, 300);
    g_assert_cmpuint(run.errors, ==, 0);
    g_assert_cmpuint(run.warnings, ==, 1);
    assert_contains(run.warning, "A further decoder does not start");
}

static void test_a_bad_key_frame_has_one_trial(void)
{
    const GByteArray *two_pieces = encode_h264(160, 120, 60, "key-int-max=30");
    fakes = (Fakes){.microseconds = 4000, .fails_at = 30};
    g_auto(Run) run = run_parallel((Run){bare(two_pieces, FALSE, "avc"), .decoder = "fakedec",
                                         "n-decoders=6", .skips_pixels = TRUE});
    fakes = (Fakes){0};
    g_assert_cmpuint(run.pieces, ==, 2);
    g_assert_cmpuint(run.decoders, <=, 2);
    g_assert_cmpuint(run.frames, >=, 30);
}

/* Not a test: with -m perf it prints what the scheduling gains on decoders that only sleep. */
static void report_gain(void)
{
    const GByteArray *piece = encode_h264(160, 120, 60, "key-int-max=60");
    GByteArray *stream = join(piece, NULL);
    for (int i = 1; i < 42; i++)
        g_byte_array_append(stream, piece->data, piece->len);
    fakes.microseconds = 1400;
    Run plan = {bare(stream, FALSE, "avc"), .decoder = "fakedec", .skips_pixels = TRUE};
    g_auto(Run) alone = run_alone(plan);
    for (guint64 frames = 40; frames <= 640; frames *= 2) {
        g_autofree char *options = g_strdup_printf("n-decoders=7 max-memory=%" G_GUINT64_FORMAT,
                                                   frames * (FRAME_BYTES + 512));
        plan.options = options;
        g_auto(Run) run = run_parallel(plan);
        g_test_message("room for %" G_GUINT64_FORMAT " frames: %.1f times one decoder", frames,
                       alone.seconds / run.seconds);
    }
    fakes.microseconds = 0;
}

void add_flow_tests(void)
{
    static const Seek accurate = {1, GST_SEEK_FLAG_ACCURATE, 37, 111, 74};
    static const Seek reverse = {-1, GST_SEEK_FLAG_ACCURATE, 0, 100, 0};
    static const Seek key_frames = {2, GST_SEEK_FLAG_TRICKMODE | GST_SEEK_FLAG_TRICKMODE_KEY_UNITS,
                                    0, 150, 0};
    g_test_add_data_func("/flow/seek", &accurate, test_seek);
    g_test_add_data_func("/flow/reverse", &reverse, test_seek);
    g_test_add_data_func("/flow/key-frames-only", &key_frames, test_seek);
    g_test_add_func("/flow/many-seeks", test_many_seeks);
    g_test_add_func("/flow/stopping", test_stopping);
    g_test_add_func("/flow/downstream-refuses", test_downstream_refuses);
    g_test_add_func("/flow/upstream-fails", test_upstream_fails);
    g_test_add_func("/flow/upstream-fails-before-playing", test_upstream_fails_before_playing);
    g_test_add_func("/flow/upstream-fails-before-a-muxer", test_upstream_fails_before_a_muxer);
    g_test_add_func("/flow/two-give-the-bus-back", test_two_give_the_bus_back);
    g_test_add_func("/flow/impossible-format", test_impossible_format);
    g_test_add_func("/flow/live", test_live);
    g_test_add_func("/flow/decoders-overlap", test_decoders_overlap);
    g_test_add_func("/flow/a-bad-key-frame-has-one-trial", test_a_bad_key_frame_has_one_trial);
    g_test_add_data_func("/flow/no-room-for-a-decoder", "", test_no_room_for_a_decoder);
    g_test_add_data_func("/flow/no-room-and-no-memory", "max-memory=0 max-errors=0",
                         test_no_room_for_a_decoder);
    g_test_add_func("/memory/limit", test_memory_limit);
    g_test_add_func("/memory/reading-ahead", test_reading_ahead_is_bounded);
    g_test_add_func("/memory/lone-decoder", test_a_lone_decoder_does_not_run_ahead);
    g_test_add_func("/memory/none", test_no_memory);
    g_test_add_func("/memory/bounded-pool", test_bounded_pool);
    g_test_add_func("/memory/frames-outlive-the-element", test_frames_outlive_the_element);
    g_test_add_func("/choice/wrong-decoder", test_wrong_decoder);
    g_test_add_func("/choice/default", test_default_decoder);
    g_test_add_func("/choice/per-engine", test_decoders_per_engine);
    g_test_add_func("/choice/long-stream", test_long_stream_gets_more_decoders);
    g_test_add_func("/choice/further-decoder-fails", test_a_further_decoder_does_not_start);
    g_test_add_func("/cuda/our-elements", test_our_elements_downstream);
    g_test_add_func("/cuda/stock-reader", test_stock_reader_downstream);
    g_test_add_func("/cuda/downstream-leaves", test_downstream_leaves_the_gpu);
    g_test_add_func("/cuda/memory-runs-out", test_gpu_memory_runs_out);
    if (g_test_perf())
        g_test_add_func("/gain", report_gain);
}
