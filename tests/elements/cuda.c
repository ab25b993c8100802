/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: CUDA memory, contexts and the order of work across streams. */
#include "elements/rig.h"

#include <dlfcn.h>
#include <gst/cuda/gstcuda.h>

#define WIDTH 100
#define HEIGHT 66

/* Stands for a decoder: it writes frames on its own stream and does not wait for them. */
typedef struct {
    GstCudaContext *context;
    GstCudaStream *stream;
    GstBufferPool *pool;
} Producer;

static GstBufferPool *new_pool(const Producer *producer)
{
    g_autoptr(GstCaps) caps = gst_caps_from_string(
        CUDA_CAPS ",format=NV12,width=" G_STRINGIFY(WIDTH) ",height=" G_STRINGIFY(HEIGHT));
    GstBufferPool *pool = gst_cuda_buffer_pool_new(producer->context);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, 0, 0, 2);
    gst_buffer_pool_config_set_cuda_stream(config, producer->stream);
    g_assert_true(gst_buffer_pool_set_config(pool, config));
    return pool;
}

static GstCudaContext *new_context(guint device)
{
    g_assert_true(gst_cuda_load_library());
    return gst_cuda_context_new(device);
}

static GstCudaContext *any_context(void)
{
    return gpu_context ? gst_object_ref(gpu_context) : new_context(0);
}

/* Takes the context. */
static Producer *producer_new(GstCudaContext *context)
{
    Producer *producer = g_new(Producer, 1);
    producer->context = context;
    producer->stream = gst_cuda_stream_new(producer->context);
    producer->pool = new_pool(producer);
    g_assert_true(gst_buffer_pool_set_active(producer->pool, TRUE));
    return producer;
}

static void producer_free(Producer *producer)
{
    gst_buffer_pool_set_active(producer->pool, FALSE);
    gst_object_unref(producer->pool);
    gst_cuda_stream_unref(producer->stream);
    gst_object_unref(producer->context);
    g_free(producer);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Producer, producer_free)

static void copy_plane(const Producer *producer, CUDA_MEMCPY2D copy)
{
    gst_cuda_context_push(producer->context);
    g_assert_cmpint(CuMemcpy2DAsync(&copy, gst_cuda_stream_get_handle(producer->stream)), ==, 0);
    gst_cuda_context_pop(NULL);
}

/* The pool has two buffers, so one that is released too early is soon overwritten. */
static GstFlowReturn produce(const Producer *producer, Rig *rig, int index)
{
    g_autoptr(GstBuffer) source = rig_frame(rig, index);
    GstBuffer *buffer = NULL;
    g_assert_cmpint(gst_buffer_pool_acquire_buffer(producer->pool, &buffer, NULL), ==, GST_FLOW_OK);
    GstVideoFrame from, to;
    g_assert_true(gst_video_frame_map(&from, &rig->info, source, GST_MAP_READ));
    g_assert_true(gst_video_frame_map(&to, &rig->info, buffer, GST_MAP_WRITE | GST_MAP_CUDA));
    for (int plane = 0; plane < 2; plane++)
        copy_plane(producer, (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                             .srcHost = from.data[plane],
                                             .srcPitch = from.info.stride[plane],
                                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                             .dstDevice = (CUdeviceptr)to.data[plane],
                                             .dstPitch = to.info.stride[plane],
                                             .WidthInBytes = WIDTH,
                                             .Height = HEIGHT >> plane});
    gst_video_frame_unmap(&from);
    gst_video_frame_unmap(&to);
    GST_BUFFER_PTS(buffer) = GST_BUFFER_PTS(source);
    return gst_harness_push(rig->harness, buffer);
}

static void produce_and_compare(const Subject *subject, const Producer *producer, Rig *rig,
                                Rig *plain, int count)
{
    rig_push(plain, 0, count);
    for (int i = 0; i < count; i++) {
        g_assert_cmpint(produce(producer, rig, i), ==, GST_FLOW_OK);
        if (subject->forwards && i > 0)
            rig_assert_same(rig, plain, 1);
    }
    rig_assert_same(rig, plain, subject->forwards ? 1 : count);
}

static void restart_with_context(Rig *rig, const Producer *producer)
{
    g_autoptr(GstContext) context = gst_context_new_cuda_context(producer->context);
    gst_element_set_state(rig->element, GST_STATE_NULL);
    gst_element_set_context(rig->element, context);
    g_assert_true(rig_start_again(rig));
}

