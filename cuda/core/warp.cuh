/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For blocks in which each row of threads is a warp. All its lanes have to call these. */
#pragma once

#include "core/common.h"

/* The shuffle tells the compiler that the lanes agree. */
CM_INLINE int own_warp()
{
    return __shfl_sync(~0u, (int)threadIdx.y, 0);
}

CM_INLINE bool in_any_lane(bool condition)
{
    return __any_sync(~0u, condition);
}
