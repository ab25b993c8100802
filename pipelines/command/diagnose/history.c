/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/history.h"

#include "command/diagnose/elements.h"

#define MIN_SAMPLES 3
#define MAX_SAMPLES 256
/* Queues fill and models settle in this share of the run, which is left out. */
#define SETTLING 0.25

/* Totals since the element started. Times are in nanoseconds. */
typedef struct {
    double time, frames;
    double input_wait, downstream_wait;
    double kernels, staging, transfers;
} Sample;

struct History {
    GstElement *element;
    Sample samples[MAX_SAMPLES];
    size_t count;
};

History *history_new(GstElement *element)
{
    if (!times_its_waits(element))
        return NULL;
    g_object_set(element, "measure-gpu-time", TRUE, NULL);
    History *history = g_new0(History, 1);
    history->element = element;
    return history;
}

void history_free(History *history)
{
    g_free(history);
}

static double field(const GstStructure *stats, const char *name)
{
    guint64 value = 0;
    return gst_structure_get_uint64(stats, name, &value) ? (double)value : 0;
}

void history_sample(History *history)
{
    g_autoptr(GstStructure) stats = NULL;
    g_object_get(history->element, "stats", &stats, NULL);
    const double frames = stats ? field(stats, "frames") : 0;
    if (frames <= (history->count > 0 ? history->samples[history->count - 1].frames : 0))
        return;
    if (history->count == MAX_SAMPLES) {
        history->count /= 2;
        for (size_t i = 0; i < history->count; i++)
            history->samples[i] = history->samples[2 * i];
    }
    history->samples[history->count++] = (Sample){
        .time = (double)gst_util_get_timestamp(),
        .frames = frames,
        .input_wait = field(stats, "input-wait"),
        .downstream_wait = field(stats, "downstream-wait"),
        .kernels = frames * field(stats, "gpu-time-per-frame"),
        .staging = frames * field(stats, "staging-time-per-frame"),
        .transfers = frames * (field(stats, "upload-time-per-frame") +
                               field(stats, "download-time-per-frame")),
    };
}

gboolean history_sum_up(const History *history, Stage *stage)
{
    if (history->count < MIN_SAMPLES)
        return FALSE;
    /* The stream may have ended well before the last sample was taken, so that one is left out. */
    const Sample *begin = history->samples, *end = &history->samples[history->count - 2];
    const double settled = begin->time + SETTLING * (end->time - begin->time);
    while (begin + 1 < end && begin[1].time <= settled)
        begin++;
    const double elapsed = MAX(end->time - begin->time, 1);

    *stage = (Stage){
        .fps = (end->frames - begin->frames) / elapsed * GST_SECOND,
        .input_wait = MIN((end->input_wait - begin->input_wait) / elapsed, 1),
        .downstream_wait = MIN((end->downstream_wait - begin->downstream_wait) / elapsed, 1),
        .kernels = MAX(end->kernels - begin->kernels, 0) / elapsed,
        .staging = MAX(end->staging - begin->staging, 0) / elapsed,
        .transfers = MAX(end->transfers - begin->transfers, 0) / elapsed,
        .on_cpu = !has_cuda_back_end(history->element),
    };
    g_object_get(history->element, "queue-depth", &stage->depth, NULL);
    return TRUE;
}
