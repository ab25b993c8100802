/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The vertical step of the filter's twin. It goes along the rows, with several taps in one loop. */
#include "scale/filter_twin.h"

#define GROUP (CM_FILTER_SPARE_TAPS + 1)

/* A sum of 16-bit samples takes over 32 bits. It is kept as two, of which one has the weights' low
 * bits, because vectors multiply 32 bits much faster than 64. */
#define LOW_BITS 11
#define LOW_MASK ((1 << LOW_BITS) - 1)

typedef struct {
    const uint8_t *row[GROUP];
    int32_t weight[GROUP];
    int bits;
} Group;

/* `taps`, `first` and `last` are constants. Between groups, `middle` holds the sums so far. */
CM_INLINE void add_bytes(Group group, int taps, bool first, bool last, int32_t *restrict middle,
                         int count)
{
    for (int x = 0; x < count; x++) {
        int32_t sum = first ? 0 : middle[x];
        for (int t = 0; t < taps; t++)
            sum += group.weight[t] * group.row[t][x];
        middle[x] = last ? cm_filter_middle(sum, group.bits) : sum;
    }
}

CM_INLINE void add_words(Group group, int taps, bool first, bool last, int32_t *restrict middle,
                         int32_t *restrict rest, int count)
{
    for (int x = 0; x < count; x++) {
        int32_t high = first ? 0 : middle[x], low = first ? 0 : rest[x];
        for (int t = 0; t < taps; t++) {
            const int32_t sample = ((const uint16_t *)group.row[t])[x];
            high += (group.weight[t] >> LOW_BITS) * sample;
            low += (group.weight[t] & LOW_MASK) * sample;
        }
        high += low >> LOW_BITS;
        middle[x] = last ? cm_filter_middle(high, CM_FILTER_WEIGHT_BITS - LOW_BITS) : high;
        if (!last)
            rest[x] = low & LOW_MASK;
    }
}

CM_INLINE void add_group(Group group, int bytes, int taps, bool first, bool last, int32_t *middle,
                         int32_t *rest, int count)
{
    if (bytes == 1)
        add_bytes(group, taps, first, last, middle, count);
    else
        add_words(group, taps, first, last, middle, rest, count);
}

CM_VECTORISED static void filter_down(const CmFilterArgs *args, const CmFilterSource *source,
                                      const uint8_t *src, int y, int32_t *middle, int count)
{
    const CmFilterAxis rows = source->rows;
    const int32_t *weights = cm_filter_table(args, rows.weights) + y;
    const size_t start = cm_filter_table(args, rows.starts)[y];
    const int bytes = args->src_bytes;
    int32_t rest[CM_TILE_SPAN];
    for (int done = 0; done < rows.taps; done += GROUP) {
        Group group = {.bits = rows.bits};
        for (int t = 0; t < GROUP; t++) {
            /* Spare taps have no weight, and their rows may not exist. */
            group.row[t] = src + (start + cm_min(done + t, rows.taps - 1)) * source->pitch;
            group.weight[t] = weights[(size_t)(done + t) * rows.outputs];
        }
        if (rows.taps == 1)
            add_group(group, bytes, 1, true, true, middle, rest, count);
        else if (rows.taps == 2)
            add_group(group, bytes, 2, true, true, middle, rest, count);
        else if (rows.taps <= GROUP)
            add_group(group, bytes, GROUP, true, true, middle, rest, count);
        else if (done == 0)
            add_group(group, bytes, GROUP, true, false, middle, rest, count);
        else if (done + GROUP < rows.taps)
            add_group(group, bytes, GROUP, false, false, middle, rest, count);
        else
            add_group(group, bytes, GROUP, false, true, middle, rest, count);
    }
}

/* Compilers export a cloned function that is not static, whatever its visibility. */
void cm_filter_down(const CmFilterArgs *args, const CmFilterSource *source, const uint8_t *src,
                    int y, int32_t *middle, int count)
{
    filter_down(args, source, src, y, middle, count);
}
