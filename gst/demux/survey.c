/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "demux/survey.h"

/* No frame is reordered by more. */
#define MAX_REORDERING 16

static void clear_format(gpointer data)
{
    GstCmFormat *format = data;
    gst_caps_unref(format->caps);
    gst_buffer_unref(format->sets);
}

GArray *gst_cm_formats_new(void)
{
    GArray *formats = g_array_new(FALSE, FALSE, sizeof(GstCmFormat));
    g_array_set_clear_func(formats, clear_format);
    return formats;
}

void gst_cm_survey_init(GstCmSurvey *survey, GstCmTrack *track, GArray *formats)
{
    *survey = (GstCmSurvey){track, formats, gst_cm_scanner_new()};
}

void gst_cm_survey_clear(GstCmSurvey *survey)
{
    gst_cm_scanner_free(survey->scanner);
}

/* `caps` are NULL if they stay as they are. */
static void add_format(GstCmSurvey *survey, const GstCaps *caps, GstBuffer *first)
{
    GArray *formats = survey->formats;
    const GstCmFormat *last =
        formats->len ? &g_array_index(formats, GstCmFormat, formats->len - 1) : NULL;
    GstCmFormat format = {caps || !last ? gst_cm_complete_caps(caps, first)
                                        : gst_caps_ref(last->caps),
                          gst_cm_scanner_get_sets(survey->scanner)};
    if (last && gst_caps_is_strictly_equal(last->caps, format.caps))
        gst_caps_replace(&format.caps, last->caps);
    format.coding = gst_cm_coding_from(format.caps);
    gst_cm_scanner_refine(survey->scanner, &format.coding);
    if (last && format.caps == last->caps && !gst_cm_coding_equal(&last->coding, &format.coding))
        gst_caps_take(&format.caps, gst_caps_copy(last->caps));
    g_array_append_val(formats, format);
    survey->sets_version = gst_cm_scanner_get_version(survey->scanner);
}

/* Whether the latest packet's time puts it in another order than its own. */
static bool is_mistimed(const GstCmSurvey *survey)
{
    const GstCmTiming *latest = &g_array_index(survey->track->timings, GstCmTiming, survey->done);
    for (guint back = 1; back <= MIN(survey->done, MAX_REORDERING); back++) {
        const GstCmTiming *other = latest - back;
        if (!other->hidden && (latest->time == other->time ||
                               (latest->time < other->time) != (latest->order < other->order)))
            return true;
    }
    return false;
}

GstCmPacketInfo gst_cm_survey_take(GstCmSurvey *survey, GstBuffer *buffer)
{
    GstCmTrack *track = survey->track;
    GstCmPacket *packet = &g_array_index(track->packets, GstCmPacket, survey->done);
    GstCmTiming *timing = &g_array_index(track->timings, GstCmTiming, survey->done);
    const GstCaps *caps = NULL;
    if (survey->done == 0 || packet->format != survey->caps_number) {
        caps = track->caps->pdata[survey->caps_number = packet->format];
        gst_cm_scanner_set_caps(survey->scanner, caps);
    }
    const GstCmPacketInfo info = gst_cm_scanner_read(survey->scanner, buffer);
    const bool key = info.entry || (packet->key && info.picture != GST_CM_PICTURE_ORDINARY &&
                                    info.picture != GST_CM_PICTURE_LEADING && !info.hidden);
    if (caps || (key && survey->sets_version != gst_cm_scanner_get_version(survey->scanner)))
        add_format(survey, caps, buffer);

    timing->order = info.order;
    timing->hidden = info.hidden;
    survey->misleads |= info.continues || (packet->key && !key) ||
                        (!packet->key && info.picture == GST_CM_PICTURE_CLEAN) ||
                        (!info.hidden && !info.broken && is_mistimed(survey));
    survey->has_deltas |= !info.entry;
    survey->packed |= info.packed;
    packet->format = survey->formats->len - 1;
    packet->key = info.entry;
    packet->continues = info.continues;
    survey->done++;
    return info;
}

void gst_cm_survey_skim(GstCmSurvey *survey, GstBuffer *head)
{
    gst_cm_scanner_read(survey->scanner, head);
    if (survey->sets_version != gst_cm_scanner_get_version(survey->scanner))
        add_format(survey, NULL, head);
}
