/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudatensorsink: what is in a tensor, where sequences end, and how it behaves as a sink. */
#include "elements/rig.h"
#include "elements/tensors.h"

#define SOURCE(options)                                                                            \
    "videotestsrc pattern=ball " options                                                           \
    " ! video/x-raw,format=NV12,width=64,height=48,framerate=25/1"

static CudaMotionTensor *pull(GstElement *sink)
{
    CudaMotionTensor *tensor = NULL;
    g_assert_cmpint(tensor_pull(sink, PATIENCE, &tensor), ==, CUDAMOTION_PULL_OK);
    return tensor;
}

static void assert_next(GstElement *sink, gsize first, gsize count)
{
    g_autoptr(CudaMotionTensor) tensor = pull(sink);
    g_assert_cmpuint(tensor_frames(tensor), ==, count);
    for (gsize i = 0; i < count; i++)
        g_assert_cmpuint(tensor->pts[i], ==, (first + i) * FRAME_DURATION);
}

static void assert_none(GstElement *sink, GstClockTime timeout, CudaMotionPull reason)
{
    CudaMotionTensor *tensor = NULL;
    g_assert_cmpint(tensor_pull(sink, timeout, &tensor), ==, reason);
}

/* A sink that the test pulls from. Up to 32 small frames can be pushed before it has to. */
static Rig *sink_new(const char *settings, const char *format, int width, int height)
{
    Rig *rig = rig_untapped("cudatensorsink queue-depth=32 async=false backend=%s %s", test_backend,
                            settings);
    rig_set_input(rig, format, width, height);
    return rig;
}

static void end_stream(Rig *rig)
{
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_eos()));
}

static void test_description(void)
{
    static const struct {
        const char *settings, *format;
        int64_t shape[4];
        int code, bits;
    } cases[] = {
        {"", "NV12", {2, 3, 21, 33}, CUDAMOTION_DTYPE_UINT, 8},
        {"layout=nhwc dtype=float16", "BGRx", {2, 21, 33, 3}, CUDAMOTION_DTYPE_FLOAT, 16},
        {"video-direction=90r dtype=float32", "GRAY8", {2, 1, 33, 21}, CUDAMOTION_DTYPE_FLOAT, 32},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = sink_new(cases[i].settings, cases[i].format, 33, 21);
        g_object_set(rig->element, "sequence-length", 2, NULL);
        rig_push(rig, 0, 2);
        g_autoptr(CudaMotionTensor) tensor = pull(rig->element);
        const CudaMotionDLTensor *view = &tensor->managed.dl_tensor;
        const int64_t *shape = cases[i].shape;
        const int64_t strides[] = {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3],
                                   1};
        g_assert_cmpmem(view->shape, view->ndim * sizeof *shape, shape, sizeof strides);
        g_assert_cmpmem(view->strides, sizeof strides, strides, sizeof strides);
        g_assert_cmpint(view->dtype.code, ==, cases[i].code);
        g_assert_cmpint(view->dtype.bits, ==, cases[i].bits);
        g_assert_cmpint(view->dtype.lanes, ==, 1);
        g_assert_cmpint(view->device.device_type, ==,
                        test_on_cuda ? CUDAMOTION_DEVICE_CUDA : CUDAMOTION_DEVICE_CPU);
        g_assert_true((tensor->cuda_context != NULL) == test_on_cuda);
        g_assert_true((guintptr)view->data % 256 == 0 && view->byte_offset == 0);
        g_assert_true(tensor->versioned.version.major == 1 &&
                      tensor->versioned.dl_tensor.data == view->data);
    }
}

