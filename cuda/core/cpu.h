/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Choosing between a twin's portable loops and those written for AVX2. Both give the same bytes. */
#pragma once

#include <stdbool.h>

#ifdef __x86_64__
#define CM_AVX2_BUILT 1
#define CM_AVX2 __attribute__((target("avx2")))
#else
#define CM_AVX2_BUILT 0
#endif

bool cm_cpu_has_avx2(void);

/* For tests: has cm_cpu_has_avx2() say no, while no twin runs. */
void cm_cpu_hide_avx2(bool hidden);
