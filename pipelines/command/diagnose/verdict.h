/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From measurements to a verdict. Nothing here touches a pipeline. */
#pragma once

#include <glib.h>

/* One GPU, with the shares of the time in which its parts were busy with anyone's work. */
typedef struct {
    int cuda_device;
    unsigned nvml_index; /* its number in nvidia-smi */
    double decoder, sm;
} GpuLoad;

/* One of the plugin's elements. Waits and work are shares of the wall time. */
typedef struct {
    char *name;
    double fps;
    double input_wait, downstream_wait;
    double kernels, staging, transfers;
    unsigned depth;
    gboolean on_cpu;
    char *followed_by; /* other plugins' elements up to the next stage, as "a ! b", or NULL */
} Stage;

/* One way from a source to a sink. */
typedef struct {
    char *source;
    char *decoder; /* or NULL */
    Stage *stages;
    unsigned n_stages;
    gboolean hardware_decoder, live, synchronized;
    double promised_fps; /* by the caps, or 0 */
    gboolean uses_gpu;
    const GpuLoad *load; /* of that GPU, or NULL if it is not known */
} Chain;

typedef struct {
    const char *limit;
    char *reason, *advice;
} Verdict;

Verdict judge(const Chain *chain);
void verdict_clear(Verdict *verdict);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)
