/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The base class's analysing mode: frames that go out as they came, and the pools they come from.
 */
#include "elements/scene.h"

static GstMemory *memory_of(GstBuffer *buffer)
{
    return gst_buffer_peek_memory(buffer, 0);
}

/* Whether a frame comes out in the memory that it came in. Either way its picture is the same. */
static gboolean next_is_forwarded(Rig *rig)
{
    g_autoptr(GstBuffer) input = rig_frame(rig, 0);
    gst_buffer_add_video_meta_full(input, 0, GST_VIDEO_INFO_FORMAT(&rig->info), rig->info.width,
                                   rig->info.height, GST_VIDEO_INFO_N_PLANES(&rig->info),
                                   rig->info.offset, rig->info.stride);
    g_autoptr(GBytes) before = picture_of(input);
    rig_give(rig, gst_buffer_ref(input));
    g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
    g_autoptr(GBytes) after = picture_of(output);
    g_assert_true(g_bytes_equal(before, after));
    g_assert_cmpfloat(score_of(output), ==, 0);
    /* The input is shared, so it may not be given metadata. */
    g_assert_null(gst_buffer_get_custom_meta(input, MOTION_META));
    return memory_of(input) == memory_of(output);
}

static void test_every_format(void)
{
    g_autoptr(Rig) rig = rig_new("cudamotiondetect");
    for (int i = 0; cm_format_nth(i); i++) {
        /* GStreamer 1.22 has no GBR_16LE. */
        if (gst_video_format_from_string(cm_format_nth(i)->name) == GST_VIDEO_FORMAT_UNKNOWN)
            continue;
        rig_set_input(rig, cm_format_nth(i)->name, 51, 37);
        g_assert_true(next_is_forwarded(rig));
        g_autoptr(GstCaps) in = gst_pad_get_current_caps(rig->harness->srcpad);
        g_autoptr(GstCaps) out = rig_output_caps(rig);
        g_assert_true(gst_caps_is_strictly_equal(in, out));
    }
    g_assert_cmpuint(stat_of(rig->element, "bytes-to-host"), ==, 0);
}

static void test_every_format_reaches_cuda_memory(void)
{
    g_autoptr(Rig) rig = rig_new("cudamotiondetect");
    gst_harness_set_sink_caps_str(rig->harness, CUDA_CAPS);
    for (int i = 0; cm_format_nth(i); i++) {
        if (cm_format_nth(i)->system_only)
            continue;
        g_test_message("%s", cm_format_nth(i)->name);
        rig_set_input(rig, cm_format_nth(i)->name, 52, 38);
        g_autoptr(Rig) scaler = rig_new("cudadownscale method=nearest");
        gst_harness_set_sink_caps_str(scaler->harness, CUDA_CAPS);
        rig_set_input(scaler, cm_format_nth(i)->name, 52, 38);
        rig_push(rig, 0, 1);
        rig_push(scaler, 0, 1);
        g_autoptr(GstBuffer) got = gst_harness_pull(rig->harness);
        g_autoptr(GstBuffer) expected = gst_harness_pull(scaler->harness);
        g_autoptr(GBytes) got_picture = picture_of(got);
        g_autoptr(GBytes) expected_picture = picture_of(expected);
        g_assert_true(g_bytes_equal(got_picture, expected_picture));
        g_assert_true(gst_memory_is_type(memory_of(got), "gst.cuda.memory"));
    }
}

/* Neither neighbour hears of the change. */
static void test_draw_changes_while_playing(void)
{
    g_autoptr(Rig) rig = rig_new("cudamotiondetect");
    rig_set_input(rig, "NV12", 64, 48);
    g_assert_true(next_is_forwarded(rig));
    const guint events = gst_harness_events_received(rig->harness) +
                         gst_harness_upstream_events_received(rig->harness);
    for (int round = 1; round < 5; round++) {
        g_object_set(rig->element, "draw", round % 2, NULL);
        g_assert_cmpint(next_is_forwarded(rig), !=, round % 2);
    }
    g_assert_cmpuint(gst_harness_events_received(rig->harness) +
                         gst_harness_upstream_events_received(rig->harness),
                     ==, events);
}

typedef struct {
    GstBufferPool *pool; /* NULL if downstream refuses the query */
    guint max;
} Wishes;

static GstPadProbeReturn state_wishes(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    const Wishes *wishes = data;
    GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    if (!wishes->pool)
        return GST_PAD_PROBE_DROP;
    gst_query_add_allocation_pool(query, wishes->pool, 4608, 3, wishes->max);
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return GST_PAD_PROBE_HANDLED;
}

static void test_allocation_query(void)
{
    g_autoptr(GstBufferPool) theirs = gst_video_buffer_pool_new();
    Wishes cases[] = {{NULL}, {theirs, 0}, {theirs, 3}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new("cudamotiondetect queue-depth=6");
        gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, state_wishes,
                          &cases[i], NULL);
        rig_set_input(rig, "NV12", 64, 48);
        g_autoptr(GstCaps) caps = gst_pad_get_current_caps(rig->harness->srcpad);
        g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
        g_assert_true(gst_pad_peer_query(rig->harness->srcpad, query));

        g_autoptr(GstBufferPool) pool = NULL;
        guint size = 0, min = 0, max = 0;
        g_assert_cmpuint(gst_query_get_n_allocation_pools(query), ==, 1);
        gst_query_parse_nth_allocation_pool(query, 0, &pool, &size, &min, &max);
        g_assert_nonnull(pool);
        g_assert_cmpint(pool == theirs, ==, i == 1);
        g_assert_cmpuint(size, ==, 4608);
        g_assert_cmpuint(min, ==, i == 0 ? 7 : 10);
        g_assert_cmpuint(max, ==, 0);
        g_assert_cmpint(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL), ==,
                        i > 0);
        g_assert_false(gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL));
    }
}