static void use_cuda_memory(Rig *rig, Rig *plain)
{
    rig->cuda_input = TRUE;
    gst_harness_set_sink_caps_str(rig->harness, CUDA_CAPS);
    rig_set_input(rig, "NV12", WIDTH, HEIGHT);
    if (!plain)
        return;
    gst_harness_set_sink_caps_str(plain->harness, "video/x-raw,format=NV12");
    rig_set_input(plain, "NV12", WIDTH, HEIGHT);
}

static GstCudaContext *context_of_element(Rig *rig)
{
    g_autoptr(GstQuery) query = gst_query_new_context(GST_CUDA_CONTEXT_TYPE);
    g_assert_true(gst_pad_peer_query(rig->harness->srcpad, query));
    GstContext *context = NULL;
    gst_query_parse_context(query, &context);
    return g_value_get_object(
        gst_structure_get_value(gst_context_get_structure(context), GST_CUDA_CONTEXT_TYPE));
}

static GstCudaStream *offered_stream(Rig *rig)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(rig->harness->srcpad);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
    g_assert_true(gst_pad_peer_query(rig->harness->srcpad, query));
    g_autoptr(GstBufferPool) pool = NULL;
    gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
    g_autoptr(GstStructure) config = gst_buffer_pool_get_config(pool);
    GstCudaStream *stream = gst_buffer_pool_config_get_cuda_stream(config);
    g_assert_nonnull(stream);
    return stream;
}

/* A decoder can still be using the stream of an earlier answer. */
static void test_offered_stream_stays(const Subject *subject)
{
    g_autoptr(Producer) producer = producer_new(any_context());
    g_autoptr(Rig) rig = rig_for(subject, 4);
    g_autoptr(Rig) plain = rig_plain(subject);
    restart_with_context(rig, producer);
    use_cuda_memory(rig, plain);
    GstCudaStream *first = offered_stream(rig), *second = offered_stream(rig);
    g_assert_true(first == second);
    gst_cuda_stream_unref(first);
    gst_cuda_stream_unref(second);
}

/* The element gets such a stream by replacing a private field of GStreamer's, where it can. */
static void test_own_stream_does_not_block(const Subject *subject)
{
    g_autoptr(Producer) producer = producer_new(any_context());
    g_autoptr(Rig) rig = rig_for(subject, 4);
    g_autoptr(Rig) plain = rig_plain(subject);
    restart_with_context(rig, producer);
    use_cuda_memory(rig, plain);
    GstCudaStream *stream = offered_stream(rig);
    CUresult (*get_flags)(CUstream, unsigned *) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamGetFlags");
    unsigned flags = 0;
    g_assert_true(gst_cuda_context_push(producer->context));
    g_assert_cmpint(get_flags(gst_cuda_stream_get_handle(stream), &flags), ==, CUDA_SUCCESS);
    g_assert_true(gst_cuda_context_pop(NULL));
    g_assert_cmpuint(flags, ==, CU_STREAM_NON_BLOCKING);
    gst_cuda_stream_unref(stream);
}

static void test_cuda_in_and_out(const Subject *subject)
{
    g_autoptr(Producer) producer = producer_new(any_context());
    for (int depth = 1; depth <= 16; depth *= 4) {
        g_autoptr(Rig) rig = rig_for(subject, depth);
        g_autoptr(Rig) plain = rig_plain(subject);
        restart_with_context(rig, producer);
        g_assert_true(context_of_element(rig) == producer->context);
        use_cuda_memory(rig, plain);
        produce_and_compare(subject, producer, rig, plain, 29);
        g_assert_cmpuint(stat_of(rig->element, "bytes-from-host"), ==, 0);
        g_assert_cmpuint(stat_of(rig->element, "bytes-to-host"), ==, 0);
        if (subject->is_sink)
            continue;
        g_assert_cmpint(produce(producer, rig, 29), ==, GST_FLOW_OK);

        g_autoptr(GstBuffer) last = gst_harness_pull(rig->harness);
        GstMemory *memory = gst_buffer_peek_memory(last, 0);
        g_assert_true(gst_is_cuda_memory(memory));
        g_assert_true(GST_CUDA_MEMORY_CAST(memory)->context == producer->context);
        if (subject->forwards)
            g_assert_true(last->pool == producer->pool);
        else
            g_assert_false(GST_MEMORY_FLAG_IS_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC));
    }
}

