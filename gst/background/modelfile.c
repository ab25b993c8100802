/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/modelfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOT_REGULAR "it is not a regular file"
#define MAX_LINKS 40

static bool cannot_read(CmError *error, const char *name, const char *reason)
{
    return cm_fail(error, CM_ERROR_READ,
                   "The model file %s cannot be read: %s. Check its path and permissions.", name,
                   reason);
}

static bool read_start(int fd, uint8_t *data, size_t size, const char *name, CmError *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(fd, data + done, size - done, (off_t)done);
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            return cannot_read(error, name, got == 0 ? "it ends early" : g_strerror(errno));
    }
    return true;
}

static bool read_open_file(int fd, GstCmModelFile *file, CmError *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return cannot_read(error, file->name, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return cannot_read(error, file->name, NOT_REGULAR);

    const size_t size = status.st_size;
    uint8_t start[CM_MODEL_HEADER_BYTES];
    if (!read_start(fd, start, MIN(size, sizeof start), file->name, error) ||
        !cm_model_read_header(start, size, file->name, &file->header, error))
        return false;
    uint8_t *data = g_try_malloc(size);
    if (!data)
        return cm_fail_memory(error, "host memory for the model's file", size);
    file->bytes = g_bytes_new_take(data, size);
    return read_start(fd, data, size, file->name, error) &&
           cm_model_check(data, size, file->name, &file->header, error);
}

/* Short enough to leave room for the rest of an error's text. */
static char *name_of(const char *path)
{
    enum {
        MAX_CHARACTERS = 160
    };
    g_autofree char *name = g_filename_display_name(path);
    const glong excess = g_utf8_strlen(name, -1) - MAX_CHARACTERS;
    return g_strdup_printf("\"%s%s\"", excess > 0 ? "..." : "",
                           g_utf8_offset_to_pointer(name, MAX(excess, 0)));
}

bool gst_cm_model_file_read(const char *path, bool optional, GstCmModelFile *file, CmError *error)
{
    *file = (GstCmModelFile){.name = name_of(path)};
    /* Opening a named pipe would otherwise wait for a writer. */
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool ok = false;
    if (fd >= 0) {
        ok = read_open_file(fd, file, error);
        close(fd);
    } else {
        ok = (optional && errno == ENOENT) || cannot_read(error, file->name, g_strerror(errno));
    }
    if (!ok || fd < 0)
        gst_cm_model_file_clear(file);
    return ok;
}

void gst_cm_model_file_clear(GstCmModelFile *file)
{
    g_free(file->name);
    g_bytes_unref(file->bytes);
    *file = (GstCmModelFile){0};
}

static bool cannot_write(CmError *error, const char *path, const char *reason)
{
    g_autofree char *name = name_of(path);
    return cm_fail(error, CM_ERROR_WRITE,
                   "The model cannot be saved to %s: %s. Name a file in a folder that exists, can "
                   "be written and has room.",
                   name, reason);
}

/* A symbolic link is to stay one, also if its target does not exist yet. */
static char *follow_links(const char *path)
{
    char *target = g_strdup(path);
    for (int i = 0; i < MAX_LINKS; i++) {
        g_autofree char *next = g_file_read_link(target, NULL);
        if (!next)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(next) ? g_strdup(next) : g_build_filename(folder, next, NULL);
    }
    return target;
}

bool gst_cm_model_file_can_write(const char *path, CmError *error)
{
    g_autofree char *target = follow_links(path);
    g_autofree char *folder = g_path_get_dirname(target);
    struct stat status;
    if (stat(target, &status) == 0) {
        /* A rename would replace a device or a read-only file without complaint. */
        if (!S_ISREG(status.st_mode))
            return cannot_write(error, path, NOT_REGULAR);
        if (eaccess(target, W_OK) != 0)
            return cannot_write(error, path, g_strerror(errno));
    } else if (errno != ENOENT) {
        return cannot_write(error, path, g_strerror(errno));
    }
    return eaccess(folder, W_OK | X_OK) == 0 || cannot_write(error, path, g_strerror(errno));
}

/* Fills a file that has no name yet, so that a process which is killed meanwhile leaves nothing,
 * and then puts it in place. Sets errno if it fails. */
static bool fill_and_place(int fd, const char *target, GBytes *bytes)
{
    gsize left = 0;
    const char *data = g_bytes_get_data(bytes, &left);
    while (left > 0) {
        const ssize_t written = write(fd, data, left);
        if (written < 0 && errno != EINTR)
            return false;
        data += MAX(written, 0);
        left -= MAX(written, 0);
    }
    /* A link cannot replace a file. */
    g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *named = g_strdup_printf("%s.%08x", target, g_random_int());
    if (fsync(fd) != 0 || linkat(AT_FDCWD, unnamed, AT_FDCWD, named, AT_SYMLINK_FOLLOW) != 0)
        return false;
    if (rename(named, target) == 0)
        return true;
    const int cause = errno;
    unlink(named);
    errno = cause;
    return false;
}

bool gst_cm_model_file_write(const char *path, GBytes *bytes, CmError *error)
{
    if (!gst_cm_model_file_can_write(path, error))
        return false;
    g_autofree char *target = follow_links(path);
    /* A model shows the scene, so a file that was made private stays so. */
    struct stat status;
    const int mode = stat(target, &status) == 0 ? (int)(status.st_mode & 0777) : 0666;
    g_autofree char *folder = g_path_get_dirname(target);
    const int fd = access("/proc/self/fd", X_OK) == 0
                       ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                       : -1;
    if (fd >= 0) {
        const bool placed =
            fill_and_place(fd, target, bytes) || cannot_write(error, path, g_strerror(errno));
        close(fd);
        return placed;
    }
    /* Network file systems have no files without a name. */
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents_full(
               target, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes),
               G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode, &problem) ||
           cannot_write(error, path, problem->message);
}
