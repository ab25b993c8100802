/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The clean-up of a background model's mask, which docs/numerics.md specifies.
 *
 * The kernel and its twin both work in tiles that are 32 pixels wide. With a margin on either side,
 * a row of a tile is one 64-bit word, so each step is a few operations on the words of nearby rows.
 * What the steps get wrong for want of neighbours stays in the margins. */
#pragma once

#include "core/chunk.h"
#include "mask/bits.h"

/* In a raw mask, foreground is 255 and shadow has this value. */
#define CM_CLEANUP_SHADOW 127

#define CM_CLEANUP_REACH 4   /* from sure foreground to the pixels that are kept */
#define CM_CLEANUP_CLOSING 5 /* the radius of the square */
#define CM_CLEANUP_MARGIN (2 + CM_CLEANUP_REACH + 2 * CM_CLEANUP_CLOSING)
#define CM_CLEANUP_ROWS 128 /* of a tile, with its margins */
#define CM_CLEANUP_OUTPUT_ROWS (CM_CLEANUP_ROWS - 2 * CM_CLEANUP_MARGIN)
#define CM_CLEANUP_STEPS 4

typedef struct {
    const uint8_t *raw; /* its rows are aligned to 16 bytes */
    uint8_t *mask;      /* the result as 0 and 255, */
    uint32_t *bits;     /* or, if that is NULL, as a bit plane */
} CmCleanupFrame;

typedef struct {
    int width, height;
    uint32_t raw_pitch, mask_pitch;
    const uint32_t *watched; /* a bit plane of the pixels that count, or NULL for all */
    int n_frames;
    CmCleanupFrame frame[CM_MAX_BATCH];
} CmCleanupArgs;

/* Each array is written by one step and read by later ones. */
typedef struct {
    uint64_t foreground[CM_CLEANUP_ROWS], changed[CM_CLEANUP_ROWS];
    uint64_t voted[CM_CLEANUP_ROWS], sure[CM_CLEANUP_ROWS];
    uint64_t kept[CM_CLEANUP_ROWS], grown[CM_CLEANUP_ROWS];
} CmCleanupTile;

void cm_cleanup_twin(const void *args, int part, int parts);

/* The most runs in a row of the result, where all pixels count: the closing leaves no narrow gap.
 */
CM_INLINE int cm_cleanup_max_runs(int width)
{
    return cm_div_up(width, 2 * CM_CLEANUP_CLOSING + 2);
}

/* Bit 0 of each of four bytes. */
CM_INLINE uint64_t cm_gather_bits(uint32_t bytes)
{
    return (bytes & 0x01010101u) * 0x01020408u >> 24;
}

/* Four bits as bytes of 0 and 255. */
CM_INLINE uint32_t cm_spread_bits(uint32_t bits)
{
    return ((bits & 15) * 0x00204081u & 0x01010101u) * 255;
}

/* 16 pixels of a raw row. Those beyond the picture are 0. */
CM_INLINE CmChunk cm_cleanup_read(const uint8_t *row, int x, int width)
{
    if (x >= 0 && x + CM_CHUNK_BYTES <= width)
        return cm_load_chunk(row + x);
    CmChunk chunk = {{0}};
    if (x >= 0 && x < width)
        for (int i = 0; i < CM_CHUNK_BYTES; i++)
            chunk.word[i / 4] |= x + i < width ? (uint32_t)row[x + i] << i % 4 * 8 : 0;
    return chunk;
}

CM_INLINE void cm_cleanup_load(const CmCleanupArgs *args, const CmCleanupFrame *frame, int column,
                               int y, uint64_t *foreground, uint64_t *changed)
{
    uint64_t high = 0, low = 0, watched = ~(uint64_t)0;
    if (y >= 0 && y < args->height) {
        for (int at = 0; at < 64; at += CM_CHUNK_BYTES) {
            const CmChunk chunk =
                cm_cleanup_read(frame->raw + (size_t)y * args->raw_pitch,
                                32 * column - CM_CLEANUP_MARGIN + at, args->width);
            for (int i = 0; i < 4; i++) {
                high |= cm_gather_bits(chunk.word[i] >> 7) << (at + 4 * i);
                low |= cm_gather_bits(chunk.word[i]) << (at + 4 * i);
            }
        }
        if (args->watched) {
            const int words = cm_row_words(args->width);
            const uint32_t *word = args->watched + (size_t)y * words + column;
            watched = (column > 0 ? word[-1] >> 16 : 0) | (uint64_t)word[0] << 16 |
                      (column + 1 < words ? (uint64_t)word[1] << 48 : 0);
        }
    }
    *foreground = high & watched;
    *changed = low & watched;
}

