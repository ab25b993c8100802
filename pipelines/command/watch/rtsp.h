/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Setting up rtspsrc, and saying why a camera refuses it. */
#pragma once

#include "command/watch/address.h"

#include <gst/gst.h>
#include <stdatomic.h>

/* One connection. Start from all zero, and set the first two. */
typedef struct {
    const Address *address;
    const GPtrArray *trusted; /* of GTlsCertificate, which count whoever has signed them */

    atomic_bool stream_chosen;
    atomic_int last_method; /* of the requests */
    int repeats;
    _Atomic(const char *) refusal;
} Rtsp;

void rtsp_set_up(Rtsp *rtsp, GstElement *source);

/* For an error of the pipeline: a message if another try would fail alike, and else NULL. */
const char *rtsp_find_refusal(const Rtsp *rtsp, const GError *error, const char *details);

/* Adds the certificate in a PEM file. */
gboolean rtsp_trust(GPtrArray *trusted, const char *path, GError **error);
