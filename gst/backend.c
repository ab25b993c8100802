/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "backend.h"

bool gst_cm_backend_process(GstCmBackend *backend, const GstCmBatch *batch, CmError *error)
{
    CmImage src[CM_MAX_BATCH], dst[CM_MAX_BATCH];
    for (int i = 0; i < batch->count; i++) {
        src[i] = batch->job[i]->src;
        dst[i] = batch->job[i]->dst;
    }
    return backend->process(backend->element, src, dst, batch->count, error);
}
