/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs copies of a chain side by side in one pipeline, and prints a line of JSON for each run.
 * Several chains take turns, in the order given.
 *
 * A chain names its sink "sink", and "from" the element whose output is counted and timed. An
 * appsrc named "frames" is fed from --raw. The clock runs from PLAYING to the end of the stream,
 * and frames that left "from" while the pipeline prerolled do not count. The CUDA context is kept
 * from one run to the next, as an application would keep it. "gpu_bytes" is null for the run that
 * made the context, as there was nothing to compare with before it. */
#include "config.h"
#if HAVE_CUDA
#include "core/driver.h"

#include <gst/cuda/gstcuda.h>
#endif

#include <gst/app/app.h>
#include <gst/video/video.h>

#include <locale.h>
#include <stdio.h>
#include <sys/resource.h>

#define LATENCY_SLOTS 256
#define SETTLE_MICROSECONDS 50000

static int n_streams = 1, repeats = 3, loops = 1;
static char *raw_path;
static gboolean use_offered_memory, want_latency, want_warm_up, no_preroll;
static GstContext *kept_context;
static GstBuffer *raw_frames;

typedef struct {
    GstElement *bin, *source;
    int entered, arrived;
    double first_arrival;
    gint64 entered_at[LATENCY_SLOTS];
    GString *latencies;
} Stream;

static double now_seconds(void)
{
    return (double)g_get_monotonic_time() / 1e6;
}

static double cpu_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* What the whole GPU has in use, once some element has a context on it. */
static size_t gpu_bytes_in_use(void)
{
#if HAVE_CUDA
    CmError error;
    CUcontext context = NULL;
    size_t free_bytes = 0, total = 0;
    if (!kept_context || cm_driver_load(&error) == 0)
        return 0;
    GObject *wrapper = g_value_get_object(
        gst_structure_get_value(gst_context_get_structure(kept_context), "gst.cuda.context"));
    if (!CM_CU(&error, CtxPushCurrent, gst_cuda_context_get_handle(GST_CUDA_CONTEXT(wrapper))) ||
        !CM_CU(&error, MemGetInfo, &free_bytes, &total) || !CM_CU(&error, CtxPopCurrent, &context))
        g_error("%s", error.text);
    return total - free_bytes;
#else
    return 0;
#endif
}

static GstPadProbeReturn on_entry(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Stream *stream = data;
    stream->entered_at[g_atomic_int_add(&stream->entered, 1) % LATENCY_SLOTS] =
        g_get_monotonic_time();
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn on_arrival(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Stream *stream = data;
    if (want_latency)
        g_string_append_printf(stream->latencies, "%s%" G_GINT64_FORMAT, stream->arrived ? "," : "",
                               g_get_monotonic_time() -
                                   stream->entered_at[stream->arrived % LATENCY_SLOTS]);
    if (stream->arrived++ == 0)
        stream->first_arrival = now_seconds();
    return GST_PAD_PROBE_OK;
}

static void add_probe(Stream *stream, const char *name, const char *pad_name,
                      GstPadProbeCallback callback)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(stream->bin), name);
    if (!element)
        g_error("the chain has no element named %s", name);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, pad_name);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, callback, stream, NULL);
}

static GstAllocator *ask_for_allocator(GstElement *source, GstCaps *caps)
{
    GstAllocator *allocator = NULL;
    g_autoptr(GstPad) pad = gst_element_get_static_pad(source, "src");
    g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
    /* appsrc holds its caps back until its first frame, and nothing is offered before them. */
    gst_pad_send_event(peer, gst_event_new_stream_start("frames"));
    gst_pad_send_event(peer, gst_event_new_caps(caps));
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
    if (gst_pad_peer_query(pad, query) && gst_query_get_n_allocation_params(query) > 0)
        gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
    if (!allocator)
        g_error("downstream offered no memory");
    return allocator;
}

static GstBuffer *load_frames(GstElement *source, GstCaps *caps)
{
    g_autoptr(GMappedFile) file = raw_path ? g_mapped_file_new(raw_path, FALSE, NULL) : NULL;
    if (!file)
        g_error("appsrc needs --raw, with a file of frames");
    const gsize size = g_mapped_file_get_length(file);
    g_autoptr(GstAllocator) allocator = use_offered_memory ? ask_for_allocator(source, caps) : NULL;
    GstBuffer *all = gst_buffer_new_allocate(allocator, size, NULL);
    if (!all)
        g_error("no memory for the frames of %s", raw_path);
    gst_buffer_fill(all, 0, g_mapped_file_get_contents(file), size);
    return all;
}

