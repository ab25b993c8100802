/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Videos, and the Python objects that their bytes can come from. */
#include "python/native/module.h"

#include "demux/video.h"

#define CAPSULE "cudamotion.video"
#define SIGNAL_INTERVAL_US (50 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    GstCmSource parent;
    PyObject *object; /* bytes, or a function */
    const char *bytes;
} Held;

static bool read_bytes(GstCmSource *source, guint64 at, void *to, gsize count, CmError *error)
{
    memcpy(to, ((Held *)source)->bytes + at, count);
    return true;
}

/* The function returns the bytes, or a text that says why it cannot. An exception, which is an
 * interrupt, stays set. */
static bool call_function(GstCmSource *source, guint64 at, void *to, gsize count, CmError *error)
{
    if (is_abandoned())
        return cm_fail(error, CM_ERROR_READ, "The process is ending.");
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyErr_Occurred()
                           ? NULL
                           : PyObject_CallFunction(((Held *)source)->object, "Kn",
                                                   (unsigned long long)at, (Py_ssize_t)count);
    const bool ok = result && PyBytes_Check(result) && PyBytes_Size(result) == (Py_ssize_t)count;
    const char *cause =
        result && PyUnicode_Check(result) ? PyUnicode_AsUTF8AndSize(result, NULL) : NULL;
    if (ok)
        memcpy(to, PyBytes_AsString(result), count);
    else
        cm_fail(error, CM_ERROR_READ, "%s",
                cause ? cause : "It has become shorter since it was opened.");
    Py_XDECREF(result);
    PyGILState_Release(gil);
    return ok;
}

static void free_held(GstCmSource *source)
{
    if (!is_abandoned()) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        Py_DECREF(((Held *)source)->object);
        PyGILState_Release(gil);
    }
    g_free(source);
}

/* Says whether the video that this thread is opening is still wanted. Signals cannot tell a worker,
 * as they reach only the main thread. */
static _Thread_local PyObject *is_wanted;

static bool still_wanted(void)
{
    if (!is_wanted)
        return true;
    PyObject *answer = PyObject_CallNoArgs(is_wanted);
    const bool yes = answer == Py_True;
    Py_XDECREF(answer);
    return yes;
}

static bool see_to_interrupts(GstCmSource *source, CmError *error)
{
    static _Thread_local gint64 latest;
    const gint64 now = g_get_monotonic_time();
    if (now - latest < SIGNAL_INTERVAL_US)
        return true;
    latest = now;
    const PyGILState_STATE gil = PyGILState_Ensure();
    const bool ok = !PyErr_Occurred() && PyErr_CheckSignals() == 0 && still_wanted();
    PyGILState_Release(gil);
    return ok || cm_fail(error, CM_ERROR_READ, "It was interrupted.");
}

static GstCmSource *source_of(PyObject *object, guint64 size)
{
    if (PyLong_Check(object))
        return gst_cm_source_new((int)PyLong_AsLong(object), size);
    Held held = {{size, call_function, free_held}, Py_NewRef(object)};
    if (PyBytes_Check(object)) {
        held.parent = (GstCmSource){PyBytes_Size(object), read_bytes, free_held};
        held.bytes = PyBytes_AsString(object);
    }
    return g_memdup2(&held, sizeof held);
}

static void destroy_video(PyObject *capsule)
{
    gst_cm_video_unref(PyCapsule_GetPointer(capsule, CAPSULE));
}

int to_video(PyObject *capsule, void *video)
{
    return (*(GstCmVideo **)video = PyCapsule_GetPointer(capsule, CAPSULE)) != NULL;
}

static PyObject *open_video(PyObject *module, PyObject *arguments)
{
    PyObject *object = NULL, *question = NULL;
    unsigned long long size = 0;
    int stream = 0;
    if (!PyArg_ParseTuple(arguments, "OKiO", &object, &size, &stream, &question))
        return NULL;
    GstCmSource *source = source_of(object, size);
    source->go_on = see_to_interrupts;
    CmError error;
    GstCmVideo *video = NULL;
    /* A file object or a signal's handler may open a video too. */
    PyObject *outer = is_wanted;
    is_wanted = question;
    WITHOUT_GIL(video = gst_cm_video_open(source, stream, &error));
    is_wanted = outer;
    if (!video)
        return raise_error(&error);
    PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(video, CAPSULE, destroy_video);
    if (!capsule)
        gst_cm_video_unref(video);
    return capsule;
}

static PyObject *describe_video(PyObject *module, PyObject *arguments)
{
    GstCmVideo *video = NULL;
    if (!PyArg_ParseTuple(arguments, "O&", to_video, &video))
        return NULL;
    gint64 *times = g_new(gint64, video->n_frames);
    guint *keys = g_new(guint, video->n_frames);
    gsize n_keys = 0;
    for (guint i = 0; i < video->n_frames; i++) {
        times[i] = video->frames[i].time;
        if (video->index.packets[video->frames[i].packet].key)
            keys[n_keys++] = i;
    }
    const GstCmFormat *format = gst_cm_format_of(video, video->frames[0].packet);
    g_autofree char *codec = gst_cm_codec_name(format->caps);
    PyObject *description =
        Py_BuildValue("y#y#Ld(ii)siii", times, (Py_ssize_t)(video->n_frames * sizeof *times), keys,
                      (Py_ssize_t)(n_keys * sizeof *keys), (long long)video->duration,
                      video->frame_rate, format->coding.width, format->coding.height, codec,
                      format->coding.depth, (int)video->orientation, video->n_streams);
    g_free(times);
    g_free(keys);
    return description;
}

/* Frames that share an entry stay together. */
static void list_groups(const GstCmVideo *video, const guint *frames, guint count, GArray *groups)
{
    guint entry = 0, last = 0;
    for (guint i = 0; i < count; i++) {
        const guint packet = video->frames[frames[i]].packet;
        const guint its_entry = i > 0 && packet >= entry && packet <= last
                                    ? entry
                                    : gst_cm_find_entry(&video->index, packet);
        if (i == 0 || its_entry != entry) {
            g_array_set_size(groups, groups->len + 2);
            entry = last = its_entry;
        }
        last = MAX(last, packet);
        g_array_index(groups, guint, groups->len - 2)++;
        g_array_index(groups, guint, groups->len - 1) = last - entry + 1;
    }
}

static PyObject *group_frames(PyObject *module, PyObject *arguments)
{
    GstCmVideo *video = NULL;
    PyObject *bytes = NULL;
    guint count = 0;
    const guint *frames = PyArg_ParseTuple(arguments, "O&O", to_video, &video, &bytes)
                              ? numbers_in(bytes, video->n_frames, &count)
                              : NULL;
    if (!frames)
        return NULL;
    g_autoptr(GArray) groups = g_array_new(FALSE, TRUE, sizeof(guint));
    WITHOUT_GIL(list_groups(video, frames, count, groups));
    return PyBytes_FromStringAndSize(groups->data, (Py_ssize_t)(groups->len * sizeof(guint)));
}

PyMethodDef video_functions[] = {
    {"open_video", open_video, METH_VARARGS},
    {"describe_video", describe_video, METH_VARARGS},
    {"group_frames", group_frames, METH_VARARGS},
    {0},
};
