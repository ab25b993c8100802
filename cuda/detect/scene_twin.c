/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/scene_args.h"

void cm_scene_twin(const void *untyped, int part, int parts)
{
    const CmSceneArgs *args = untyped;
    if (part != 0)
        return;
    CmSceneState state = cm_scene_load(args);
    CmProbeWork work[CM_SCENE_PROBES];
    for (int i = 0; i < CM_SCENE_PROBES; i++)
        work[i] = cm_probe_load(args, i);

    for (int f = 0; f < args->n_frames; f++) {
        int count[CM_PROBE_FACTS] = {0};
        for (int i = 0; i < CM_SCENE_PROBES; i++) {
            cm_probe_read(args, f, &work[i]);
            const int facts = cm_probe_facts(&state, &work[i]);
            for (int fact = 0; fact < CM_PROBE_FACTS; fact++)
                count[fact] += facts >> fact & 1;
        }
        const CmSceneDecision decision = cm_scene_decide(args, &state, count);
        for (int i = 0; i < CM_SCENE_PROBES; i++)
            cm_probe_learn(&decision, &work[i]);
        cm_scene_publish(args, f, &decision);
    }

    for (int i = 0; i < CM_SCENE_PROBES; i++)
        args->scene->probe[i] = work[i].probe;
    args->scene->state = state;
}
