/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The numbers of a model file, which are little-endian. Each function moves `at` past its own. */
#pragma once

#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define CM_WORD sizeof(uint32_t)

/* Processors and GPUs make different NaNs. The file has one. */
#define CM_QUIET_NAN 0x7fc00000u

static inline uint32_t cm_take_word(const uint8_t **at)
{
    uint32_t word = 0;
    memcpy(&word, *at, CM_WORD);
    *at += CM_WORD;
    return le32toh(word);
}

static inline uint64_t cm_take_long(const uint8_t **at)
{
    const uint64_t low = cm_take_word(at);
    return low | (uint64_t)cm_take_word(at) << 32;
}

static inline float cm_take_float(const uint8_t **at)
{
    const uint32_t word = cm_take_word(at);
    float value = 0;
    memcpy(&value, &word, CM_WORD);
    return value;
}

static inline void cm_put_word(uint8_t **at, uint32_t word)
{
    word = htole32(word);
    memcpy(*at, &word, CM_WORD);
    *at += CM_WORD;
}

static inline void cm_put_long(uint8_t **at, uint64_t value)
{
    cm_put_word(at, (uint32_t)value);
    cm_put_word(at, (uint32_t)(value >> 32));
}

static inline void cm_put_float(uint8_t **at, float value)
{
    uint32_t word = CM_QUIET_NAN;
    if (!isnan(value))
        memcpy(&word, &value, CM_WORD);
    cm_put_word(at, word);
}