/* With the comparison of the CPU back end with NumPy, this covers the values on a GPU. */
static void test_back_ends_agree(void)
{
    static const char *const formats[] = {"NV12", "I420",     "P010_10LE", "BGRx",     "RGB",
                                          "GBR",  "GBR_12LE", "GRAY8",     "GRAY16_LE"};
    static const char *const settings[] = {
        "sequence-length=4",
        "sequence-length=3 layout=nhwc channel-order=bgr",
        "sequence-length=0 dtype=float16 mean=<0.45> std=<0.225> video-direction=90l",
        "sequence-length=5 dtype=float32 layout=nhwc std=<0.3>",
    };
    for (gsize s = 0; s < G_N_ELEMENTS(settings); s++) {
        const Subject subject = {"cudatensorsink async=false", settings[s]};
        g_autoptr(Rig) rig = rig_for(&subject, 8);
        g_autoptr(Rig) plain = rig_plain(&subject);
        for (Rig **each = (Rig *[]){rig, plain, NULL}; *each; each++) {
            for (gsize f = 0; f < G_N_ELEMENTS(formats); f++) {
                rig_set_input(*each, formats[f], 131, 35);
                rig_push(*each, 0, 7);
            }
            end_stream(*each);
        }
        rig_assert_same(rig, plain, 7 * G_N_ELEMENTS(formats));
    }
}

static void test_last_sequence_is_shorter(void)
{
    g_autoptr(Rig) rig = sink_new("sequence-length=5", "NV12", 64, 48);
    rig_push(rig, 0, 13);
    assert_next(rig->element, 0, 5);
    assert_next(rig->element, 5, 5);
    rig_drain(rig);
    assert_none(rig->element, 0, CUDAMOTION_PULL_TIMEOUT);
    assert_none(rig->element, GST_MSECOND, CUDAMOTION_PULL_TIMEOUT);
    end_stream(rig);
    assert_next(rig->element, 10, 3);
    assert_none(rig->element, GST_CLOCK_TIME_NONE, CUDAMOTION_PULL_EOS);
}

static void test_where_sequences_end(void)
{
    g_autoptr(Rig) rig = sink_new("sequence-length=20", "NV12", 64, 48);
    rig_push(rig, 0, 2);
    rig_set_input(rig, "BGR", 64, 48);
    rig_push(rig, 2, 1);
    g_object_set(rig->element, "queue-depth", 31, NULL);
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_gap(0, 1)));
    rig_push(rig, 3, 1);
    rig_set_input(rig, "BGR", 48, 64);
    rig_push(rig, 4, 3);
    rig_set_input(rig, "GRAY8", 48, 64);
    rig_push(rig, 7, 2);
    gst_util_set_object_arg(G_OBJECT(rig->element), "video-direction", "180");
    rig_push(rig, 9, 1);
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_stream_start("next")));

    assert_next(rig->element, 0, 4);
    assert_next(rig->element, 4, 3);
    assert_next(rig->element, 7, 2);
    assert_next(rig->element, 9, 1);
    assert_none(rig->element, 0, CUDAMOTION_PULL_TIMEOUT);
}

static void test_flush_drops_all(void)
{
    for (int length = 0; length <= 4; length += 4) {
        g_autoptr(Rig) rig = sink_new("", "NV12", 64, 48);
        g_object_set(rig->element, "sequence-length", length, NULL);
        rig_push(rig, 0, 10);
        rig_drain(rig);
        rig_flush(rig);
        rig_push(rig, 50, 3);
        end_stream(rig);
        assert_next(rig->element, 50, 3);
        rig_flush(rig);
        assert_none(rig->element, 0, CUDAMOTION_PULL_TIMEOUT);
    }
}

static void test_segment(void)
{
    g_autoptr(Rig) rig = sink_new("sequence-length=3", "NV12", 64, 48);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.start = 2 * FRAME_DURATION + GST_MSECOND;
    segment.stop = 5 * FRAME_DURATION;
    segment.time = GST_SECOND;
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_segment(&segment)));
    rig_push(rig, 0, 9);
    end_stream(rig);

    g_autoptr(CudaMotionTensor) tensor = pull(rig->element);
    const guint64 expected[] = {1000 * GST_MSECOND, 1039 * GST_MSECOND, 1079 * GST_MSECOND};
    g_assert_cmpmem(tensor->stream_time, tensor_frames(tensor) * sizeof *expected, expected,
                    sizeof expected);
    g_assert_cmpuint(tensor->pts[0], ==, 2 * FRAME_DURATION);
    assert_none(rig->element, 0, CUDAMOTION_PULL_EOS);
}

