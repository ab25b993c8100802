/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The twin of pipelines/examples/count_moving.cu, so that the example runs here. */
#include "support/standin/internal.h"

#include <stdlib.h>

typedef struct {
    const unsigned char *mask;
    int pitch, width, rows;
    unsigned long long *total;
} Args;

static void count_moving(const void *data, int part, int parts)
{
    const Args *args = data;
    for (size_t y = 0; y < (size_t)args->rows; y++)
        for (int x = 0; x < args->width; x++)
            *args->total += args->mask[y * args->pitch + x] == 255;
}

const CmKernel standin_example = {"count_moving", count_moving, sizeof(Args)};

void *standin_example_args(void **parameters, unsigned blocks)
{
    Args *args = malloc(sizeof *args);
    *args = (Args){*(unsigned char **)parameters[0], *(int *)parameters[1], *(int *)parameters[2],
                   (int)blocks, *(unsigned long long **)parameters[3]};
    return args;
}
