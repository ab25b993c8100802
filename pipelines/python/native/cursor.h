/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decoded frames, one after the other. A cursor's own thread makes them, a few ahead, and one
 * thread at a time writes them into tensors. */
#pragma once

#include "demux/video.h"
#include "python/native/writer.h"

typedef struct Cursor Cursor;

/* What decides how a frame is resized and turned. */
typedef struct {
    int width, height, par_n, par_d;
    int gray;
    int orientation; /* GstVideoOrientationMethod */
} Picture;

typedef struct {
    int parallel; /* cudaparalleldec is to run the decoder, if it can */
    int threads;  /* of a software decoder; 0 for its own choice */
    int stepwise; /* libav is to have no frame threads */
} Decoding;

/* The frames of those numbers, in that order. Rising numbers are the quickest. */
Cursor *cursor_new_for_video(GstCmVideo *video, const guint *frames, guint count, int device,
                             Decoding decoding);

/* Every `every`-th of a pipeline's frames with a stream time from `start` to before `end`, which
 * may be -1 for none. */
Cursor *cursor_new_for_description(const char *description, gint64 start, gint64 end, int every,
                                   int device, CmError *error);

bool cursor_start(Cursor *cursor, CmError *error);

/* Waits for the next frame. After the last, or once it is closed, the width is 0. */
bool cursor_peek(Cursor *cursor, Picture *picture, CmError *error);

/* Writes the frame that cursor_peek() has found, and moves on. */
bool cursor_write(Cursor *cursor, const Look *look, uint8_t *place, gint64 *time, CmError *error);

/* The element that decoded the latest frame, or NULL, and whether it was a kept one. */
const char *cursor_get_decoder(Cursor *cursor, bool *was_kept);

/* From any thread, and any number of times. Returns once the decoder is free for another cursor. */
void cursor_close(Cursor *cursor);

/* Closes it too. */
void cursor_free(Cursor *cursor);

/* Waits for the threads of closed cursors. */
void cursors_await_closed(void);

/* The rest is for what makes the frames. */

/* How many frames a cursor holds at most. */
#define CURSOR_FRAMES 3

typedef struct {
    GstBuffer *buffer;
    GstCaps *caps;
    gint64 time;
    GstVideoOrientationMethod orientation;
    bool may_be_gray;
    int width; /* if less than the caps', the picture begins that far from the right edge; or 0 */
} Frame;

typedef struct {
    void (*run)(Cursor *cursor, gpointer data); /* on the cursor's thread */
    GDestroyNotify free;                        /* after that, or without it */
} Maker;

Cursor *cursor_new(const Maker *maker, gpointer data, int device);

/* Waits for room, and takes references of its own. Returns false once the cursor has closed. */
bool cursor_add(Cursor *cursor, const Frame *frame);

/* No more frames come; `error` is why, or NULL. Only the first call counts. */
void cursor_end(Cursor *cursor, const CmError *error);

bool cursor_is_closed(Cursor *cursor);

/* Waits until it has ended, and its frames have been written or dropped. */
void cursor_await_end(Cursor *cursor);

void cursor_set_decoder(Cursor *cursor, const char *interned_name, bool was_kept);
