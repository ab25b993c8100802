/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/engines.h"
#include "common/log.h"
#include "gpu/current.h"

#include <dlfcn.h>
#include <string.h>

/* Where the driver does not say. A decoder too many costs little, and one too few half the speed.
 */
#define FALLBACK_ENGINES 2

enum {
    CUVID_H264 = 4,
    CUVID_HEVC = 8,
    CUVID_CHROMA_420 = 1
};

/* The start of the Video Codec SDK's CUVIDDECODECAPS, with room to spare for the rest. */
typedef struct {
    int codec, chroma_format;
    unsigned bit_depth_minus_8, reserved[3];
    unsigned char supported, engines;
    unsigned char rest[230];
} DecodeCaps;

guint gst_cm_count_engines(GstObject *context, const GstCaps *caps)
{
    const gboolean h265 = gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-h265");
    DecodeCaps answer = {h265 ? CUVID_HEVC : CUVID_H264, CUVID_CHROMA_420};
    void *library = dlopen("libnvcuvid.so.1", RTLD_NOW | RTLD_NODELETE);
    void *symbol = library ? dlsym(library, "cuvidGetDecoderCaps") : NULL;
    CUresult (*get_caps)(DecodeCaps *) = NULL;
    memcpy((void *)&get_caps, (void *)&symbol, sizeof symbol);

    CmError error;
    bool known = false;
    if (get_caps && gst_cm_cuda_push(GST_CUDA_CONTEXT(context), &error)) {
        known = cm_driver_check(get_caps(&answer), "cuvidGetDecoderCaps", 0, &error) &&
                answer.supported && answer.engines > 0;
        gst_cm_cuda_pop();
    }
    if (library)
        dlclose(library);
    if (!known)
        GST_WARNING("the driver does not tell its NVDEC engines; assuming %d", FALLBACK_ENGINES);
    return known ? answer.engines : FALLBACK_ENGINES;
}

guint64 gst_cm_free_gpu_memory(GstObject *context)
{
    CmError error;
    size_t free_bytes = 0, total = 0;
    bool known = gst_cm_cuda_push(GST_CUDA_CONTEXT(context), &error);
    if (known) {
        known = CM_CU(&error, MemGetInfo, &free_bytes, &total);
        gst_cm_cuda_pop();
    }
    if (!known)
        GST_WARNING("%s", error.text);
    return known ? free_bytes : G_MAXUINT64;
}
