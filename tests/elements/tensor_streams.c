/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudatensorsink and the application's CUDA streams. */
#include "core/driver.h"
#include "elements/rig.h"
#include "elements/tensors.h"

#define SIDE 512
#define FRAME_BYTES ((gsize)SIDE * SIDE)

/* On a GPU, this many reads keep a stream busy for longer than the element needs for a frame. */
#define READS (standin_driver ? 1 : 400)

#define MUST_CU(...)                                                                               \
    do {                                                                                           \
        CmError error;                                                                             \
        if (!CM_CU(&error, __VA_ARGS__))                                                           \
            g_error("%s", error.text);                                                             \
    } while (0)

static CudaMotionTensor *next_tensor(Rig *rig, int index)
{
    CudaMotionTensor *tensor = NULL;
    rig_push(rig, index, 1);
    g_assert_cmpint(tensor_pull(rig->element, 0, &tensor), ==, CUDAMOTION_PULL_OK);
    return tensor;
}

/* As PyTorch does, the consumer lets go while its reads are still queued. */
static void check_reads_come_first(gboolean own_stream)
{
    CmError unused;
    g_assert_cmpint(cm_driver_load(&unused), >, 0);
    g_autoptr(Rig) rig = rig_untapped("cudatensorsink async=false queue-depth=1 backend=cuda");
    rig_set_input(rig, "GRAY8", SIDE, SIDE);
    CudaMotionTensor *first = next_tensor(rig, 0);
    void *memory = first->managed.dl_tensor.data, *read = NULL;
    g_autoptr(GBytes) expected = tensor_bytes(first);

    CUstream stream = CU_STREAM_LEGACY;
    CUcontext context = first->cuda_context;
    MUST_CU(CtxPushCurrent, context);
    MUST_CU(MemHostAlloc, &read, FRAME_BYTES, 0);
    if (own_stream)
        MUST_CU(StreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < READS; i++)
        MUST_CU(MemcpyDtoHAsync, read, (CUdeviceptr)memory, FRAME_BYTES, stream);
    MUST_CU(CtxPopCurrent, &context);
    if (own_stream)
        first->use_on_stream(first, stream);
    cudamotion_tensor_release(first);

    g_autoptr(CudaMotionTensor) second = next_tensor(rig, 3);
    g_assert_true(second->managed.dl_tensor.data == memory);
    MUST_CU(CtxPushCurrent, context);
    MUST_CU(StreamSynchronize, stream);
    g_assert_cmpmem(read, FRAME_BYTES, g_bytes_get_data(expected, NULL), FRAME_BYTES);
    /* The second tensor must not remember it. */
    if (own_stream)
        MUST_CU(StreamDestroy, stream);
    MUST_CU(MemFreeHost, read);
    MUST_CU(CtxPopCurrent, &context);
}

static void test_default_stream(void)
{
    check_reads_come_first(FALSE);
}

static void test_named_stream(void)
{
    check_reads_come_first(TRUE);
}

static void test_device_and_memory(void)
{
    g_autoptr(Rig) rig =
        rig_untapped("cudatensorsink async=false queue-depth=1 backend=cuda cuda-device-id=1");
    rig_set_input(rig, "GRAY8", SIDE, SIDE);
    g_autoptr(CudaMotionTensor) first = next_tensor(rig, 0);
    g_autoptr(CudaMotionTensor) second = next_tensor(rig, 1);
    g_assert_cmpint(first->managed.dl_tensor.device.device_id, ==, 1);
    /* The two tensors, and the frame that was uploaded. */
    g_assert_cmpuint(stat_of(rig->element, "gpu-memory"), ==, 3 * FRAME_BYTES);
    g_assert_cmpint(gpu_bytes_used(), ==, 3 * FRAME_BYTES);
}

void add_tensor_stream_tests(void)
{
    add_test("/tensors/default-stream", NEEDS_CUDA, test_default_stream);
    add_test("/tensors/named-stream", NEEDS_CUDA, test_named_stream);
    add_test("/tensors/device-and-memory", NEEDS_STANDIN, test_device_and_memory);
}
