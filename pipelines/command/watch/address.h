/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sources as the user writes them. */
#pragma once

#include <glib.h>

typedef struct {
    char *uri;             /* without a user or a password before the host */
    char *user, *password; /* or NULL */
    char *shown;           /* fit to be printed */
    char *pipe;            /* the path, if it is one */
    gboolean live;
} Address;

/* `source` is a file, - for standard input, or an address. The error does not repeat it. */
gboolean address_parse(const char *source, Address *address, GError **error);
void address_clear(Address *address);

/* Whether `source` starts as the address of a camera does. */
gboolean address_is_live(const char *source);
