/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stand-in for libnvcuvid.so.1, on which the real nvh264dec runs. Every picture is grey.
 *
 * It refuses a decoder that would take all of them above CUDAMOTION_TEST_NVDEC_PIXELS. */
#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    H264 = 4,
    CHROMA_420 = 1,
    GREY = 128,
    MOST_OUTPUTS = 64
};

/* The starts of the Video Codec SDK's CUVIDDECODECAPS and CUVIDDECODECREATEINFO. */
typedef struct {
    int codec, chroma_format;
    unsigned bit_depth_minus_8, reserved[3];
    unsigned char supported, engines;
    unsigned short output_formats;
    unsigned max_width, max_height, max_macroblocks;
    unsigned short min_width, min_height;
} Abilities;

typedef struct {
    unsigned long unread[12];
    unsigned long width, height;
} Request;

typedef struct {
    size_t width, height, pitch;
    CUdeviceptr outputs[MOST_OUTPUTS]; /* 0 until needed */
    atomic_bool is_mapped[MOST_OUTPUTS];
} Decoder;

static atomic_size_t pixels_in_use;

CUresult cuvidGetDecoderCaps(Abilities *abilities)
{
    abilities->supported = abilities->codec == H264 && abilities->chroma_format == CHROMA_420 &&
                           abilities->bit_depth_minus_8 == 0;
    abilities->engines = 2;
    abilities->min_width = abilities->min_height = 16;
    abilities->max_width = abilities->max_height = 4096;
    return CUDA_SUCCESS;
}

CUresult cuvidCreateDecoder(Decoder **decoder, const Request *request)
{
    const char *limit = getenv("CUDAMOTION_TEST_NVDEC_PIXELS");
    const size_t pixels = request->width * request->height;
    size_t used = pixels_in_use;
    do {
        if (limit && used + pixels > strtoul(limit, NULL, 10))
            return CUDA_ERROR_OUT_OF_MEMORY;
    } while (!atomic_compare_exchange_weak(&pixels_in_use, &used, used + pixels));
    *decoder = malloc(sizeof **decoder);
    **decoder = (Decoder){request->width, request->height};
    return CUDA_SUCCESS;
}

CUresult cuvidDestroyDecoder(Decoder *decoder)
{
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < MOST_OUTPUTS && decoder->outputs[i] && result == CUDA_SUCCESS; i++)
        result = cuMemFree(decoder->outputs[i]);
    pixels_in_use -= decoder->width * decoder->height;
    free(decoder);
    return result;
}

CUresult cuvidDecodePicture(Decoder *decoder, const void *picture)
{
    return CUDA_SUCCESS;
}

static CUresult make_output(Decoder *decoder, CUdeviceptr *output)
{
    const size_t rows = decoder->height * 3 / 2;
    const CUresult result = cuMemAllocPitch(output, &decoder->pitch, decoder->width, rows, 4);
    if (result == CUDA_SUCCESS)
        memset((void *)*output, GREY, decoder->pitch * rows);
    return result;
}

CUresult cuvidMapVideoFrame64(Decoder *decoder, int picture, CUdeviceptr *output, unsigned *pitch,
                              const void *options)
{
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        if (atomic_exchange(&decoder->is_mapped[i], true))
            continue;
        const CUresult result =
            decoder->outputs[i] ? CUDA_SUCCESS : make_output(decoder, &decoder->outputs[i]);
        *output = decoder->outputs[i];
        *pitch = (unsigned)decoder->pitch;
        return result;
    }
    return CUDA_ERROR_MAP_FAILED;
}

CUresult cuvidUnmapVideoFrame64(Decoder *decoder, CUdeviceptr output)
{
    for (int i = 0; i < MOST_OUTPUTS; i++)
        if (decoder->outputs[i] == output && atomic_exchange(&decoder->is_mapped[i], false))
            return CUDA_SUCCESS;
    return CUDA_ERROR_NOT_MAPPED;
}

/* nvcodec has to find these too. */
#define UNSUPPORTED(name)                                                                          \
    CUresult name(void)                                                                            \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

UNSUPPORTED(cuvidCtxLockCreate)
UNSUPPORTED(cuvidCtxLockDestroy)
UNSUPPORTED(cuvidCtxLock)
UNSUPPORTED(cuvidCtxUnlock)
UNSUPPORTED(cuvidCreateVideoParser)
UNSUPPORTED(cuvidParseVideoData)
UNSUPPORTED(cuvidDestroyVideoParser)
