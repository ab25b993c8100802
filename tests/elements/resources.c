/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: how much memory the elements take, and that nothing grows with time. */
#include "elements/rig.h"

#include <malloc.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define STREAMS 14
#define DETECTOR_WORK (5 * MIB)

/* The driver hands out device memory in pieces of this size. */
#define GPU_PAGE (standin_driver ? 4 * KIB : 2 * MIB)

typedef struct {
    gint64 heap, resident, gpu;
    int threads, descriptors;
} Usage;

static int count_entries(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_assert_nonnull(folder);
    int count = 0;
    while (g_dir_read_name(folder))
        count++;
    return count;
}

static Usage measure(void)
{
    Usage usage = {.gpu = gpu_bytes_used(),
                   .threads = count_entries("/proc/self/task"),
                   .descriptors = count_entries("/proc/self/fd")};
    /* AddressSanitizer keeps freed memory, and finds leaks by itself. */
#ifndef __SANITIZE_ADDRESS__
    const struct mallinfo2 heap = mallinfo2();
    usage.heap = (gint64)(heap.uordblks + heap.hblkhd);
    g_autofree char *pages = NULL;
    g_assert_true(g_file_get_contents("/proc/self/statm", &pages, NULL, NULL));
    g_auto(GStrv) fields = g_strsplit(pages, " ", 0);
    usage.resident = g_ascii_strtoll(fields[1], NULL, 10) * sysconf(_SC_PAGESIZE);
#endif
    return usage;
}

static void assert_flat(Usage before, gint64 heap_slack, gint64 gpu_slack)
{
    const Usage after = measure();
    g_test_message("growth: heap %ld, resident %ld, GPU %ld bytes; %d threads, %d descriptors",
                   after.heap - before.heap, after.resident - before.resident,
                   after.gpu - before.gpu, after.threads - before.threads,
                   after.descriptors - before.descriptors);
    g_assert_cmpint(after.heap - before.heap, <=, heap_slack);
    g_assert_cmpint(after.resident - before.resident, <=, 32 * MIB);
    g_assert_cmpint(after.gpu - before.gpu, <=, gpu_slack);
    /* GLib keeps a few idle threads, and one that was joined can still be listed. */
    g_assert_cmpint(after.threads - before.threads, <=, 4);
    g_assert_cmpint(after.descriptors, <=, before.descriptors);
}

/* The harness keeps every event, and the bus every message. */
static void forget_history(Rig *rig)
{
    for (GstEvent *event; (event = gst_harness_try_pull_event(rig->harness));)
        gst_event_unref(event);
    for (GstEvent *event; (event = gst_harness_try_pull_upstream_event(rig->harness));)
        gst_event_unref(event);
    g_assert_null(gst_bus_pop_filtered(rig->bus, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING));
}

static void check_cycles(const Subject *subject, gboolean restart)
{
    g_autoptr(Rig) rig = rig_for(subject, 2);
    gst_harness_set_drop_buffers(rig->harness, TRUE);
    Usage before = {0};
    for (int cycle = -10; cycle < (restart ? 200 : 80); cycle++) {
        if (cycle == 0)
            before = measure();
        rig_set_input(rig, "NV12", 160, cycle % 2 ? 120 : 122);
        rig_push(rig, 0, 3);
        if (restart) {
            g_assert_true(
                gst_element_set_state(rig->element, cycle % 2 ? GST_STATE_READY : GST_STATE_NULL));
            g_assert_true(rig_start_again(rig));
        } else {
            rig_drain(rig);
        }
        forget_history(rig);
    }
    /* Without a restart, the last stream may have had one more frame in flight. */
    assert_flat(before, restart && !gpu_context ? 128 * KIB : MIB,
                MAX(GPU_PAGE, restart ? 0 : 256 * KIB));
}

static void test_start_stop_cycles(const Subject *subject)
{
    check_cycles(subject, TRUE);
}

static void test_size_change_cycles(const Subject *subject)
{
    check_cycles(subject, FALSE);
}

typedef struct {
    Rig *rig;
    GstBuffer *frames[8];
    guint count;
} Stream;

static gpointer play(gpointer data)
{
    const Stream *stream = data;
    for (guint i = 0; i < stream->count; i++) {
        GstBuffer *frame = gst_buffer_ref(stream->frames[i % G_N_ELEMENTS(stream->frames)]);
        g_assert_cmpint(gst_harness_push(stream->rig->harness, frame), ==, GST_FLOW_OK);
    }
    rig_drain(stream->rig);
    return NULL;
}

