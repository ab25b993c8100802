/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "port.h"

/* Gives `output` the timestamps, flags and metadata of `input`. Coordinates in the metadata are
 * mapped to the output's size; metadata about the memory itself stays behind. */
void gst_cm_copy_metadata(GstBuffer *input, const GstCmPort *in, GstBuffer *output,
                          const GstCmPort *out);
