/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensor/sequencer.h"

#include <string.h>

/* A piece of a whole stream has room for this much, or for an eighth of all before it. */
#define MIN_PIECE_BYTES ((size_t)16 << 20)
#define PIECE_GROWTH 8

/* For tiny frames, whose timestamps would outweigh them. */
#define MAX_FIRST_PIECE_FRAMES 4096

void gst_cm_sequencer_open(GstCmSequencer *self, GstCmBackend *backend, const CmTensorShape *shape,
                           guint length)
{
    self->backend = backend;
    self->shape = *shape;
    self->length = length;
    self->pool = gst_cm_tensor_pool_new(&backend->tensor_memory, shape, length > 0);
}

static guint next_capacity(const GstCmSequencer *self)
{
    if (self->length > 0)
        return self->length;
    if (self->expected > 0 && self->gathered == 0 && self->filling.length == 0)
        return self->expected;
    const size_t least = MIN_PIECE_BYTES / cm_tensor_frame_bytes(&self->shape);
    return MAX(CLAMP(least, 1, MAX_FIRST_PIECE_FRAMES), self->gathered / PIECE_GROWTH);
}

uint8_t *gst_cm_sequencer_claim(GstCmSequencer *self, CmError *error)
{
    GstCmTensor *tensor = g_queue_peek_tail(&self->filling);
    if (!tensor || tensor->claimed == tensor->capacity) {
        tensor = gst_cm_tensor_take(self->pool, self->backend, next_capacity(self), error);
        if (!tensor)
            return NULL;
        g_queue_push_tail_link(&self->filling, &tensor->link);
        self->backend->bytes_lent = gst_cm_tensor_pool_bytes(self->pool);
    }
    return tensor->data + tensor->claimed++ * cm_tensor_frame_bytes(&self->shape);
}

static void finish_oldest(GstCmSequencer *self)
{
    GstCmTensor *tensor = gst_cm_tensors_pop(&self->filling);
    if (self->length > 0) {
        gst_cm_tensor_queue_add(self->queue, tensor);
    } else {
        self->gathered += tensor->frames;
        g_queue_push_tail_link(&self->pieces, &tensor->link);
    }
}

void gst_cm_sequencer_complete(GstCmSequencer *self, GstClockTime pts, GstClockTime stream_time)
{
    GstCmTensor *tensor = g_queue_peek_head(&self->filling);
    tensor->pts[tensor->frames] = pts;
    tensor->stream_time[tensor->frames] = stream_time;
    if (++tensor->frames == tensor->capacity)
        finish_oldest(self);
}

static bool append(GstCmSequencer *self, GstCmTensor *whole, const GstCmTensor *piece,
                   CmError *error)
{
    CmDevice *device = self->backend->device;
    const size_t frame_bytes = cm_tensor_frame_bytes(&self->shape), first = whole->frames;
    memcpy(whole->pts + first, piece->pts, piece->frames * sizeof *piece->pts);
    memcpy(whole->stream_time + first, piece->stream_time, piece->frames * sizeof *piece->pts);
    whole->frames += piece->frames;
    return device->ops->copy(device, whole->data + first * frame_bytes, piece->data,
                             piece->frames * frame_bytes, error);
}

static GstCmTensor *join_pieces(GstCmSequencer *self, CmError *error)
{
    /* A single piece is handed over as it is, unless that would tie up too much spare room. */
    const GstCmTensor *first = g_queue_peek_head(&self->pieces);
    if (self->pieces.length == 1 && first->capacity - first->frames <= first->frames / 4)
        return gst_cm_tensors_pop(&self->pieces);

    GstCmTensor *whole = gst_cm_tensor_take(self->pool, self->backend, self->gathered, error);
    if (!whole)
        return NULL;
    bool queued = true;
    for (const GList *link = self->pieces.head; queued && link; link = link->next)
        queued = append(self, whole, link->data, error);
    CmDevice *device = self->backend->device;
    if (queued && device->ops->wait(device, error))
        return whole;
    self->backend->ops->quiesce(self->backend);
    gst_cm_tensor_unref(whole);
    return NULL;
}

bool gst_cm_sequencer_cut(GstCmSequencer *self, CmError *error)
{
    const GstCmTensor *oldest = g_queue_peek_head(&self->filling);
    if (oldest && oldest->frames > 0)
        finish_oldest(self);
    const bool joins = self->pieces.length > 0;
    GstCmTensor *whole = joins ? join_pieces(self, error) : NULL;
    if (whole)
        gst_cm_tensor_queue_add(self->queue, whole);
    gst_cm_sequencer_drop(self);
    return !joins || whole;
}

void gst_cm_sequencer_drop(GstCmSequencer *self)
{
    gst_cm_tensors_drop(&self->filling);
    gst_cm_tensors_drop(&self->pieces);
    self->gathered = 0;
}

void gst_cm_sequencer_close(GstCmSequencer *self)
{
    gst_cm_sequencer_drop(self);
    g_clear_pointer(&self->pool, gst_cm_tensor_pool_close);
}
