/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/waitingframes.h"

#include "common/padformat.h"
#include "config.h"
#include "decode/framememory.h"

#include <stdlib.h>
#include <string.h>

#define FRAME_ALIGNMENT 512
#define MIN_SLAB_FRAMES 4
#define MAX_SLAB_FRAMES 256
#define MAX_SLAB_BYTES (64 << 20)

typedef struct {
    GstCmWaitingFrames *waiting_frames;
    const GstCmFrameMemory *memory_kind;
    GstVideoInfo info;
    guint8 *data;
    gsize bytes;
    guint count;
    GQueue idle; /* of GstCmPlace */
    GstCmPlace places[];
} Slab;

/* Counted references: the element's, each pool's, and one for each frame that is out. */
struct GstCmWaitingFrames {
    /* The driver can take as long as making a decoder does. Whoever calls it holds `growing`, which
     * comes first, and not `lock`, so frames still come and go meanwhile. */
    GMutex growing, lock;
    GstCmStreams streams;
    GQueue slabs;
    guint64 budget, bytes, peak;
    bool closed, failed;
    CmError error;
};

/* What a pool takes from the set of waiting frames. */
typedef struct {
    GstCmWaitingFrames *waiting_frames;
    const GstCmFrameMemory *memory_kind;
    GstVideoInfo info;
    GstMiniObject *lane;
} Order;

static G_DEFINE_QUARK(cudamotion_store_slab, slab);
static G_DEFINE_QUARK(cudamotion_store_order, order);

typedef GstBufferPool GstCmHostStorePool;
typedef GstBufferPoolClass GstCmHostStorePoolClass;
GType gst_cm_host_store_pool_get_type(void);
G_DEFINE_TYPE(GstCmHostStorePool, gst_cm_host_store_pool, GST_TYPE_BUFFER_POOL)

static void gst_cm_host_store_pool_class_init(GstCmHostStorePoolClass *klass)
{
    gst_cm_waiting_frames_pool_class_init(klass);
}

static void gst_cm_host_store_pool_init(GstCmHostStorePool *self)
{
}

/* Frames are decoded before downstream can be asked whether it follows other strides. */
static void keep_default_layout(GstVideoInfo *info)
{
}

static GstBufferPool *new_host_pool(GstCmStreams *streams, GstMiniObject **lane,
                                    GstStructure *config, CmError *error)
{
    return gst_object_ref_sink(g_object_new(gst_cm_host_store_pool_get_type(), NULL));
}

static guint8 *allocate_host(GstCmStreams *streams, gsize bytes, CmError *error)
{
    guint8 *data = aligned_alloc(FRAME_ALIGNMENT, bytes);
    if (data)
        return memset(data, 0, bytes);
    cm_fail_memory(error, "memory for decoded frames", bytes);
    return NULL;
}

static void release_host(GstCmStreams *streams, guint8 *data, GstCmPlace *places, guint count)
{
    free(data);
}

static GstMemory *wrap_host(GstCmStreams *streams, const GstVideoInfo *info, guint8 *data)
{
    return gst_memory_new_wrapped(0, data, info->size, 0, info->size, NULL, NULL);
}

static const GstCmFrameMemory host_memory_kind = {
    FRAME_ALIGNMENT, keep_default_layout, new_host_pool, allocate_host, release_host, wrap_host};

GstCmWaitingFrames *gst_cm_waiting_frames_new(GstObject *context, guint64 budget)
{
    GstCmWaitingFrames *waiting_frames = g_atomic_rc_box_new0(GstCmWaitingFrames);
    g_mutex_init(&waiting_frames->growing);
    g_mutex_init(&waiting_frames->lock);
    waiting_frames->streams.context = context ? gst_object_ref(context) : NULL;
    waiting_frames->budget = budget;
#if HAVE_CUDA
    waiting_frames->failed =
        context && !gst_cm_streams_open(&waiting_frames->streams, &waiting_frames->error);
#endif
    return waiting_frames;
}

static void clear_waiting_frames(gpointer data)
{
    GstCmWaitingFrames *waiting_frames = data;
    gst_clear_mini_object(&waiting_frames->streams.readers);
    gst_clear_mini_object(&waiting_frames->streams.own_stream);
    gst_clear_object(&waiting_frames->streams.context);
    g_mutex_clear(&waiting_frames->lock);
    g_mutex_clear(&waiting_frames->growing);
}

