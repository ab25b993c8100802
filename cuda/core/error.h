/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A function that can fail returns false or NULL and fills in a CmError. */
#pragma once

#include "core/common.h"

typedef enum {
    CM_ERROR_UNAVAILABLE, /* no driver or no usable GPU */
    CM_ERROR_MEMORY,
    CM_ERROR_READ, /* a file that cannot be read, or used */
    CM_ERROR_WRITE,
    CM_ERROR_DRIVER,
    CM_ERROR_FORMAT,  /* sizes or formats that cannot be handled */
    CM_ERROR_FRAME,   /* a frame that does not match its description */
    CM_ERROR_SETTING, /* a property's text that cannot be understood */
} CmErrorKind;

typedef struct {
    CmErrorKind kind;
    char text[1024]; /* whole sentences: the cause, then the way out */
} CmError;

/* Fills in `error` and returns false. */
bool cm_fail(CmError *error, CmErrorKind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails for want of `bytes` bytes of the memory that `what` names. */
bool cm_fail_memory(CmError *error, const char *what, size_t bytes);
