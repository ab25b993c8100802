/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All kernels as one module, so that a context loads one image. */
#include "detect/draw.cuh"
#include "detect/regions.cuh"
#include "detect/scene.cuh"
#include "mask/cleanup.cuh"
#include "mog2/mog2.cuh"
#include "mog2/picture.cuh"
#include "scale/filter.cuh"
#include "scale/gather.cuh"
#include "scale/linear.cuh"
#include "scale/rgb.cuh"
#include "tensor/pack.cuh"
