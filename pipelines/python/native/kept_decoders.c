/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/kept_decoders.h"

#include "python/native/elements.h"

#define MAX_KEPT 4

static GQueue kept; /* the newest first */
static GMutex lock;

static gboolean same_size(const Coding *a, const Coding *b)
{
    return a->width == b->width && a->height == b->height && a->coded_width == b->coded_width &&
           a->coded_height == b->coded_height;
}

/* Higher is better, and 0 is unfit. */
static int fitness(const History *past, const Source *source)
{
    /* GStreamer's stateless decoders notice a new coded size, but not all of these. */
    static const char *const fixed[] = {"chroma-format", "bit-depth-luma", "bit-depth-chroma"};
    for (gsize i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (!same_field(past->caps, source->caps, fixed[i]))
            return 0;

    const Coding *last = &past->coding, *next = &source->coding;
    if (!last->coded_width || !next->coded_width)
        return gst_caps_is_equal(past->caps, source->caps) ? 2 : 0;
    if (same_size(last, next))
        return 2;
    /* Nor a new crop of the same coded size. */
    return (last->coded_width != next->coded_width || last->coded_height != next->coded_height) &&
           next->coded_width <= past->max_width && next->coded_height <= past->max_height;
}

Chain *kept_decoders_take(const char *decoder, int device, const Source *source)
{
    g_mutex_lock(&lock);
    Chain *best = NULL;
    int best_fitness = 0;
    for (GList *item = kept.head; item; item = item->next) {
        Chain *chain = item->data;
        const int fit = g_str_equal(chain->decoder, decoder) && chain->device == device
                            ? fitness(&chain->history, source)
                            : 0;
        if (fit > best_fitness) {
            best = chain;
            best_fitness = fit;
        }
    }
    g_queue_remove(&kept, best);
    g_mutex_unlock(&lock);
    return best;
}

Chain *kept_decoders_put(Chain *chain, const Source *source)
{
    /* Other decoders are quick to make, and less sure to forget a stream. Parallel ones hold
     * too much memory. */
    if (!source->coding.settled || chain->parallel || !chain_was_steady(chain))
        return chain;

    History *past = &chain->history;
    gst_caps_replace(&past->caps, source->caps);
    past->coding = source->coding;
    past->max_width = MAX(past->max_width, source->coding.coded_width);
    past->max_height = MAX(past->max_height, source->coding.coded_height);

    g_mutex_lock(&lock);
    g_queue_push_head(&kept, chain);
    Chain *oldest = kept.length > MAX_KEPT ? g_queue_pop_tail(&kept) : NULL;
    g_mutex_unlock(&lock);
    return oldest;
}

void kept_decoders_clear(void)
{
    g_mutex_lock(&lock);
    GQueue all = kept;
    g_queue_init(&kept);
    g_mutex_unlock(&lock);
    g_queue_clear_full(&all, (GDestroyNotify)chain_free);
}
