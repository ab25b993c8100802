/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

bool cm_fail(CmError *error, CmErrorKind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error->kind = kind;
    (void)vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

bool cm_fail_memory(CmError *error, const char *what, size_t bytes)
{
    return cm_fail(error, CM_ERROR_MEMORY,
                   "Could not allocate %zu bytes of %s. Use smaller frames, a lower queue-depth or "
                   "fewer streams.",
                   bytes, what);
}
