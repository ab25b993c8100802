/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes a track's packets through the scanner, in order from the first, and notes in the track what
 * they are. */
#pragma once

#include "demux/track.h"

typedef struct {
    GstCmTrack *track;
    GArray *formats; /* of GstCmFormat; a packet's `format` becomes its place in here */
    GstCmScanner *scanner;
    guint done;
    guint32 caps_number; /* in the track, of the latest packet */
    guint64 sets_version;

    bool has_deltas; /* some packet is no key frame */
    bool packed;

    /* The container's keys or times do not tell all: some disagree with the packets' own. */
    bool misleads;
} GstCmSurvey;

/* An array for `formats`, which frees what they hold. */
GArray *gst_cm_formats_new(void);

void gst_cm_survey_init(GstCmSurvey *survey, GstCmTrack *track, GArray *formats);
void gst_cm_survey_clear(GstCmSurvey *survey);

/* `buffer` is the next packet's. */
GstCmPacketInfo gst_cm_survey_take(GstCmSurvey *survey, GstBuffer *buffer);

/* Takes only the parameter sets from the start of a later key packet. None is taken whole after. */
void gst_cm_survey_skim(GstCmSurvey *survey, GstBuffer *head);