static void test_crop_meta(void)
{
    g_autoptr(Rig) rig = sink_new("", "GRAY8", 64, 48);
    GstBuffer *frame = rig_frame(rig, 0);
    g_autoptr(GBytes) whole = picture_of(frame);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
    *crop = (GstVideoCropMeta){crop->meta, .x = 5, .y = 20, .width = 30, .height = 1};
    rig_give(rig, frame);
    g_autoptr(CudaMotionTensor) tensor = pull(rig->element);
    g_autoptr(GBytes) got = tensor_bytes(tensor);
    g_autoptr(GBytes) expected = g_bytes_new_from_bytes(whole, 20 * 64 + 5, 30);
    g_assert_true(g_bytes_equal(got, expected));
}

/* A frame is 3 MB, so 13 of them take three pieces. */
static void test_whole_stream(void)
{
    static const int hints[] = {0, 1, 12, 13, 15, 40};
    const int frames = 13;
    Rig format = {0};
    gst_video_info_set_format(&format.info, GST_VIDEO_FORMAT_RGBP, 1024, 1024);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_buffer_unref);
    g_autoptr(GstBuffer) expected = gst_buffer_new();
    for (int i = 0; i < frames; i++) {
        g_ptr_array_add(inputs, rig_frame(&format, i));
        expected = gst_buffer_append(expected, gst_buffer_ref(inputs->pdata[i]));
    }
    g_autoptr(GBytes) expected_bytes = picture_of(expected);

    for (gsize h = 0; h < G_N_ELEMENTS(hints); h++) {
        g_autoptr(Rig) rig = sink_new("sequence-length=0", "RGBP", 1024, 1024);
        g_object_set(rig->element, "expected-frames", hints[h], "queue-depth", 3, NULL);
        for (int i = 0; i < frames; i++)
            rig_give(rig, gst_buffer_ref(inputs->pdata[i]));
        end_stream(rig);
        g_autoptr(CudaMotionTensor) tensor = pull(rig->element);
        g_autoptr(GBytes) got = tensor_bytes(tensor);
        g_assert_true(g_bytes_equal(got, expected_bytes));
        for (int i = 0; i < frames; i++)
            g_assert_true(tensor->pts[i] == (guint64)i * FRAME_DURATION &&
                          tensor->stream_time[i] == tensor->pts[i]);
        assert_none(rig->element, 0, CUDAMOTION_PULL_EOS);
    }
}

static void test_empty_stream(void)
{
    g_autoptr(Rig) rig = sink_new("sequence-length=0", "NV12", 64, 48);
    end_stream(rig);
    assert_none(rig->element, GST_CLOCK_TIME_NONE, CUDAMOTION_PULL_EOS);
}

static void test_bad_settings(void)
{
    static const char *const cases[][3] = {
        {"mean=<0.5>", "NV12", "uint8 tensors are not normalised"},
        {"dtype=float32 std=<1,2>", "NV12", "std has 2 numbers, but the frames have 3 channels"},
        {"dtype=float32 std=<1,2,3,4>", "NV12", "std has 4 numbers"},
        {"dtype=float32 mean=<1,2,3>", "GRAY8", "the frames have 1 channel"},
        {"dtype=float32 std=<1,0,1>", "NV12", "std cannot be 0"},
        {"dtype=float16 std=<0.00001>", "NV12", "float16 cannot hold"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = sink_new(cases[i][0], cases[i][1], 64, 48);
        g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 0)), <, GST_FLOW_EOS);
        assert_none(rig->element, GST_CLOCK_TIME_NONE, CUDAMOTION_PULL_ERROR);
        rig_assert_error(rig, cases[i][2]);
    }
}