/* CUDAMOTION_SOAK_FRAMES is the least number of frames, over all streams. */
static void test_soak(void)
{
    const char *asked = g_getenv("CUDAMOTION_SOAK_FRAMES");
    const guint64 total = asked ? g_ascii_strtoull(asked, NULL, 10) : 14000;
    const guint rounds = 10, count = (total - 1) / STREAMS / rounds + 1;
    Stream streams[STREAMS];
    for (int s = 0; s < STREAMS; s++) {
        Rig *rig = rig_for(subject_at(s), 8);
        gst_harness_set_sink_caps_str(rig->harness, test_on_cuda && s % 2 && !subject_at(s)->is_sink
                                                        ? CUDA_CAPS
                                                        : "video/x-raw");
        gst_harness_set_drop_buffers(rig->harness, TRUE);
        rig_set_input(rig, "NV12", 64, 48);
        streams[s] = (Stream){.rig = rig, .count = count};
        for (int i = 0; i < 8; i++)
            streams[s].frames[i] = rig_frame(rig, i);
    }

    Usage before = {0};
    for (guint round = 0; round < rounds; round++) {
        GThread *threads[STREAMS];
        expect_progress();
        for (int s = 0; s < STREAMS; s++)
            threads[s] = g_thread_new("upstream", play, &streams[s]);
        for (int s = 0; s < STREAMS; s++)
            g_thread_join(threads[s]);
        if (round == 1)
            before = measure();
    }
    /* A stream may reach its full depth only late. */
    assert_flat(before, 4 * MIB, 4 * MIB);

    for (int s = 0; s < STREAMS; s++) {
        g_assert_cmpuint(gst_harness_buffers_received(streams[s].rig->harness), ==,
                         (guint64)rounds * count);
        rig_free(streams[s].rig);
        for (int i = 0; i < 8; i++)
            gst_buffer_unref(streams[s].frames[i]);
    }
}

/* The formula of docs/elements.md, for widths that need no padding. */
static void test_gpu_memory_formula(const Subject *subject)
{
    const int depth = 4, width = standin_driver ? 1024 : 4096, height = standin_driver ? 64 : 2048;
    g_autoptr(Rig) loads_the_kernels = rig_for(subject, depth);
    rig_set_input(loads_the_kernels, "NV12", 1024, 64);
    rig_assert_output(loads_the_kernels, "video/x-raw");
    rig_drain(loads_the_kernels);

    g_autoptr(Rig) rig = rig_for(subject, depth);
    const gint64 before = gpu_bytes_used();
    rig_set_input(rig, "NV12", width, height);
    rig_fill_queue(rig, depth);
    const gint64 used = gpu_bytes_used() - before;

    g_autoptr(GstCaps) caps = rig_output_caps(rig);
    GstVideoInfo out;
    g_assert_true(gst_video_info_from_caps(&out, caps));
    const gint64 mixtures = subject->detects ? 3 : 5, channels = 3;
    const gint64 pixels = subject->detects ? 640L * (height * 640 / width) : (gint64)width * height;
    const int across = subject->detects ? 320 : 512;
    const gint64 cells = (gint64)across * (height * across / width);
    const gint64 model = subject->samples     ? 115 * cells
                         : subject->has_model ? (4 * mixtures * (channels + 2) + 1) * pixels
                                              : 0;
    const gint64 scaler_tables =
        subject->has_model ? 0 : 64 * KIB + 160L * (out.width + out.height);
    const gint64 padding = subject->samples ? model / 8 + 256 * KIB + 2 * GPU_PAGE : 0;
    const gint64 tables = padding + (subject->detects ? DETECTOR_WORK : scaler_tables);
    const gint64 formula =
        model + depth * (gint64)(rig->info.size + (subject->forwards ? 0 : out.size));
    g_test_message("GPU memory: %ld bytes used, %ld by the formula", used, formula);
    g_assert_cmpint(used, >=, formula - 2 * GPU_PAGE);
    g_assert_cmpint(used, <=, formula + tables + (2 * depth + 2) * GPU_PAGE);
}

void add_resource_tests(void)
{
    add_shared_test("start-stop-cycles", NEEDS_NOTHING, test_start_stop_cycles);
    add_shared_test("size-change-cycles", NEEDS_NOTHING, test_size_change_cycles);
    add_filter_test("gpu-memory-formula", NEEDS_CUDA, test_gpu_memory_formula);
    add_test("/soak", NEEDS_NOTHING, test_soak);
}
