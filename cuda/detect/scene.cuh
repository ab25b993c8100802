/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One block takes the probes through all frames in registers. Its barriers count the facts, and
 * every thread draws the same conclusion from them. */
#pragma once

#include "detect/scene_args.h"

extern "C" __global__ void __launch_bounds__(CM_SCENE_THREADS)
    judge_scene(const __grid_constant__ CmSceneArgs args)
{
    constexpr int each = CM_SCENE_PROBES / CM_SCENE_THREADS;
    const int thread = (int)threadIdx.x;
    CmSceneState state = cm_scene_load(&args);
    CmProbeWork work[each];
#pragma unroll
    for (int i = 0; i < each; i++)
        work[i] = cm_probe_load(&args, i * CM_SCENE_THREADS + thread);

#pragma unroll 1
    for (int f = 0; f < args.n_frames; f++) {
#pragma unroll
        for (int i = 0; i < each; i++)
            cm_probe_read(&args, f, &work[i]);
        int count[CM_PROBE_FACTS] = {};
#pragma unroll
        for (int i = 0; i < each; i++) {
            const int facts = cm_probe_facts(&state, &work[i]);
#pragma unroll
            for (int fact = 0; fact < CM_PROBE_FACTS; fact++)
                count[fact] += __syncthreads_count(facts >> fact & 1);
        }
        const CmSceneDecision decision = cm_scene_decide(&args, &state, count);
#pragma unroll
        for (int i = 0; i < each; i++)
            cm_probe_learn(&decision, &work[i]);
        if (thread == 0)
            cm_scene_publish(&args, f, &decision);
    }

#pragma unroll
    for (int i = 0; i < each; i++)
        args.scene->probe[i * CM_SCENE_THREADS + thread] = work[i].probe;
    if (thread == 0)
        args.scene->state = state;
}
