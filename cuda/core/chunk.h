/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The widest load and store of a GPU thread, for code that a kernel and its twin share. */
#pragma once

#include "core/common.h"

#include <string.h>

#define CM_CHUNK_BYTES 16

typedef struct {
    uint32_t word[CM_CHUNK_BYTES / 4];
} CmChunk;

/* `at` is aligned to CM_CHUNK_BYTES. */
CM_INLINE CmChunk cm_load_chunk(const uint8_t *at)
{
#ifdef __CUDACC__
    const uint4 words = *reinterpret_cast<const uint4 *>(at);
    return {{words.x, words.y, words.z, words.w}};
#else
    CmChunk chunk;
    memcpy(&chunk, at, sizeof chunk);
    return chunk;
#endif
}

CM_INLINE void cm_store_chunk(uint8_t *at, CmChunk chunk)
{
#ifdef __CUDACC__
    *reinterpret_cast<uint4 *>(at) = {chunk.word[0], chunk.word[1], chunk.word[2], chunk.word[3]};
#else
    memcpy(at, &chunk, sizeof chunk);
#endif
}
