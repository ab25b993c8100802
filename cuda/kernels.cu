/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All kernels as one module, so that a context loads one image. */
#include "mog2.cuh"
#include "scale_filter.cuh"
#include "scale_linear.cuh"