typedef struct {
    GstElement *sink;
    CudaMotionPull reason;
    int done;
} Waiter;

static gpointer wait_for_tensor(gpointer data)
{
    Waiter *waiter = data;
    assert_none(waiter->sink, GST_CLOCK_TIME_NONE, waiter->reason);
    g_atomic_int_set(&waiter->done, TRUE);
    return NULL;
}

static void test_waiters_wake(void)
{
    g_autoptr(Rig) rig = sink_new("", "NV12", 64, 48);
    Waiter waiter = {rig->element, CUDAMOTION_PULL_FLUSHED};
    GThread *thread = g_thread_new("waiter", wait_for_tensor, &waiter);
    /* It cannot be seen when the waiter has begun to wait. */
    for (; !g_atomic_int_get(&waiter.done); g_usleep(1000))
        rig_flush(rig);
    g_thread_join(thread);

    waiter.reason = CUDAMOTION_PULL_STOPPED;
    thread = g_thread_new("waiter", wait_for_tensor, &waiter);
    g_usleep(5000);
    g_assert_true(gst_element_set_state(rig->element, GST_STATE_READY));
    g_thread_join(thread);
    assert_none(rig->element, GST_CLOCK_TIME_NONE, CUDAMOTION_PULL_STOPPED);
}

typedef struct {
    GstElement *pipeline, *sink;
} Player;

static Player player_new(const char *source, const char *settings)
{
    g_autofree char *description = g_strdup_printf("%s ! cudatensorsink name=sink backend=%s %s",
                                                   source, test_backend, settings);
    Player player = {pipeline_from(description)};
    player.sink = gst_bin_get_by_name(GST_BIN(player.pipeline), "sink");
    return player;
}

static void player_free(Player *player)
{
    gst_object_unref(player->sink);
    pipeline_free(player->pipeline);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Player, player_free)

static void await_message(const Player *player, GstMessageType type)
{
    g_autoptr(GstMessage) message =
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(player->pipeline), PATIENCE, type);
    g_assert_nonnull(message);
}

static void await_frames(const Player *player, guint64 frames)
{
    while (stat_of(player->sink, "frames") < frames)
        g_usleep(200);
}

static void test_preroll_position_and_end(void)
{
    g_auto(Player) player = player_new(SOURCE("num-buffers=25"), "sequence-length=25");
    reach(player.pipeline, GST_STATE_PAUSED);
    assert_none(player.sink, GST_MSECOND, CUDAMOTION_PULL_TIMEOUT);
    reach(player.pipeline, GST_STATE_PLAYING);
    await_message(&player, GST_MESSAGE_EOS);
    gint64 position = 0;
    g_assert_true(gst_element_query_position(player.pipeline, GST_FORMAT_TIME, &position));
    g_assert_cmpint(position, ==, GST_SECOND);
    assert_next(player.sink, 0, 25);
    assert_none(player.sink, 0, CUDAMOTION_PULL_EOS);
}

static void test_live_source(void)
{
    g_auto(Player) player = player_new(SOURCE("is-live=true"), "sequence-length=2 sync=true");
    g_assert_cmpint(gst_element_set_state(player.pipeline, GST_STATE_PAUSED), ==,
                    GST_STATE_CHANGE_NO_PREROLL);
    reach(player.pipeline, GST_STATE_PLAYING);
    g_autoptr(CudaMotionTensor) tensor = pull(player.sink);
    g_assert_cmpuint(tensor->pts[1] - tensor->pts[0], ==, FRAME_DURATION);
}

