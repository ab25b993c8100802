/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mask/cleanup_args.h"

static void clean_tile(const CmCleanupArgs *args, const CmCleanupFrame *frame, int column, int top)
{
    CmCleanupTile tile;
    uint64_t any = 0;
    for (int r = 0; r < CM_CLEANUP_ROWS; r++) {
        cm_cleanup_load(args, frame, column, top - CM_CLEANUP_MARGIN + r, &tile.foreground[r],
                        &tile.changed[r]);
        any |= tile.foreground[r];
    }
    for (int step = 0; any && step < CM_CLEANUP_STEPS; step++)
        for (int r = 0; r < CM_CLEANUP_ROWS; r++)
            cm_cleanup_step(&tile, step, r);
    for (int r = 0; r < cm_min(CM_CLEANUP_OUTPUT_ROWS, args->height - top); r++)
        cm_cleanup_store(args, frame, column, top + r,
                         any ? cm_cleanup_result(&tile, CM_CLEANUP_MARGIN + r) : 0);
}

void cm_cleanup_twin(const void *untyped, int part, int parts)
{
    const CmCleanupArgs *args = untyped;
    const int columns = cm_row_words(args->width);
    const int tiles = columns * cm_div_up(args->height, CM_CLEANUP_OUTPUT_ROWS);
    const int end = cm_part_start(tiles, part + 1, parts);
    for (int f = 0; f < args->n_frames; f++)
        for (int tile = cm_part_start(tiles, part, parts); tile < end; tile++)
            clean_tile(args, &args->frame[f], tile % columns,
                       tile / columns * CM_CLEANUP_OUTPUT_ROWS);
}
