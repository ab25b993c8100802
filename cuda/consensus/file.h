/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "background/file.h"

extern const CmModelFormat cm_consensus_file;
