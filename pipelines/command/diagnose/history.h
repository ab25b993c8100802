/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stats of one of the plugin's elements, at the times when it had finished more frames. */
#pragma once

#include "command/diagnose/verdict.h"

#include <gst/gst.h>

typedef struct History History;

/* Has the element time its work from now on. NULL for one that does not time its waits. The element
 * has to outlive its history. */
History *history_new(GstElement *element);
void history_free(History *history);

void history_sample(History *history);

/* Fills in all but the texts. FALSE if the element ran too briefly to tell anything. */
gboolean history_sum_up(const History *history, Stage *stage);
