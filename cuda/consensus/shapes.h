/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums over squares of cells, with the edges of the picture repeated. */
#pragma once

#include "consensus/consensus_args.h"

/* Eight cells of a plane of bytes. */
typedef uint64_t __attribute__((may_alias)) CmOctet;
#define CM_OCTET_ONES 0x0101010101010101ull

/* After a row has been written: fills its margins. */
CM_INLINE void cm_spread_edges(uint8_t *row, int width)
{
    cm_row_sync();
    const uint8_t first = row[0], last = row[width - 1];
    CM_EACH_IN_ROW (k, 0, CM_MARGIN) {
        row[-1 - k] = first;
        row[width + k] = last;
    }
    cm_row_sync();
}

/* For a plane of 0 and 1: whether at least `count` are set, up to `radius` from cells 8 x to 8 x
 * + 7. */
CM_INLINE uint64_t cm_at_least(const CmCells *cells, const uint8_t *plane, int x, int y, int radius,
                               int count)
{
    uint64_t before = 0, own = 0, after = 0;
    CM_UNROLLED
    for (int k = -radius; k <= radius; k++) {
        const CmOctet *row = (const CmOctet *)(plane + cm_cell_near(cells, 0, y + k));
        before += row[x - 1];
        own += row[x];
        after += row[x + 1];
    }
    uint64_t sum = own + (uint64_t)(128 - count) * CM_OCTET_ONES;
    CM_UNROLLED
    for (int k = 1; k <= radius; k++)
        sum += (own << 8 * k | before >> (64 - 8 * k)) + (own >> 8 * k | after << (64 - 8 * k));
    return sum >> 7 & CM_OCTET_ONES;
}

/* Sets the cells of `out` that cm_at_least() finds and `within` has, and those of `also`. The last
 * two may be NULL. */
CM_INLINE void cm_vote(const CmCells *cells, const uint8_t *plane, int radius, int count,
                       const uint8_t *within, const uint8_t *also, uint8_t *out)
{
    CM_EACH_ROW (y, cells->height) {
        const size_t row = (size_t)y * cells->pitch;
        CM_INDEPENDENT
        CM_EACH_IN_ROW (x, 0, cm_div_up(cells->width, 8)) {
            uint64_t set = cm_at_least(cells, plane, x, y, radius, count);
            set &= within ? ((const CmOctet *)(within + row))[x] : set;
            ((CmOctet *)(out + row))[x] = set | (also ? ((const CmOctet *)(also + row))[x] : 0);
        }
        cm_spread_edges(out + row, cells->width);
    }
}

/* Sets the cells of a row around which the mean score, up to `radius`, is over `level`. */
CM_INLINE void cm_mean_over(const CmConsensusArgs *args, int y, int radius, int level, uint8_t *out)
{
    const CmCells *cells = &args->cells;
    uint16_t *sums = args->scratch.sums + (size_t)y * cells->pitch;
    const uint8_t *rows[7];
    CM_UNROLLED
    for (int k = 0; k <= 2 * radius; k++)
        rows[k] = args->scratch.score + cm_cell_near(cells, 0, y + k - radius);
    CM_ALONG_ROW (x, -radius, cells->width + radius) {
        uint16_t sum = 0;
        CM_UNROLLED
        for (int k = 0; k <= 2 * radius; k++)
            sum += rows[k][x];
        sums[x] = sum;
    }
    cm_row_sync();
    uint8_t *row = out + (size_t)y * cells->pitch;
    const uint16_t least = (uint16_t)(level * (2 * radius + 1) * (2 * radius + 1));
    CM_ALONG_ROW (x, 0, cells->width) {
        uint16_t sum = 0;
        CM_UNROLLED
        for (int k = -radius; k <= radius; k++)
            sum += sums[x + k];
        row[x] = sum > least;
    }
    cm_spread_edges(row, cells->width);
}

/* Whether this thread's share of a row of 0 and 1, with its margins filled, has a 1. */
CM_INLINE bool cm_share_has_one(const uint8_t *row, int width)
{
    uint64_t found = 0;
    CM_EACH_IN_ROW (x, 0, cm_div_up(width, 8))
        found |= ((const CmOctet *)row)[x];
    return found != 0;
}

CM_INLINE void cm_clear_row(const CmCells *cells, uint8_t *plane, int y)
{
    CmOctet *row = (CmOctet *)(plane + (size_t)y * cells->pitch);
    CM_EACH_IN_ROW (x, -1, cm_div_up(cells->width, 8) + 1)
        row[x] = 0;
}
