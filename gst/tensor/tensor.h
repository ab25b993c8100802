/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tensors that applications get, and the pool that they return to. Both outlive the element. */
#pragma once

#include "backend/backend.h"
#include "tensor/pack.h"

#include <cudamotion/tensor.h>

#define GST_CM_TENSOR_DIMENSIONS 4

typedef struct GstCmTensorPool GstCmTensorPool;

typedef struct {
    CudaMotionTensor exported;
    GList link; /* for the one queue that it is in */
    uint8_t *data;
    guint capacity;             /* in frames */
    guint claimed;              /* frames that have a place */
    guint frames;               /* of those, the ones that are complete */
    guint64 *pts, *stream_time; /* with room for `capacity` */

    /* Private. */
    GstCmTensorPool *pool;
    gatomicrefcount references;
    GArray *readers; /* the default stream, and those that holders have named */
    guint n_readers; /* that the present holder uses; the others only keep their marks for reuse */
    int64_t shape[GST_CM_TENSOR_DIMENSIONS], strides[GST_CM_TENSOR_DIMENSIONS];
} GstCmTensor;

/* A pool that `recycles` keeps what returns, and all its tensors have to have one capacity. It has
 * no limit, as the application may keep any number of them. */
GstCmTensorPool *gst_cm_tensor_pool_new(const GstCmTensorMemory *memory, const CmTensorShape *shape,
                                        gboolean recycles);

/* Ends the caller's use of the pool. Tensors that are out are freed when they return. */
void gst_cm_tensor_pool_close(GstCmTensorPool *pool);

/* Of all its tensors, wherever they are. */
size_t gst_cm_tensor_pool_bytes(GstCmTensorPool *pool);

/* An empty tensor. The work that is queued on the back end from now on waits for its last readers.
 * The device is ready for calls. Without a back end, this call waits for them. */
GstCmTensor *gst_cm_tensor_take(GstCmTensorPool *pool, GstCmBackend *backend, guint capacity,
                                CmError *error);

/* Describes the complete frames for the application, which takes the reference. */
CudaMotionTensor *gst_cm_tensor_lend(GstCmTensor *tensor);

/* No queued work of ours may use the tensor. */
void gst_cm_tensor_unref(GstCmTensor *tensor);

/* For queues of `link`. The first returns NULL if there is none. */
GstCmTensor *gst_cm_tensors_pop(GQueue *queue);
void gst_cm_tensors_drop(GQueue *queue);
