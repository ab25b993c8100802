/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tensors, and their way to other libraries. Those call a deleter on any thread, without the GIL,
 * in a forked child or while the process exits. */
#include "python/native/dlpack.h"

#include "python/native/gpu.h"

#define POOL_CAPSULE "cudamotion.pool"
#define TENSOR_CAPSULE "cudamotion.tensor"

typedef struct {
    GstCmTensorPool *pool;
    Tensor like; /* without memory */
    guint capacity;
} Pool;

static void release(void *memory)
{
    if (!is_abandoned())
        gst_cm_tensor_unref(memory);
}

static void destroy_pool(PyObject *capsule)
{
    Pool *pool = PyCapsule_GetPointer(capsule, POOL_CAPSULE);
    if (!is_abandoned())
        WITHOUT_GIL(gst_cm_tensor_pool_close(pool->pool));
    g_free(pool);
}

static void destroy_tensor(PyObject *capsule)
{
    Tensor *tensor = PyCapsule_GetPointer(capsule, TENSOR_CAPSULE);
    WITHOUT_GIL(release(tensor->memory));
    g_free(tensor);
}

int to_tensor(PyObject *capsule, void *tensor)
{
    return (*(Tensor **)tensor = PyCapsule_GetPointer(capsule, TENSOR_CAPSULE)) != NULL;
}

static PyObject *new_pool(PyObject *module, PyObject *arguments)
{
    Pool pool = {0};
    Look look;
    int recycles = 0;
    if (!PyArg_ParseTuple(arguments, "iO&Ip", &pool.like.device, to_look, &look, &pool.capacity,
                          &recycles))
        return NULL;
    pool.like.shape = look_shape(&look);
    const int device = pool.like.device;
    const GstCmTensorMemory memory =
        device == CPU_DEVICE ? gst_cm_host_tensor_memory : gpu_tensor_memory(device);
    pool.pool = gst_cm_tensor_pool_new(&memory, &pool.like.shape, recycles);
    return PyCapsule_New(g_memdup2(&pool, sizeof pool), POOL_CAPSULE, destroy_pool);
}

static PyObject *take_tensor(PyObject *module, PyObject *capsule)
{
    const Pool *pool = PyCapsule_GetPointer(capsule, POOL_CAPSULE);
    if (!pool)
        return NULL;
    Tensor tensor = pool->like;
    CmError error;
    WITHOUT_GIL(tensor.memory = gst_cm_tensor_take(pool->pool, NULL, pool->capacity, &error));
    if (!tensor.memory)
        return raise_error(&error);
    gst_cm_tensor_lend(tensor.memory);
    return PyCapsule_New(g_memdup2(&tensor, sizeof tensor), TENSOR_CAPSULE, destroy_tensor);
}

static uint8_t *frames_in(const Tensor *tensor, guint first, guint count)
{
    if (first <= tensor->memory->capacity && count <= tensor->memory->capacity - first)
        return tensor->memory->data + first * cm_tensor_frame_bytes(&tensor->shape);
    PyErr_SetString(PyExc_IndexError, "frames beyond a tensor");
    return NULL;
}

static PyObject *copy(const Tensor *from, guint first, guint count, void *to, bool to_host)
{
    const uint8_t *data = frames_in(from, first, count);
    const size_t size = count * cm_tensor_frame_bytes(&from->shape);
    CmError error = {0};
    bool ok = data != NULL;
    if (ok && size > 0 && from->device == CPU_DEVICE)
        WITHOUT_GIL(memmove(to, data, size));
    else if (ok && size > 0)
        WITHOUT_GIL(ok = gpu_copy(from->device, to, data, size, to_host, &error));
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *copy_frames(PyObject *module, PyObject *arguments)
{
    Tensor *from = NULL, *to = NULL;
    guint first = 0, place = 0, count = 0;
    if (!PyArg_ParseTuple(arguments, "O&IO&II", to_tensor, &from, &first, to_tensor, &to, &place,
                          &count))
        return NULL;
    if (memcmp(&from->shape, &to->shape, sizeof to->shape) != 0 ||
        (to->device != from->device && to->device != CPU_DEVICE))
        return PyErr_Format(PyExc_ValueError, "tensors of two kinds");
    uint8_t *target = frames_in(to, place, count);
    return target ? copy(from, first, count, target, to->device == CPU_DEVICE) : NULL;
}

static PyObject *copy_to_host(PyObject *module, PyObject *arguments)
{
    Tensor *tensor = NULL;
    guint count = 0;
    unsigned long long address = 0;
    return PyArg_ParseTuple(arguments, "O&IK", to_tensor, &tensor, &count, &address)
               ? copy(tensor, 0, count, (void *)(uintptr_t)address, true)
               : NULL;
}

static PyObject *use_on_stream(PyObject *module, PyObject *arguments)
{
    Tensor *tensor = NULL;
    unsigned long long stream = 0;
    if (!PyArg_ParseTuple(arguments, "O&K", to_tensor, &tensor, &stream))
        return NULL;
    CudaMotionTensor *lent = &tensor->memory->exported;
    if (!is_abandoned())
        lent->use_on_stream(lent, (void *)(uintptr_t)stream);
    return Py_NewRef(Py_None);
}

static PyObject *export_tensor(PyObject *module, PyObject *arguments)
{
    Tensor *tensor = NULL;
    long long rows = 0;
    guint frames = 0;
    int versioned = 0, is_copy = 0;
    if (!PyArg_ParseTuple(arguments, "O&LIpp", to_tensor, &tensor, &rows, &frames, &versioned,
                          &is_copy) ||
        !frames_in(tensor, 0, rows < 0 ? frames : (guint)rows * frames))
        return NULL;

    CudaMotionTensor *lent = &tensor->memory->exported;
    CudaMotionDLTensor view = lent->managed.dl_tensor;
    const int extra = rows >= 0;
    int64_t shape[MAX_DIMENSIONS] = {rows};
    memcpy(shape + extra, view.shape, view.ndim * sizeof *view.shape);
    shape[extra] = frames;
    view.ndim += extra;
    view.shape = shape;

    if (!is_abandoned())
        lent->retain(lent);
    return dlpack_export(view, tensor->memory, release, versioned, is_copy);
}

PyMethodDef tensor_functions[] = {
    {"new_pool", new_pool, METH_VARARGS},
    {"take_tensor", take_tensor, METH_O},
    {"copy_frames", copy_frames, METH_VARARGS},
    {"copy_to_host", copy_to_host, METH_VARARGS},
    {"use_on_stream", use_on_stream, METH_VARARGS},
    {"export", export_tensor, METH_VARARGS},
    {0},
};
