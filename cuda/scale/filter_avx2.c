/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All sums go by pairs of 16-bit numbers. Middle values of 8-bit samples fit those, because a
 * window's positive weights add up to less than 2. Horizontal weights are split in two. */
#include "scale/filter_avx2.h"

#if CM_AVX2_BUILT

#include <immintrin.h>
#include <string.h>

#define STEP CM_AVX2 CM_INLINE

#define LANES 8 /* of 32 bits; also the outputs of a group */
#define VECTOR_BYTES 32
#define SPAN 1024 /* the most samples of a source row that are held */
#define SLACK 32  /* behind those, for whole vectors */
#define MOST_TAPS 128
#define LOW_BITS 8 /* of a horizontal weight */
#define RESULT_SHIFT (CM_FILTER_WEIGHT_BITS + CM_FILTER_MIDDLE_BITS - CM_FILTER_RESULT_BITS)

_Static_assert(CM_TILE_ROWS == LANES, "a vector holds a column of a tile");

/* Some groups of a tile's columns, and the source pixels that they read. */
typedef struct {
    const CmFilterArgs *args;
    const CmFilterSource *source;
    CmRect tile;
    const int32_t *starts, *weights; /* from the tile's first column on */
    int left, right;                 /* in the tile */
    int from, pixels;
} Chunk;

typedef struct {
    _Alignas(VECTOR_BYTES) int16_t at[CM_TILE_ROWS][SPAN + SLACK];
} Middle;

/* The weights of two taps, as pairs of their high bits and pairs of their low bits. */
typedef struct {
    __m256i high, low;
} WeightPairs;

STEP __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

STEP __m256i add_products(__m256i sum, __m256i a, __m256i b)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
}

STEP __m256i pair_up(__m256i first, __m256i second)
{
    return _mm256_blend_epi16(first, _mm256_slli_epi32(second, 16), 0xaa);
}

STEP WeightPairs split_weights(__m256i first, __m256i second)
{
    return (WeightPairs){
        pair_up(_mm256_srai_epi32(first, LOW_BITS), _mm256_srai_epi32(second, LOW_BITS)),
        _mm256_and_si256(pair_up(first, second), _mm256_set1_epi16((1 << LOW_BITS) - 1))};
}

STEP __m256 result_of(__m256i high, __m256i low)
{
    const __m256i sum = _mm256_add_epi32(high, _mm256_srai_epi32(low, LOW_BITS));
    return _mm256_cvtepi32_ps(_mm256_srai_epi32(sum, RESULT_SHIFT - LOW_BITS));
}

STEP void transpose(__m256i v[LANES])
{
    __m256i twos[LANES], fours[LANES];
    for (int i = 0; i < LANES; i += 2) {
        twos[i] = _mm256_unpacklo_epi32(v[i], v[i + 1]);
        twos[i + 1] = _mm256_unpackhi_epi32(v[i], v[i + 1]);
    }
    for (int i = 0; i < LANES; i += 4) {
        for (int j = 0; j < 2; j++) {
            fours[i + 2 * j] = _mm256_unpacklo_epi64(twos[i + j], twos[i + j + 2]);
            fours[i + 2 * j + 1] = _mm256_unpackhi_epi64(twos[i + j], twos[i + j + 2]);
        }
    }
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
        v[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
    }
}

/* Unpacking works within each half of a vector, so `even` has the first and third 8 values. */
STEP void store_middle(int16_t *middle, __m256i even, __m256i odd)
{
    _mm256_storeu_si256((__m256i *)middle, _mm256_permute2x128_si256(even, odd, 0x20));
    _mm256_storeu_si256((__m256i *)middle + 1, _mm256_permute2x128_si256(even, odd, 0x31));
}

