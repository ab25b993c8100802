/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pack_tensor in plain C. Sizes and strides are given as constants, which gives each case loops of
 * its own, in vectors. */
#include "tensor/pack_args.h"

/* The pixels of a row that are worked on at once. */
#define PIECE 1024

CM_INLINE void copy_levels(const uint8_t *src, int64_t stride, int bytes, uint8_t *restrict to,
                           int64_t count)
{
    for (int64_t x = 0; x < count; x++)
        cm_store_sample(to + x * bytes, bytes, cm_load_sample(src + x * stride, bytes));
}

/* Returns the levels side by side: in `room`, unless they lie so in the source. */
CM_INLINE const uint8_t *line_up(const uint8_t *src, int64_t stride, int64_t bytes, uint8_t *room,
                                 int count)
{
    if (stride == bytes)
        return src;
    if (stride == -bytes)
        copy_levels(src, -bytes, (int)bytes, room, count);
    else if (stride == 3 * bytes)
        copy_levels(src, 3 * bytes, (int)bytes, room, count);
    else if (stride == 4 * bytes)
        copy_levels(src, 4 * bytes, (int)bytes, room, count);
    else
        copy_levels(src, stride, (int)bytes, room, count);
    return room;
}

/* Interleaves `channels` channels from `first` on. */
CM_INLINE void write_elements(const CmPackArgs *args, const uint8_t *const *levels, int first,
                              int channels, int level_bytes, int element_bytes,
                              uint8_t *restrict dst, int64_t count)
{
    for (int64_t x = 0; x < count; x++) {
        for (int c = 0; c < channels; c++) {
            const int level = cm_load_sample(levels[first + c] + x * level_bytes, level_bytes);
            cm_pack_store(dst, x * channels + c, element_bytes,
                          cm_pack_element(args, first + c, level, level_bytes, element_bytes));
        }
    }
}

CM_INLINE void pack_row_of(const CmPackArgs *args, const CmPackFrame *frame, int64_t y,
                           int level_bytes, int element_bytes)
{
    uint16_t room[CM_PACK_CHANNELS][PIECE];
    const bool interleaved = args->pixel_stride == CM_PACK_CHANNELS;
    for (int left = 0; left < args->width; left += PIECE) {
        const int count = cm_min(PIECE, args->width - left);
        uint8_t *dst = frame->dst + (y * args->width + left) * args->pixel_stride * element_bytes;
        const uint8_t *levels[CM_PACK_CHANNELS] = {frame->src[0], frame->src[1], frame->src[2]};
        for (int c = 0; c < args->n_channels; c++) {
            const CmPackChannel *channel = &args->channel[c];
            levels[c] = line_up(levels[c] + y * channel->y_stride + left * channel->x_stride,
                                channel->x_stride, level_bytes, (uint8_t *)room[c], count);
            if (!interleaved)
                write_elements(args, levels, c, 1, level_bytes, element_bytes,
                               dst + channel->first * element_bytes, count);
        }
        if (interleaved)
            write_elements(args, levels, 0, CM_PACK_CHANNELS, level_bytes, element_bytes, dst,
                           count);
    }
}

CM_VECTORISED static void pack_row(const CmPackArgs *args, const CmPackFrame *frame, int y)
{
    if (args->element_bytes == 1)
        pack_row_of(args, frame, y, 1, 1);
    else if (args->level_bytes == 1 && args->element_bytes == 2)
        pack_row_of(args, frame, y, 1, 2);
    else if (args->level_bytes == 1)
        pack_row_of(args, frame, y, 1, 4);
    else if (args->element_bytes == 2)
        pack_row_of(args, frame, y, 2, 2);
    else
        pack_row_of(args, frame, y, 2, 4);
}

void cm_pack_twin(const void *untyped, int part, int parts)
{
    const CmPackArgs *args = untyped;
    const int end = cm_part_start(args->height, part + 1, parts);
    for (const CmPackFrame *frame = args->frame; frame < args->frame + args->n_frames; frame++)
        for (int y = cm_part_start(args->height, part, parts); y < end; y++)
            pack_row(args, frame, y);
}
