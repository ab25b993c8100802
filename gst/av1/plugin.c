/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A plugin of its own, so that the other elements load where dav1d is not installed. */
#include "common/elements.h"
#include "common/log.h"
#include "config.h"

GST_DEBUG_CATEGORY(gst_cm_debug);

static gboolean plugin_init(GstPlugin *plugin)
{
    GST_DEBUG_CATEGORY_INIT(gst_cm_debug, "cmav1dec", 0, "AV1 decoding with dav1d");
    /* The lowest rank that decodebin takes, so that a stock decoder goes first. */
    return gst_element_register(plugin, "cmav1dec", GST_RANK_MARGINAL, gst_cm_av1_dec_get_type());
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudamotionav1, "AV1 decoding with dav1d",
                  plugin_init, VERSION, "LGPL", PACKAGE, PACKAGE)
