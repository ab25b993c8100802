/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "core/common.h"

/* The CRC-32 of zlib and PNG. */
uint32_t cm_crc32(const uint8_t *data, size_t size);