static bool fail(GstCmWaitingFrames *waiting_frames, const CmError *error)
{
    g_mutex_lock(&waiting_frames->lock);
    if (!waiting_frames->failed)
        waiting_frames->error = *error;
    waiting_frames->failed = true;
    g_mutex_unlock(&waiting_frames->lock);
    return false;
}

static bool serves(const Slab *slab, const Order *order)
{
    const GstVideoInfo *a = &slab->info, *b = &order->info;
    return slab->memory_kind == order->memory_kind && a->finfo == b->finfo &&
           a->width == b->width && a->height == b->height && a->size == b->size;
}

static void free_slab(Slab *slab)
{
    for (guint i = 0; i < slab->count; i++) {
        GST_MINI_OBJECT(slab->places[i].memory)->dispose = NULL;
        gst_memory_unref(slab->places[i].memory);
    }
    slab->memory_kind->release(&slab->waiting_frames->streams, slab->data, slab->places,
                               slab->count);
    slab->waiting_frames->bytes -= slab->bytes;
    g_queue_remove(&slab->waiting_frames->slabs, slab);
    g_queue_clear(&slab->idle);
    g_free(slab);
}

/* Until no more than `bytes` are left, or every slab has a frame out. */
static void shrink(GstCmWaitingFrames *waiting_frames, guint64 bytes)
{
    for (GList *link = waiting_frames->slabs.head, *next; link && waiting_frames->bytes > bytes;
         link = next) {
        Slab *slab = link->data;
        next = link->next;
        if (slab->idle.length == slab->count)
            free_slab(slab);
    }
}

void gst_cm_waiting_frames_close(GstCmWaitingFrames *waiting_frames)
{
    g_mutex_lock(&waiting_frames->lock);
    waiting_frames->closed = true;
    shrink(waiting_frames, 0);
    g_mutex_unlock(&waiting_frames->lock);
    g_atomic_rc_box_release_full(waiting_frames, clear_waiting_frames);
}

static Slab *slab_of(GstMemory *memory)
{
    return gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), slab_quark());
}

static GstCmPlace *place_of(Slab *slab, const GstMemory *memory)
{
    GstCmPlace *place = slab->places;
    while (place->memory != memory)
        place++;
    return place;
}

/* Memory comes back, not buffers: a copy of a buffer shares its memory and outlives it. */
static gboolean take_back(GstMiniObject *object)
{
    GstMemory *memory = gst_memory_ref(GST_MEMORY_CAST(object));
    Slab *slab = slab_of(memory);
    GstCmWaitingFrames *waiting_frames = slab->waiting_frames;
    memory->offset = 0;
    memory->size = memory->maxsize;
    g_mutex_lock(&waiting_frames->lock);
    g_queue_push_head(&slab->idle, place_of(slab, memory));
    if (waiting_frames->closed)
        shrink(waiting_frames, 0);
    g_mutex_unlock(&waiting_frames->lock);
    g_atomic_rc_box_release_full(waiting_frames, clear_waiting_frames);
    return FALSE;
}

/* Slabs start small and grow with the set of waiting frames, so a short clip takes little. */
static Slab *add_slab(GstCmWaitingFrames *waiting_frames, const Order *order, CmError *error)
{
    const gsize frame = cm_align(order->info.size, FRAME_ALIGNMENT);
    const gsize most = MIN(MAX_SLAB_BYTES, waiting_frames->budget / 16) / frame;
    const gsize wanted = CLAMP(waiting_frames->bytes / frame, MIN_SLAB_FRAMES, MAX_SLAB_FRAMES);
    const gsize bytes =
        cm_align(MAX(MIN(wanted, most), 1) * frame, order->memory_kind->granularity);
    shrink(waiting_frames, waiting_frames->budget > bytes ? waiting_frames->budget - bytes : 0);
    g_mutex_unlock(&waiting_frames->lock);
    guint8 *data = order->memory_kind->allocate(&waiting_frames->streams, bytes, error);
    g_mutex_lock(&waiting_frames->lock);
    if (!data) {
        g_strlcat(error->text, " A lower max-memory needs less.", sizeof error->text);
        return NULL;
    }

    const guint count = MIN(bytes / frame, MAX_SLAB_FRAMES);
    Slab *slab = g_malloc0(sizeof *slab + count * sizeof *slab->places);
    *slab = (Slab){waiting_frames, order->memory_kind, order->info, data, bytes, count};
    for (guint i = 0; i < count; i++) {
        GstMemory *memory =
            order->memory_kind->wrap(&waiting_frames->streams, &order->info, data + i * frame);
        gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), slab_quark(), slab, NULL);
        GST_MINI_OBJECT(memory)->dispose = take_back;
        slab->places[i].memory = memory;
        g_queue_push_tail(&slab->idle, &slab->places[i]);
    }
    g_queue_push_tail(&waiting_frames->slabs, slab);
    waiting_frames->bytes += bytes;
    waiting_frames->peak = MAX(waiting_frames->peak, waiting_frames->bytes);
    return slab;
}

