/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A back end brings frames to a device, has the element's kernels run on them, and brings the
 * results to where downstream wants them. */
#pragma once

#include "backend/tensormemory.h"
#include "common/padformat.h"
#include "common/stats.h"
#include "core/device.h"
#include "gpu/wait.h"
#include "scale/repack.h"

/* One frame on its way through an element. Jobs are reused, and back ends extend the struct. */
typedef struct {
    GList link;
    GstBuffer *input;
    GstBuffer *output; /* NULL if the element only reads the frame */
    GList *events;     /* that go out just before the output */
    GstVideoFrame input_frame, output_frame;
    CmImage src, dst;  /* in the device's memory */
    GstMapInfo result; /* of an analysing element: host memory that the device writes */
    CmBlock src_planes, dst_planes; /* what the element gets in place of a paired format */
} GstCmJob;

/* Consecutive jobs that the device gets at once. */
typedef struct {
    int count;
    GstCmJob *job[CM_MAX_BATCH];
} GstCmBatch;

/* Queues the element's kernels on the device. For an element that analyses, result[i] is for the
 * device to write, and `dst` is NULL if the frames have no outputs. `input` is for the timestamps.
 */
typedef bool GstCmProcess(gpointer element, GstBuffer *const *input, const CmImage *src,
                          const CmImage *dst, void *const *result, int count, CmError *error);

typedef struct GstCmBackend GstCmBackend;

/* accept() may run on the streaming thread while begin() or finish() runs on another. Functions
 * marked idle are only called with no job in flight. */
typedef struct {
    gboolean uses_cuda;
    gsize job_size;

    /* Bracket calls to the device from outside this table. */
    bool (*enter)(GstCmBackend *backend, CmError *error);
    void (*leave)(GstCmBackend *backend);

    /* Whether this back end can work on `input`. If not, one has to be opened for that buffer. */
    gboolean (*reaches)(GstCmBackend *backend, GstBuffer *input);

    /* A configured pool for upstream to fill. */
    GstBufferPool *(*new_input_pool)(GstCmBackend *backend, const GstCmPadFormat *pad_format,
                                     CmError *error);

    /* Idle. A configured pool for `out`, given downstream's answer to the allocation query. */
    GstBufferPool *(*new_output_pool)(GstCmBackend *backend, GstQuery *answer, CmError *error);

    /* Maps the job's buffers, sets `src` and `dst`, and starts any upload. */
    bool (*accept)(GstCmBackend *backend, GstCmJob *job, CmError *error);

    /* For long launches that get cheaper with more frames: gets the right to begin one, on a device
     * that other elements share. A turn that was `taken` has to be followed by begin(). */
    bool (*take_turn)(GstCmBackend *backend, GstCmWait wait, bool *taken, CmError *error);

    /* Whether several elements take such turns on the device. */
    bool (*has_rivals)(GstCmBackend *backend);

    /* Starts a batch without waiting for it. */
    bool (*begin)(GstCmBackend *backend, const GstCmBatch *batch, CmError *error);

    /* Returns when the outputs of a begun batch are complete. */
    bool (*finish)(GstCmBackend *backend, const GstCmBatch *batch, CmError *error);

    /* With the device ready for calls: makes later launches wait for a mark of `tensor_memory`. */
    bool (*wait_for_mark)(GstCmBackend *backend, void *mark, CmError *error);

    /* Returns when the device no longer uses any job's buffers, finished or not. */
    void (*quiesce)(GstCmBackend *backend);

    /* Frees the device's memory of a job that is not in flight, and what the back end added to it.
     */
    void (*clear_job)(GstCmBackend *backend, GstCmJob *job);

    /* Idle. */
    void (*close)(GstCmBackend *backend);
} GstCmBackendOps;

struct GstCmBackend {
    const GstCmBackendOps *ops;
    CmDevice *device;
    GstAllocator *host_allocator;
    GstCmTensorMemory tensor_memory;
    size_t bytes_lent; /* as the element's process() last counted them */
    int max_batches;   /* begun and not finished; 1 or 2 */

    /* Outputs may be pushed as soon as they are begun, because downstream orders its work after
     * ours on the device. */
    gboolean may_hand_over;

    CmRepacker to_planes, to_pairs;

    /* Set by the element after opening. */
    const GstCmPadFormat *in, *out;
    GstCmProcess *process;
    gsize result_size;
    GstElement *element;
    GstCmStats *stats;
};

GstCmBackend *gst_cm_cpu_backend_open(CmError *error);

/* Only in builds with CUDA. `object` is a GstCudaContext. */
GstCmBackend *gst_cm_cuda_backend_open(GstObject *object, CmError *error);

/* Idle, with the device ready for calls. The first follows a change of `in` or `out`, and the
 * second comes before close(). */
bool gst_cm_backend_configure(GstCmBackend *backend, CmError *error);
void gst_cm_backend_release(GstCmBackend *backend);

/* The table's accept(), for a job that first gets any memory that it needs for a result or planes.
 */
bool gst_cm_backend_accept(GstCmBackend *backend, GstCmJob *job, CmError *error);

/* Frees a job that is not in flight. */
void gst_cm_backend_free_job(GstCmBackend *backend, GstCmJob *job);

/* Hands a batch's images to the element, in the layouts of cm_layout_unpaired(). */
bool gst_cm_backend_process(GstCmBackend *backend, const GstCmBatch *batch, CmError *error);
