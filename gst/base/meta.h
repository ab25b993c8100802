/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/padformat.h"

/* Gives `output` the timestamps, flags and metadata of `input`, whose part `source` lands on its
 * part `target`. Coordinates in the metadata follow; metadata about the memory itself stays behind.
 */
void gst_cm_copy_metadata(GstBuffer *input, const GstCmPadFormat *in, const CmRect *source,
                          GstBuffer *output, const GstCmPadFormat *out, const CmRect *target);
