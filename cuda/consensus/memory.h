/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the model's planes lie. */
#pragma once

#include "consensus/consensus_args.h"

/* Each lays its parts out from `base`, which may be NULL, and returns their bytes. */
size_t cm_lay_out_cells(int width, int height, uint8_t *base, CmCells *cells);
size_t cm_lay_out_scratch(const CmCells *cells, uint8_t *base, CmScratch *scratch);