static GstCmPlace *take_idle_place(GstCmWaitingFrames *waiting_frames, const Order *order)
{
    for (const GList *link = waiting_frames->slabs.head; link; link = link->next) {
        Slab *slab = link->data;
        if (slab->idle.length > 0 && serves(slab, order))
            return g_queue_pop_head(&slab->idle);
    }
    return NULL;
}

static GstCmPlace *take_place(GstCmWaitingFrames *waiting_frames, const Order *order,
                              CmError *error)
{
    GstCmPlace *place = take_idle_place(waiting_frames, order);
    if (place)
        return place;
    g_mutex_unlock(&waiting_frames->lock);
    g_mutex_lock(&waiting_frames->growing);
    g_mutex_lock(&waiting_frames->lock);
    place = take_idle_place(waiting_frames, order);
    Slab *slab = place ? NULL : add_slab(waiting_frames, order, error);
    g_mutex_unlock(&waiting_frames->growing);
    return slab ? g_queue_pop_head(&slab->idle) : place;
}

static GstMemory *take_memory(const Order *order, CmError *error)
{
    GstCmWaitingFrames *waiting_frames = order->waiting_frames;
    GstMiniObject *readers = NULL;
    g_mutex_lock(&waiting_frames->lock);
    GstCmPlace *place = take_place(waiting_frames, order, error);
    gst_mini_object_replace(&readers, waiting_frames->streams.readers);
    g_mutex_unlock(&waiting_frames->lock);

    GstMemory *memory = place ? place->memory : NULL;
    if (memory)
        g_atomic_rc_box_acquire(waiting_frames);
#if HAVE_CUDA
    if (memory && order->lane && !gst_cm_place_begin(place, order->lane, readers, error))
        g_clear_pointer(&memory, gst_memory_unref);
#endif
    gst_clear_mini_object(&readers);
    return memory;
}

static GstFlowReturn acquire_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                    GstBufferPoolAcquireParams *params)
{
    Order *order = g_object_get_qdata(G_OBJECT(pool), order_quark());
    CmError error;
    GstMemory *memory = take_memory(order, &error);
    if (!memory) {
        fail(order->waiting_frames, &error);
        return GST_FLOW_ERROR;
    }
    GstVideoInfo *info = &order->info;
    *buffer = gst_buffer_new();
    gst_buffer_append_memory(*buffer, memory);
    gst_buffer_add_video_meta_full(*buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(info),
                                   info->width, info->height, GST_VIDEO_INFO_N_PLANES(info),
                                   info->offset, info->stride);
    return GST_FLOW_OK;
}

static void release_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
    gst_buffer_unref(buffer);
}

/* The layout is that of the caps which the pool was made for. */
static gboolean set_config(GstBufferPool *pool, GstStructure *config)
{
    return !gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
}

static gboolean start_or_stop(GstBufferPool *pool)
{
    return TRUE;
}

static const char **get_options(GstBufferPool *pool)
{
    static const char *options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META, NULL};
    return options;
}

void gst_cm_waiting_frames_pool_class_init(GstBufferPoolClass *klass)
{
    klass->get_options = get_options;
    klass->set_config = set_config;
    klass->start = klass->stop = start_or_stop;
    klass->acquire_buffer = acquire_buffer;
    klass->reset_buffer = NULL;
    klass->release_buffer = release_buffer;
}

static void free_order(gpointer data)
{
    Order *order = data;
    gst_clear_mini_object(&order->lane);
    g_atomic_rc_box_release_full(order->waiting_frames, clear_waiting_frames);
    g_free(order);
}

