/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the sequence header among AV1's open bitstream units. */
#pragma once

#include <gst/gst.h>

/* A copy of the first sequence header unit that follows `offset` in `buffer`. It is NULL if there
 * is none, or if the units before it are damaged. */
GBytes *gst_cm_av1_sequence_header(GstBuffer *buffer, gsize offset);
