/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the mocks of NVML and of the CUDA driver share. Each describes the same two GPUs. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define MOCK_ERROR 999

/* Whether the variable MOCK_FAILING names the function. */
static inline int is_failing(const char *function)
{
    const char *names = getenv("MOCK_FAILING");
    return names && strstr(names, function);
}
