/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names and numbers on a bit plane, in letters of 3 by 5 dots. A dot is as wide as a line. */
#pragma once

#include "mask/bits.h"

#define CM_LETTER_WIDTH (4 * CM_LINE_WIDTH) /* with the gap after it */
#define CM_LETTER_HEIGHT (5 * CM_LINE_WIDTH)

/* An octal digit for each row, from the top. For digits, letters of either case, '-' and '_'. */
CM_INLINE int cm_glyph(int letter)
{
    static const uint16_t glyphs[] = {
        075557, 026227, 071747, 071317, 055711, 074717, 074757, 071122, 075757,
        075717, 025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755,
        072227, 011152, 055655, 044447, 057755, 065555, 025552, 065644, 025563,
        065655, 034216, 072222, 055557, 055552, 055775, 055255, 055222, 071247,
    };
    if (letter == '-' || letter == '_')
        return letter == '-' ? 000700 : 000007;
    return glyphs[letter <= '9' ? letter - '0' : (letter | 32) - 'a' + 10];
}

/* Adds to a row of `width` pixels its part of a letter, whose top lies `depth` rows above. */
CM_INLINE void cm_letter_row(uint32_t *row, int width, int left, int depth, int letter)
{
    if (depth < 0 || depth >= CM_LETTER_HEIGHT)
        return;
    const int dots = cm_glyph(letter) >> 3 * (4 - depth / CM_LINE_WIDTH);
    for (int i = 0; i < 3 * CM_LINE_WIDTH && left + i < width; i++)
        if (dots >> (2 - i / CM_LINE_WIDTH) & 1)
            row[(left + i) / 32] |= 1u << (left + i) % 32;
}