/* As behind a tee. A pool throws away a buffer that comes back while its memory is shared. */
static void test_shared_input_returns_to_its_pool(void)
{
    g_autoptr(Rig) rig = rig_new("cudamotiondetect queue-depth=1");
    rig_set_input(rig, "NV12", 64, 48);
    g_autoptr(GstBuffer) input = rig_frame(rig, 0);
    rig_give(rig, gst_buffer_ref(input));
    GstBuffer *output = gst_harness_pull(rig->harness);
    g_assert_cmpint(GST_MINI_OBJECT_REFCOUNT_VALUE(input), ==, 2);
    gst_buffer_unref(output);
    g_assert_true(gst_buffer_is_writable(input) && gst_buffer_is_all_memory_writable(input));
}

static void test_shared_cuda_input_is_not_copied(void)
{
    g_autoptr(Rig) producer = rig_new("cudaupscale");
    gst_harness_set_sink_caps_str(producer->harness, CUDA_CAPS);
    rig_set_input(producer, "NV12", 64, 48);
    rig_push(producer, 0, 1);
    g_autoptr(GstBuffer) input = gst_harness_pull(producer->harness);

    g_autoptr(Rig) rig = rig_new("cudamotiondetect");
    rig->cuda_input = TRUE;
    rig_set_input(rig, "NV12", 64, 48);
    rig_give(rig, gst_buffer_ref(input));
    g_autoptr(GstBuffer) output = gst_harness_pull(rig->harness);
    g_assert_true(output != input && memory_of(output) == memory_of(input));
    g_assert_cmpuint(stat_of(rig->element, "bytes-from-host"), ==, 0);
}

static guint64 stat_in(Rig *rig, const char *name, const char *field)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(rig->element), name);
    return stat_of(element, field);
}

/* The scaler stands for a decoder. Only a sink that asks for system memory causes a download, and
 * grey that has travelled as NV12 comes out as it does on the CPU. */
static void test_frames_stay_on_the_gpu(void)
{
    static const struct {
        const char *format, *sink;
        gboolean downloads;
    } cases[] = {
        {"NV12", "ANY", FALSE}, {"NV12", "video/x-raw", TRUE}, {"GRAY8", "video/x-raw", TRUE}};
    for (gsize i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        Rig *rigs[2];
        for (int r = 0; r < 2; r++) {
            const char *backend = r == 0 ? "cuda" : "cpu";
            rigs[r] =
                rig_new("cudaupscale name=up factor=2 backend=%s ! cudamotiondetect name=detect "
                        "learning-rate=0.002 draw=%d backend=%s",
                        backend, (int)i % 2, backend);
            gst_harness_set_sink_caps_str(rigs[r]->harness, cases[i / 2].sink);
            rig_set_input(rigs[r], cases[i / 2].format, 64, 48);
            rig_push(rigs[r], 0, WARM_UP);
        }
        rig_assert_same(rigs[0], rigs[1], WARM_UP - 1);
        rig_drain(rigs[0]);
        g_autoptr(GstBuffer) last = last_frame(rigs[0]);
        g_assert_cmpint(count_boxes(last), >, 0);
        g_assert_cmpuint(stat_in(rigs[0], "up", "bytes-to-host"), ==, 0);
        g_assert_cmpuint(stat_in(rigs[0], "detect", "bytes-from-host"), ==, 0);
        g_assert_cmpint(stat_in(rigs[0], "detect", "bytes-to-host") > 0, ==,
                        cases[i / 2].downloads);
        rig_free(rigs[0]);
        rig_free(rigs[1]);
    }
}

/* With every place in the queue used, and the frames uploaded into memory of the element's. A
 * decoder would make one more frame for the time of a push. */
static void test_memory_of_a_camera(void)
{
    g_autoptr(Rig) loads_the_kernels = detector_on(&(Scene){0}, 64, 48, "analysis-width=32");
    g_autoptr(Rig) rig = rig_new("cudamotiondetect");
    guint depth = 0;
    g_object_get(rig->element, "queue-depth", &depth, NULL);
    g_assert_cmpuint(depth, ==, 3);
    const gint64 before = gpu_bytes_used();
    rig_set_input(rig, "NV12", 1920, 1080);
    rig_fill_queue(rig, (int)depth);
    const gint64 used = gpu_bytes_used() - before;
    g_test_message("%ld bytes; %lu by stats", used, stat_of(rig->element, "gpu-memory"));
    g_assert_cmpint(used, >, depth * (gint64)rig->info.size);
    g_assert_cmpint(used + (gint64)rig->info.size, <=, 40000000);
}

void add_forwarding_tests(void)
{
    add_test("/forwarding/every-format", NEEDS_NOTHING, test_every_format);
    add_test("/forwarding/to-cuda-memory", NEEDS_CUDA, test_every_format_reaches_cuda_memory);
    add_test("/forwarding/draw-changes", NEEDS_NOTHING, test_draw_changes_while_playing);
    add_test("/forwarding/allocation-query", NEEDS_NOTHING, test_allocation_query);
    add_test("/forwarding/shared-input", NEEDS_NOTHING, test_shared_input_returns_to_its_pool);
    add_test("/forwarding/shared-cuda-input", NEEDS_CUDA, test_shared_cuda_input_is_not_copied);
    add_test("/forwarding/stays-on-the-gpu", NEEDS_CUDA, test_frames_stay_on_the_gpu);
    add_test("/forwarding/memory-of-a-camera", NEEDS_CUDA, test_memory_of_a_camera);
}