/* The last vector overlaps the one before, so that nothing past the row is read. */
STEP void add_rows(const uint8_t *const *rows, const __m256i *weights, size_t pairs, int bits,
                   int16_t *middle, int count)
{
    const __m256i zero = _mm256_setzero_si256();
    const __m256i drop = _mm256_set1_epi32(bits - CM_FILTER_MIDDLE_BITS);
    const __m256i half = _mm256_set1_epi32(1 << (bits - CM_FILTER_MIDDLE_BITS - 1));
    for (int next = 0; next < count; next += VECTOR_BYTES) {
        const int x = cm_min(next, count - VECTOR_BYTES);
        __m256i sum[4] = {half, half, half, half};
        for (size_t p = 0; p < pairs; p++) {
            const __m256i upper = load(rows[2 * p] + x), lower = load(rows[2 * p + 1] + x);
            const __m256i first = _mm256_unpacklo_epi8(upper, lower);
            const __m256i second = _mm256_unpackhi_epi8(upper, lower);
            sum[0] = add_products(sum[0], _mm256_unpacklo_epi8(first, zero), weights[p]);
            sum[1] = add_products(sum[1], _mm256_unpackhi_epi8(first, zero), weights[p]);
            sum[2] = add_products(sum[2], _mm256_unpacklo_epi8(second, zero), weights[p]);
            sum[3] = add_products(sum[3], _mm256_unpackhi_epi8(second, zero), weights[p]);
        }
        for (int i = 0; i < 4; i++)
            sum[i] = _mm256_srav_epi32(sum[i], drop);
        store_middle(middle + x, _mm256_packs_epi32(sum[0], sum[1]),
                     _mm256_packs_epi32(sum[2], sum[3]));
    }
}

/* For two weights in whole 64ths, which leave nothing to round. They are the bytes of `weights`. */
STEP void blend_rows(const uint8_t *const *rows, __m256i weights, int16_t *middle, int count)
{
    for (int next = 0; next < count; next += VECTOR_BYTES) {
        const int x = cm_min(next, count - VECTOR_BYTES);
        const __m256i upper = load(rows[0] + x), lower = load(rows[1] + x);
        store_middle(middle + x, _mm256_maddubs_epi16(_mm256_unpacklo_epi8(upper, lower), weights),
                     _mm256_maddubs_epi16(_mm256_unpackhi_epi8(upper, lower), weights));
    }
}

STEP void filter_down(const Chunk *chunk, const uint8_t *src, int y, int16_t *middle, int count)
{
    const CmFilterSource *source = chunk->source;
    if (count < VECTOR_BYTES) {
        int32_t wide[VECTOR_BYTES];
        cm_filter_down(chunk->args, source, src, y, wide, count);
        for (int x = 0; x < count; x++)
            middle[x] = (int16_t)wide[x];
        return;
    }

    const CmFilterAxis *axis = &source->rows;
    const int32_t *weight = cm_filter_table(chunk->args, axis->weights) + y;
    const size_t start = cm_filter_table(chunk->args, axis->starts)[y], outputs = axis->outputs;
    const uint8_t *rows[MOST_TAPS];
    __m256i weights[MOST_TAPS / 2];
    size_t pairs = 0;
    for (int t = 0; t < axis->taps; t += 2, pairs++) {
        rows[t] = src + (start + t) * source->pitch;
        rows[t + 1] = t + 1 < axis->taps ? rows[t] + source->pitch : rows[t];
        weights[pairs] = pair_up(_mm256_set1_epi32(weight[t * outputs]),
                                 _mm256_set1_epi32(weight[(t + 1) * outputs]));
    }
    const int drop = axis->bits - CM_FILTER_MIDDLE_BITS, upper = weight[0], lower = weight[outputs];
    if (pairs == 1 && ((upper | lower) & ~(INT8_MAX << drop)) == 0)
        blend_rows(rows, _mm256_set1_epi16((int16_t)(upper >> drop | lower >> drop << 8)), middle,
                   count);
    else if (pairs == 1)
        add_rows(rows, weights, 1, axis->bits, middle, count);
    else if (pairs == 2)
        add_rows(rows, weights, 2, axis->bits, middle, count);
    else
        add_rows(rows, weights, pairs, axis->bits, middle, count);
}

