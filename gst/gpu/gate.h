/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Limits how many long launches all elements of a context have on the GPU.
 *
 * Without it a full GPU holds up the decoders' own small kernels. Frames then arrive one by one,
 * each costs a whole launch, and the GPU stays full. With it frames wait on the host instead, where
 * they join the next launch, which makes them cheaper. All calls need the context to be current. */
#pragma once

#include "gpu/current.h"
#include "gpu/wait.h"

typedef struct GstCmGate GstCmGate;

GstCmGate *gst_cm_gate_ref(GstCudaContext *context);
void gst_cm_gate_unref(GstCmGate *gate);

/* Callers enter one at a time, in the order they came, and only when the GPU has room. While others
 * stand in line, one that can wait for a gap keeps its distance from the launch before it. With
 * GST_CM_WAIT_NEVER, a caller that would have to wait does not enter. After a failure it has not.
 */
bool gst_cm_gate_enter(GstCmGate *gate, GstCmWait wait, bool *entered, CmError *error);

/* Counts what was queued on `stream` since entering as one launch, and lets the next caller in. */
bool gst_cm_gate_leave(GstCmGate *gate, CUstream stream, CmError *error);

/* The count of the users that take turns, which they keep themselves. */
void gst_cm_gate_add_takers(GstCmGate *gate, int count);
int gst_cm_gate_takers(const GstCmGate *gate);
