/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A GPU device and frames on it, for programs that call the kernels without GStreamer. Any failure
 * ends the program. */
#pragma once

#include "core/device.h"
#include "core/driver.h"
#include "core/image.h"

#include <glib.h>

typedef struct {
    CmDevice *device;
    CUstream stream;
    char name[128];
} Gpu;

/* Where the calls of these programs leave their errors. */
extern CmError fixture_error;

#define MUST(succeeded)                                                                            \
    do {                                                                                           \
        if (!(succeeded))                                                                          \
            g_error("%s", fixture_error.text);                                                     \
    } while (0)
#define MUST_CU(...) MUST(CM_CU(&fixture_error, __VA_ARGS__))

/* Makes the first GPU's context current. Returns false if there is none. */
bool gpu_open(Gpu *gpu);
void gpu_close(Gpu *gpu);

/* Waits for the stream. */
void gpu_read(Gpu *gpu, void *host, const void *memory, size_t bytes);

/* BT.601 in limited range, where that matters. "GRAY8 in NV12" is a format too. */
CmLayout layout_of(const char *format, int width, int height);
