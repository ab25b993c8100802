/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/watch/report.h"

#include "command/command.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define POLL_MILLISECONDS 100
#define LAST_PATIENCE G_USEC_PER_SEC

static const atomic_bool *stopping;
static _Atomic gint64 held_until, given_up_at;

static void append_text(GString *line, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append_c(line, '"');
    for (const char *c = valid; *c; c++) {
        if (*c == '"' || *c == '\\')
            g_string_append_printf(line, "\\%c", *c);
        else if ((guchar)*c < ' ')
            g_string_append_printf(line, "\\u%04x", (guint)*c);
        else
            g_string_append_c(line, *c);
    }
    g_string_append_c(line, '"');
}

static void append_number(GString *line, const char *format, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(line, g_ascii_formatd(digits, sizeof digits, format, number));
}

// NOLINTNEXTLINE(misc-no-recursion): boxes are arrays in an array
static void append_value(GString *line, const GValue *value)
{
    if (GST_VALUE_HOLDS_ARRAY(value)) {
        g_string_append_c(line, '[');
        for (guint i = 0; i < gst_value_array_get_size(value); i++) {
            g_string_append(line, i > 0 ? "," : "");
            append_value(line, gst_value_array_get_value(value, i));
        }
        g_string_append_c(line, ']');
    } else if (G_VALUE_HOLDS_UINT64(value) && GST_CLOCK_TIME_IS_VALID(g_value_get_uint64(value))) {
        append_number(line, "%.3f", (double)g_value_get_uint64(value) / GST_SECOND);
    } else if (G_VALUE_HOLDS_DOUBLE(value)) {
        append_number(line, "%.6g", g_value_get_double(value));
    } else if (G_VALUE_HOLDS_INT(value)) {
        g_string_append_printf(line, "%d", g_value_get_int(value));
    } else if (G_VALUE_HOLDS_UINT(value)) {
        g_string_append_printf(line, "%u", g_value_get_uint(value));
    } else if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value)) {
        append_text(line, g_value_get_string(value));
    } else {
        g_string_append(line, "null");
    }
}

static gboolean has_waited_enough(void)
{
    const gint64 now = g_get_monotonic_time();
    gint64 none = 0;
    held_until = now;
    if (*stopping)
        atomic_compare_exchange_strong(&given_up_at, &none, now + LAST_PATIENCE);
    return given_up_at && now > given_up_at;
}

/* A write of PIPE_BUF bytes does not block once poll() has seen room. Sets errno if it fails. */
static gboolean write_all(int fd, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        const int ready = poll(&(struct pollfd){fd, POLLOUT}, 1, POLL_MILLISECONDS);
        if (ready == 0 && has_waited_enough()) {
            errno = ETIMEDOUT;
            return FALSE;
        }
        const ssize_t written = ready > 0 ? write(fd, text, MIN(left, PIPE_BUF)) : 0;
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return FALSE;
        text += MAX(written, 0);
        left -= MAX(written, 0);
    }
    return TRUE;
}

static void print_for_people(const char *text)
{
    write_all(STDERR_FILENO, text);
}

void report_init(const atomic_bool *flag)
{
    stopping = flag;
    g_set_printerr_handler(print_for_people);
}

gint64 report_held_until(void)
{
    return held_until;
}

static gboolean print_line(const GString *line)
{
    static GMutex lock;
    static gboolean broken;
    g_mutex_lock(&lock);
    if (!broken && !write_all(STDOUT_FILENO, line->str)) {
        complain("cannot write the events: %s", g_strerror(errno));
        broken = TRUE;
    }
    const gboolean printed = !broken;
    g_mutex_unlock(&lock);
    return printed;
}

gboolean report_event(const char *camera, const GstStructure *event)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    g_autoptr(GString) line = g_string_new("{\"camera\":");
    append_text(line, camera);
    g_string_append_printf(line, ",\"event\":\"%s\",\"time\":\"%s\"", gst_structure_get_name(event),
                           time);
    for (int i = 0; i < gst_structure_n_fields(event); i++) {
        const char *field = gst_structure_nth_field_name(event, i);
        g_string_append_printf(line, ",\"%s\":", field);
        append_value(line, gst_structure_get_value(event, field));
    }
    return print_line(g_string_append(line, "}\n"));
}
