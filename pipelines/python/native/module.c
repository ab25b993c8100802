/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The extension module itself: errors, forks and devices. */
#include "python/native/module.h"

#include "codec/decoders.h"
#include "config.h"
#include "python/native/decoder.h"
#include "python/native/gpu.h"
#include "python/native/start.h"

#include <pthread.h>

static PyObject *error_type;
static _Atomic bool abandoned;

PyObject *raise_error(const CmError *error)
{
    if (PyErr_Occurred())
        return NULL;
    const bool of_machine = error->kind == CM_ERROR_MEMORY || error->kind == CM_ERROR_DRIVER;
    PyObject *text = PyUnicode_DecodeUTF8(error->text, (Py_ssize_t)strlen(error->text), "replace");
    PyObject *arguments = text ? Py_BuildValue("(NN)", text, PyBool_FromLong(of_machine)) : NULL;
    if (arguments)
        PyErr_SetObject(error_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

bool is_abandoned(void)
{
    return abandoned;
}

const guint *numbers_in(PyObject *bytes, guint limit, guint *count)
{
    char *data = NULL;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0)
        return NULL;
    const guint *numbers = (const guint *)(void *)data;
    *count = (guint)(size / (Py_ssize_t)sizeof *numbers);
    for (guint i = 0; i < *count; i++)
        if (numbers[i] >= limit)
            return (const guint *)(void *)PyErr_Format(PyExc_IndexError, "%u is too large",
                                                       numbers[i]);
    return numbers;
}

static PyObject *init(PyObject *module, PyObject *arguments)
{
    const char *plugin = NULL;
    CmError error = {0};
    bool ok = PyArg_ParseTuple(arguments, "y", &plugin);
    if (ok)
        WITHOUT_GIL(ok = start_gstreamer(plugin, &error));
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

static void abandon_all(void)
{
    abandoned = true;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, abandon_all);
}

static PyObject *begin_work(PyObject *module, PyObject *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    return Py_NewRef(Py_None);
}

static PyObject *abandon(PyObject *module, PyObject *unused)
{
    abandon_all();
    return Py_NewRef(Py_None);
}

static PyObject *has_element(PyObject *module, PyObject *arguments)
{
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
    return PyBool_FromLong(factory != NULL);
}

/* A writer loads the kernels, which a GPU that is too old refuses. */
static bool try_gpu(int device, CmError *error)
{
    Writer *writer = gpu_open(device, error) ? writer_take(device, error) : NULL;
    if (writer)
        writer_give_back(writer);
    return writer;
}

static PyObject *open_gpu(PyObject *module, PyObject *arguments)
{
    int device = 0;
    CmError error = {0};
    bool ok = PyArg_ParseTuple(arguments, "i", &device);
    if (ok)
        WITHOUT_GIL(ok = try_gpu(device, &error));
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *count_engines(PyObject *module, PyObject *arguments)
{
    int device = 0, engines = 0;
    if (!PyArg_ParseTuple(arguments, "i", &device))
        return NULL;
    WITHOUT_GIL(engines = gpu_count_engines(device));
    return PyLong_FromLong(engines);
}

static PyObject *seconds_to_decode(PyObject *module, PyObject *arguments)
{
    unsigned long long frames = 0, pixels = 0;
    return PyArg_ParseTuple(arguments, "KK", &frames, &pixels)
               ? PyFloat_FromDouble(gst_cm_seconds_to_decode(frames, pixels))
               : NULL;
}

static PyObject *release_decoders(PyObject *module, PyObject *unused)
{
    WITHOUT_GIL(cursors_await_closed(), decoders_clear(), writers_clear());
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"init", init, METH_VARARGS},
    {"begin_work", begin_work, METH_NOARGS},
    {"abandon", abandon, METH_NOARGS},
    {"has_element", has_element, METH_VARARGS},
    {"open_gpu", open_gpu, METH_VARARGS},
    {"count_engines", count_engines, METH_VARARGS},
    {"seconds_to_decode", seconds_to_decode, METH_VARARGS},
    {"release_decoders", release_decoders, METH_NOARGS},
    {0},
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cudamotion._core", NULL, -1,
                                     functions};
    PyObject *module = PyModule_Create(&definition);
    error_type = module ? PyErr_NewException("cudamotion._core.Error", NULL, NULL) : NULL;
    if (error_type && PyModule_AddObjectRef(module, "Error", error_type) == 0 &&
        PyModule_AddStringConstant(module, "version", VERSION) == 0 &&
        PyModule_AddFunctions(module, video_functions) == 0 &&
        PyModule_AddFunctions(module, cursor_functions) == 0 &&
        PyModule_AddFunctions(module, tensor_functions) == 0 &&
        PyModule_AddFunctions(module, resize_functions) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
