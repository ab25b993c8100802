/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sources as the user writes them, and keeping their passwords out of sight. */
#pragma once

#include <glib.h>

typedef struct {
    char *uri;             /* without a user or a password before the host */
    char *user, *password; /* or NULL */
    char *shown;           /* fit to be printed */
    gboolean live;
} Address;

/* `source` is a file or an RTSP address. The error does not repeat it. */
gboolean address_parse(const char *source, Address *address, GError **error);
void address_clear(Address *address);

/* A copy of `text` in valid UTF-8, with stars for all that looks like a password in an address. */
char *hide_passwords(const char *text);