/* Queues the first frame alone for the preroll, so that no other is begun before the clock runs. */
static void feed(GstElement *source, gboolean first)
{
    g_autoptr(GstCaps) caps = gst_app_src_get_caps(GST_APP_SRC(source));
    GstVideoInfo info;
    if (!caps || !gst_video_info_from_caps(&info, caps))
        g_error("appsrc needs video caps");
    if (!raw_frames)
        raw_frames = load_frames(source, caps);
    const gsize count = gst_buffer_get_size(raw_frames) / info.size;
    if (count == 0)
        g_error("%s holds no whole frame", raw_path);

    for (gsize i = first ? 0 : 1; i < (first ? 1 : loops * count); i++)
        gst_app_src_push_buffer(GST_APP_SRC(source),
                                gst_buffer_copy_region(raw_frames, GST_BUFFER_COPY_MEMORY,
                                                       i % count * info.size, info.size));
    if (!first)
        gst_app_src_end_of_stream(GST_APP_SRC(source));
}

static void wait_for(GstElement *pipeline, GstMessageType type)
{
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    for (;;) {
        g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
            bus, 300 * GST_SECOND, type | GST_MESSAGE_ERROR | GST_MESSAGE_HAVE_CONTEXT);
        if (!message)
            g_error("the pipeline hangs");
        if (GST_MESSAGE_TYPE(message) == type)
            return;
        if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
            GError *error = NULL;
            gst_message_parse_error(message, &error, NULL);
            g_error("%s: %s", GST_MESSAGE_SRC_NAME(message), error->message);
        }
        g_autoptr(GstContext) context = NULL;
        gst_message_parse_have_context(message, &context);
        if (!kept_context && gst_context_has_context_type(context, "gst.cuda.context"))
            kept_context = g_steal_pointer(&context);
    }
}

static void print_frames_per_launch(const GValue *item, gpointer first)
{
    GObject *element = g_value_get_object(item);
    g_autoptr(GstStructure) stats = NULL;
    double frames = 0;
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), "queue-depth"))
        g_object_get(element, "stats", &stats, NULL);
    if (stats && gst_structure_get_double(stats, "frames-per-launch", &frames)) {
        printf("%s\"%s\": %.2f", *(gboolean *)first ? "" : ", ",
               GST_OBJECT_NAME(gst_element_get_factory(GST_ELEMENT(element))), frames);
        *(gboolean *)first = FALSE;
    }
}

static guint count_decoders(const Stream *stream)
{
    g_autoptr(GstElement) from = gst_bin_get_by_name(GST_BIN(stream->bin), "from");
    g_autoptr(GstStructure) stats = NULL;
    guint decoders = 1;
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(from), "n-decoders")) {
        g_object_get(from, "stats", &stats, NULL);
        gst_structure_get_uint(stats, "decoders", &decoders);
    }
    return decoders;
}

static GstElement *build(const char *chain, Stream *streams, int count)
{
    GstElement *pipeline = gst_pipeline_new(NULL);
    if (kept_context)
        gst_element_set_context(pipeline, kept_context);
    for (int i = 0; i < count; i++) {
        g_autoptr(GError) error = NULL;
        streams[i].bin = gst_parse_bin_from_description(chain, FALSE, &error);
        if (error)
            g_error("%s", error->message);
        streams[i].source = gst_bin_get_by_name(GST_BIN(streams[i].bin), "frames");
        streams[i].latencies = g_string_new(NULL);
        add_probe(&streams[i], "from", "src", on_entry);
        add_probe(&streams[i], "sink", "sink", on_arrival);
        gst_bin_add(GST_BIN(pipeline), streams[i].bin);
    }
    return pipeline;
}

/* Returns when it was done. */
static double preroll(GstElement *pipeline, const Stream *streams, int count)
{
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    for (int i = 0; i < count; i++)
        if (streams[i].source)
            feed(streams[i].source, TRUE);
    wait_for(pipeline, GST_MESSAGE_ASYNC_DONE);
    const double prerolled = now_seconds();
    if (!want_latency)
        g_usleep(SETTLE_MICROSECONDS);
    return prerolled;
}

