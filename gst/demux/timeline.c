/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From packets in decoding order, with the times that a container gave them, to frames. */
#include "demux/track.h"

#include <math.h>

#define USUAL_RATE 25.0

/* A time that goes back by more than this starts a new clock. One that goes back less is wrong. */
#define LEAST_JUMP ((gint64)GST_SECOND / 2)

static gint compare_packets(gconstpointer first, gconstpointer second, gpointer timings)
{
    const gint64 a = ((const GstCmTiming *)timings)[*(const guint *)first].order;
    const gint64 b = ((const GstCmTiming *)timings)[*(const guint *)second].order;
    return (a > b) - (a < b);
}

/* Returns the frames that are not hidden, in the order of showing. */
static GArray *rank_packets(GstCmTrack *track)
{
    GstCmPacket *packets = (GstCmPacket *)(void *)track->packets->data;
    const GstCmTiming *timings = (GstCmTiming *)(void *)track->timings->data;
    const guint count = track->packets->len;
    g_autoptr(GArray) sorted = g_array_sized_new(FALSE, FALSE, sizeof(guint), count);
    for (guint p = 0; p < count; p++)
        g_array_append_val(sorted, p);
    g_array_sort_with_data(sorted, compare_packets, (gpointer)timings); /* it is stable */

    GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(GstCmFrame), count);
    for (guint rank = 0; rank < count; rank++) {
        const guint p = g_array_index(sorted, guint, rank);
        const GstCmFrame frame = {timings[p].time, p};
        packets[p].rank = packets[p].continues && p > 0 ? packets[p - 1].rank : rank;
        if (!timings[p].hidden)
            g_array_append_val(frames, frame);
    }
    return frames;
}

/* Some containers time the packets as if none were reordered. Then a frame takes the time of the
 * packet with which a decoder gives it out, counted from the first such. */
static void mend_unordered_times(const GstCmTrack *track, GstCmFrame *frames, guint count)
{
    const GstCmTiming *timings = (GstCmTiming *)(void *)track->timings->data;
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(gint64));
    guint delay = 0;
    gint64 latest = GST_CM_NO_TIME;
    for (guint p = 0; p < track->timings->len; p++) {
        if (timings[p].hidden && timings[p].time == GST_CM_NO_TIME)
            continue;
        if (timings[p].time == GST_CM_NO_TIME || timings[p].time < latest)
            return;
        latest = timings[p].time;
        if (!timings[p].hidden)
            g_array_append_val(shown, timings[p].time);
        delay = MAX(delay, p - MIN(p, g_array_index(track->packets, GstCmPacket, p).rank));
    }
    const gint64 *times = (gint64 *)(void *)shown->data;
    delay = delay < count ? delay : 0;
    for (guint i = 0; i < count; i++) {
        /* The rate that an AVI file states can be that of its clock, with most ticks empty. */
        frames[i].time = i + delay < count
                             ? times[i + delay] - times[delay] + times[0]
                             : frames[i - 1].time + times[count - 1] - times[count - 2];
    }
}

/* Makes the times rise. Missing ones are spread between their neighbours, or lie `step` apart. */
static void fill_times(GstCmFrame *frames, guint count, double step)
{
    gint64 shift = 0, known = -1; /* the latest frame whose time stands */
    for (gint64 i = 0; i <= count; i++) {
        if (i < count && frames[i].time == GST_CM_NO_TIME)
            continue;
        const gint64 before = known < 0 ? 0 : frames[known].time;
        const gint64 expected = before + llround(step * (double)(i - known));
        gint64 time = i < count ? frames[i].time + shift : expected;
        if (known >= 0 && time < before - LEAST_JUMP && expected < G_MAXINT64 / 4) {
            shift = MIN(shift + expected - time, G_MAXINT64 / 4);
            time = expected;
        }
        if (known >= 0 && i < count && time - before < i - known)
            continue;
        const double gap = known < 0 ? step : (double)(time - before) / (double)(i - known);
        for (gint64 j = known + 1; j <= MIN(i, (gint64)count - 1); j++)
            frames[j].time = time - llround(gap * (double)(i - j));
        known = i;
    }
}

