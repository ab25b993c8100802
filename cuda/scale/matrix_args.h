/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The argument of the kernels that shrink on the tensor cores. They give the bytes of scale_filter,
 * from the same weights laid out as matrices, and share its twin. */
#pragma once

#include "scale/filter_args.h"

/* A block makes tiles of up to 8 rows, one below the other. Each of its warps reads 128 bytes of
 * the rows of one source, in rounds of 32 rows. */
#define CM_MATRIX_ROWS 8
#define CM_MATRIX_MOST_TILES 32
#define CM_MATRIX_WARPS 8
#define CM_MATRIX_BLOCKS 2 /* on a multiprocessor */
#define CM_MATRIX_WARP_BYTES 128
#define CM_MATRIX_ROUND_ROWS 32

/* Across, a warp makes a group of 8 pixels at a time, in steps of 16 source pixels. */
#define CM_MATRIX_GROUP 8
#define CM_MATRIX_STEP 16
#define CM_MATRIX_MOST_STEPS 54 /* of a tile, which shared memory has room for */

typedef struct __attribute__((aligned(8))) {
    int first, count;
} CmSpan;

/* The weights of one matrix product: 16 bytes for each lane. */
typedef struct __attribute__((aligned(16))) {
    uint32_t lane[32][4];
} CmWeightMatrix;

/* The tables of a source. Lane 4g + t has weights of the tile's row g, or of the group's pixel g.
 *
 * Down, those are for rows t, t + 4 and so on of a round. For 8-bit samples that takes one matrix:
 * the eight low bytes, and then the high ones. For 16-bit samples it takes two, with a word for
 * each weight. Across, a lane has a word for pixels 2t, 2t + 1, 2t + 8 and 2t + 9 of a step. */
typedef struct {
    int first_warp;
    uint32_t bytes;        /* a CmSpan of a source row, for each column of tiles */
    uint32_t rows;         /* a CmSpan of source rows, for each row of tiles */
    uint32_t down;         /* CmWeightMatrix, `rounds` for each row of tiles */
    int steps, first_step; /* the room for each of its groups, and where that begins in a tile's */
} CmMatrixSource;

typedef struct {
    int tile_height, tiles_in_block;
    int rounds, groups, steps; /* of a tile */
    /* For each column of tiles, and in that for each source and each of its groups: */
    uint32_t windows; /* a CmSpan of its first sample in the block's memory, and its steps */
    uint32_t across;  /* a CmWeightMatrix for each step */
    CmMatrixSource source[3];
} CmMatrixPass;

typedef struct {
    CmFilterArgs filter;
    CmMatrixPass pass[2];
} CmMatrixArgs;

/* A number within 2^23 - 2^16 of 0 as three digits from -128 to 127, and a byte of 0. */
CM_INLINE uint32_t cm_signed_digits(int number)
{
    return (uint32_t)(number + 0x808080) ^ 0x808080;
}
