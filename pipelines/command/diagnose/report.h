/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Measurements and verdicts as text. */
#pragma once

#include "command/diagnose/verdict.h"

/* Lines of UTF-8: a table of the stages, the load of the chains' GPUs, and a verdict for each
 * limit. Chains without a stage are left out, unless all are. */
char *describe_chains(const Chain *chains, unsigned count, gboolean have_nvml);
