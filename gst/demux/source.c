/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "demux/source.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    GstCmSource parent;
    int fd;
} File;

static bool read_file(GstCmSource *source, guint64 at, void *to, gsize count, CmError *error)
{
    for (gsize done = 0; done < count;) {
        const ssize_t got =
            pread(((File *)source)->fd, (char *)to + done, count - done, (off_t)(at + done));
        if (got > 0)
            done += got;
        else if (got == 0)
            return cm_fail(error, CM_ERROR_READ, "It has become shorter since it was opened.");
        else if (errno != EINTR)
            return cm_fail(error, CM_ERROR_READ, "%s.", g_strerror(errno));
    }
    return true;
}

static void close_file(GstCmSource *source)
{
    close(((File *)source)->fd);
    g_free(source);
}

GstCmSource *gst_cm_source_new(int fd, guint64 size)
{
    const File file = {{size, read_file, close_file}, fd};
    return g_memdup2(&file, sizeof file);
}

static bool fail_short(const GstCmSource *source, guint64 least_size, CmError *error)
{
    return cm_fail(error, CM_ERROR_READ,
                   "It is cut off: it has %" PRIu64 " bytes of at least %" PRIu64
                   "." GST_CM_DAMAGE_ADVICE,
                   source->size, least_size);
}

GstBuffer *gst_cm_source_get(GstCmSource *source, guint64 at, gsize count, CmError *error)
{
    if (at > source->size || count > source->size - at) {
        fail_short(source, MAX(at, at + count), error);
        return NULL;
    }
    if (count == 0)
        return gst_buffer_new();
    void *data = g_try_malloc(count);
    if (data ? source->read(source, at, data, count, error)
             : cm_fail_memory(error, "host memory", count))
        return gst_buffer_new_wrapped(data, count);
    g_free(data);
    return NULL;
}

const guint8 *gst_cm_peek(GstCmWindow *window, guint64 at, gsize count)
{
    if (at < window->start || at - window->start > window->length ||
        count > window->length - (at - window->start)) {
        GstCmSource *source = window->source;
        const gsize present = at < source->size ? MIN(source->size - at, sizeof window->bytes) : 0;
        window->failed =
            window->failed || (source->go_on && !source->go_on(source, window->error)) ||
            (present && !source->read(source, at, window->bytes, present, window->error));
        const gsize valid = window->failed ? 0 : present;
        memset(window->bytes + valid, 0, sizeof window->bytes - valid);
        window->start = at;
        window->length = sizeof window->bytes;
    }
    return window->bytes + (at - window->start);
}

bool gst_cm_is_cut_off(GstCmWindow *window, guint64 least_size)
{
    if (!window->failed)
        fail_short(window->source, least_size, window->error);
    window->failed = true;
    return false;
}

bool gst_cm_is_damaged(GstCmWindow *window, guint64 at)
{
    if (!window->failed)
        cm_fail(window->error, CM_ERROR_READ,
                "It is damaged: its structure breaks off at byte %" PRIu64 "." GST_CM_DAMAGE_ADVICE,
                at);
    window->failed = true;
    return false;
}
