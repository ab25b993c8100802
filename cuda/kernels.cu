/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All kernels as one module, so that a context loads one image. */
#include "cleanup.cuh"
#include "draw.cuh"
#include "filter.cuh"
#include "gather.cuh"
#include "linear.cuh"
#include "mog2.cuh"
#include "pack.cuh"
#include "regions.cuh"
#include "rgb.cuh"
#include "scene.cuh"
