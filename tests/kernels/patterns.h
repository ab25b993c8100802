/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Masks that are hard to find regions in. */
#pragma once

#include "core/common.h"

typedef enum {
    PATTERN_EMPTY,
    PATTERN_FULL,
    PATTERN_NOISE,        /* near the density at which regions span the picture */
    PATTERN_CHECKERBOARD, /* one region, joined at corners */
    PATTERN_DOTS,         /* the most regions, all of one size */
    PATTERN_SPIRAL,       /* the longest path */
    PATTERN_COMB,         /* the most runs, joined only in the last row */
    N_PATTERNS,
} Pattern;

/* Whether pixel (x, y) is set. Lines and dots are `thickness` pixels wide and `pitch` apart. */
bool pattern_at(Pattern pattern, int x, int y, int width, int height, int thickness, int pitch);
