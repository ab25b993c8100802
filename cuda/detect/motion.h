/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the detector says about one frame. */
#pragma once

#include "core/common.h"

#define CM_MAX_BOXES 64
#define CM_MAX_ZONES 16

/* How far a track can be taken for a thing that moves. */
typedef enum {
    CM_DOUBTED,
    CM_PLAUSIBLE, /* it looks like one, but specks could have lined up so by chance */
    CM_TRUSTED,
} CmTrust;

typedef struct {
    int32_t x, y, width, height; /* in pixels of the source, and within it */
    uint32_t area;               /* the region's pixels, at the analysis size */
    uint32_t zones;              /* bit i: the region has a pixel in watched zone i */
    uint32_t track;              /* from 1 on; no two boxes of a frame have the same */
    uint16_t looks, trust;       /* a CmLooks of the region, and a CmTrust of its track */
} CmBox;

typedef struct {
    /* Pixels at the analysis size. `moving` counts all regions that are large enough, with a box or
     * not. `watched` is 0 if the zones leave nothing. */
    uint32_t moving, watched;
    uint32_t zones;        /* as in a box, for all regions that count as moving */
    uint32_t scene_change; /* 1 on one frame for each lasting change of the whole picture */
    uint32_t settling;     /* 1 if the frame is not judged: warm-up, a flash, a changing scene */
    uint32_t n_boxes;
    /* The largest regions, largest first; equals are in the reading order of their first pixels.
     * Entries from n_boxes on are not written. */
    CmBox box[CM_MAX_BOXES];
} CmMotion;
