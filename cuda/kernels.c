/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/kernels.h"

#include "consensus/consensus_args.h"
#include "consensus/render_args.h"
#include "detect/draw_args.h"
#include "detect/regions_args.h"
#include "detect/scene_args.h"
#include "detect/tracks_args.h"
#include "mask/cleanup_args.h"
#include "mog2/mog2_args.h"
#include "mog2/picture_args.h"
#include "resize/resize_args.h"
#include "scale/filter_args.h"
#include "scale/linear_args.h"
#include "scale/matrix_args.h"
#include "scale/rgb_args.h"
#include "tensor/pack_args.h"

#define DESCRIBE(name, twin, args) {#name, twin, sizeof(args)},
const CmKernel cm_kernels[CM_N_KERNELS] = {CM_KERNELS(DESCRIBE)};
