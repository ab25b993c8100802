/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/gaps.h"

#include <gst/video/video.h>

/* A mixer waits for gaps on behalf of its other inputs. Every loop has such an element too. */
static gboolean joins_streams(GstObject *parent)
{
    if (!GST_IS_ELEMENT(parent) || GST_IS_BIN(parent))
        return FALSE;
    GST_OBJECT_LOCK(parent);
    const gboolean joins = GST_ELEMENT_CAST(parent)->numsinkpads > 1;
    GST_OBJECT_UNLOCK(parent);
    return joins;
}

static gboolean check_branch(const GValue *srcpad, GValue *verdict, gpointer unused)
{
    g_value_set_boolean(verdict, gst_cm_feeds_only_encoders(g_value_get_object(srcpad)));
    return g_value_get_boolean(verdict);
}

gboolean gst_cm_feeds_only_encoders(GstPad *srcpad)
{
    g_autoptr(GstPad) sinkpad = gst_pad_get_peer(srcpad);
    g_autoptr(GstObject) parent = sinkpad ? gst_pad_get_parent(sinkpad) : NULL;
    if (GST_IS_VIDEO_ENCODER(parent))
        return TRUE;
    GstIterator *links =
        parent && !joins_streams(parent) ? gst_pad_iterate_internal_links(sinkpad) : NULL;
    if (!links)
        return FALSE;
    g_auto(GValue) verdict = G_VALUE_INIT;
    const GstIteratorResult result =
        gst_iterator_fold(links, check_branch, g_value_init(&verdict, G_TYPE_BOOLEAN), NULL);
    gst_iterator_free(links);
    return result == GST_ITERATOR_DONE && g_value_get_boolean(&verdict);
}
