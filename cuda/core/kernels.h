/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The list of kernels. Each takes one argument, a struct, and has a twin in plain C that takes the
 * same struct and writes the same bytes. */
#pragma once

/* Does share `part` of `parts` of a launch. Shares are independent of one another. */
typedef void CmTwin(const void *args, int part, int parts);

/* A plan counts on this order, and on that of the types. */
#define CM_RESIZE_KERNELS(X, type)                                                                 \
    X(resize_gather2_##type, cm_resize_twin, CmResizeArgs)                                         \
    X(resize_gather3_##type, cm_resize_twin, CmResizeArgs)                                         \
    X(resize_gather4_##type, cm_resize_twin, CmResizeArgs)                                         \
    X(resize_filter_##type, cm_resize_twin, CmResizeArgs)

/* X(name of the __global__ function, its twin, its argument) */
#define CM_KERNELS(X)                                                                              \
    X(scale_linear, cm_linear_twin, CmLinearArgs)                                                  \
    X(scale_linear_sparse, cm_linear_twin, CmLinearArgs)                                           \
    X(scale_rgb24_nearest, cm_rgb_twin, CmRgbArgs)                                                 \
    X(scale_rgb24_bilinear, cm_rgb_twin, CmRgbArgs)                                                \
    X(scale_rgb32_nearest, cm_rgb_twin, CmRgbArgs)                                                 \
    X(scale_rgb32_bilinear, cm_rgb_twin, CmRgbArgs)                                                \
    X(scale_rgb64_nearest, cm_rgb_twin, CmRgbArgs)                                                 \
    X(scale_rgb64_bilinear, cm_rgb_twin, CmRgbArgs)                                                \
    X(scale_rgb64_paired, cm_rgb_twin, CmRgbArgs)                                                  \
    X(scale_gather2, cm_filter_twin, CmFilterArgs)                                                 \
    X(scale_gather2_deep, cm_filter_twin, CmFilterArgs)                                            \
    X(scale_gather4, cm_filter_twin, CmFilterArgs)                                                 \
    X(scale_gather4_deep, cm_filter_twin, CmFilterArgs)                                            \
    X(scale_rgba64_long, cm_filter_twin, CmFilterArgs)                                             \
    X(scale_rgba64_sparse, cm_filter_twin, CmFilterArgs)                                           \
    X(scale_filter, cm_filter_twin, CmFilterArgs)                                                  \
    X(scale_filter_deep, cm_filter_twin, CmFilterArgs)                                             \
    X(scale_matrix, cm_filter_twin, CmMatrixArgs)                                                  \
    X(scale_matrix_deep, cm_filter_twin, CmMatrixArgs)                                             \
    X(mog2_gray, cm_mog2_twin, CmMog2Args)                                                         \
    X(mog2_rgb, cm_mog2_twin, CmMog2Args)                                                          \
    X(mog2_rgb_gray, cm_mog2_twin, CmMog2Args)                                                     \
    X(mog2_yuv, cm_mog2_twin, CmMog2Args)                                                          \
    X(mog2_deep_gray, cm_mog2_twin, CmMog2Args)                                                    \
    X(mog2_deep_color, cm_mog2_twin, CmMog2Args)                                                   \
    X(mog2_any_gray, cm_mog2_twin, CmMog2Args)                                                     \
    X(mog2_any_color, cm_mog2_twin, CmMog2Args)                                                    \
    X(mog2_steered_gray, cm_mog2_twin, CmMog2Args)                                                 \
    X(mog2_steered_rgb, cm_mog2_twin, CmMog2Args)                                                  \
    X(mog2_steered_yuv, cm_mog2_twin, CmMog2Args)                                                  \
    X(mog2_steered_any_gray, cm_mog2_twin, CmMog2Args)                                             \
    X(mog2_steered_any_color, cm_mog2_twin, CmMog2Args)                                            \
    X(mog2_picture, cm_mog2_picture_twin, CmMog2PictureArgs)                                       \
    X(consensus, cm_consensus_twin, CmConsensusArgs)                                               \
    X(consensus_render, cm_render_twin, CmRenderArgs)                                              \
    X(clean_mask, cm_cleanup_twin, CmCleanupArgs)                                                  \
    X(judge_scene, cm_scene_twin, CmSceneArgs)                                                     \
    X(find_regions, cm_regions_twin, CmRegionsArgs)                                                \
    X(follow_tracks, cm_tracks_twin, CmTracksArgs)                                                 \
    X(pack_tensor, cm_pack_twin, CmPackArgs)                                                       \
    X(pack_tensor_deep, cm_pack_twin, CmPackArgs)                                                  \
    CM_RESIZE_KERNELS(X, u8)                                                                       \
    CM_RESIZE_KERNELS(X, u16)                                                                      \
    CM_RESIZE_KERNELS(X, f16)                                                                      \
    CM_RESIZE_KERNELS(X, f32)                                                                      \
    X(draw_overlay, cm_draw_twin, CmDrawArgs)

#define CM_KERNEL_ID(name, twin, args) CM_KERNEL_##name,
typedef enum {
    CM_KERNELS(CM_KERNEL_ID) CM_N_KERNELS
} CmKernelId;
#undef CM_KERNEL_ID

typedef struct {
    const char *name;
    CmTwin *twin;
    unsigned args_size;
} CmKernel;

extern const CmKernel cm_kernels[CM_N_KERNELS];
