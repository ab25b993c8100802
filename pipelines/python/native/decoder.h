/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decoders, which are kept between clips, because making one on NVDEC takes longer than decoding a
 * short clip. nvcodec keeps its decoder through a flush and new caps, and reconfigures it for any
 * size up to its first. */
#pragma once

#include "codec/pipe.h"
#include "python/native/cursor.h"

typedef struct {
    GstCmPipe *pipe; /* playing; its user sets the callbacks */
    GstElement *element;
    const char *name; /* of its factory, interned */
    int device;       /* that it decodes on */
    bool parallel, stepwise, was_kept;

    /* What it has been set up for, which its user tells it. */
    GstCaps *caps;
    GstCmCoding coding;
    int max_width, max_height; /* coded, of all clips */
} Decoder;

/* The factory's name, or NULL and why there is none. */
const char *decoder_name_for(const GstCmFormat *format, int device, CmError *error);

Decoder *decoder_new(const char *name, const GstCmFormat *format, int device, Decoding decoding,
                     CmError *error);
void decoder_free(Decoder *decoder);

/* Whether it can go on with `format`. */
bool decoder_suits(const Decoder *decoder, const GstCmFormat *format);
void decoder_note(Decoder *decoder, GstCaps *caps, const GstCmCoding *coding);

/* A kept one that suits `format`, or NULL. */
Decoder *decoder_take(const char *name, int device, bool stepwise, const GstCmFormat *format);

/* Keeps or frees a decoder that is flushed, and has not failed. */
void decoder_give_back(Decoder *decoder);

void decoders_clear(void);