static void test_foreign_context_is_adopted(const Subject *subject)
{
    g_autoptr(Producer) producer = producer_new(new_context(standin_driver ? 1 : 0));
    g_autoptr(Rig) rig = rig_for(subject, 8);
    g_autoptr(Rig) plain = rig_plain(subject);
    use_cuda_memory(rig, plain);
    g_assert_true(context_of_element(rig) != producer->context);
    produce_and_compare(subject, producer, rig, plain, 14);
    g_assert_true(context_of_element(rig) == producer->context);
    g_assert_cmpuint(stat_of(rig->element, "bytes-from-host"), ==, 0);
}

static void test_context_changes_in_a_sequence(void)
{
    const Subject subject = {"cudatensorsink", "async=false sequence-length=0", .is_sink = TRUE};
    g_autoptr(Producer) producer = producer_new(new_context(1));
    g_autoptr(Rig) rig = rig_for(&subject, 8);
    g_autoptr(Rig) plain = rig_plain(&subject);
    use_cuda_memory(rig, plain);
    rig_push(rig, 0, 3);
    g_assert_cmpint(produce(producer, rig, 3), ==, GST_FLOW_OK);
    rig_push(plain, 0, 4);
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_eos()));
    g_assert_true(gst_harness_push_event(plain->harness, gst_event_new_eos()));
    rig_assert_same(rig, plain, 4);
}

static void test_device_clash(const Subject *subject)
{
    g_autoptr(Producer) producer = producer_new(new_context(1));
    g_autoptr(Rig) rig = rig_new("%s %s cuda-device-id=0", subject->name, subject->settings);
    use_cuda_memory(rig, NULL);
    g_assert_cmpint(produce(producer, rig, 0), ==, GST_FLOW_ERROR);
    rig_assert_error(rig, "arrived on GPU 1, but cuda-device-id is 0");
}

/* A stock consumer queues its read and lets go of the buffer at once. */
static void test_output_is_not_overwritten_while_read(const Subject *subject)
{
    g_autoptr(Producer) consumer = producer_new(any_context());
    g_autoptr(Rig) rig = rig_for(subject, 1);
    g_autoptr(Rig) plain = rig_plain(subject);
    restart_with_context(rig, consumer);
    use_cuda_memory(rig, plain);
    /* Only a change of memory makes such an element write an output. */
    rig->cuda_input = !subject->forwards;
    rig_set_input(rig, "NV12", WIDTH, HEIGHT);
    rig_push(rig, 0, 1);
    rig_push(plain, 0, 1);

    GstBuffer *output = gst_harness_pull(rig->harness);
    const GstVideoMeta *meta = gst_buffer_get_video_meta(output);
    GstCudaMemory *memory = GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(output, 0));
    const Producer reader = {consumer->context, gst_cuda_memory_get_stream(memory)};
    const gsize size = (gsize)meta->width * meta->height;
    void *read = NULL;
    GstMapInfo map;
    gst_cuda_context_push(reader.context);
    g_assert_cmpint(CuMemAllocHost(&read, size), ==, 0);
    g_assert_true(gst_buffer_map(output, &map, GST_MAP_READ | GST_MAP_CUDA));
    copy_plane(&reader, (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                        .srcDevice = (CUdeviceptr)map.data,
                                        .srcPitch = meta->stride[0],
                                        .dstMemoryType = CU_MEMORYTYPE_HOST,
                                        .dstHost = read,
                                        .dstPitch = meta->width,
                                        .WidthInBytes = meta->width,
                                        .Height = meta->height});
    gst_buffer_unmap(output, &map);
    gst_buffer_unref(output);

    rig_push(rig, 3, 1);
    g_assert_cmpint(CuStreamSynchronize(gst_cuda_stream_get_handle(reader.stream)), ==, 0);
    g_autoptr(GstBuffer) expected = gst_harness_pull(plain->harness);
    g_autoptr(GBytes) picture = picture_of(expected);
    g_assert_cmpmem(read, size, g_bytes_get_data(picture, NULL), size);
    g_assert_cmpint(CuMemFreeHost(read), ==, 0);
    gst_cuda_context_pop(NULL);
}

