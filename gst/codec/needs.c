/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/needs.h"

/* Looks no further back than `floor`, which it returns if there is no entry after it. */
static guint find_entry_after(const GstCmIndex *index, guint packet, guint floor)
{
    /* A picture that is shown before a key frame can refer to pictures before that. */
    const GstCmPacket *packets = index->packets;
    for (guint at = packet; at > floor; at--)
        if (packets[at].key && packets[at].rank <= packets[packet].rank &&
            index->is_entry(index->data, at))
            return at;
    return floor;
}

guint gst_cm_find_entry(const GstCmIndex *index, guint packet)
{
    return find_entry_after(index, packet, index->first);
}

GstCmRun gst_cm_plan_run(const GstCmIndex *index, const guint *wanted, guint count)
{
    const GstCmPacket *packets = index->packets;
    GstCmRun run = {gst_cm_find_entry(index, wanted[0]), wanted[0], 1};
    for (; run.frames < count; run.frames++) {
        const guint next = wanted[run.frames];
        if (packets[next].rank < packets[wanted[run.frames - 1]].rank || next < run.first ||
            find_entry_after(index, next, run.last + 1) > run.last + 1)
            break;
        run.last = MAX(run.last, next);
    }
    while (run.last + 1 < index->count && packets[run.last + 1].continues)
        run.last++;
    return run;
}

bool gst_cm_run_wants(const GstCmIndex *index, const GstCmRun *run, const guint *wanted,
                      guint packet)
{
    const guint32 rank = index->packets[packet].rank;
    guint low = 0;
    for (guint high = run->frames; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (index->packets[wanted[middle]].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low < run->frames && index->packets[wanted[low]].rank == rank;
}
