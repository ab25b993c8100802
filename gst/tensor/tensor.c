/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensor/tensor.h"

#include "common/log.h"

struct GstCmTensorPool {
    GstCmTensorMemory memory;
    CmTensorShape shape;
    _Atomic size_t bytes;

    GMutex lock; /* also guards the readers of tensors that are lent */
    gboolean recycles;
    GQueue spare; /* the oldest first, as its readers are the most likely to be done */
};

typedef struct {
    void *stream;
    void *mark; /* of its work when the tensor last came back; NULL until it first has */
} Reader;

GstCmTensor *gst_cm_tensors_pop(GQueue *queue)
{
    GList *link = g_queue_pop_head_link(queue);
    return link ? link->data : NULL;
}

void gst_cm_tensors_drop(GQueue *queue)
{
    for (GstCmTensor *tensor; (tensor = gst_cm_tensors_pop(queue));)
        gst_cm_tensor_unref(tensor);
}

static void clear_pool(gpointer data)
{
    GstCmTensorPool *pool = data;
    gst_clear_object(&pool->memory.owner);
    g_mutex_clear(&pool->lock);
}

static Reader *reader_at(const GstCmTensor *tensor, guint index)
{
    return (Reader *)(void *)tensor->readers->data + index;
}

static size_t bytes_of(const GstCmTensor *tensor)
{
    return tensor->capacity * cm_tensor_frame_bytes(&tensor->pool->shape);
}

static void free_tensor(GstCmTensor *tensor)
{
    GstCmTensorPool *pool = tensor->pool;
    const GstCmTensorMemory *memory = &pool->memory;
    for (guint i = 0; i < tensor->readers->len; i++)
        if (reader_at(tensor, i)->mark)
            memory->ops->end_mark(memory->owner, reader_at(tensor, i)->mark);
    if (tensor->data) {
        memory->ops->release(memory->owner, tensor->data);
        pool->bytes -= bytes_of(tensor);
    }
    g_array_unref(tensor->readers);
    g_free(tensor->pts);
    g_free(tensor);
    g_atomic_rc_box_release_full(pool, clear_pool);
}

GstCmTensorPool *gst_cm_tensor_pool_new(const GstCmTensorMemory *memory, const CmTensorShape *shape,
                                        gboolean recycles)
{
    GstCmTensorPool *pool = g_atomic_rc_box_alloc0(sizeof *pool);
    pool->memory = *memory;
    if (memory->owner)
        gst_object_ref(memory->owner);
    pool->shape = *shape;
    pool->recycles = recycles;
    g_mutex_init(&pool->lock);
    return pool;
}

void gst_cm_tensor_pool_close(GstCmTensorPool *pool)
{
    g_mutex_lock(&pool->lock);
    pool->recycles = FALSE;
    GQueue spare = pool->spare;
    g_queue_init(&pool->spare);
    g_mutex_unlock(&pool->lock);
    for (GstCmTensor *tensor; (tensor = gst_cm_tensors_pop(&spare));)
        free_tensor(tensor);
    g_atomic_rc_box_release_full(pool, clear_pool);
}

size_t gst_cm_tensor_pool_bytes(GstCmTensorPool *pool)
{
    return pool->bytes;
}

static GstCmTensor *new_tensor(GstCmTensorPool *pool, guint capacity, CmError *error)
{
    GstCmTensor *tensor = g_new0(GstCmTensor, 1);
    tensor->link.data = tensor;
    tensor->pool = g_atomic_rc_box_acquire(pool);
    tensor->capacity = capacity;
    tensor->readers = g_array_new(FALSE, TRUE, sizeof(Reader));
    g_array_set_size(tensor->readers, 1);
    const size_t time_bytes = 2 * sizeof *tensor->pts * capacity;
    tensor->pts = g_try_malloc(time_bytes);
    if (tensor->pts)
        tensor->data = pool->memory.ops->allocate(pool->memory.owner, bytes_of(tensor), error);
    else
        cm_fail_memory(error, "host memory", time_bytes);

    if (!tensor->data) {
        g_autofree char *advice = g_strdup_printf(
            " This was for a tensor of %u frames, beside %zu bytes of others. Lower "
            "sequence-length, or keep fewer tensors.",
            capacity, gst_cm_tensor_pool_bytes(pool));
        g_strlcat(error->text, advice, sizeof error->text);
        free_tensor(tensor);
        return NULL;
    }
    tensor->stream_time = tensor->pts + capacity;
    pool->bytes += bytes_of(tensor);
    return tensor;
}

