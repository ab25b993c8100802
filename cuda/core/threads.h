/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One set of threads for the whole process, so that many streams do not crowd the cores. */
#pragma once

#include "core/kernels.h"

/* The threads live from the first retain to the last release. */
void cm_threads_retain(void);
void cm_threads_release(void);

/* Cuts a job into at most `max_parts` parts and returns when all are done. The caller works too.
 * Any number of threads may call this at once, between a retain and its release. */
void cm_threads_run(CmTwin *function, const void *args, int max_parts);
