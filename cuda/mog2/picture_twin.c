/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mog2/picture_args.h"

void cm_mog2_picture_twin(const void *untyped, int part, int parts)
{
    const CmMog2PictureArgs *args = untyped;
    const int cell_rows = cm_div_up(args->height, 2);
    const int end = cm_part_start(cell_rows, part + 1, parts);
    for (int row = cm_part_start(cell_rows, part, parts); row < end; row++)
        for (int left = 0; left < args->width; left += 2)
            cm_mog2_picture_cell(args, left, 2 * row);
}
