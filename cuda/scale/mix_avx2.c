/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The filter's matrix for 8-bit outputs, which packing clamps at no cost. */
#include "scale/filter_avx2.h"

#if CM_AVX2_BUILT

#include <immintrin.h>

#define VECTOR_BYTES 32

/* `terms` is a constant. The last vector overlaps the one before. */
CM_AVX2 CM_INLINE void mix_terms(const CmTileMix *mix, int terms, int row, int left, uint8_t *out,
                                 int count)
{
    const __m256 constant = _mm256_set1_ps(mix->constant);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    __m256 weight[4];
    const float *input[4];
    for (int i = 0; i < terms; i++) {
        weight[i] = _mm256_set1_ps(mix->weight[i]);
        input[i] = &mix->input[i]->at[row][left];
    }
    for (int next = 0; next < count; next += VECTOR_BYTES) {
        const size_t x = cm_min(next, count - VECTOR_BYTES);
        __m256i samples[4];
        for (size_t v = 0; v < 4; v++) {
            __m256 level = constant;
            for (int i = 0; i < terms; i++)
                level = _mm256_add_ps(
                    level, _mm256_mul_ps(weight[i], _mm256_loadu_ps(input[i] + x + 8 * v)));
            samples[v] = _mm256_cvttps_epi32(level);
        }
        const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(samples[0], samples[1]),
                                                  _mm256_packs_epi32(samples[2], samples[3]));
        _mm256_storeu_si256((__m256i *)(out + x), _mm256_permutevar8x32_epi32(bytes, order));
    }
}

CM_AVX2 bool cm_filter_mix_avx2(const CmTileMix *mix, int row, int left, uint8_t *out, int count)
{
    if (count < VECTOR_BYTES)
        return false;
    if (mix->n_terms == 0)
        mix_terms(mix, 0, row, left, out, count);
    else if (mix->n_terms == 1)
        mix_terms(mix, 1, row, left, out, count);
    else if (mix->n_terms == 2)
        mix_terms(mix, 2, row, left, out, count);
    else if (mix->n_terms == 3)
        mix_terms(mix, 3, row, left, out, count);
    else
        mix_terms(mix, 4, row, left, out, count);
    return true;
}

#endif
