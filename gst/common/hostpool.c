/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/hostpool.h"

#include <string.h>

#define MIN_ALIGNMENT 64

G_DECLARE_FINAL_TYPE(GstCmHostAllocator, gst_cm_host_allocator, GST_CM, HOST_ALLOCATOR,
                     GstAllocator)

struct _GstCmHostAllocator {
    GstAllocator parent;
    const GstCmHostSource *source;
    GstObject *owner;
    CmError error; /* under the object lock */
};

G_DEFINE_TYPE(GstCmHostAllocator, gst_cm_host_allocator, GST_TYPE_ALLOCATOR)

/* The memory that is handed out is GStreamer's own system memory wrapped around one of these, so
 * every element can map, share and copy it. */
typedef struct {
    GstCmHostAllocator *allocator;
    void *memory;
} Allocation;

static GQuark source_quark;

static void release_allocation(gpointer data)
{
    Allocation *allocation = data;
    allocation->allocator->source->release(allocation->allocator->owner, allocation->memory);
    gst_object_unref(allocation->allocator);
    g_free(allocation);
}

static GstMemory *allocate(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
    GstCmHostAllocator *self = GST_CM_HOST_ALLOCATOR(allocator);
    const gsize alignment = MAX(params->align + 1, MIN_ALIGNMENT);
    const gsize total = params->prefix + size + params->padding;

    CmError error;
    guint8 *start = self->source->allocate(self->owner, total + alignment, &error);
    if (!start) {
        GST_OBJECT_LOCK(self);
        self->error = error;
        GST_OBJECT_UNLOCK(self);
        return NULL;
    }
    Allocation *allocation = g_new(Allocation, 1);
    *allocation = (Allocation){gst_object_ref(self), start};
    start += cm_align((gsize)start, alignment) - (gsize)start;
    memset(start, 0, total);

    GstMemory *memory = gst_memory_new_wrapped(params->flags, start, total, params->prefix, size,
                                               allocation, release_allocation);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), source_quark, (gpointer)self->source, NULL);
    return memory;
}

static void finalize(GObject *object)
{
    gst_clear_object(&GST_CM_HOST_ALLOCATOR(object)->owner);
    G_OBJECT_CLASS(gst_cm_host_allocator_parent_class)->finalize(object);
}

static void gst_cm_host_allocator_class_init(GstCmHostAllocatorClass *klass)
{
    G_OBJECT_CLASS(klass)->finalize = finalize;
    GST_ALLOCATOR_CLASS(klass)->alloc = allocate;
    source_quark = g_quark_from_static_string("cudamotion-host-source");
}

static void gst_cm_host_allocator_init(GstCmHostAllocator *self)
{
    cm_fail(&self->error, CM_ERROR_MEMORY, "The pool of output frames gave no frame.");
}

GstAllocator *gst_cm_host_allocator_new(const GstCmHostSource *source, GstObject *owner)
{
    GstCmHostAllocator *self = g_object_new(gst_cm_host_allocator_get_type(), NULL);
    self->source = source;
    self->owner = owner ? gst_object_ref(owner) : NULL;
    return gst_object_ref_sink(self);
}

gboolean gst_cm_host_memory_is_from(GstMemory *memory, const GstCmHostSource *source)
{
    GstMemory *whole = memory->parent ? memory->parent : memory;
    return source_quark &&
           gst_mini_object_get_qdata(GST_MINI_OBJECT(whole), source_quark) == source;
}

bool gst_cm_host_allocator_fail(GstAllocator *allocator, CmError *error)
{
    GST_OBJECT_LOCK(allocator);
    *error = GST_CM_HOST_ALLOCATOR(allocator)->error;
    GST_OBJECT_UNLOCK(allocator);
    return false;
}

GstBufferPool *gst_cm_host_pool_new(GstAllocator *allocator, GstCaps *caps, CmError *error)
{
    GstVideoInfo info;
    g_autoptr(GstBufferPool) pool = gst_video_buffer_pool_new();
    if (gst_video_info_from_caps(&info, caps)) {
        GstStructure *config = gst_buffer_pool_get_config(pool);
        gst_buffer_pool_config_set_params(config, caps, info.size, 0, 0);
        gst_buffer_pool_config_set_allocator(config, allocator, NULL);
        gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
        if (gst_buffer_pool_set_config(pool, config))
            return g_steal_pointer(&pool);
    }
    cm_fail(error, CM_ERROR_FORMAT, "No buffer pool could be set up for these caps.");
    return NULL;
}