CM_INLINE uint64_t cm_cleanup_row(const uint64_t *rows, int r)
{
    return rows[cm_clamp(r, 0, CM_CLEANUP_ROWS - 1)];
}

CM_INLINE uint64_t cm_two_of_three(uint64_t a, uint64_t b, uint64_t c)
{
    return (a & b) | (c & (a | b));
}

/* The pixels with 5 or more set among their 3x3, by adding in all bit positions at once. */
CM_INLINE uint64_t cm_cleanup_majority(const uint64_t *rows, int r)
{
    const uint64_t a = cm_cleanup_row(rows, r - 1), b = rows[r], c = cm_cleanup_row(rows, r + 1);
    const uint64_t odd = a ^ b ^ c, pair = cm_two_of_three(a, b, c);
    const uint64_t one = odd << 1 ^ odd ^ odd >> 1, two = cm_two_of_three(odd << 1, odd, odd >> 1);
    const uint64_t other_two = pair << 1 ^ pair ^ pair >> 1;
    const uint64_t four = cm_two_of_three(pair << 1, pair, pair >> 1);
    return (four & (one | two | other_two)) | (one & two & other_two);
}

/* Dilates by a square. With `flip` all ones, it erodes. */
CM_INLINE uint64_t cm_cleanup_spread(const uint64_t *rows, int r, int radius, uint64_t flip)
{
    uint64_t word = 0;
    for (int d = -radius; d <= radius; d++)
        word |= cm_cleanup_row(rows, r + d) ^ flip;
    for (int d = 0; d < radius; d++)
        word |= word << 1 | word >> 1;
    return word ^ flip;
}

CM_INLINE void cm_cleanup_store(const CmCleanupArgs *args, const CmCleanupFrame *frame, int column,
                                int y, uint32_t bits)
{
    const size_t word = (size_t)y * cm_row_words(args->width) + column;
    if (args->watched)
        bits &= args->watched[word];
    if (!frame->mask) {
        frame->bits[word] = bits;
        return;
    }
    for (int x = 32 * column; x < 32 * (column + 1); x += CM_CHUNK_BYTES, bits >>= CM_CHUNK_BYTES) {
        uint8_t *out = frame->mask + (size_t)y * args->mask_pitch + x;
        if (x + CM_CHUNK_BYTES <= args->width && (uintptr_t)out % CM_CHUNK_BYTES == 0) {
            const CmChunk chunk = {{cm_spread_bits(bits), cm_spread_bits(bits >> 4),
                                    cm_spread_bits(bits >> 8), cm_spread_bits(bits >> 12)}};
            cm_store_chunk(out, chunk);
        } else {
            for (int i = 0; i < cm_min(CM_CHUNK_BYTES, args->width - x); i++)
                out[i] = bits >> i & 1 ? 255 : 0;
        }
    }
}

/* One of the steps between loading and storing, for row `r`. All rows finish a step before any
 * begins the next. */
CM_INLINE void cm_cleanup_step(CmCleanupTile *tile, int step, int r)
{
    if (step == 0)
        tile->voted[r] = cm_cleanup_majority(tile->foreground, r);
    else if (step == 1)
        tile->sure[r] = cm_cleanup_majority(tile->voted, r);
    else if (step == 2)
        tile->kept[r] = cm_cleanup_majority(tile->changed, r) &
                        cm_cleanup_spread(tile->sure, r, CM_CLEANUP_REACH, 0);
    else
        tile->grown[r] = cm_cleanup_spread(tile->kept, r, CM_CLEANUP_CLOSING, 0);
}

CM_INLINE uint32_t cm_cleanup_result(const CmCleanupTile *tile, int r)
{
    return (uint32_t)(cm_cleanup_spread(tile->grown, r, CM_CLEANUP_CLOSING, ~(uint64_t)0) >>
                      CM_CLEANUP_MARGIN);
}
