/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/watch/address.h"

#include "app/app.h"
#include "command/secrets.h"

#include <string.h>
#include <sys/stat.h>

/* People also paste passwords as they are, with a bare % in them. */
static char *unescape(const char *start, const char *end)
{
    char *text = g_uri_unescape_segment(start, end, NULL);
    return text ? text : g_strndup(start, end - start);
}

static gboolean parse_rtsp(const char *source, Address *address, GError **error)
{
    const char *start = strstr(source, "://") + 3, *at = strrchr(start, '@');
    if (at && strcspn(start, "/?") < (gsize)(at - start))
        return fail(error, "its host is not clear. In a password write / as %%2F and ? as %%3F, "
                           "and after the host write @ as %%40");
    if (at) {
        const char *colon = memchr(start, ':', at - start);
        address->user = unescape(start, colon ? colon : at);
        address->password = colon ? unescape(colon + 1, at) : g_strdup("");
    }
    g_autofree char *scheme = g_ascii_strdown(source, start - source);
    const char *host = at ? at + 1 : start;
    if (!g_regex_match_simple("^(\\[[^]]+]|[\\w.-]+)(:\\d{1,5})?([/?]\\S*)?$", host, 0, 0))
        return fail(error, "write it like rtsp://user:password@host:554/path");
    address->uri = g_strconcat(scheme, host, NULL);
    address->shown = hide_passwords(address->uri);
    address->live = TRUE;
    return TRUE;
}

gboolean address_is_live(const char *source)
{
    g_autofree char *text = g_utf8_make_valid(source, -1);
    return g_regex_match_simple("^rtsp[stu]?://", text, G_REGEX_CASELESS, 0);
}

gboolean address_parse(const char *source, Address *address, GError **error)
{
    g_autofree char *text = g_utf8_make_valid(source, -1);
    if (address_is_live(source))
        return parse_rtsp(text, address, error);
    g_autofree char *named = g_filename_from_uri(source, NULL, NULL);
    if (named && g_str_has_prefix(source, "file:/"))
        source = named;
    if (!g_file_test(source, G_FILE_TEST_EXISTS) && g_regex_match_simple("^$|://|:.*@", text, 0, 0))
        return fail(error, "it is neither a file nor an address that starts with file://, rtsp://, "
                           "rtsps:// or rtspu://");
    address->shown = hide_passwords(source);
    g_autofree char *path =
        g_canonicalize_filename(g_str_equal(source, "-") ? "/dev/stdin" : source, NULL);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        address->pipe = g_strdup(path);
    address->uri = g_filename_to_uri(path, NULL, error);
    return address->uri != NULL;
}

void address_clear(Address *address)
{
    g_free(address->uri);
    g_free(address->user);
    g_free(address->password);
    g_free(address->shown);
    g_free(address->pipe);
}
