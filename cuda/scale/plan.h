/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turning a scaling job into a kernel's argument, tables and grid. */
#pragma once

#include "scale/scale.h"
#include "scale/taps.h"

/* The sizes of `in` and `out` are those of the crop and the target. */
typedef struct {
    CmLayout in, out;
    CmFilter filter;
    int crop_x, crop_y;
    int multiprocessors;
} CmScaleJob;

/* A host copy of the tables, which grows as they are added. */
typedef struct {
    uint8_t *data;
    size_t used, capacity;
} CmTables;

/* Returns zeroed room that is valid until the next call, or NULL. */
void *cm_tables_add(CmTables *tables, size_t bytes, uint32_t *offset, CmError *error);

/* How input component `from` maps onto the grid of output component `to`. */
CmAxis cm_job_axis(const CmScaleJob *job, const CmComponent *from, const CmComponent *to,
                   bool horizontal);

/* Whether the job is one for scale_rgb, or else for scale_linear. */
bool cm_rgb_suits(const CmScaleJob *job);
bool cm_linear_suits(const CmScaleJob *job);

bool cm_rgb_plan(const CmScaleJob *job, CmTables *tables, CmRgbArgs *args, CmLaunch *launch,
                 CmError *error);
bool cm_linear_plan(const CmScaleJob *job, CmTables *tables, CmLinearArgs *args, CmLaunch *launch,
                    CmError *error);
bool cm_filter_plan(const CmScaleJob *job, CmTables *tables, CmFilterArgs *args, CmLaunch *launch,
                    CmError *error);

/* Fills all of `out` but `hole` with a colour. */
void cm_border_plan(const CmLayout *out, const CmRect *hole, uint32_t color, CmFilterArgs *args,
                    CmLaunch *launch);
