/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/patterns.h"

/* Nested frames, in which each left side stops short and turns into the next frame's top. */
static bool spiral_at(int x, int y, int width, int height, int thickness, int pitch)
{
    const int near = y > x + pitch ? x : y;
    const int depth = cm_min(near, cm_min(width - 1 - x, height - 1 - y));
    return depth % pitch < thickness;
}

bool pattern_at(Pattern pattern, int x, int y, int width, int height, int thickness, int pitch)
{
    const uint32_t cell = (uint32_t)(y / thickness * width + x / thickness) * 0x9e3779b1u;
    switch (pattern) {
    case PATTERN_NOISE:
        return (cell ^ cell >> 15) * 0x85ebca6bu >> 24 < 104;
    case PATTERN_CHECKERBOARD:
        return (2 * x / pitch + 2 * y / pitch) % 2 == 0;
    case PATTERN_DOTS:
        return x % pitch < thickness && y % pitch < thickness;
    case PATTERN_SPIRAL:
        return spiral_at(x, y, width, height, thickness, pitch);
    case PATTERN_COMB:
        return x % pitch < thickness || y >= height - thickness;
    default:
        return pattern == PATTERN_FULL;
    }
}
