/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which caps an element takes and gives. These are functions of their arguments alone. */
#pragma once

#include "port.h"

/* What an element, with its present settings, does to the format of a stream. */
typedef struct {
    bool (*converts)(const CmFormat *in, const CmFormat *out);
    gboolean resizes;
    int width, height; /* of the output; 0 leaves it open */
    double factor;     /* used when both are open; 0 for none */
    gboolean divides;  /* by the factor, instead of multiplying */
    int max_side;
} GstCmRules;

/* Every format, in system memory and, if `cuda`, before that in CUDA memory. */
GstCaps *gst_cm_all_caps(gboolean cuda);

/* The caps that the pad facing `direction` can have when the other pad's peer allows `other`. */
GstCaps *gst_cm_transform_caps(const GstCmRules *rules, gboolean cuda, GstPadDirection direction,
                               GstCaps *other);

bool gst_cm_check_size(const GstCmRules *rules, const char *which, const CmLayout *layout,
                       CmError *error);

/* Fills the empty port `out` with the best output for `in` that downstream's caps `peer` allow. */
bool gst_cm_choose_output(const GstCmRules *rules, gboolean cuda, const GstCmPort *in,
                          GstCaps *peer, GstCmPort *out, CmError *error);