static guint first_from(const GArray *frames, gint64 time)
{
    guint low = 0;
    for (guint high = frames->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (g_array_index(frames, GstCmFrame, middle).time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A frame is shown if it begins within an edit. */
static GArray *follow_edits(const GArray *edits, const GArray *media)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(GstCmFrame));
    gint64 now = 0;
    for (guint e = 0; e < edits->len && now < G_MAXINT64 / 4; e++) {
        const GstCmEdit *edit = &g_array_index(edits, GstCmEdit, e);
        const bool endless = edit->length == 0 && e == edits->len - 1;
        const guint end = endless ? media->len : first_from(media, edit->start + edit->length);
        now += edit->pause;
        for (guint i = first_from(media, edit->start); i < end && frames->len < GST_CM_MAX_PACKETS;
             i++) {
            GstCmFrame frame = g_array_index(media, GstCmFrame, i);
            frame.time = frame.time - edit->start + now;
            g_array_append_val(frames, frame);
        }
        now += edit->length;
    }
    return frames;
}

/* Whether each frame is where a steady rate puts it, as nearly as containers round times. */
static bool is_steady(const GstCmFrame *frames, guint count, double rate)
{
    for (guint i = 0; rate > 0 && i < count; i++)
        if (fabs((double)frames[i].time / 1e9 - i / rate) > 1.1e-3)
            return false;
    return rate > 0;
}

/* The nearest whole rate, or such a rate over 1.001. */
static double round_rate(double rate)
{
    const double whole = round(rate), ntsc = round(rate * 1.001) * 1000 / 1001;
    return fabs(whole - rate) <= fabs(ntsc - rate) ? whole : ntsc;
}

static void measure(const GstCmTrack *track, const GstCmFrame *frames, guint count,
                    GstCmVideo *video)
{
    const double last = (double)frames[count - 1].time / 1e9;
    double mean = track->frame_rate > 0 ? track->frame_rate : USUAL_RATE;
    if (last > 0)
        mean = (count - 1) / last;
    else if (track->last_duration > 0)
        mean = 1e9 / (double)track->last_duration;

    const double likely[] = {round_rate(track->frame_rate), round_rate(mean), mean};
    for (gsize i = count > 1 ? 0 : 1; i < G_N_ELEMENTS(likely); i++) {
        if (is_steady(frames, count, likely[i]) &&
            (count > 1 || fabs(likely[i] / mean - 1) < 1e-3)) {
            video->frame_rate = likely[i];
            video->duration = llround(count * 1e9 / likely[i]);
            return;
        }
    }
    video->duration = frames[count - 1].time +
                      (track->last_duration > 0 ? track->last_duration : llround(1e9 / mean));
    video->frame_rate = count * 1e9 / (double)video->duration;
}

GArray *gst_cm_make_timeline(GstCmTrack *track, bool scanned, GstCmVideo *video)
{
    GstCmTiming *timings = (GstCmTiming *)(void *)track->timings->data;
    for (guint p = 0; !scanned && p < track->timings->len; p++)
        timings[p].order =
            timings[p].time == GST_CM_NO_TIME && p > 0 ? timings[p - 1].order : timings[p].time;

    GArray *frames = rank_packets(track);
    if (scanned)
        mend_unordered_times(track, (GstCmFrame *)(void *)frames->data, frames->len);
    fill_times((GstCmFrame *)(void *)frames->data, frames->len,
               1e9 / (track->frame_rate > 0 ? track->frame_rate : USUAL_RATE));
    if (track->edits->len > 0) {
        g_autoptr(GArray) media = frames;
        frames = follow_edits(track->edits, media);
    }

    GstCmFrame *all = (GstCmFrame *)(void *)frames->data;
    for (guint i = frames->len; i-- > 0;)
        all[i].time -= all[0].time;
    if (frames->len > 0)
        measure(track, all, frames->len, video);
    return frames;
}
