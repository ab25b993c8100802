/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "benchmarks/npp_peer.h"

#include "core/driver.h"

#include <dlfcn.h>

/* NPP's types and constants, declared here because many toolkits are installed without it. */
typedef struct {
    int width, height;
} NppiSize;

typedef CmRect NppiRect;

typedef struct {
    void *hStream;
    int nCudaDeviceId, nMultiProcessorCount, nMaxThreadsPerMultiProcessor, nMaxThreadsPerBlock;
    size_t nSharedMemPerBlock;
    int nCudaDevAttrComputeCapabilityMajor, nCudaDevAttrComputeCapabilityMinor;
    unsigned nStreamFlags;
    int reserved;
} NppStreamContext;

enum {
    NPP_SUCCESS = 0,
    NPPI_INTER_NN = 1,
    NPPI_INTER_LINEAR = 2,
    NPPI_INTER_CUBIC = 4,
    NPPI_INTER_SUPER = 8,
    NPPI_INTER_LANCZOS = 16,
};

typedef int Resize(const void *src, int src_pitch, NppiSize src_size, NppiRect src_rect, void *dst,
                   int dst_pitch, NppiSize dst_size, NppiRect dst_rect, int interpolation,
                   NppStreamContext context);

static void *open_library(void)
{
    static const char *const names[] = {"libnppig.so.13", "libnppig.so.12",
                                        "/usr/local/cuda/lib64/libnppig.so"};
    static void *library;
    for (int i = 0; !library && i < CM_COUNT(names); i++)
        library = dlopen(names[i], RTLD_NOW);
    return library;
}

static int attribute(CUdevice_attribute which)
{
    CmError error;
    int value = 0;
    return CM_CU(&error, DeviceGetAttribute, &value, which, 0) ? value : 0;
}

static NppStreamContext context_for(void *stream)
{
    return (NppStreamContext){
        .hStream = stream,
        .nMultiProcessorCount = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .nMaxThreadsPerMultiProcessor =
            attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .nMaxThreadsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .nSharedMemPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .nCudaDevAttrComputeCapabilityMajor =
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .nCudaDevAttrComputeCapabilityMinor =
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .nStreamFlags = CU_STREAM_NON_BLOCKING,
    };
}

bool npp_resize(CmScaleMethod method, const CmLayout *in, const CmImage *src, const CmLayout *out,
                const CmImage *dst, void *stream)
{
    static const int interpolation[] = {[CM_SCALE_NEAREST] = NPPI_INTER_NN,
                                        [CM_SCALE_BILINEAR] = NPPI_INTER_LINEAR,
                                        [CM_SCALE_BICUBIC] = NPPI_INTER_CUBIC,
                                        [CM_SCALE_AREA] = NPPI_INTER_SUPER,
                                        [CM_SCALE_LANCZOS] = NPPI_INTER_LANCZOS};
    static NppStreamContext context;
    if (context.hStream != stream)
        context = context_for(stream);
    void *library = open_library();
    Resize *resize =
        library ? (Resize *)dlsym(library, in->format->depth == 8 ? "nppiResize_8u_C3R_Ctx"
                                                                  : "nppiResize_16u_C4R_Ctx")
                : NULL;
    return resize &&
           resize(src->data[0], src->pitch[0], (NppiSize){in->width, in->height},
                  (NppiRect){0, 0, in->width, in->height}, dst->data[0], dst->pitch[0],
                  (NppiSize){out->width, out->height}, (NppiRect){0, 0, out->width, out->height},
                  interpolation[method], context) == NPP_SUCCESS;
}
