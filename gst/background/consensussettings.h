/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties of every element that keeps a consensus model. */
#pragma once

#include "common/settings.h"
#include "consensus/consensus.h"

/* The fields of a CmConsensusSettings that the detector has too. */
extern const GstCmSetting gst_cm_consensus_settings[];
