/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What an element asks of the buffers that upstream gives it. */
#pragma once

#include "backend/backend.h"
#include "base/sizing.h"

/* Answers an allocation query for an element that holds up to `depth` inputs. If those may then
 * leave through a pad, `onward` is that pad, and the answer also serves its peer. */
gboolean gst_cm_answer_allocation(GstQuery *query, GstCmBackend *backend, const GstCmRules *rules,
                                  guint depth, GstPad *onward);
