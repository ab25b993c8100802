/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gpu/gate.h"

#include "gpu/streams.h"

#define MAX_LAUNCHES 2

/* From one launch to the next. Back to back, they fill the GPU and slow the decoders before any
 * batch can form. In this time seven decoders make about five small frames. */
#define SPACING_MICROSECONDS 300

struct GstCmGate {
    GstCudaContext *context;
    int users; /* under the list's lock */
    _Atomic int takers;

    GMutex lock;
    bool occupied;
    GQueue line; /* of Caller */

    /* Belong to the caller inside. */
    CUevent ends[MAX_LAUNCHES]; /* of the latest launches */
    int oldest;
    gint64 latest_entry;
};

typedef struct {
    GList link;
    GCond turn;
    bool admitted;
} Caller;

G_LOCK_DEFINE_STATIC(gates);
static GSList *gates;

GstCmGate *gst_cm_gate_ref(GstCudaContext *context)
{
    G_LOCK(gates);
    GSList *item = gates;
    while (item && ((GstCmGate *)item->data)->context != context)
        item = item->next;
    GstCmGate *gate = item ? item->data : g_new0(GstCmGate, 1);
    if (gate->users++ == 0) {
        gate->context = context;
        g_mutex_init(&gate->lock);
        gates = g_slist_prepend(gates, gate);
    }
    G_UNLOCK(gates);
    return gate;
}

void gst_cm_gate_unref(GstCmGate *gate)
{
    G_LOCK(gates);
    const bool last = --gate->users == 0;
    if (last)
        gates = g_slist_remove(gates, gate);
    G_UNLOCK(gates);
    if (!last)
        return;
    for (int i = 0; i < MAX_LAUNCHES; i++)
        if (gate->ends[i])
            CM_CU_CLEANUP(EventDestroy, gate->ends[i]);
    g_mutex_clear(&gate->lock);
    g_free(gate);
}

/* A queue of conditions, because a mutex is not fair and a broadcast would wake every stream. */
static bool get_to_the_front(GstCmGate *gate, bool may_wait)
{
    g_mutex_lock(&gate->lock);
    const bool goes_on = may_wait || !gate->occupied;
    if (goes_on && gate->occupied) {
        Caller caller = {.link.data = &caller};
        g_cond_init(&caller.turn);
        g_queue_push_tail_link(&gate->line, &caller.link);
        while (!caller.admitted)
            g_cond_wait(&caller.turn, &gate->lock);
        g_cond_clear(&caller.turn);
    }
    gate->occupied = true;
    g_mutex_unlock(&gate->lock);
    return goes_on;
}

static void admit_next(GstCmGate *gate)
{
    g_mutex_lock(&gate->lock);
    const GList *next = g_queue_pop_head_link(&gate->line);
    gate->occupied = next != NULL;
    if (next) {
        Caller *caller = next->data;
        caller->admitted = true;
        g_cond_signal(&caller->turn);
    }
    g_mutex_unlock(&gate->lock);
}

static void leave_a_gap(GstCmGate *gate)
{
    g_mutex_lock(&gate->lock);
    const bool crowded = gate->line.length > 0;
    g_mutex_unlock(&gate->lock);
    const gint64 rest = gate->latest_entry + SPACING_MICROSECONDS - g_get_monotonic_time();
    if (crowded && rest > 0)
        g_usleep(rest);
}

bool gst_cm_gate_enter(GstCmGate *gate, GstCmWait wait, bool *entered, CmError *error)
{
    const bool may_wait = wait != GST_CM_WAIT_NEVER;
    *entered = false;
    if (!get_to_the_front(gate, may_wait))
        return true;
    if (wait == GST_CM_WAIT_FOR_GAP)
        leave_a_gap(gate);

    CUevent end = gate->ends[gate->oldest];
    CUresult result = CUDA_SUCCESS;
    if (end)
        result = may_wait ? cm_driver.EventSynchronize(end) : cm_driver.EventQuery(end);
    *entered = result == CUDA_SUCCESS;
    if (*entered)
        gate->latest_entry = g_get_monotonic_time();
    else
        admit_next(gate);
    return result == CUDA_ERROR_NOT_READY ||
           cm_driver_check(result, may_wait ? "cuEventSynchronize" : "cuEventQuery", 0, error);
}

bool gst_cm_gate_leave(GstCmGate *gate, CUstream stream, CmError *error)
{
    const bool recorded = gst_cm_record(&gate->ends[gate->oldest], stream, error);
    gate->oldest = (gate->oldest + 1) % MAX_LAUNCHES;
    admit_next(gate);
    return recorded;
}

void gst_cm_gate_add_takers(GstCmGate *gate, int count)
{
    gate->takers += count;
}

int gst_cm_gate_takers(const GstCmGate *gate)
{
    return gate->takers;
}
