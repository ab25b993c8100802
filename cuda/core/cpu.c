/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/cpu.h"

static bool avx2_hidden;

bool cm_cpu_has_avx2(void)
{
#if CM_AVX2_BUILT
    return !avx2_hidden && __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

void cm_cpu_hide_avx2(bool hidden)
{
    avx2_hidden = hidden;
}
