/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/allocation.h"

#include "common/log.h"

typedef struct {
    GstBufferPool *pool;
    guint size, min;
} Offer;

/* Takes downstream's pools out of its answer. Its first is kept, as it may have the stream or the
 * memory that downstream needs, unless it has a limit that the frames in flight would use up. */
static Offer take_offer(GstQuery *query)
{
    Offer offer = {0};
    guint max = 0;
    if (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_parse_nth_allocation_pool(query, 0, &offer.pool, &offer.size, &offer.min, &max);
    if (max > 0)
        gst_clear_object(&offer.pool);
    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    return offer;
}

/* Without a pool from us upstream makes its own, so a failure here is not ours to report. */
static void offer_own_pool(Offer *offer, GstCmBackend *backend, const GstCmRules *rules,
                           const GstCmPadFormat *pad_format)
{
    CmError error;
    if (gst_cm_check_size(rules, "input", &pad_format->layout, &error))
        offer->pool = backend->ops->new_input_pool(backend, pad_format, &error);
    if (offer->pool) {
        g_autoptr(GstStructure) config = gst_buffer_pool_get_config(offer->pool);
        gst_buffer_pool_config_get_params(config, NULL, &offer->size, NULL, NULL);
    }
}

gboolean gst_cm_answer_allocation(GstQuery *query, GstCmBackend *backend, const GstCmRules *rules,
                                  guint depth, GstPad *onward)
{
    GstCaps *caps = NULL;
    gboolean need_pool = FALSE;
    gst_query_parse_allocation(query, &caps, &need_pool);
    GstCmPadFormat pad_format = {0};
    CmError error;
    if (!caps || !gst_cm_pad_format_init(&pad_format, caps, &error))
        return FALSE;

    if (onward && !gst_pad_peer_query(onward, query))
        GST_DEBUG_OBJECT(onward, "downstream has no wishes about allocation");
    Offer offer = take_offer(query);
    offer.size = MAX(offer.size, pad_format.info.size);
    if (need_pool && !offer.pool)
        offer_own_pool(&offer, backend, rules, &pad_format);
    gst_query_add_allocation_pool(query, offer.pool, offer.size, offer.min + depth + 1, 0);
    gst_clear_object(&offer.pool);
    if (!pad_format.cuda && gst_query_get_n_allocation_params(query) == 0)
        gst_query_add_allocation_param(query, backend->host_allocator, NULL);

    /* Only downstream can say whether it follows strides and crops. CUDA memory has strides of its
     * own anyway, and our own elements would download it if nobody said so. */
    if ((!onward || pad_format.cuda) &&
        !gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
        gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    if (!onward)
        gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL);
    gst_cm_pad_format_clear(&pad_format);
    return TRUE;
}
