/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For LD_PRELOAD. Makes decoders give no frame, and say nothing of it. */
#include <gst/video/video.h>

GstFlowReturn gst_video_decoder_finish_frame(GstVideoDecoder *decoder, GstVideoCodecFrame *frame)
{
    gst_video_decoder_release_frame(decoder, frame);
    return GST_FLOW_OK;
}
