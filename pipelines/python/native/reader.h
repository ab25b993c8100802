/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the Python module calls; cudamotion/_native.py repeats these declarations.
 *
 * A reader makes one pass over a file or a pipeline, on a thread of its own. The caller waits only
 * for as long as it says, so that it can see to signals in between. One thread at a time may call a
 * reader. Texts are UTF-8, and last as long as the reader. */
#pragma once

#include <cudamotion/tensor.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct Reader Reader;

typedef enum {
    READER_OK,
    READER_WAITING,
    READER_ENDED,
    READER_FAILED
} ReaderResult;

typedef struct {
    int64_t start, end; /* nanoseconds after the first frame; an end of -1 is none */
    int every;
    int width, height;  /* after turning; 0 keeps the input's */
    int parallel;       /* whether cudaparalleldec may decode */
    const char *scaler; /* properties of cudadownscale, as name=value with spaces between */
    const char *sink;   /* of cudatensorsink, likewise */
} ReaderOptions;

typedef struct {
    /* Of a file, once it is open. Unknown values are 0. */
    int width, height; /* after turning */
    double frame_rate;
    int64_t duration;
    int64_t origin; /* the stream time of the first frame */

    /* With the first tensor. The times are microseconds since reader_start(). */
    char decoder[64];
    int decoder_was_kept;
    int64_t built_us, decoded_us;
} ReaderInfo;

/* Starts GStreamer, and loads the file `plugin` unless the plugin is known already. Returns NULL,
 * or why it failed. It comes before all other calls. */
EXPORT const char *reader_init(const char *plugin);

EXPORT int reader_has_element(const char *name);

/* Returns NULL if the GPU of that number can be used, or else why not. The text lasts until the
 * thread's next call. */
EXPORT const char *reader_check_gpu(int device);

/* `source` is a path, or else a description. A device of -1 is the CPU. */
EXPORT Reader *reader_new(const char *source, int is_description, int device);
EXPORT ReaderResult reader_wait_until_open(Reader *reader, int timeout_ms);
EXPORT void reader_start(Reader *reader, const ReaderOptions *options, int sequence_length);
EXPORT ReaderResult reader_next(Reader *reader, int timeout_ms, CudaMotionTensor **tensor);
EXPORT void reader_get_info(Reader *reader, ReaderInfo *info);
EXPORT const char *reader_get_error(Reader *reader);

/* Returns once the decoder is free for another reader. The rest is taken down afterwards. */
EXPORT void reader_close(Reader *reader);

/* Waits for closed readers to be taken down, and frees the decoders that are kept. */
EXPORT void reader_release_decoders(void);

/* Tensors. After tensors_abandon(), and in a forked child, their memory is left to the system. */
EXPORT void tensor_release(CudaMotionTensor *tensor);
EXPORT void tensor_use_on_stream(CudaMotionTensor *tensor, void *stream);
EXPORT void tensors_abandon(void);

/* A new reference, as a DLManagedTensor or a DLManagedTensorVersioned. */
EXPORT void *tensor_export(CudaMotionTensor *tensor, int versioned);

/* Copies `size` bytes to `host`. Returns NULL, or why it failed, as reader_check_gpu() does. */
EXPORT const char *tensor_copy_to_host(CudaMotionTensor *tensor, void *host, size_t size);

/* The destructor of a PyCapsule that holds an export. It is given Python's two functions, so that
 * this library links to no Python. */
EXPORT void tensor_set_capsule_functions(int (*is_valid)(void *capsule, const char *name),
                                         void *(*get_pointer)(void *capsule, const char *name));
EXPORT void tensor_destroy_capsule(void *capsule);

/* The name for such a capsule, which has to outlive it. */
EXPORT const char *tensor_capsule_name(int versioned);
