/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scale_taps.h"

#include <math.h>

/* Source samples per output sample, rounded as OpenCV rounds it. */
static double ratio_of(const CmScaleAxis *axis)
{
    return 1.0 / ((double)axis->dst_size / axis->src_size);
}

static int nearest_index(const CmScaleAxis *axis, int index)
{
    return cm_min((int)floor(index * ratio_of(axis)), axis->src_size - 1);
}

CmLinearTap cm_linear_tap(const CmScaleAxis *axis, int index, bool horizontal)
{
    if (axis->method == CM_SCALE_NEAREST) {
        const uint16_t source = (uint16_t)nearest_index(axis, index);
        return (CmLinearTap){source, source, CM_LINEAR_ONE, 0};
    }

    const int last = axis->src_size - 1;
    const float position = (float)((index + 0.5) * ratio_of(axis) - 0.5);
    const int below = (int)floorf(position);
    const float fraction = horizontal && (below < 0 || below >= last) ? 0 : position - (float)below;
    return (CmLinearTap){.first = (uint16_t)cm_clamp(below, 0, last),
                         .second = (uint16_t)cm_clamp(below + 1, 0, last),
                         .first_weight = (uint16_t)lrintf((1 - fraction) * CM_LINEAR_ONE),
                         .second_weight = (uint16_t)lrintf(fraction * CM_LINEAR_ONE)};
}

/* How far the triangle reaches to each side, in source samples. */
static double reach_of(const CmScaleAxis *axis)
{
    return axis->antialias ? fmax(ratio_of(axis), 1) : 1;
}

int cm_filter_taps(const CmScaleAxis *axis)
{
    if (axis->method == CM_SCALE_NEAREST || axis->src_size == axis->dst_size)
        return 1;
    return cm_min((int)ceil(2 * reach_of(axis)), axis->src_size);
}

int cm_filter_short_bits(const CmScaleAxis *axis)
{
    /* The triangle's height is 1 / reach, and under twice that where an edge cuts it. */
    const double reach = axis->method == CM_SCALE_NEAREST ? 1 : reach_of(axis);
    return cm_clamp(13 + (int)log2(reach), 14, 22);
}

static int window_start(const CmScaleAxis *axis, int index, int taps)
{
    if (taps == 1)
        return nearest_index(axis, index);
    const double centre = (index + 0.5) * ratio_of(axis) - 0.5;
    return cm_clamp((int)floor(centre - reach_of(axis)) + 1, 0, axis->src_size - taps);
}

static double raw_weight(const CmScaleAxis *axis, int index, int source)
{
    if (axis->method == CM_SCALE_NEAREST)
        return 1;
    const double centre = (index + 0.5) * ratio_of(axis) - 0.5;
    return fmax(1 - fabs(source - centre) / reach_of(axis), 0);
}

void cm_filter_fill(const CmScaleAxis *axis, int bits, int32_t *starts, int32_t *weights)
{
    const int taps = cm_filter_taps(axis);
    for (int i = 0; i < axis->dst_size; i++) {
        starts[i] = window_start(axis, i, taps);
        double total = 0;
        for (int t = 0; t < taps; t++)
            total += raw_weight(axis, i, starts[i] + t);

        /* Rounding the running sum makes the weights add up exactly, so flat stays flat. */
        double running = 0;
        int32_t given = 0;
        for (int t = 0; t < taps; t++) {
            running += raw_weight(axis, i, starts[i] + t);
            const int32_t due = (int32_t)lrint(running / total * (1 << bits));
            *weights++ = due - given;
            given = due;
        }
    }
}
