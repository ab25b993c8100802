/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a pipeline in the application's CUDA context, and the application's kernel on each mask. No
 * mask reaches the host, and the application waits for the GPU only once: own-context VIDEO
 *
 * The Cu functions are GStreamer's wrappers of the driver's cu functions. */
#include <gst/app/app.h>
#include <gst/cuda/gstcuda.h>
#include <stdlib.h>

/* In CUDA memory a mask is the first plane of NV12. */
static const char description[] =
    "filesrc name=file ! decodebin ! cudamog2 backend=cuda learning-rate=0.05"
    " ! video/x-raw(memory:CUDAMemory),format=NV12 ! appsink name=masks sync=false";

/* count_moving.cu, compiled. */
extern const unsigned long long count_moving_module[];

typedef struct {
    GstCudaContext *context;
    GstCudaStream *stream;
    CUfunction kernel;
    CUdeviceptr total;
    int masks;
} App;

static void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    g_printerr("%s failed with CUDA error %d\n", call, result);
    _Exit(1);
}
#define CHECK(call) check(call, #call)

/* Supplies the stream, in a pool. The plugin then reuses a mask's memory only after the work that
 * was queued on that stream, so on_mask() need not wait for its kernel. */
static gboolean on_allocation(GstAppSink *sink, GstQuery *query, gpointer data)
{
    const App *app = data;
    GstCaps *caps = NULL;
    GstVideoInfo info;
    gst_query_parse_allocation(query, &caps, NULL);
    if (!caps || !gst_video_info_from_caps(&info, caps))
        return FALSE;

    g_autoptr(GstBufferPool) pool = gst_cuda_buffer_pool_new(app->context);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, info.size, 0, 0);
    gst_buffer_pool_config_set_cuda_stream(config, app->stream);
    if (!gst_buffer_pool_set_config(pool, config))
        return FALSE;
    gst_query_add_allocation_pool(query, pool, info.size, 0, 0);
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

/* A mask is finished when it arrives. This is a streaming thread, so the context is pushed. */
static GstFlowReturn on_mask(GstAppSink *sink, gpointer data)
{
    App *app = data;
    g_autoptr(GstSample) sample = gst_app_sink_pull_sample(sink);
    if (!sample)
        return GST_FLOW_FLUSHING;
    GstVideoInfo info;
    GstVideoFrame mask;
    if (!gst_video_info_from_caps(&info, gst_sample_get_caps(sample)) ||
        !gst_video_frame_map(&mask, &info, gst_sample_get_buffer(sample),
                             GST_MAP_READ | GST_MAP_CUDA))
        return GST_FLOW_ERROR;

    void *pixels = GST_VIDEO_FRAME_PLANE_DATA(&mask, 0);
    int pitch = GST_VIDEO_FRAME_PLANE_STRIDE(&mask, 0);
    void *arguments[] = {&pixels, &pitch, &info.width, &app->total};
    CHECK(CuCtxPushCurrent(gst_cuda_context_get_handle(app->context)));
    CHECK(CuLaunchKernel(app->kernel, info.height, 1, 1, 128, 1, 1, 0,
                         gst_cuda_stream_get_handle(app->stream), arguments, NULL));
    CHECK(CuCtxPopCurrent(&(CUcontext){0}));
    gst_video_frame_unmap(&mask);
    app->masks++;
    return GST_FLOW_OK;
}

/* Copies the counter to or from pinned memory, and waits for all that is on the stream. */
static void copy_total(const App *app, guint64 *host, gboolean to_host)
{
    const CUDA_MEMCPY2D copy = {
        .srcMemoryType = to_host ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcDevice = app->total,
        .dstDevice = app->total,
        .srcHost = host,
        .dstHost = host,
        .srcPitch = sizeof *host,
        .dstPitch = sizeof *host,
        .WidthInBytes = sizeof *host,
        .Height = 1,
    };
    CHECK(CuMemcpy2DAsync(&copy, gst_cuda_stream_get_handle(app->stream)));
    CHECK(CuStreamSynchronize(gst_cuda_stream_get_handle(app->stream)));
}

static gboolean count_in(App *app, const char *video, guint64 *total, GError **error)
{
    g_autoptr(GstElement) pipeline =
        gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!pipeline)
        return FALSE;
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "file::location", video, NULL);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "masks");
    GstAppSinkCallbacks callbacks = {.new_sample = on_mask, .propose_allocation = on_allocation};
    gst_app_sink_set_callbacks(GST_APP_SINK(sink), &callbacks, app, NULL);

    /* Supplies the context, also to the decoder that decodebin adds later. */
    g_autoptr(GstContext) offer = gst_context_new_cuda_context(app->context);
    gst_element_set_context(pipeline, offer);

    *total = 0;
    copy_total(app, total, FALSE);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    copy_total(app, total, TRUE);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
        gst_message_parse_error(end, error, NULL);
    return GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS;
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    if (argc != 2) {
        g_printerr("usage: %s VIDEO\n", argv[0]);
        return 2;
    }
    if (!gst_cuda_load_library() || CuInit(0) != CUDA_SUCCESS) {
        g_printerr("This needs an NVIDIA GPU and its driver.\n");
        return 1;
    }

    /* Beside the CUDA runtime or PyTorch, take cuDevicePrimaryCtxRetain()'s context instead. Wrap a
     * context only once, as elements compare the wrappers. */
    CUdevice device = 0;
    CUcontext context = NULL;
    CHECK(CuDeviceGet(&device, 0));
    CHECK(CuCtxCreate(&context, 0, device));
    App app = {.context = gst_cuda_context_new_wrapped(context, device)};
    app.stream = app.context ? gst_cuda_stream_new(app.context) : NULL;
    if (!app.stream) {
        g_printerr("GStreamer could not make a stream in the CUDA context.\n");
        return 1;
    }

    CUmodule module = NULL;
    guint64 *total = NULL;
    CHECK(CuModuleLoadData(&module, count_moving_module));
    CHECK(CuModuleGetFunction(&app.kernel, module, "count_moving"));
    CHECK(CuMemAlloc(&app.total, sizeof *total));
    CHECK(CuMemAllocHost((void **)&total, sizeof *total));

    g_autoptr(GError) error = NULL;
    if (count_in(&app, argv[1], total, &error))
        g_print("%d masks, %" G_GUINT64_FORMAT " moving pixels\n", app.masks, *total);
    else
        g_printerr("%s: %s\n", argv[1], error->message);

    /* The context has to outlive the pipeline, its buffers and the wrapper. */
    CHECK(CuMemFreeHost(total));
    CHECK(CuMemFree(app.total));
    CHECK(CuModuleUnload(module));
    gst_cuda_stream_unref(app.stream);
    gst_object_unref(app.context);
    CHECK(CuCtxDestroy(context));
    return error ? 1 : 0;
}