static void test_nothing_is_allocated_per_frame(const Subject *subject)
{
    for (int cuda_output = 0; cuda_output < 2; cuda_output++) {
        g_autoptr(Rig) rig = rig_for(subject, 1);
        gst_harness_set_sink_caps_str(rig->harness, cuda_output ? CUDA_CAPS : "video/x-raw");
        gst_harness_set_drop_buffers(rig->harness, TRUE);
        rig_set_input(rig, "NV12", WIDTH, HEIGHT);
        rig_push(rig, 0, 1);
        long before = standin_driver->count(STANDIN_ALLOCATIONS);
        rig_push(rig, 1, 100);
        g_assert_cmpint(standin_driver->count(STANDIN_ALLOCATIONS), ==, before);

        /* Each further frame in flight has two events, two staging areas, two frames and perhaps a
         * result. */
        g_object_set(rig->element, "queue-depth", 4, NULL);
        rig_push(rig, 0, 400);
        g_assert_cmpint(standin_driver->count(STANDIN_ALLOCATIONS) - before, <=,
                        4L * (subject->detects ? 7 : 6));
    }
}

static void test_waiting_frames_share_a_launch(const Subject *subject)
{
    g_autoptr(Rig) rig = rig_for(subject, 16);
    rig_set_input(rig, "GRAY8", 16, 16);
    const gulong block = rig_block(rig);
    const long start = standin_driver->count(STANDIN_LAUNCHES);
    rig_push(rig, 0, 1);
    while (!gst_pad_is_blocking(rig->harness->sinkpad))
        g_usleep(100);
    const long before = standin_driver->count(STANDIN_LAUNCHES);
    rig_push(rig, 1, subject->detects || subject->samples ? 8 : 15);
    gst_pad_remove_probe(rig->harness->sinkpad, block);
    rig_drain(rig);
    g_assert_cmpint(standin_driver->count(STANDIN_LAUNCHES) - before, ==, before - start);
    g_assert_true(subject->detects || subject->samples || before - start == 1);
}

/* Only the first element uploads and only the last downloads, and grey stays grey between them. */
static void test_chain_stays_on_the_gpu(void)
{
    static const char *const formats[] = {"GRAY8", "BGR", "I420"};
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        Rig *rigs[2];
        for (int r = 0; r < 2; r++) {
            const char *backend = r == 0 ? "cuda" : "cpu";
            g_autofree char *chain = g_strdup_printf(
                "cudaupscale name=up factor=2 backend=%s ! queue ! cudamog2 name=mog backend=%s ! "
                "tee ! cudadownscale name=down factor=2 backend=%s",
                backend, backend, backend);
            rigs[r] = rig_new("%s", chain);
            rig_set_input(rigs[r], formats[i], 64, 48);
            rig_push(rigs[r], 0, 20);
        }
        rig_assert_same(rigs[0], rigs[1], 20);

        GstBin *bin = GST_BIN(rigs[0]->element);
        g_autoptr(GstElement) up = gst_bin_get_by_name(bin, "up");
        g_autoptr(GstElement) mog = gst_bin_get_by_name(bin, "mog");
        g_autoptr(GstElement) down = gst_bin_get_by_name(bin, "down");
        g_assert_cmpuint(stat_of(up, "bytes-from-host"), ==, 20 * rigs[0]->info.size);
        g_assert_cmpuint(stat_of(up, "bytes-to-host") + stat_of(mog, "bytes-from-host") +
                             stat_of(mog, "bytes-to-host") + stat_of(down, "bytes-from-host"),
                         ==, 0);
        g_assert_cmpuint(stat_of(down, "bytes-to-host"), ==, 20UL * 64 * 48);
        rig_free(rigs[0]);
        rig_free(rigs[1]);
    }
}

void add_cuda_tests(void)
{
    add_shared_test("cuda-in-and-out", NEEDS_CUDA, test_cuda_in_and_out);
    add_shared_test("offered-stream-stays", NEEDS_CUDA, test_offered_stream_stays);
    add_shared_test("own-stream-does-not-block", NEEDS_CUDA, test_own_stream_does_not_block);
    add_shared_test("foreign-context", NEEDS_CUDA, test_foreign_context_is_adopted);
    add_shared_test("device-clash", NEEDS_STANDIN, test_device_clash);
    add_filter_test("output-reuse", NEEDS_CUDA, test_output_is_not_overwritten_while_read);
    add_shared_test("no-allocation-per-frame", NEEDS_STANDIN, test_nothing_is_allocated_per_frame);
    add_filter_test("frames-share-a-launch", NEEDS_STANDIN, test_waiting_frames_share_a_launch);
    add_test("/tensors/context-changes", NEEDS_STANDIN, test_context_changes_in_a_sequence);
    add_test("/chain/stays-on-the-gpu", NEEDS_CUDA, test_chain_stays_on_the_gpu);
}
