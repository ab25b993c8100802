/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "demux/track.h"

bool gst_cm_track_add(GstCmTrack *track, GstCmWindow *window, const GstCmPacket *packet,
                      gint64 time)
{
    if (track->packets->len == GST_CM_MAX_PACKETS) {
        window->failed = true;
        return cm_fail(window->error, CM_ERROR_READ,
                       "It has more than %u frames, which is the limit. Cut it into several files.",
                       GST_CM_MAX_PACKETS);
    }
    const GstCmTiming timing = {.time = time};
    g_array_append_vals(track->packets, packet, 1);
    g_array_append_vals(track->timings, &timing, 1);
    return true;
}

gint64 gst_cm_nanoseconds(gint64 value, guint64 units)
{
    const guint64 size = value < 0 ? -(guint64)value : (guint64)value;
    const gint64 time = (gint64)MIN(gst_util_uint64_scale(size, GST_SECOND, MAX(units, 1)),
                                    (guint64)G_MAXINT64 / 4);
    return value < 0 ? -time : time;
}

void gst_cm_caps_set_colors(GstCaps *caps, guint primaries, guint transfer, guint matrix,
                            GstVideoColorRange range)
{
    const GstVideoColorimetry colors = {range, gst_video_color_matrix_from_iso(matrix),
                                        gst_video_transfer_function_from_iso(transfer),
                                        gst_video_color_primaries_from_iso(primaries)};
    g_autofree char *text = gst_video_colorimetry_to_string(&colors);
    if (text && colors.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN)
        gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, text, NULL);
}

void gst_cm_caps_set_record(GstCaps *caps, const guint8 *data, gsize size)
{
    if (size == 0)
        return;
    g_autoptr(GstBuffer) record = gst_buffer_new_memdup(data, size);
    gst_caps_set_simple(caps, "codec_data", GST_TYPE_BUFFER, record, NULL);
}