static void run_once(const char *chain, int count, gboolean warm_up)
{
    const gboolean has_baseline = kept_context != NULL;
    const size_t idle_bytes = gpu_bytes_in_use();
    const double created = now_seconds();
    g_autofree Stream *streams = g_new0(Stream, count);
    GstElement *pipeline = build(chain, streams, count);
    double prerolled = no_preroll ? 0 : preroll(pipeline, streams, count);

    int frames = 0;
    for (int i = 0; i < count; i++)
        frames -= g_atomic_int_get(&streams[i].entered);
    const double cpu_before = cpu_seconds(), started = now_seconds();
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    for (int i = 0; i < count; i++)
        if (streams[i].source)
            feed(streams[i].source, FALSE);
    wait_for(pipeline, GST_MESSAGE_EOS);
    if (no_preroll)
        prerolled = streams[0].first_arrival;
    const double seconds = now_seconds() - (no_preroll ? prerolled : started);
    const double cpu = cpu_seconds() - cpu_before;
    for (int i = 0; i < count; i++) {
        g_assert_cmpint(streams[i].arrived, ==, streams[i].entered);
        frames += streams[i].arrived;
    }

    char gpu_bytes[32] = "null";
    if (has_baseline)
        g_snprintf(gpu_bytes, sizeof gpu_bytes, "%zd", (ssize_t)(gpu_bytes_in_use() - idle_bytes));
    printf("{\"warm_up\": %s, \"frames\": %d, \"seconds\": %.6f, \"cpu_seconds\": %.6f, "
           "\"first_frame_at\": %.6f, "
           "\"start_seconds\": %.6f, \"gpu_bytes\": %s, \"latency_us\": [%s], "
           "\"frames_per_launch\": {",
           warm_up ? "true" : "false", frames, seconds, cpu, prerolled, prerolled - created,
           gpu_bytes, streams[0].latencies->str);
    gboolean first = TRUE;
    GstIterator *elements = gst_bin_iterate_recurse(GST_BIN(streams[0].bin));
    gst_iterator_foreach(elements, print_frames_per_launch, &first);
    gst_iterator_free(elements);

    printf("}, \"decoders\": %u", count_decoders(&streams[0]));

    const double stopping = now_seconds();
    gst_element_set_state(pipeline, GST_STATE_NULL);
    for (int i = 0; i < count; i++)
        gst_clear_object(&streams[i].source);
    gst_object_unref(pipeline);
    printf(", \"stop_seconds\": %.6f}\n", now_seconds() - stopping);
    (void)fflush(stdout);
    for (int i = 0; i < count; i++)
        g_string_free(streams[i].latencies, TRUE);
}

int main(int argc, char **argv)
{
    const GOptionEntry options[] = {
        {"streams", 0, 0, G_OPTION_ARG_INT, &n_streams, "Copies of the chain", "N"},
        {"repeats", 0, 0, G_OPTION_ARG_INT, &repeats, "Runs of each chain", "N"},
        {"warm-up", 0, 0, G_OPTION_ARG_NONE, &want_warm_up,
         "Begin with one copy of the first chain"},
        {"raw", 0, 0, G_OPTION_ARG_FILENAME, &raw_path, "Frames for appsrc", "FILE"},
        {"loops", 0, 0, G_OPTION_ARG_INT, &loops, "Times that appsrc plays the file", "N"},
        {"offered-memory", 0, 0, G_OPTION_ARG_NONE, &use_offered_memory,
         "Keep those frames in the memory that downstream offers"},
        {"no-preroll", 0, 0, G_OPTION_ARG_NONE, &no_preroll,
         "Play at once, and start the clock at the first frame: for decoders that work ahead"},
        {"latency", 0, 0, G_OPTION_ARG_NONE, &want_latency, "List each frame's time to the sink"},
        {0},
    };
    g_autoptr(GOptionContext) parser = g_option_context_new("CHAIN...");
    g_option_context_add_main_entries(parser, options, NULL);
    if (!g_option_context_parse(parser, &argc, &argv, NULL) || argc < 2 || n_streams < 1) {
        g_printerr("usage: bench-pipeline [OPTION...] CHAIN...; --help lists the options\n");
        return 2;
    }
    gst_init(NULL, NULL);
    (void)setlocale(LC_NUMERIC,
                    "C"); /* gst_init takes the user's locale, and JSON has one decimal point */
    if (want_warm_up)
        run_once(argv[1], 1, TRUE);
    for (int i = 0; i < repeats; i++)
        for (int chain = 1; chain < argc; chain++)
            run_once(argv[chain], n_streams, FALSE);
    gst_clear_buffer(&raw_frames);
    if (kept_context)
        gst_context_unref(kept_context);
    return 0;
}
