/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How a model is to learn one frame. An earlier kernel leaves these in device memory. */
typedef struct {
    double rate; /* the frame's weight, from 0 to 1 */
    int restart; /* the model is emptied first */
} CmLesson;
