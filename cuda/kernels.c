/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels.h"

#include "cleanup.h"
#include "draw.h"
#include "filter_args.h"
#include "linear_args.h"
#include "mog2_args.h"
#include "mog2_picture.h"
#include "pack_args.h"
#include "regions.h"
#include "rgb_args.h"
#include "scene.h"

#define DESCRIBE(name, twin, args) {#name, twin, sizeof(args)},
const CmKernel cm_kernels[CM_N_KERNELS] = {CM_KERNELS(DESCRIBE)};
