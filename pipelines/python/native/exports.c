/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tensors on their way to other libraries. Those call a deleter on any thread, without the GIL, in
 * a forked child or while the process exits, so none of this is Python. */
#include "python/native/gpu.h"
#include "python/native/reader.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

static atomic_bool abandoned;
static int (*capsule_is_valid)(void *capsule, const char *name);
static void *(*capsule_get_pointer)(void *capsule, const char *name);

void tensors_abandon(void)
{
    abandoned = true;
}

/* A child has neither the parent's CUDA context nor the threads that may hold its locks. */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, tensors_abandon);
}

void tensor_release(CudaMotionTensor *tensor)
{
    if (!abandoned)
        cudamotion_tensor_release(tensor);
}

void tensor_use_on_stream(CudaMotionTensor *tensor, void *stream)
{
    if (!abandoned)
        tensor->use_on_stream(tensor, stream);
}

static void delete_plain(CudaMotionDLManagedTensor *export)
{
    tensor_release(export->manager_ctx);
    g_free(export);
}

static void delete_versioned(CudaMotionDLManagedTensorVersioned *export)
{
    tensor_release(export->manager_ctx);
    g_free(export);
}

void *tensor_export(CudaMotionTensor *tensor, int versioned)
{
    if (!abandoned)
        tensor->retain(tensor);
    if (!versioned) {
        const CudaMotionDLManagedTensor plain = {tensor->managed.dl_tensor, tensor, delete_plain};
        return g_memdup2(&plain, sizeof plain);
    }
    CudaMotionDLManagedTensorVersioned export = tensor->versioned;
    export.manager_ctx = tensor;
    export.deleter = delete_versioned;
    return g_memdup2(&export, sizeof export);
}

const char *tensor_copy_to_host(CudaMotionTensor *tensor, void *host, size_t size)
{
    const CudaMotionDLTensor *from = &tensor->managed.dl_tensor;
    const char *data = (const char *)from->data + from->byte_offset;
    if (tensor->cuda_context)
        return gpu_download(tensor->cuda_context, data, host, size);
    memcpy(host, data, size);
    return NULL;
}

void tensor_set_capsule_functions(int (*is_valid)(void *capsule, const char *name),
                                  void *(*get_pointer)(void *capsule, const char *name))
{
    capsule_is_valid = is_valid;
    capsule_get_pointer = get_pointer;
}

const char *tensor_capsule_name(int versioned)
{
    return versioned ? "dltensor_versioned" : "dltensor";
}

/* A consumer renames the capsule, and then calls the deleter itself. */
void tensor_destroy_capsule(void *capsule)
{
    if (capsule_is_valid(capsule, tensor_capsule_name(FALSE)))
        delete_plain(capsule_get_pointer(capsule, tensor_capsule_name(FALSE)));
    else if (capsule_is_valid(capsule, tensor_capsule_name(TRUE)))
        delete_versioned(capsule_get_pointer(capsule, tensor_capsule_name(TRUE)));
}
