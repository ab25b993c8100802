/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A copy of `text` in valid UTF-8, with stars for all that looks like a password in an address. */
char *hide_passwords(const char *text);
