/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/cursor.h"

/* A source that is stuck in a read is left behind after this long. */
#define CLOSING_PATIENCE_US (5 * G_TIME_SPAN_SECOND)

struct Cursor {
    const Maker *maker;
    gpointer data; /* the maker's, until its thread takes it */
    int device;

    GMutex lock;
    GCond changed;
    GQueue frames;
    bool writing; /* the first of `frames` */
    bool running, ended, failed;
    _Atomic bool closed;
    CmError error;
    const char *decoder;
    bool was_kept;
    Writer *writer;

    GstCmPadFormat format; /* of the frame that was last peeked at */
};

/* Closed cursors whose threads still run. */
static int closing;
static GMutex closing_lock;
static GCond closing_changed;

static void count_closing(int change)
{
    g_mutex_lock(&closing_lock);
    closing += change;
    g_cond_broadcast(&closing_changed);
    g_mutex_unlock(&closing_lock);
}

void cursors_await_closed(void)
{
    const gint64 deadline = g_get_monotonic_time() + CLOSING_PATIENCE_US;
    g_mutex_lock(&closing_lock);
    while (closing > 0 && g_cond_wait_until(&closing_changed, &closing_lock, deadline))
        continue;
    g_mutex_unlock(&closing_lock);
}

static void free_frame(gpointer data)
{
    Frame *frame = data;
    gst_buffer_unref(frame->buffer);
    gst_caps_unref(frame->caps);
    g_free(frame);
}

static void clear_cursor(gpointer data)
{
    Cursor *self = data;
    gst_cm_pad_format_clear(&self->format);
    g_mutex_clear(&self->lock);
    g_cond_clear(&self->changed);
}

Cursor *cursor_new(const Maker *maker, gpointer data, int device)
{
    Cursor *self = g_atomic_rc_box_new0(Cursor);
    self->maker = maker;
    self->data = data;
    self->device = device;
    g_mutex_init(&self->lock);
    g_cond_init(&self->changed);
    return self;
}

static void unlock_and_tell(Cursor *self)
{
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
}

static gpointer run(gpointer data)
{
    Cursor *self = data;
    self->maker->run(self, self->data);
    self->maker->free(self->data);
    g_mutex_lock(&self->lock);
    self->data = NULL;
    self->running = false;
    if (self->closed)
        count_closing(-1);
    unlock_and_tell(self);
    g_atomic_rc_box_release_full(self, clear_cursor);
    return NULL;
}

bool cursor_start(Cursor *self, CmError *error)
{
    g_mutex_lock(&self->lock);
    const bool wanted = self->data && !self->running && !self->closed;
    GThread *thread =
        wanted ? g_thread_try_new("cursor", run, g_atomic_rc_box_acquire(self), NULL) : NULL;
    self->running |= thread != NULL;
    g_mutex_unlock(&self->lock);
    if (thread)
        g_thread_unref(thread);
    else if (wanted)
        g_atomic_rc_box_release(self);
    return thread || !wanted ||
           cm_fail(error, CM_ERROR_MEMORY,
                   "No thread could be started. Read fewer videos at once.");
}

bool cursor_add(Cursor *self, const Frame *frame)
{
    g_mutex_lock(&self->lock);
    while (!self->closed && !self->ended && self->frames.length >= CURSOR_FRAMES)
        g_cond_wait(&self->changed, &self->lock);
    const bool taken = !self->closed && !self->ended;
    if (taken) {
        gst_buffer_ref(frame->buffer);
        gst_caps_ref(frame->caps);
        g_queue_push_tail(&self->frames, g_memdup2(frame, sizeof *frame));
    }
    unlock_and_tell(self);
    return taken;
}

void cursor_end(Cursor *self, const CmError *error)
{
    g_mutex_lock(&self->lock);
    if (error && !self->ended) {
        self->error = *error;
        self->failed = true;
    }
    self->ended = true;
    unlock_and_tell(self);
}

bool cursor_is_closed(Cursor *self)
{
    return self->closed;
}

