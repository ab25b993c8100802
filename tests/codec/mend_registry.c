/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* mend-registry GPUS ELEMENT: mends the registry, makes the element, and prints its rank. */
#include "codec/registry.h"

#include <gst/gst.h>

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    g_assert_cmpint(argc, ==, 3);
    gst_cm_mend_registry((int)g_ascii_strtoll(argv[1], NULL, 10));
    g_autoptr(GstElement) element = gst_element_factory_make(argv[2], NULL);
    if (!element)
        return 1;
    GstElementFactory *factory = gst_element_get_factory(gst_object_ref_sink(element));
    g_print("%u", gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory)));
    return 0;
}
