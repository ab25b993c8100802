/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finding, setting up and watching elements. */
#pragma once

#include <gst/gst.h>

/* The factories of a kind that take `caps`, best first. Those that would use the network or other
 * hardware than the CPU are left out. Free it with gst_plugin_feature_list_free(). */
GList *software_factories(GstElementFactoryListType kind, GstRank least, const GstCaps *caps);

/* The name of the NVDEC decoder on `device` that takes `caps`, or NULL. */
const char *find_gpu_decoder(const GstCaps *caps, int device);

/* Makes an element in `pipeline`. */
GstElement *add_element(GstElement *pipeline, const char *factory, GError **error);

/* Sets a property from text, if the element has one of that name. */
void set_if_present(GstElement *element, const char *name, const char *value);

/* Sets properties from name=value pairs with spaces between. */
void set_properties(GstElement *element, const char *pairs);

/* Puts an element of the plugin on a GPU, or on the CPU for -1. */
void set_device(GstElement *element, int device);

/* Empties the bus, up to the first error. Returns FALSE if there is one. */
gboolean check_bus(GstElement *pipeline, GError **error);

gboolean play(GstElement *pipeline, GError **error);

/* Stops a pipeline and drops it. Takes NULL too. */
void discard(GstElement *pipeline);

/* Whether a field is equal in two fixed caps, or missing in both. */
gboolean same_field(const GstCaps *a, const GstCaps *b, const char *name);
