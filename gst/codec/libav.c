/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/libav.h"

/* H.264 has up to 16 reference frames, and each attempt makes up at least one. */
#define MAX_ATTEMPTS 17

bool gst_cm_starts_open(GstCmCodec codec, const GstCmPacketInfo *first)
{
    return gst_cm_codec_has_nal_units(codec) && first->picture > GST_CM_PICTURE_CLEAN;
}

bool gst_cm_is_libav(GstElement *decoder)
{
    return g_str_has_prefix(G_OBJECT_TYPE_NAME(decoder), "avdec_");
}

bool gst_cm_libav_crashes_on(const char *name, const GstCaps *caps)
{
    /* GStreamer has no format for grey of 12 bits, and the decoder goes on without one. */
    const char *chroma = gst_structure_get_string(gst_caps_get_structure(caps, 0), "chroma-format");
    return g_str_has_prefix(name, "avdec_") && g_strcmp0(chroma, "4:0:0") == 0 &&
           gst_cm_coding_from(caps).depth == 12;
}

void gst_cm_libav_go_stepwise(GstElement *decoder)
{
    gst_util_set_object_arg(G_OBJECT(decoder), "thread-type", "slice");
    /* With slice threads alone it would guess how far frames are reordered, and drop some. */
    gst_util_set_object_arg(G_OBJECT(decoder), "std-compliance", "strict");
}

GstFlowReturn gst_cm_libav_push_open_start(GstPad *feed, GstElement *decoder, GstBuffer *packet)
{
    GstVideoDecoder *base = GST_VIDEO_DECODER(decoder);
    const int max_errors = gst_video_decoder_get_max_errors(base);
    g_autoptr(GstBus) bus = gst_element_get_bus(decoder);
    gst_element_set_bus(decoder, NULL);
    gst_video_decoder_set_max_errors(base, 0);
    GstFlowReturn flow = GST_FLOW_ERROR;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && flow == GST_FLOW_ERROR; attempt++)
        flow = gst_pad_push(feed, gst_buffer_ref(packet));
    gst_video_decoder_set_max_errors(base, max_errors);
    gst_element_set_bus(decoder, bus);
    /* It is broken, and that is reported as for any other packet. */
    if (flow == GST_FLOW_ERROR)
        return gst_pad_push(feed, packet);
    gst_buffer_unref(packet);
    return flow;
}
