/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/module.h"

#include "python/native/cursor.h"

#define CAPSULE "cudamotion.cursor"

static void destroy_cursor(PyObject *capsule)
{
    Cursor *cursor = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!is_abandoned())
        WITHOUT_GIL(cursor_free(cursor));
}

static int to_cursor(PyObject *capsule, void *cursor)
{
    return (*(Cursor **)cursor = PyCapsule_GetPointer(capsule, CAPSULE)) != NULL;
}

static PyObject *wrap(Cursor *cursor)
{
    PyObject *capsule = PyCapsule_New(cursor, CAPSULE, destroy_cursor);
    if (!capsule)
        WITHOUT_GIL(cursor_free(cursor));
    return capsule;
}

static bool lies_within(const CmRect *part, int width, int height)
{
    return part->x >= 0 && part->y >= 0 && part->width > 0 && part->height > 0 &&
           part->width <= width - part->x && part->height <= height - part->y;
}

int to_look(PyObject *tuple, void *result)
{
    Look *look = result;
    *look = (Look){0};
    CmRect *target = &look->scale.target, *crop = &look->crop;
    CmPackSettings *pack = &look->pack;
    if (!PyArg_ParseTuple(tuple, "(ii)(iiii)(iiii)ip(ipIiiii(iddd)(iddd))", &look->width,
                          &look->height, &target->x, &target->y, &target->width, &target->height,
                          &crop->x, &crop->y, &crop->width, &crop->height, &pack->direction,
                          &look->gray, &look->scale.method, &look->scale.antialias,
                          &look->scale.border_color, &look->matrix, &pack->type, &pack->layout,
                          &pack->order, &pack->mean.count, &pack->mean.at[0], &pack->mean.at[1],
                          &pack->mean.at[2], &pack->std.count, &pack->std.at[0], &pack->std.at[1],
                          &pack->std.at[2]))
        return 0;
    if (MAX(look->width, look->height) <= CM_SCALE_MAX_SIDE &&
        lies_within(target, look->width, look->height) &&
        lies_within(crop, look->width, look->height))
        return 1;
    PyErr_SetString(PyExc_ValueError, "a look reaches beyond its picture");
    return 0;
}

static PyObject *read_video(PyObject *module, PyObject *arguments)
{
    GstCmVideo *video = NULL;
    PyObject *bytes = NULL;
    int device = 0;
    Decoding decoding = {0};
    guint count = 0;
    const guint *frames = PyArg_ParseTuple(arguments, "O&Oipi", to_video, &video, &bytes, &device,
                                           &decoding.parallel, &decoding.threads)
                              ? numbers_in(bytes, video->n_frames, &count)
                              : NULL;
    return frames ? wrap(cursor_new_for_video(video, frames, count, device, decoding)) : NULL;
}

static PyObject *read_description(PyObject *module, PyObject *arguments)
{
    const char *text = NULL;
    long long start = 0, end = 0;
    int every = 1, device = 0;
    if (!PyArg_ParseTuple(arguments, "yLLii", &text, &start, &end, &every, &device))
        return NULL;
    CmError error;
    Cursor *cursor = NULL;
    WITHOUT_GIL(cursor =
                    cursor_new_for_description(text, start, end, MAX(every, 1), device, &error));
    return cursor ? wrap(cursor) : raise_error(&error);
}

static PyObject *peek(PyObject *module, PyObject *arguments)
{
    Cursor *cursor = NULL;
    Picture next = {0};
    CmError error = {0};
    bool ok = PyArg_ParseTuple(arguments, "O&", to_cursor, &cursor);
    if (ok)
        WITHOUT_GIL(ok = cursor_start(cursor, &error) && cursor_peek(cursor, &next, &error));
    if (!ok)
        return raise_error(&error);
    return next.width == 0
               ? Py_NewRef(Py_None)
               : Py_BuildValue("iiiiNi", next.width, next.height, next.par_n, next.par_d,
                               PyBool_FromLong(next.gray), next.orientation);
}

/* Stops before a frame that is unlike the first, and at the end. */
static bool write_alike(Cursor *cursor, const Look *look, const Tensor *tensor, const guint *slots,
                        guint count, GArray *times, CmError *error)
{
    const size_t frame_bytes = cm_tensor_frame_bytes(&tensor->shape);
    Picture first = {0}, next;
    for (guint i = 0; i < count; i++) {
        if (!cursor_peek(cursor, &next, error))
            return false;
        if (next.width == 0 || (i > 0 && memcmp(&first, &next, sizeof next) != 0))
            break;
        first = next;
        gint64 time = 0;
        if (!cursor_write(cursor, look, tensor->memory->data + slots[i] * frame_bytes, &time,
                          error))
            return false;
        g_array_append_val(times, time);
    }
    return true;
}

static PyObject *write_frames(PyObject *module, PyObject *arguments)
{
    Cursor *cursor = NULL;
    Tensor *tensor = NULL;
    PyObject *bytes = NULL;
    Look look;
    guint count = 0;
    const guint *slots = PyArg_ParseTuple(arguments, "O&O&O&O", to_cursor, &cursor, to_look, &look,
                                          to_tensor, &tensor, &bytes)
                             ? numbers_in(bytes, tensor->memory->capacity, &count)
                             : NULL;
    if (!slots)
        return NULL;
    const CmTensorShape shape = look_shape(&look);
    if (memcmp(&shape, &tensor->shape, sizeof shape) != 0)
        return PyErr_Format(PyExc_ValueError, "a look does not give its tensor's shape");
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(gint64));
    CmError error = {0};
    bool ok = false;
    WITHOUT_GIL(ok = write_alike(cursor, &look, tensor, slots, count, times, &error));
    return ok ? PyBytes_FromStringAndSize(times->data, (Py_ssize_t)(times->len * sizeof(gint64)))
              : raise_error(&error);
}

static PyObject *decoder_of(PyObject *module, PyObject *arguments)
{
    Cursor *cursor = NULL;
    if (!PyArg_ParseTuple(arguments, "O&", to_cursor, &cursor))
        return NULL;
    bool was_kept = false;
    const char *name = NULL;
    WITHOUT_GIL(name = cursor_get_decoder(cursor, &was_kept));
    return Py_BuildValue("zN", name, PyBool_FromLong(was_kept));
}

static PyObject *close_cursor(PyObject *module, PyObject *arguments)
{
    Cursor *cursor = NULL;
    if (!PyArg_ParseTuple(arguments, "O&", to_cursor, &cursor))
        return NULL;
    if (!is_abandoned())
        WITHOUT_GIL(cursor_close(cursor));
    return Py_NewRef(Py_None);
}

PyMethodDef cursor_functions[] = {
    {"read_video", read_video, METH_VARARGS},
    {"read_description", read_description, METH_VARARGS},
    {"peek", peek, METH_VARARGS},
    {"write", write_frames, METH_VARARGS},
    {"decoder_of", decoder_of, METH_VARARGS},
    {"close", close_cursor, METH_VARARGS},
    {0},
};
