/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/crc32.h"

#include <pthread.h>

#define POLYNOMIAL 0xedb88320u
#define STRIDE 8

/* [n][byte] is the remainder of `byte` with n zero bytes after it, so that the bytes of one stride
 * are looked up independently. */
static uint32_t table[STRIDE][256];

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int n = 0; n < STRIDE; n++) {
            for (int bit = 0; bit < 8; bit++)
                remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
            table[n][byte] = remainder;
        }
    }
}

uint32_t cm_crc32(const uint8_t *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);

    uint32_t crc = UINT32_MAX;
    for (; size >= STRIDE; data += STRIDE, size -= STRIDE) {
        uint32_t next = 0;
        for (int i = 0; i < STRIDE; i++)
            next ^= table[STRIDE - 1 - i][(uint8_t)(data[i] ^ (uint64_t)crc >> 8 * i)];
        crc = next;
    }
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ table[0][(uint8_t)(data[i] ^ crc)];
    return ~crc;
}
