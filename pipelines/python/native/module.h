/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of the extension module share. cudamotion/_core.pyi describes its functions.
 *
 * It keeps to CPython's limited API, so one build serves every version from 3.10 on. Its objects
 * are capsules. Whatever can wait does so without the GIL. */
#pragma once

#define Py_LIMITED_API 0x030a0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* In the headers of 3.12 these take no reference, even for the limited API. 3.10 and 3.11 then run
 * out of references to the constant, and abort. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

#include "python/native/writer.h"
#include "tensor/tensor.h"

#define WITHOUT_GIL(...)                                                                           \
    do {                                                                                           \
        PyThreadState *saved = PyEval_SaveThread();                                                \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(saved);                                                               \
    } while (0)

extern PyMethodDef video_functions[], cursor_functions[], tensor_functions[], resize_functions[];

/* Raises Error, unless an exception is set already. Returns NULL. */
PyObject *raise_error(const CmError *error);

/* In a forked child, and after the interpreter's exit handlers, all is left to the system. */
bool is_abandoned(void);

/* Converters for PyArg_ParseTuple(). */
int to_video(PyObject *capsule, void *video);   /* a GstCmVideo * */
int to_tensor(PyObject *capsule, void *tensor); /* a Tensor * */
int to_look(PyObject *tuple, void *look);       /* a Look */

/* The contents of an array("I").tobytes(), if all are below `limit`. They last as `bytes` does. */
const guint *numbers_in(PyObject *bytes, guint limit, guint *count);

typedef struct {
    GstCmTensor *memory;
    CmTensorShape shape; /* of a frame */
    int device;
} Tensor;
