/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frames in CUDA memory. Each decoder writes on a stream of its own, but a GstCudaMemory names one
 * stream for life. So a frame is only pushed once it is complete, and a decoder that takes a used
 * frame first waits, on the GPU, for whoever may still read or write it. */
#include "decode/framememory.h"
#include "gpu/memory.h"
#include "gpu/streams.h"

/* That of cuMemAllocPitch, which stock elements rely on for their textures. */
#define PITCH_ALIGNMENT 512

/* nvcodec's decoders take no other kind of pool. */
typedef GstCudaBufferPool GstCmCudaStorePool;
typedef GstCudaBufferPoolClass GstCmCudaStorePoolClass;
GType gst_cm_cuda_store_pool_get_type(void);
G_DEFINE_TYPE(GstCmCudaStorePool, gst_cm_cuda_store_pool, GST_TYPE_CUDA_BUFFER_POOL)

static void gst_cm_cuda_store_pool_class_init(GstCmCudaStorePoolClass *klass)
{
    gst_cm_waiting_frames_pool_class_init(GST_BUFFER_POOL_CLASS(klass));
}

static void gst_cm_cuda_store_pool_init(GstCmCudaStorePool *self)
{
}

static void lay_out(GstVideoInfo *info)
{
    const int pitch = (int)cm_align(info->stride[0], PITCH_ALIGNMENT);
    info->size = 0;
    for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(info); plane++) {
        int components[GST_VIDEO_MAX_COMPONENTS];
        gst_video_format_info_component(info->finfo, plane, components);
        info->stride[plane] = pitch;
        info->offset[plane] = info->size;
        info->size += (gsize)pitch * GST_VIDEO_INFO_COMP_HEIGHT(info, components[0]);
    }
}

bool gst_cm_streams_open(GstCmStreams *streams, CmError *error)
{
    streams->own_stream =
        GST_MINI_OBJECT(gst_cm_stream_new(GST_CUDA_CONTEXT(streams->context), error));
    return streams->own_stream != NULL;
}

static GstBufferPool *new_pool(GstCmStreams *streams, GstMiniObject **lane, GstStructure *config,
                               CmError *error)
{
    /* A decoder waits for its own small kernels, which must not queue behind an element's. */
    if (!*lane)
        *lane =
            GST_MINI_OBJECT(gst_cm_urgent_stream_new(GST_CUDA_CONTEXT(streams->context), error));
    if (!*lane)
        return NULL;
    GstCudaBufferPool *pool = g_object_new(gst_cm_cuda_store_pool_get_type(), NULL);
    pool->context = gst_object_ref(streams->context);
    gst_buffer_pool_config_set_cuda_stream(config, (GstCudaStream *)*lane);
    return gst_object_ref_sink(pool);
}

static guint8 *allocate(GstCmStreams *streams, gsize bytes, CmError *error)
{
    return gst_cm_cuda_allocate(GST_CUDA_CONTEXT(streams->context), bytes, error);
}

static CUstream handle_of(GstMiniObject *stream)
{
    return gst_cuda_stream_get_handle((GstCudaStream *)stream);
}

static void release(GstCmStreams *streams, guint8 *data, GstCmPlace *places, guint count)
{
    CmError error;
    const bool pushed = gst_cm_cuda_push(GST_CUDA_CONTEXT(streams->context), &error);
    if (streams->readers)
        CM_CU_CLEANUP(StreamSynchronize, handle_of(streams->readers));
    for (guint i = 0; i < count; i++) {
        if (places[i].writer)
            CM_CU_CLEANUP(StreamSynchronize, handle_of(places[i].writer));
        gst_clear_mini_object(&places[i].writer);
        if (places[i].event)
            CM_CU_CLEANUP(EventDestroy, places[i].event);
    }
    CM_CU_CLEANUP(MemFree, (CUdeviceptr)data);
    if (pushed)
        gst_cm_cuda_pop();
}

/* Without a function here, GStreamer would free the pointer. */
static void leave_to_the_slab(gpointer unused)
{
}

static GstMemory *wrap(GstCmStreams *streams, const GstVideoInfo *info, guint8 *data)
{
    return gst_cuda_allocator_alloc_wrapped(NULL, GST_CUDA_CONTEXT(streams->context),
                                            (GstCudaStream *)streams->own_stream, info,
                                            (CUdeviceptr)data, NULL, leave_to_the_slab);
}

const GstCmFrameMemory gst_cm_cuda_frame_memory = {2 << 20,  lay_out, new_pool,
                                                   allocate, release, wrap};

void gst_cm_streams_set_consumer(GstCmStreams *streams, GstQuery *answer)
{
    GstCmConsumer consumer = gst_cm_consumer_from(answer, GST_CUDA_CONTEXT(streams->context));
    GstMiniObject *readers =
        consumer.stream ? GST_MINI_OBJECT(consumer.stream) : streams->own_stream;
    gst_mini_object_replace(&streams->readers, consumer.finishes_reads ? NULL : readers);
    gst_clear_cuda_stream(&consumer.stream);
}

static bool enter(const GstCmPlace *place, CmError *error)
{
    return gst_cm_cuda_push(GST_CUDA_MEMORY_CAST(place->memory)->context, error);
}

static bool record(GstCmPlace *place, GstMiniObject *stream, CmError *error)
{
    CUevent event = place->event;
    const bool recorded = gst_cm_record(&event, handle_of(stream), error);
    place->event = event;
    return recorded;
}

static bool order(GstCmPlace *place, GstMiniObject *earlier, GstMiniObject *later, CmError *error)
{
    if (!earlier || earlier == later)
        return true;
    if (!enter(place, error))
        return false;
    const bool ordered = record(place, earlier, error) &&
                         CM_CU(error, StreamWaitEvent, handle_of(later), place->event, 0);
    gst_cm_cuda_pop();
    return ordered;
}

bool gst_cm_place_begin(GstCmPlace *place, GstMiniObject *lane, GstMiniObject *readers,
                        CmError *error)
{
    if (!order(place, place->writer, lane, error) || !order(place, readers, lane, error))
        return false;
    gst_mini_object_replace(&place->writer, lane);
    /* What a consumer wrote from the CPU in the frame's last life would overwrite the new one. */
    GST_MEMORY_FLAG_UNSET(place->memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD);
    return true;
}

bool gst_cm_place_mark(GstCmPlace *place, CmError *error)
{
    if (!enter(place, error))
        return false;
    const bool recorded = record(place, place->writer, error);
    gst_cm_cuda_pop();
    return recorded;
}

bool gst_cm_place_await(GstCmPlace *place, CmError *error)
{
    if (!enter(place, error))
        return false;
    const bool complete = CM_CU(error, EventSynchronize, place->event);
    gst_cm_cuda_pop();
    if (complete) {
        gst_clear_mini_object(&place->writer);
        GST_MEMORY_FLAG_UNSET(place->memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
    }
    return complete;
}
