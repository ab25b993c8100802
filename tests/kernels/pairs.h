/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the checks of check-kernels share: two devices, and frames that exist on both. */
#pragma once

#include "kernels/fixture.h"

#define MAX_FRAMES 20

extern Gpu gpu;
extern CmDevice *cpu;

typedef enum {
    ALIGNED,
    UNALIGNED,
} Placement;

/* The same frame in host and in device memory. */
typedef struct {
    CmImage host, device;
    CmBlock block[CM_MAX_PLANES];
    size_t lead;
    int n_planes;
} Pair;

/* Frames for one call. */
typedef struct {
    int count;
    Pair pair[MAX_FRAMES];
    CmImage host[MAX_FRAMES], device[MAX_FRAMES];
} Frames;

void fill_random(uint8_t *bytes, size_t count);

/* The frames start as the same random bytes on both sides, padding included. */
void frames_init(Frames *frames, const CmLayout *layout, Placement placement, int count);
void frames_free(Frames *frames);

void pair_upload(Pair *pair);

/* Fails the test if any byte differs. */
void pair_compare(const Pair *pair, const char *what);
