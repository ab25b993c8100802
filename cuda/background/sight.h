/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a model that judges frames by itself hands to the detector. */
#pragma once

#include "core/common.h"

/* The time between frames is given in ticks, of which a frame has from 1 to CM_MOST_TICKS. */
#define CM_TICKS_A_SECOND 10000
#define CM_MOST_TICKS 600000 /* a minute */

typedef struct {
    uint32_t scene_change, settling; /* as in CmMotion */
} CmVerdict;

/* How much a region of foreground looks like a thing, rather than light, noise or swaying. */
typedef enum {
    CM_LOOKS_RESTING, /* it has not changed for a while */
    CM_LOOKS_DOUBTFUL,
    CM_LOOKS_BOUNDED, /* its change ends sharply, but makes no edge of its own */
    CM_LOOKS_LIKELY,
    CM_LOOKS_SURE,
    CM_LOOKS,
} CmLooks;

/* In device memory. */
typedef struct {
    CmVerdict *verdict;
    uint32_t *at_least[CM_LOOKS]; /* bit planes of the foreground that looks so */
} CmSight;

/* The part of a picture that is watched. The bit planes here and in CmSight have this size. */
typedef struct {
    int width, height;
    int left, top, right, bottom; /* around the watched zones; the last two are beyond them */
    const uint32_t *watched, *ignored;
} CmView;
