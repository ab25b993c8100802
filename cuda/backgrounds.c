/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/background.h"
#include "consensus/consensus.h"
#include "mog2/mog2.h"

const CmBackgroundKind *const cm_background_kinds[] = {&cm_mog2_kind, &cm_consensus_kind, NULL};
