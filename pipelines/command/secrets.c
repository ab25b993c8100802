/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/secrets.h"

#include <glib.h>

static char *replace(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
    char *result = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
    return result ? result : g_strdup("***");
}

char *hide_passwords(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *without_user = replace("://.*@", valid, "://***@");
    /* Some cameras take them in the path or the query. An & ends one only before another name. */
    return replace("((?:pass[a-z]*|ps?wd?|pas|token|secret|key|auth|sig|signature|credentials?)=)"
                   "(?:(?!&[\\w.-]+=)\\S)*",
                   without_user, "\\1***");
}