STEP void separate(const int16_t *mixed, size_t channels, size_t pixels, int16_t *restrict to)
{
    for (size_t x = 0; x < pixels; x++)
        for (size_t c = 0; c < channels; c++)
            to[c * (SPAN / channels) + x] = mixed[x * channels + c];
}

/* Asks for the bytes that the tile below adds to those of the row before. */
STEP void prefetch_below(const Chunk *chunk, const uint8_t *src, int row, int bytes)
{
    const CmFilterAxis *axis = &chunk->source->rows;
    const int32_t *starts = cm_filter_table(chunk->args, axis->starts);
    const int y = chunk->tile.y + CM_TILE_ROWS + row;
    if (y >= axis->outputs)
        return;
    for (int at = cm_max(starts[y - 1] + axis->taps, starts[y]); at < starts[y] + axis->taps; at++)
        cm_tile_prefetch(src + (size_t)at * chunk->source->pitch, bytes);
}

/* The vertical step. Channel c of a row comes to lie at c * (SPAN / channels). */
CM_AVX2 static void fill_middle(const Chunk *chunk, const uint8_t *src, Middle *middle)
{
    const int channels = chunk->source->channels;
    int16_t mixed[SPAN];
    for (int row = 0; row < chunk->tile.height; row++) {
        int16_t *to = middle->at[row];
        prefetch_below(chunk, src + (size_t)chunk->from * channels, row, chunk->pixels * channels);
        filter_down(chunk, src + (size_t)chunk->from * channels, chunk->tile.y + row,
                    channels == 1 ? to : mixed, chunk->pixels * channels);
        if (channels == 2)
            separate(mixed, 2, chunk->pixels, to);
        else if (channels == 3)
            separate(mixed, 3, chunk->pixels, to);
        else if (channels == 4)
            separate(mixed, 4, chunk->pixels, to);
    }
}

static int last_start(const Chunk *chunk, int group)
{
    return chunk->starts[cm_min(group + LANES, chunk->tile.width) - 1];
}

/* Whether each group finds its samples among 8, as where a picture grows or keeps its width. */
static bool is_dense(const Chunk *chunk)
{
    const int taps = chunk->source->columns.taps;
    bool dense = taps <= 2;
    for (int x = chunk->left; dense && x < chunk->right; x += LANES)
        dense = last_start(chunk, x) + taps - chunk->starts[x] <= LANES;
    return dense;
}

STEP __m256i pick(const int16_t *samples, __m256i order)
{
    return _mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)samples)), order);
}

/* Vectors go along the rows, and a shuffle gives each output its two samples. */
CM_AVX2 static void filter_dense(const Chunk *chunk, const Middle *middle, int first,
                                 CmTileInput *input)
{
    const int outputs = chunk->source->columns.outputs;
    for (int x = chunk->left; x < chunk->right; x += LANES) {
        const __m256i offsets =
            _mm256_sub_epi32(load(chunk->starts + x), _mm256_set1_epi32(chunk->starts[x]));
        const __m256i order =
            _mm256_add_epi8(_mm256_mullo_epi32(offsets, _mm256_set1_epi32(0x02020202)),
                            _mm256_set1_epi32(0x03020100));
        const __m256i near = load(chunk->weights + x), far = load(chunk->weights + outputs + x);
        const int at = first + chunk->starts[x] - chunk->from;
        if (_mm256_testz_si256(_mm256_or_si256(near, far),
                               _mm256_set1_epi32((1 << RESULT_SHIFT) - 1))) {
            /* Whole quarters, as for chroma at the picture's own size, leave nothing to round. */
            const __m256i quarters = pair_up(_mm256_srai_epi32(near, RESULT_SHIFT),
                                             _mm256_srai_epi32(far, RESULT_SHIFT));
            for (int row = 0; row < CM_TILE_ROWS; row++)
                _mm256_storeu_ps(&input->at[row][x],
                                 _mm256_cvtepi32_ps(_mm256_madd_epi16(
                                     pick(&middle->at[row][at], order), quarters)));
            continue;
        }
        const WeightPairs weights = split_weights(near, far);
        for (int row = 0; row < CM_TILE_ROWS; row++) {
            const __m256i samples = pick(&middle->at[row][at], order);
            _mm256_storeu_ps(&input->at[row][x],
                             result_of(_mm256_madd_epi16(samples, weights.high),
                                       _mm256_madd_epi16(samples, weights.low)));
        }
    }
}

