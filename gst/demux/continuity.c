/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "demux/continuity.h"

#define SYNC 0x47
#define STARTS_UNIT 0x40
#define HAS_PAYLOAD 0x10
#define COUNTER 0x0f

void gst_cm_continuity_mend(GstCmContinuity *continuity, guint8 *data, gsize size)
{
    const gsize step = continuity->packet_size, header = step == 192 ? 4 : 0;
    for (guint8 *packet = data + header; packet + step - header <= data + size; packet += step) {
        if (packet[0] != SYNC)
            return;
        GstCmCounter *pid = &continuity->pid[(packet[1] << 8 | packet[2]) % GST_CM_TS_PIDS];
        if (pid->seen && packet[1] & STARTS_UNIT && packet[3] & HAS_PAYLOAD)
            pid->shift = (pid->last + 1 - packet[3]) & COUNTER;
        pid->last = (packet[3] + pid->shift) & COUNTER;
        pid->seen = TRUE;
        packet[3] = (packet[3] & ~COUNTER) | pid->last;
    }
}
