/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/consensussettings.h"

const GstCmSetting gst_cm_consensus_settings[] = {
    {"absorb-time", "Absorbing time", GST_CM_DOUBLE, offsetof(CmConsensusSettings, absorb_time),
     .max = CM_CONSENSUS_LONGEST_ABSORB,
     .blurb =
         "Seconds after which the consensus model takes a thing that stands still for background"},
    {0},
};
