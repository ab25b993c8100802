/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What differs between frames in system memory and in CUDA memory. */
#pragma once

#include "core/error.h"

#include <gst/video/video.h>

/* One frame's place. */
typedef struct {
    GstMemory *memory;
    GstMiniObject *writer; /* the stream that may still be writing it, or NULL */
    gpointer event;
} GstCmPlace;

typedef struct {
    GstObject *context;
    GstMiniObject *own_stream; /* that frames name, and that nothing of ours runs on */
    GstMiniObject *readers;    /* the stream that may still read a released frame, or NULL */
} GstCmStreams;

typedef struct {
    gsize granularity; /* of allocations */

    /* Sets strides, offsets and the size. */
    void (*lay_out)(GstVideoInfo *info);
    GstBufferPool *(*new_pool)(GstCmStreams *streams, GstMiniObject **lane, GstStructure *config,
                               CmError *error);
    guint8 *(*allocate)(GstCmStreams *streams, gsize bytes, CmError *error);
    void (*release)(GstCmStreams *streams, guint8 *data, GstCmPlace *places, guint count);
    GstMemory *(*wrap)(GstCmStreams *streams, const GstVideoInfo *info, guint8 *data);
} GstCmFrameMemory;

/* Makes a class of pools take its buffers from a set of waiting frames. */
void gst_cm_waiting_frames_pool_class_init(GstBufferPoolClass *klass);

/* framememory_cuda.c; only in builds with CUDA. */
extern const GstCmFrameMemory gst_cm_cuda_frame_memory;

bool gst_cm_streams_open(GstCmStreams *streams, CmError *error);
void gst_cm_streams_set_consumer(GstCmStreams *streams, GstQuery *answer);

/* Orders what `lane` does next after the place's last writer and after `readers`. */
bool gst_cm_place_begin(GstCmPlace *place, GstMiniObject *lane, GstMiniObject *readers,
                        CmError *error);
bool gst_cm_place_mark(GstCmPlace *place, CmError *error);
bool gst_cm_place_await(GstCmPlace *place, CmError *error);
