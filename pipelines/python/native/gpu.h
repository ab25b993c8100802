/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All that the module asks of CUDA. It works in each GPU's primary context. A `device` is a GPU's
 * number; apart from gpu_open(), the functions are for one that has opened. */
#pragma once

#include "backend/tensormemory.h"
#include "core/device.h"

#define CPU_DEVICE (-1)

bool gpu_open(int device, CmError *error);

/* Does nothing for the CPU. */
void gpu_give_context(GstElement *element, int device);

GstCmTensorMemory gpu_tensor_memory(int device);
int gpu_count_engines(int device);

/* Copies from the GPU, after the work on the default stream, and waits. */
bool gpu_copy(int device, void *to, const void *from, size_t size, bool to_host, CmError *error);

/* Returns when a decoder has written `frame`, and those before it. */
bool gpu_finish_frame(GstBuffer *frame, CmError *error);

/* A stream, and the kernels on it. */
typedef struct {
    CmDevice *kernels;
    GstObject *context;
    void *stream, *event;
} Lane;

bool lane_open(Lane *lane, int device, CmError *error);

/* Calls to `kernels` lie between these two. */
bool lane_enter(const Lane *lane, CmError *error);
void lane_leave(const Lane *lane);

/* Takes the place of lane_leave(), and also follows a lane_enter() that failed. */
void lane_close(Lane *lane, bool entered);

/* The flags that map a frame for the lane's kernels, or 0 if it has to be uploaded. */
GstMapFlags lane_map_flags(const Lane *lane, GstBuffer *frame);

/* Makes the lane's next work wait for the writer of such a frame, once that is mapped. */
bool lane_await(Lane *lane, GstBuffer *frame, CmError *error);
