/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scale_linear in plain C. Rows are worked on in pieces that fit on the stack. */
#include "core/cpu.h"
#include "scale/linear_args.h"

#include <string.h>

#if CM_AVX2_BUILT
#include <immintrin.h>
#endif

#define PIECE 2048

/* A piece of a source row after the horizontal step. */
typedef struct {
    int row;
    uint16_t value[PIECE];
} LinearRow;

CM_INLINE void linear_across(const CmLinearTap *tap, const uint8_t *bytes, uint16_t *out, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = (uint16_t)cm_linear_across(bytes[tap[x].first], bytes[tap[x].second],
                                            tap[x].first_weight, tap[x].second_weight);
}

#if CM_AVX2_BUILT
#define WINDOW 16 /* the bytes that a shuffle chooses from */

/* The first output may be a pixel's last channel, and the next ones then read earlier bytes. */
static int window_for(const CmLinearTap *tap, int row_bytes)
{
    return cm_clamp(tap->first - 3, 0, row_bytes - WINDOW);
}

/* Each half of a vector picks the bytes of 4 outputs from a window. Returns the outputs made, and
 * stops where the bytes lie further apart. */
CM_AVX2 static int linear_across_avx2(const CmLinearTap *tap, const uint8_t *bytes, int row_bytes,
                                      uint16_t *out, int count)
{
    int x = 0;
    for (; x + 8 <= count; x += 8) {
        const __m128i *twos = (const __m128i *)(tap + x);
        const __m256 even = _mm256_castsi256_ps(_mm256_loadu2_m128i(twos + 2, twos));
        const __m256 odd = _mm256_castsi256_ps(_mm256_loadu2_m128i(twos + 3, twos + 1));
        const __m256i places = _mm256_castps_si256(_mm256_shuffle_ps(even, odd, 0x88));
        const __m256i weights = _mm256_castps_si256(_mm256_shuffle_ps(even, odd, 0xdd));
        const int low = window_for(tap + x, row_bytes), high = window_for(tap + x + 4, row_bytes);
        const __m256i offsets = _mm256_sub_epi16(
            places, _mm256_set_m128i(_mm_set1_epi16((int16_t)high), _mm_set1_epi16((int16_t)low)));
        if (!_mm256_testz_si256(offsets, _mm256_set1_epi16(-WINDOW)))
            break;
        /* A set top bit has the shuffle write zero, which widens the bytes. */
        const __m256i samples = _mm256_shuffle_epi8(
            _mm256_loadu2_m128i((const __m128i *)(bytes + high), (const __m128i *)(bytes + low)),
            _mm256_or_si256(offsets, _mm256_set1_epi16(INT16_MIN)));
        const __m256i sums = _mm256_srli_epi32(_mm256_madd_epi16(samples, weights), 4);
        _mm_storeu_si128((__m128i *)(out + x), _mm_packus_epi32(_mm256_castsi256_si128(sums),
                                                                _mm256_extracti128_si256(sums, 1)));
    }
    return x;
}
#endif

/* Neighbouring rows differ in their lowest bit, so two slots hold any pair. */
static const uint16_t *linear_row(LinearRow cache[2], const CmLinearTap *tap, const uint8_t *src,
                                  const CmLinearPlane *plane, int row, int count)
{
    LinearRow *slot = &cache[row & 1];
    if (slot->row != row) {
        const uint8_t *bytes = src + (size_t)row * plane->src_pitch;
        int done = 0;
#if CM_AVX2_BUILT
        if (plane->src_row_bytes >= WINDOW && cm_cpu_has_avx2())
            done = linear_across_avx2(tap, bytes, plane->src_row_bytes, slot->value, count);
#endif
        linear_across(tap + done, bytes, slot->value + done, count - done);
        slot->row = row;
    }
    return slot->value;
}

CM_VECTORISED static void linear_down(const uint16_t *upper, const uint16_t *lower, CmLinearTap tap,
                                      uint8_t *restrict out, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = cm_linear_down(upper[x], lower[x], tap.first_weight, tap.second_weight);
}

static void scale_rows(const CmLinearArgs *args, const CmLinearPlane *plane, const uint8_t *src,
                       uint8_t *dst, int top, int bottom)
{
    const CmLinearTap *rows = (const CmLinearTap *)(args->tables + plane->rows);
    LinearRow cache[2];
    for (int left = 0; left < plane->row_bytes; left += PIECE) {
        const CmLinearTap *columns = (const CmLinearTap *)(args->tables + plane->columns) + left;
        const int count = cm_min(PIECE, plane->row_bytes - left);
        cache[0].row = cache[1].row = -1;
        for (int y = top; y < bottom; y++)
            linear_down(linear_row(cache, columns, src, plane, rows[y].first, count),
                        linear_row(cache, columns, src, plane, rows[y].second, count), rows[y],
                        dst + (size_t)y * plane->dst_pitch + left, count);
    }
}

void cm_linear_twin(const void *untyped, int part, int parts)
{
    const CmLinearArgs *args = untyped;
    for (const CmScaleFrame *frame = args->frame; frame < args->frame + args->n_frames; frame++) {
        for (int p = 0; p < args->n_planes; p++) {
            const CmLinearPlane *plane = &args->plane[p];
            const int top = cm_part_start(plane->height, part, parts);
            const int bottom = cm_part_start(plane->height, part + 1, parts);
            if (!plane->neutral)
                scale_rows(args, plane, frame->src[p], frame->dst[p], top, bottom);
            else
                for (int y = top; y < bottom; y++)
                    memset(frame->dst[p] + (size_t)y * plane->dst_pitch, 128, plane->row_bytes);
        }
    }
}