/* Pairs begin at even samples, so a window that starts at an odd one gets a zero in front. */
STEP void pair_weights(const Chunk *chunk, int x, size_t pairs, WeightPairs *to)
{
    const size_t outputs = chunk->source->columns.outputs;
    const __m256i offsets =
        _mm256_sub_epi32(load(chunk->starts + x), _mm256_set1_epi32(chunk->from));
    const __m256i odd = _mm256_srai_epi32(_mm256_slli_epi32(offsets, 31), 31);
    __m256i before = _mm256_setzero_si256();
    for (size_t p = 0; p < pairs; p++) {
        const int32_t *weights = chunk->weights + 2 * p * outputs + x;
        const __m256i first = load(weights), second = load(weights + outputs);
        to[p] = split_weights(_mm256_blendv_epi8(first, before, odd),
                              _mm256_blendv_epi8(second, first, odd));
        before = second;
    }
}

STEP __m256i spread(const __m256i *vector, int lane)
{
    int32_t value = 0;
    memcpy(&value, (const int32_t *)vector + lane, sizeof value);
    return _mm256_set1_epi32(value);
}

/* Vectors go down the tile's rows, which share their weights. */
CM_AVX2 static void filter_transposed(const Chunk *chunk, const Middle *middle, int first,
                                      CmTileInput *input)
{
    __m256i columns[(SPAN + SLACK) / 2]; /* a pair of samples from each row */
    for (int at = 0; at < chunk->pixels + 2; at += 2 * LANES) {
        __m256i v[LANES];
        for (int row = 0; row < LANES; row++)
            v[row] = load(&middle->at[row][first + at]);
        transpose(v);
        for (int i = 0; i < LANES; i++)
            columns[at / 2 + i] = v[i];
    }

    const size_t pairs = chunk->source->columns.taps / 2 + 1;
    WeightPairs weights[MOST_TAPS / 2 + 1];
    for (int x = chunk->left; x < chunk->right; x += LANES) {
        pair_weights(chunk, x, pairs, weights);
        __m256i results[LANES];
#pragma GCC unroll 2
        for (int half = 0; half < LANES; half += 4) {
            const __m256i *window[4];
            __m256i high[4], low[4];
            for (int i = 0; i < 4; i++) {
                window[i] =
                    columns +
                    ((chunk->starts[cm_min(x + half + i, chunk->right - 1)] - chunk->from) >> 1);
                high[i] = low[i] = _mm256_setzero_si256();
            }
            for (size_t p = 0; p < pairs; p++) {
                for (int i = 0; i < 4; i++) {
                    high[i] =
                        add_products(high[i], window[i][p], spread(&weights[p].high, half + i));
                    low[i] = add_products(low[i], window[i][p], spread(&weights[p].low, half + i));
                }
            }
            for (int i = 0; i < 4; i++)
                results[half + i] = _mm256_castps_si256(result_of(high[i], low[i]));
        }
        transpose(results);
        for (int row = 0; row < LANES; row++)
            _mm256_storeu_ps(&input->at[row][x], _mm256_castsi256_ps(results[row]));
    }
}

