/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Questions to the elements of a running pipeline. Arrays hold references to their elements. */
#pragma once

#include <gst/gst.h>

/* All that a bin holds, at any depth, the newest first. */
GPtrArray *descendants_of(GstBin *bin);

/* Bins stand aside for their children, but for cudatensorsink, which acts as one element. */
gboolean acts_by_itself(GstElement *element);

/* The elements that this one's output goes to, through the pads of any bins, each once. */
GPtrArray *consumers_of(GstElement *element);

gboolean is_caps_filter(GstElement *element);
gboolean is_live_source(GstElement *element);
gboolean is_synchronized_sink(GstElement *element);

/* True for the plugin's elements, except decoders. Only these have a back end. */
gboolean times_its_waits(GstElement *element);
gboolean has_cuda_back_end(GstElement *element);

/* What the caps of its input promise, or 0. */
double input_frame_rate(GstElement *element);

/* CUDA's number for the GPU that the element works on, or -1. */
int cuda_device_of(GstElement *element);

/* Stands in for the application of a cudatensorsink, which stalls without one. Other elements are
 * left alone. */
void drop_tensors_of(GstElement *element);
