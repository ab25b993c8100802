/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tensors of cudatensorsink. Nothing has to be linked: a tensor brings its functions along.
 *
 *     CudaMotionTensor *tensor;
 *     CudaMotionPull result;
 *     g_signal_emit_by_name(sink, "pull-tensor", GST_CLOCK_TIME_NONE, &tensor, &result);
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After dlpack.h 1.0 or newer these are its own types. Otherwise they have the same layout. */
#ifdef DLPACK_MAJOR_VERSION
typedef DLTensor CudaMotionDLTensor;
typedef DLManagedTensor CudaMotionDLManagedTensor;
typedef struct DLManagedTensorVersioned CudaMotionDLManagedTensorVersioned;
#else
typedef struct {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape;
    int64_t *strides; /* in elements */
    uint64_t byte_offset;
} CudaMotionDLTensor;

typedef struct CudaMotionDLManagedTensor {
    CudaMotionDLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct CudaMotionDLManagedTensor *self);
} CudaMotionDLManagedTensor;

typedef struct CudaMotionDLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct CudaMotionDLManagedTensorVersioned *self);
    uint64_t flags;
    CudaMotionDLTensor dl_tensor;
} CudaMotionDLManagedTensorVersioned;
#endif

/* DLPack's numbers for `device_type` and for `dtype.code`. */
#define CUDAMOTION_DEVICE_CPU 1
#define CUDAMOTION_DEVICE_CUDA 2
#define CUDAMOTION_DTYPE_UINT 1
#define CUDAMOTION_DTYPE_FLOAT 2

/* What the pull-tensor signal returns, as an int. */
typedef enum {
    CUDAMOTION_PULL_OK,      /* there is a tensor; with all others it is NULL */
    CUDAMOTION_PULL_TIMEOUT, /* none came in time */
    CUDAMOTION_PULL_EOS,     /* the stream has ended, and every tensor has been pulled */
    CUDAMOTION_PULL_FLUSHED, /* a flush, as of a seek, is under way or came during the wait */
    CUDAMOTION_PULL_STOPPED, /* the element is below PAUSED, or was stopped during the wait */
    CUDAMOTION_PULL_ERROR,   /* the element has posted an error on the bus */
} CudaMotionPull;

/* A sequence of frames: contiguous, four-dimensional, complete, and the holder's to write to.
 *
 * It comes with one reference. Either deleter drops one, so handing `managed` or `versioned` to a
 * library hands over a reference. The functions may be called from any thread, with any CUDA
 * context current or none, and after the pipeline is gone. Later versions only add fields. */
typedef struct CudaMotionTensor {
    CudaMotionDLManagedTensor managed;
    CudaMotionDLManagedTensorVersioned versioned; /* the same memory, in DLPack 1.0's form */
    size_t struct_size;

    /* For each frame, in nanoseconds, or UINT64_MAX if it has none: its buffer's timestamp, and its
     * position in the stream, which is what seeks and players count in. */
    const uint64_t *pts;
    const uint64_t *stream_time;

    void *cuda_context; /* the CUcontext that the memory is in, or NULL on the CPU */

    /* Adds a reference. */
    void (*retain)(struct CudaMotionTensor *self);

    /* The memory is not reused before the work is done that was queued, by the time that the last
     * reference went, on the default stream of `cuda_context` or on a stream that synchronises with
     * it. This adds a non-blocking stream of that context, which has to exist until then. It waits
     * for nothing, takes any CUstream or cudaStream_t, and does nothing to a tensor on the CPU. */
    void (*use_on_stream)(struct CudaMotionTensor *self, void *stream);
} CudaMotionTensor;

/* Drops a reference. */
static inline void cudamotion_tensor_release(CudaMotionTensor *tensor)
{
    tensor->managed.deleter(&tensor->managed);
}

#ifdef __cplusplus
}
#endif