GstCmTensor *gst_cm_tensor_take(GstCmTensorPool *pool, GstCmBackend *backend, guint capacity,
                                CmError *error)
{
    g_mutex_lock(&pool->lock);
    GstCmTensor *tensor = gst_cm_tensors_pop(&pool->spare);
    g_mutex_unlock(&pool->lock);
    if (!tensor)
        tensor = new_tensor(pool, capacity, error);
    if (!tensor)
        return NULL;

    for (guint i = 0; i < tensor->n_readers; i++) {
        Reader *reader = reader_at(tensor, i);
        if (!backend && reader->mark) {
            pool->memory.ops->end_mark(pool->memory.owner, g_steal_pointer(&reader->mark));
        } else if (backend && !backend->ops->wait_for_mark(backend, reader->mark, error)) {
            free_tensor(tensor);
            return NULL;
        }
    }
    tensor->n_readers = tensor->claimed = tensor->frames = 0;
    g_atomic_ref_count_init(&tensor->references);
    return tensor;
}

static bool mark_readers(GstCmTensor *tensor)
{
    const GstCmTensorMemory *memory = &tensor->pool->memory;
    bool all = true;
    for (guint i = 0; i < tensor->n_readers; i++) {
        Reader *reader = reader_at(tensor, i);
        CmError error;
        if (!memory->ops->mark(memory->owner, reader->stream, &reader->mark, &error)) {
            GST_WARNING("a tensor is freed, as its readers cannot be waited for: %s", error.text);
            all = false;
        }
    }
    return all;
}

void gst_cm_tensor_unref(GstCmTensor *tensor)
{
    if (!g_atomic_ref_count_dec(&tensor->references))
        return;
    GstCmTensorPool *pool = tensor->pool;
    const bool marked = mark_readers(tensor);
    g_mutex_lock(&pool->lock);
    const bool kept = marked && pool->recycles;
    if (kept)
        g_queue_push_tail_link(&pool->spare, &tensor->link);
    g_mutex_unlock(&pool->lock);
    if (!kept)
        free_tensor(tensor);
}

static void delete_managed(CudaMotionDLManagedTensor *managed)
{
    gst_cm_tensor_unref(managed->manager_ctx);
}

static void delete_versioned(CudaMotionDLManagedTensorVersioned *versioned)
{
    gst_cm_tensor_unref(versioned->manager_ctx);
}

static void retain(CudaMotionTensor *exported)
{
    g_atomic_ref_count_inc(&((GstCmTensor *)exported)->references);
}

static void use_on_stream(CudaMotionTensor *exported, void *stream)
{
    GstCmTensor *tensor = (GstCmTensor *)exported;
    if (!tensor->pool->memory.ops->needs_own_mark(stream))
        return;
    g_mutex_lock(&tensor->pool->lock);
    guint index = 1;
    while (index < tensor->n_readers && reader_at(tensor, index)->stream != stream)
        index++;
    if (index == tensor->n_readers) {
        tensor->n_readers++;
        g_array_set_size(tensor->readers, MAX(tensor->readers->len, tensor->n_readers));
        reader_at(tensor, index)->stream = stream;
    }
    g_mutex_unlock(&tensor->pool->lock);
}

static CudaMotionDLTensor describe(GstCmTensor *tensor)
{
    const CmTensorShape *frame = &tensor->pool->shape;
    const bool planar = frame->layout == CM_TENSOR_NCHW;
    tensor->shape[0] = tensor->frames;
    tensor->shape[planar ? 1 : 3] = frame->channels;
    tensor->shape[planar ? 2 : 1] = frame->height;
    tensor->shape[planar ? 3 : 2] = frame->width;
    int64_t stride = 1;
    for (int i = GST_CM_TENSOR_DIMENSIONS - 1; i >= 0; i--) {
        tensor->strides[i] = stride;
        stride *= tensor->shape[i];
    }

    const GstCmTensorMemory *memory = &tensor->pool->memory;
    return (CudaMotionDLTensor){
        .data = tensor->data,
        .device = {memory->cuda_context ? CUDAMOTION_DEVICE_CUDA : CUDAMOTION_DEVICE_CPU,
                   memory->device_id},
        .ndim = GST_CM_TENSOR_DIMENSIONS,
        .dtype = {.code = frame->element_bytes > 1 ? CUDAMOTION_DTYPE_FLOAT : CUDAMOTION_DTYPE_UINT,
                  .bits = 8 * frame->element_bytes,
                  .lanes = 1},
        .shape = tensor->shape,
        .strides = tensor->strides,
    };
}

CudaMotionTensor *gst_cm_tensor_lend(GstCmTensor *tensor)
{
    const CudaMotionDLTensor description = describe(tensor);
    tensor->n_readers = 1;
    tensor->exported = (CudaMotionTensor){
        .managed = {.dl_tensor = description, .manager_ctx = tensor, .deleter = delete_managed},
        .versioned = {.version = {1, 0},
                      .manager_ctx = tensor,
                      .deleter = delete_versioned,
                      .dl_tensor = description},
        .struct_size = sizeof tensor->exported,
        .pts = tensor->pts,
        .stream_time = tensor->stream_time,
        .cuda_context = tensor->pool->memory.cuda_context,
        .retain = retain,
        .use_on_stream = use_on_stream,
    };
    return &tensor->exported;
}
