/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The load of the GPUs' decoders and multiprocessors, if NVML is there to ask. */
#pragma once

#include "command/diagnose/verdict.h"

typedef struct Gpus Gpus;

/* Without NVML it has no GPUs. */
Gpus *gpus_new(void);
void gpus_free(Gpus *gpus);
gboolean gpus_have_nvml(const Gpus *gpus);

/* Samples all, as a pipeline may choose its GPU while it runs. */
void gpus_sample(Gpus *gpus);

/* The median over the later half of the samples, as NVML's figures lag, for the GPU that has this
 * number in CUDA. NULL if NVML has none for it. It stays the property of `gpus`. */
const GpuLoad *gpus_load_of(Gpus *gpus, int cuda_device);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gpus, gpus_free)
