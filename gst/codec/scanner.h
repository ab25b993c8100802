/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads H.264 and H.265 access units far enough to tell where decoding can start afresh, and keeps
 * the parameter sets that a decoder needs to start there. Any bytes are safe to give it. */
#pragma once

#include <gst/gst.h>

typedef enum {
    GST_CM_PICTURE_NONE,     /* the unit has no slice */
    GST_CM_PICTURE_ORDINARY, /* depends on earlier pictures, and is shown after its key frame */
    GST_CM_PICTURE_LEADING,  /* follows a key frame in the stream, and is shown before it */
    GST_CM_PICTURE_CLEAN,    /* nothing from here on depends on what came before */
    GST_CM_PICTURE_CLEAN_UNLESS_LED, /* the same, if the next picture is ordinary */

    /* Key frames that are no place to cut. */
    GST_CM_PICTURE_OPEN,
    GST_CM_PICTURE_REFRESH,
    GST_CM_PICTURE_DISCARDING, /* makes a decoder drop the pictures that it has not yet shown */
    GST_CM_PICTURE_UNREADABLE,
} GstCmPicture;

typedef struct GstCmCuts GstCmCuts;

GstCmCuts *gst_cm_cuts_new(void);
void gst_cm_cuts_free(GstCmCuts *cuts);

/* Takes the codec, the framing and any parameter sets from fixed caps. */
void gst_cm_cuts_set_caps(GstCmCuts *cuts, const GstCaps *caps);

GstCmPicture gst_cm_cuts_scan(GstCmCuts *cuts, const guint8 *data, gsize size);

/* The parameter sets so far, framed as the stream is. */
GstBuffer *gst_cm_cuts_get_sets(const GstCmCuts *cuts);

/* Changes whenever the content of a set does, and is never 0. */
guint64 gst_cm_cuts_get_version(const GstCmCuts *cuts);