void cursor_await_end(Cursor *self)
{
    g_mutex_lock(&self->lock);
    while (self->frames.length > 0 || !(self->ended || self->closed))
        g_cond_wait(&self->changed, &self->lock);
    g_mutex_unlock(&self->lock);
}

void cursor_set_decoder(Cursor *self, const char *interned_name, bool was_kept)
{
    g_mutex_lock(&self->lock);
    self->decoder = interned_name;
    self->was_kept = was_kept;
    g_mutex_unlock(&self->lock);
}

const char *cursor_get_decoder(Cursor *self, bool *was_kept)
{
    g_mutex_lock(&self->lock);
    const char *name = self->decoder;
    *was_kept = self->was_kept;
    g_mutex_unlock(&self->lock);
    return name;
}

/* With the lock held. */
static bool describe(Cursor *self, const Frame *frame, Picture *picture, CmError *error)
{
    GstCmPadFormat *format = &self->format;
    if (format->caps != frame->caps) {
        gst_cm_pad_format_clear(format);
        if (!gst_cm_pad_format_init(format, frame->caps, error))
            return false;
        if (frame->width > 0 && frame->width < format->layout.width) {
            format->left = format->layout.width - frame->width;
            format->layout.width = frame->width;
        }
    }
    const bool has_shape = format->info.par_n > 0 && format->info.par_d > 0;
    *picture = (Picture){format->layout.width,
                         format->info.height,
                         has_shape ? format->info.par_n : 1,
                         has_shape ? format->info.par_d : 1,
                         frame->may_be_gray && format->layout.format->model == CM_GRAY,
                         (int)frame->orientation};
    return true;
}

bool cursor_peek(Cursor *self, Picture *picture, CmError *error)
{
    *picture = (Picture){0};
    g_mutex_lock(&self->lock);
    while (!self->closed && !self->ended && self->frames.length == 0)
        g_cond_wait(&self->changed, &self->lock);
    bool ok = true;
    if (self->closed) {
        /* What fails while closing is no news. */
    } else if (self->frames.length > 0) {
        ok = describe(self, g_queue_peek_head(&self->frames), picture, error);
    } else if (self->failed) {
        *error = self->error;
        ok = false;
    }
    g_mutex_unlock(&self->lock);
    return ok;
}

bool cursor_write(Cursor *self, const Look *look, uint8_t *place, gint64 *time, CmError *error)
{
    g_mutex_lock(&self->lock);
    Frame *frame = self->closed ? NULL : g_queue_peek_head(&self->frames);
    self->writing = frame != NULL;
    g_mutex_unlock(&self->lock);
    if (!frame)
        return cm_fail(error, CM_ERROR_READ, "The reader was closed.");

    if (!self->writer)
        self->writer = writer_take(self->device, error);
    const bool ok = self->writer &&
                    writer_write(self->writer, look, &self->format, frame->buffer, place, error);
    *time = frame->time;
    free_frame(frame);
    g_mutex_lock(&self->lock);
    g_queue_pop_head(&self->frames);
    self->writing = false;
    unlock_and_tell(self);
    return ok;
}

void cursor_close(Cursor *self)
{
    const gint64 deadline = g_get_monotonic_time() + CLOSING_PATIENCE_US;
    g_mutex_lock(&self->lock);
    if (!self->closed && self->running)
        count_closing(1);
    self->closed = true;
    while (self->writing)
        g_cond_wait(&self->changed, &self->lock);
    g_queue_clear_full(&self->frames, free_frame);
    g_clear_pointer(&self->writer, writer_give_back);
    g_cond_broadcast(&self->changed);
    gpointer unused = self->running ? NULL : g_steal_pointer(&self->data);
    while (self->running && g_cond_wait_until(&self->changed, &self->lock, deadline))
        continue;
    g_mutex_unlock(&self->lock);
    if (unused)
        self->maker->free(unused);
}

void cursor_free(Cursor *self)
{
    if (!self->closed)
        cursor_close(self);
    g_atomic_rc_box_release_full(self, clear_cursor);
}
