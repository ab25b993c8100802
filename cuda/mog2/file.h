/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MOG2's model files, which are those of version 1. */
#pragma once

#include "background/file.h"

extern const CmModelFormat cm_mog2_file;
