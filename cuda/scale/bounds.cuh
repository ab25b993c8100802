/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* For the launch bounds of blocks of 128 threads, of which Turing holds no more than 8. */
#if __CUDA_ARCH__ == 750
#define CM_BLOCKS_THAT_FIT(wanted) 8
#else
#define CM_BLOCKS_THAT_FIT(wanted) (wanted)
#endif

/* For a kernel that takes more registers from some architecture on, and would spill them. */
#ifdef __CUDA_ARCH__
#define CM_BLOCKS_FROM(arch, fewer, usual) (__CUDA_ARCH__ >= (arch) ? (fewer) : (usual))
#else
#define CM_BLOCKS_FROM(arch, fewer, usual) (usual)
#endif