static const GstCmFrameMemory *memory_kind_for(const GstCmWaitingFrames *waiting_frames,
                                               const GstCaps *caps)
{
    const GstCapsFeatures *features = gst_caps_get_features(caps, 0);
#if HAVE_CUDA
    if (waiting_frames->streams.context &&
        gst_caps_features_contains(features, GST_CM_CUDA_FEATURE))
        return &gst_cm_cuda_frame_memory;
#endif
    return gst_caps_features_is_equal(features, GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY)
               ? &host_memory_kind
               : NULL;
}

GstBufferPool *gst_cm_waiting_frames_new_pool(GstCmWaitingFrames *waiting_frames, GstCaps *caps,
                                              GstMiniObject **lane)
{
    Order order = {.memory_kind = memory_kind_for(waiting_frames, caps)};
    if (!order.memory_kind || !gst_video_info_from_caps(&order.info, caps) || order.info.size == 0)
        return NULL;
    order.memory_kind->lay_out(&order.info);

    CmError error;
    g_autoptr(GstBufferPool) model = gst_buffer_pool_new();
    g_autoptr(GstStructure) config = gst_buffer_pool_get_config(model);
    gst_buffer_pool_config_set_params(config, caps, order.info.size, 0, 0);
    GstBufferPool *pool =
        order.memory_kind->new_pool(&waiting_frames->streams, lane, config, &error);
    if (!pool) {
        fail(waiting_frames, &error);
        return NULL;
    }
    order.waiting_frames = g_atomic_rc_box_acquire(waiting_frames);
    if (order.memory_kind != &host_memory_kind)
        order.lane = gst_mini_object_ref(*lane);
    g_object_set_qdata_full(G_OBJECT(pool), order_quark(), g_memdup2(&order, sizeof order),
                            free_order);
    gst_buffer_pool_set_config(pool, g_steal_pointer(&config));
    return pool;
}

void gst_cm_waiting_frames_set_consumer(GstCmWaitingFrames *waiting_frames, GstQuery *answer)
{
#if HAVE_CUDA
    g_mutex_lock(&waiting_frames->lock);
    if (waiting_frames->streams.context)
        gst_cm_streams_set_consumer(&waiting_frames->streams, answer);
    g_mutex_unlock(&waiting_frames->lock);
#endif
}

#if HAVE_CUDA
static bool order_on_device(GstCmWaitingFrames *waiting_frames, GstBuffer *frame,
                            bool (*step)(GstCmPlace *place, CmError *error))
{
    GstMemory *memory = gst_buffer_n_memory(frame) ? gst_buffer_peek_memory(frame, 0) : NULL;
    Slab *slab = memory ? slab_of(memory) : NULL;
    GstCmPlace *place = slab ? place_of(slab, memory) : NULL;
    CmError error;
    return !place || !place->writer || step(place, &error) || fail(waiting_frames, &error);
}
#endif

gsize gst_cm_waiting_frames_mark_written(GstCmWaitingFrames *waiting_frames, GstBuffer *frame)
{
#if HAVE_CUDA
    order_on_device(waiting_frames, frame, gst_cm_place_mark);
#endif
    gsize bytes = 0;
    for (guint i = 0; i < gst_buffer_n_memory(frame); i++) {
        GstMemory *memory = gst_buffer_peek_memory(frame, i);
        const Slab *slab = slab_of(memory);
        bytes += slab ? slab->bytes / slab->count : memory->maxsize;
    }
    return bytes;
}

bool gst_cm_waiting_frames_await(GstCmWaitingFrames *waiting_frames, GstBuffer *frame)
{
    CmError error;
    if (!gst_cm_waiting_frames_check(waiting_frames, &error))
        return false;
#if HAVE_CUDA
    return order_on_device(waiting_frames, frame, gst_cm_place_await);
#else
    return true;
#endif
}

bool gst_cm_waiting_frames_check(GstCmWaitingFrames *waiting_frames, CmError *error)
{
    g_mutex_lock(&waiting_frames->lock);
    const bool failed = waiting_frames->failed;
    if (failed)
        *error = waiting_frames->error;
    g_mutex_unlock(&waiting_frames->lock);
    return !failed;
}

guint64 gst_cm_waiting_frames_get_peak(GstCmWaitingFrames *waiting_frames)
{
    g_mutex_lock(&waiting_frames->lock);
    const guint64 peak = waiting_frames->peak;
    g_mutex_unlock(&waiting_frames->lock);
    return peak;
}
