/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How large an output is, and which part of the input lands where in it. */
#pragma once

#include "common/padformat.h"

/* What an element, with its present settings, does to the format of a stream. */
typedef struct {
    bool (*converts)(const CmFormat *in, const CmFormat *out);
    gboolean scales;   /* it can change the size and the colorimetry; the next five need this */
    int width, height; /* of the output; 0 leaves it open */
    double factor;     /* used when both are open; 0 for none */
    gboolean divides;  /* by the factor, instead of multiplying */
    CmRect crop;       /* a side of 0 reaches to the edge; a negative width is a malformed value */
    gboolean add_borders;
    int max_side;
    gboolean only_reads; /* it analyses frames, and changes no pixel */
} GstCmRules;

/* A `converts` for an element that keeps the format. Grey may still move to other planes. */
bool gst_cm_keeps_format(const CmFormat *in, const CmFormat *out);
bool gst_cm_converts_to_mask(const CmFormat *in, const CmFormat *out);

/* `which` is "input" or "output". */
bool gst_cm_check_size(const GstCmRules *rules, const char *which, const CmLayout *layout,
                       CmError *error);

/* The part of the input's picture that is used. */
bool gst_cm_source_rect(const GstCmRules *rules, const CmLayout *in, CmRect *source,
                        CmError *error);

/* The part of the output that it fills. */
CmRect gst_cm_target_rect(const GstCmRules *rules, const CmRect *source, const GstCmPadFormat *in,
                          const GstCmPadFormat *out);

/* Lets caps have any size and any shape of pixel. */
void gst_cm_open_size(GstStructure *structure);

/* Sets the sides that the element's own settings decide for the source `in`, and opens the rest. */
void gst_cm_set_wanted_size(const GstCmRules *rules, const CmRect *in, GstStructure *wanted);

/* Keeps the picture's shape on a screen: by an open side if there is one, and otherwise by borders
 * or, if downstream leaves that open, by the shape of the pixels. */
void gst_cm_fixate_size(const GstCmRules *rules, const CmRect *in, const GstVideoInfo *info,
                        GstStructure *structure);