/* The sink is full whenever it is paused, moved or stopped here. */
static void test_slow_consumer(void)
{
    const gsize length = 10;
    for (int depth = 1; depth <= 4; depth += 3) {
        g_auto(Player) player = player_new(SOURCE(""), "sequence-length=10");
        g_object_set(player.sink, "queue-depth", depth, NULL);
        reach(player.pipeline, GST_STATE_PLAYING);
        for (gsize pulled = 0; pulled < 3; pulled++) {
            await_frames(&player, (pulled + 1) * length + 1);
            reach(player.pipeline, GST_STATE_PAUSED);
            reach(player.pipeline, GST_STATE_PLAYING);
            g_assert_cmpuint(stat_of(player.sink, "frames"), ==, (pulled + 1) * length + 1);
            assert_next(player.sink, pulled * length, length);
        }
        await_frames(&player, 4 * length + 1);
        g_assert_true(gst_element_seek_simple(player.pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                              500 * FRAME_DURATION));
        assert_next(player.sink, 500, length);
        await_frames(&player, 6 * length + 2);
    }
}

/* A frame can complete the change to PLAYING, and the sink fill up, before the thread that asked
 * for the change has made its own step. That step is made late here. */
static void test_play_while_full(void)
{
    g_auto(Player) player = player_new(SOURCE(""), "sequence-length=10 async=false");
    reach(player.pipeline, GST_STATE_PLAYING);
    await_frames(&player, 11);
    g_autoptr(GstIterator) sinks = gst_bin_iterate_sinks(GST_BIN(player.sink));
    g_auto(GValue) end = G_VALUE_INIT;
    g_assert_cmpint(gst_iterator_next(sinks, &end), ==, GST_ITERATOR_OK);
    for (int round = 0; round < 5; round++) {
        g_usleep(G_TIME_SPAN_MILLISECOND);
        g_assert_true(
            gst_element_change_state(g_value_get_object(&end), GST_STATE_CHANGE_PAUSED_TO_PLAYING));
    }
    g_assert_cmpuint(stat_of(player.sink, "frames"), ==, 11);
    for (gsize i = 0; i < 3; i++)
        assert_next(player.sink, 10 * i, 10);
}

/* A pause that comes before a full sink has woken from the last one goes unnoticed by it. */
static void test_quick_pauses_while_full(void)
{
    for (int async = 0; async <= 1; async++) {
        g_auto(Player) player = player_new(SOURCE(""), "sequence-length=10");
        g_object_set(player.sink, "async", async, NULL);
        reach(player.pipeline, GST_STATE_PLAYING);
        await_frames(&player, 11);
        for (int round = 0; round < 200; round++) {
            reach(player.pipeline, GST_STATE_PAUSED);
            g_usleep(round % 2 * 200UL);
            reach(player.pipeline, GST_STATE_PLAYING);
        }
        for (gsize i = 0; i < 3; i++)
            assert_next(player.sink, 10 * i, 10);
    }
}

static void test_segment_seek(void)
{
    g_auto(Player) player = player_new(SOURCE(""), "sequence-length=8");
    reach(player.pipeline, GST_STATE_PAUSED);
    for (int round = 0; round < 3; round++) {
        g_assert_true(gst_element_seek(
            player.pipeline, 1, GST_FORMAT_TIME,
            GST_SEEK_FLAG_SEGMENT | (round == 0 ? GST_SEEK_FLAG_FLUSH : 0), GST_SEEK_TYPE_SET,
            20 * FRAME_DURATION, GST_SEEK_TYPE_SET, 32 * FRAME_DURATION - 1));
        reach(player.pipeline, GST_STATE_PLAYING);
        assert_next(player.sink, 20, 8);
        assert_next(player.sink, 28, 4);
        await_message(&player, GST_MESSAGE_SEGMENT_DONE);
    }
}

static gpointer release_through_versioned(gpointer data)
{
    CudaMotionTensor *tensor = data;
    tensor->versioned.deleter(&tensor->versioned);
    return NULL;
}

