/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Samples the elements of a running pipeline, and sums the samples up as chains. */
#pragma once

#include "command/diagnose/gpus.h"

#include <gst/gst.h>

typedef struct Survey Survey;

/* Call it before the pipeline starts. The pipeline has to outlive the survey. */
Survey *survey_new(GstElement *pipeline);
void survey_free(Survey *survey);

/* Also looks for new elements, as bins such as decodebin add them while they run. */
void survey_sample(Survey *survey);

/* An array of Chain, whose loads belong to `gpus`. Call it before the pipeline stops and forgets
 * its caps and links. */
GArray *survey_chains(const Survey *survey, Gpus *gpus);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)
