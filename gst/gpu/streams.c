/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/streams.h"

#include "common/log.h"

/* GStreamer only makes streams that are ordered against the default stream, where an application
 * may run a whole model. It cannot wrap a stream either. Its private data is the handle, which is
 * replaced here after a check that it is what the getter gives. If that check ever fails,
 * GStreamer's stream is still right, only slower; the test own-stream-does-not-block then fails. */
static GstCudaStream *new_stream(GstCudaContext *context, int priority, CmError *error)
{
    GstCudaStream *stream = gst_cuda_stream_new(context);
    if (!stream) {
        cm_fail(error, CM_ERROR_DRIVER,
                "cuStreamCreate failed. Restart the pipeline, and check the GPU with nvidia-smi.");
        return NULL;
    }
    CUstream *handle = (CUstream *)stream->priv, replacement = NULL;
    if (*handle != gst_cuda_stream_get_handle(stream)) {
        GST_WARNING("this GStreamer's streams will wait for the default stream");
        return stream;
    }

    if (gst_cm_cuda_push(context, error)) {
        if (CM_CU(error, StreamCreateWithPriority, &replacement, CU_STREAM_NON_BLOCKING,
                  priority)) {
            CM_CU_CLEANUP(StreamDestroy, *handle);
            *handle = replacement;
        }
        gst_cm_cuda_pop();
    }
    if (!replacement)
        gst_clear_cuda_stream(&stream);
    return stream;
}

GstCudaStream *gst_cm_stream_new(GstCudaContext *context, CmError *error)
{
    return new_stream(context, 0, error);
}

/* Lower is more urgent, and 0 is the default. */
GstCudaStream *gst_cm_urgent_stream_new(GstCudaContext *context, CmError *error)
{
    return new_stream(context, -1, error);
}

static bool record(CUevent *event, unsigned flags, CUstream stream, CmError *error)
{
    return (*event || CM_CU(error, EventCreate, event, flags | CU_EVENT_DISABLE_TIMING)) &&
           CM_CU(error, EventRecord, *event, stream);
}

bool gst_cm_record(CUevent *event, CUstream stream, CmError *error)
{
    return record(event, CU_EVENT_BLOCKING_SYNC, stream, error);
}

bool gst_cm_mark(CUevent *event, CUstream stream, CmError *error)
{
    return record(event, CU_EVENT_DEFAULT, stream, error);
}

bool gst_cm_stream_finish(GstCudaStream *stream, CmError *error)
{
    if (!gst_cm_cuda_push(stream->context, error))
        return false;
    const bool done = CM_CU(error, StreamSynchronize, gst_cuda_stream_get_handle(stream));
    gst_cm_cuda_pop();
    return done;
}