/* Half of the tensors go back, so their memory is reused around those that are kept. */
static void test_tensors_outlive_the_pipeline(void)
{
    CudaMotionTensor *kept[40];
    GBytes *first_read[G_N_ELEMENTS(kept)];
    Player player = player_new(SOURCE(""), "sequence-length=2");
    reach(player.pipeline, GST_STATE_PLAYING);
    for (gsize i = 0; i < G_N_ELEMENTS(kept); i++) {
        kept[i] = pull(player.sink);
        first_read[i] = tensor_bytes(kept[i]);
        kept[i]->retain(kept[i]);
        cudamotion_tensor_release(kept[i]);
        assert_next(player.sink, 4 * i + 2, 2);
    }
    player_free(&player);

    for (gsize i = 0; i < G_N_ELEMENTS(kept); i++) {
        g_autoptr(GBytes) now = tensor_bytes(kept[i]);
        g_assert_true(g_bytes_equal(now, first_read[i]));
        g_assert_cmpuint(kept[i]->pts[0], ==, 4 * i * FRAME_DURATION);
        g_bytes_unref(first_read[i]);
        g_thread_join(g_thread_new("holder", release_through_versioned, kept[i]));
    }
}

/* The consumer is slow, and like a Python loop lets go of a tensor only when it has the next. */
static void check_tensors_in_use(int side, const char *settings, guint most)
{
    g_autofree char *source = g_strdup_printf(
        "videotestsrc pattern=black ! video/x-raw,format=RGB,width=%d,height=%d", side, side);
    g_auto(Player) player = player_new(source, settings);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(CudaMotionTensor) held = NULL;
    reach(player.pipeline, GST_STATE_PLAYING);
    for (guint i = 0; i < most + 3; i++) {
        CudaMotionTensor *next = pull(player.sink);
        g_hash_table_add(seen, next->managed.dl_tensor.data);
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
        g_clear_pointer(&held, cudamotion_tensor_release);
        held = next;
    }
    g_assert_cmpuint(g_hash_table_size(seen), <=, most);
}

static void test_memory_is_bounded(void)
{
    check_tensors_in_use(16, "sequence-length=1", 3 + 2 * 4);
    check_tensors_in_use(1024, "sequence-length=1 dtype=float32", 3);
    check_tensors_in_use(1024, "sequence-length=3 dtype=float32", 3);
    /* Here a fourth is begun only if the consumer keeps two for as long as a sequence takes. */
    check_tensors_in_use(16, "sequence-length=25", 4);
}

void add_tensor_sink_tests(void)
{
    static const struct {
        const char *path;
        GTestFunc test;
    } tests[] = {
        {"/tensors/description", test_description},
        {"/tensors/last-sequence", test_last_sequence_is_shorter},
        {"/tensors/where-sequences-end", test_where_sequences_end},
        {"/tensors/flush", test_flush_drops_all},
        {"/tensors/segment", test_segment},
        {"/tensors/crop-meta", test_crop_meta},
        {"/tensors/whole-stream", test_whole_stream},
        {"/tensors/empty-stream", test_empty_stream},
        {"/tensors/bad-settings", test_bad_settings},
        {"/tensors/waiters-wake", test_waiters_wake},
        {"/tensors/preroll-position-and-end", test_preroll_position_and_end},
        {"/tensors/live-source", test_live_source},
        {"/tensors/slow-consumer", test_slow_consumer},
        {"/tensors/play-while-full", test_play_while_full},
        {"/tensors/quick-pauses-while-full", test_quick_pauses_while_full},
        {"/tensors/segment-seek", test_segment_seek},
        {"/tensors/outlive-the-pipeline", test_tensors_outlive_the_pipeline},
        {"/tensors/memory-is-bounded", test_memory_is_bounded},
        {"/tensors/back-ends-agree", test_back_ends_agree},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(tests); i++)
        add_test(tests[i].path, NEEDS_NOTHING, tests[i].test);
}
