/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How long an element is willing to wait for its turn on a shared device. */
typedef enum {
    GST_CM_WAIT_NEVER,
    GST_CM_WAIT_FOR_ROOM,
    GST_CM_WAIT_FOR_GAP, /* longer, as its launches would grow meanwhile */
} GstCmWait;