/* Whether the tile is a plain copy of samples, as luma is at the picture's own size. */
STEP bool is_copy(const Chunk *chunk)
{
    const CmFilterSource *source = chunk->source;
    if (source->channels > 1 || source->columns.taps > 1 || source->rows.taps > 1)
        return false;
    int differences = 0;
    for (int x = 0; x < chunk->tile.width; x++)
        differences |= (chunk->starts[x] ^ (chunk->starts[0] + x)) |
                       (chunk->weights[x] ^ (1 << CM_FILTER_WEIGHT_BITS));
    const int32_t *weights = cm_filter_table(chunk->args, source->rows.weights) + chunk->tile.y;
    for (int row = 0; row < chunk->tile.height; row++)
        differences |= weights[row] ^ (1 << source->rows.bits);
    return differences == 0 && chunk->tile.width >= VECTOR_BYTES;
}

STEP void copy_tile(const Chunk *chunk, const uint8_t *src, CmTileInput *input)
{
    const int32_t *rows = cm_filter_table(chunk->args, chunk->source->rows.starts) + chunk->tile.y;
    const int width = chunk->tile.width;
    for (int row = 0; row < chunk->tile.height; row++) {
        const uint8_t *from = src + (size_t)rows[row] * chunk->source->pitch + chunk->starts[0];
        prefetch_below(chunk, src + chunk->starts[0], row, width);
        for (int next = 0; next < width; next += VECTOR_BYTES) {
            const size_t left = cm_min(next, width - VECTOR_BYTES);
            for (size_t i = 0; i < VECTOR_BYTES; i += LANES) {
                const __m256i samples =
                    _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(from + left + i)));
                _mm256_storeu_ps(&input->at[row][left + i], _mm256_cvtepi32_ps(_mm256_slli_epi32(
                                                                samples, CM_FILTER_RESULT_BITS)));
            }
        }
    }
}

/* Moves on to as many groups as fit. Returns false if not even one does. */
static bool next_chunk(Chunk *chunk)
{
    const int taps = chunk->source->columns.taps, room = SPAN / chunk->source->channels;
    chunk->left = chunk->right;
    chunk->from = chunk->starts[chunk->left];
    chunk->right = chunk->tile.width;
    while (chunk->right > chunk->left &&
           chunk->starts[chunk->right - 1] + taps - chunk->from > room)
        chunk->right = (chunk->right - 1) / LANES * LANES;
    if (chunk->right == chunk->left)
        return false;
    chunk->pixels = chunk->starts[chunk->right - 1] + taps - chunk->from;
    return true;
}

CM_AVX2 bool cm_filter_across_avx2(const CmFilterArgs *args, const CmFilterSource *source,
                                   const uint8_t *src, CmRect tile, CmTileInput *inputs)
{
    const CmFilterAxis *columns = &source->columns;
    /* With 8 outputs or more, a table's spare taps and padding cover a last, partial group. */
    if (args->src_bytes > 1 || columns->outputs < LANES ||
        cm_max(columns->taps, source->rows.taps) > MOST_TAPS)
        return false;
    Chunk chunk = {.args = args,
                   .source = source,
                   .tile = tile,
                   .starts = cm_filter_table(args, columns->starts) + tile.x,
                   .weights = cm_filter_table(args, columns->weights) + tile.x};
    if (is_copy(&chunk)) {
        copy_tile(&chunk, src, inputs);
        return true;
    }

    /* What is never written here meets weights of zero, or makes outputs outside the tile. */
    Middle middle;
    while (chunk.right < tile.width) {
        if (!next_chunk(&chunk))
            return false;
        fill_middle(&chunk, src, &middle);
        const bool dense = is_dense(&chunk);
        for (int c = 0; c < source->channels; c++)
            (dense ? filter_dense : filter_transposed)(&chunk, &middle,
                                                       c * (SPAN / source->channels), &inputs[c]);
    }
    return true;
}

#endif
