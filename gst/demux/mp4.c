/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sample tables of MP4 and QuickTime files, and those of their fragments. */
#include "demux/boxes.h"
#include "demux/track.h"

#include <string.h>

/* The flags of a fragment's header, of a run of samples, and of a sample. */
enum {
    HAS_BASE = 0x1,
    HAS_ENTRY = 0x2,
    HAS_DEFAULT_DURATION = 0x8,
    HAS_DEFAULT_SIZE = 0x10,
    HAS_DEFAULT_FLAGS = 0x20,
    BASE_IS_FRAGMENT = 0x20000,
};
enum {
    HAS_OFFSET = 0x1,
    HAS_FIRST_FLAGS = 0x4,
    HAS_DURATIONS = 0x100,
    HAS_SIZES = 0x200,
    HAS_FLAGS = 0x400,
    HAS_DELAYS = 0x800,
};
#define NOT_SYNC 0x10000

typedef struct {
    guint32 entry, duration, size, flags;
} Defaults;

typedef struct {
    GstCmWindow *window;
    GstCmTrack *track;
    guint64 at; /* of the box in hand */
    GstBuffer *movie_memory;
    GstCmBox movie;
    guint32 id, units;
    guint64 decode_time; /* of the next sample */
} Mp4;

bool gst_cm_is_mp4(const guint8 *head)
{
    static const char *const starts[] = {"ftyp", "styp", "moov", "mdat", "free", "skip", "wide"};
    for (gsize i = 0; i < G_N_ELEMENTS(starts); i++)
        if (memcmp(head + 4, starts[i], 4) == 0)
            return true;
    return false;
}

/* Takes a box's version and flags. Returns the size of its times. */
static gsize time_size(GstCmBox *box)
{
    return gst_cm_box_take(box, 4) >> 24 ? 8 : 4;
}

/* The number after the two dates of a header: a track's ID, or the units of a second. */
static guint32 after_dates(GstCmBox *header)
{
    gst_cm_box_take(header, 2 * time_size(header));
    return (guint32)gst_cm_box_take(header, 4);
}

static bool add_sample(Mp4 *self, guint64 offset, const Defaults *sample, gint32 delay)
{
    const guint64 file_size = self->window->source->size;
    if (offset > file_size || sample->size > file_size - offset)
        return gst_cm_is_cut_off(self->window, MAX(offset, offset + sample->size));
    /* No real file has more samples than bytes. */
    if (sample->entry < 1 || sample->entry > self->track->caps->len ||
        self->track->packets->len > file_size)
        return gst_cm_is_damaged(self->window, self->at);
    const GstCmPacket packet = {.offset = offset,
                                .size = sample->size,
                                .format = sample->entry - 1,
                                .key = !(sample->flags & NOT_SYNC)};
    const gint64 time = (gint64)(self->decode_time + (guint64)delay);
    self->decode_time += sample->duration;
    self->track->last_duration = gst_cm_nanoseconds(sample->duration, self->units);
    return gst_cm_track_add(self->track, self->window, &packet,
                            gst_cm_nanoseconds(time, self->units));
}

/* A table of counts and values, read value by value. */
typedef struct {
    GstCmBox box;
    guint32 left, value;
} Repeats;

static GstCmBox open_table(GstCmBox tables, const char *kind)
{
    GstCmBox box = gst_cm_box_find(tables, kind);
    gst_cm_box_take(&box, 8);
    return box;
}

static guint32 next_value(Repeats *table)
{
    while (table->left == 0 && table->box.size >= 8) {
        table->left = (guint32)gst_cm_box_take(&table->box, 4);
        table->value = (guint32)gst_cm_box_take(&table->box, 4);
    }
    table->left -= table->left > 0;
    return table->value;
}

static bool read_tables(Mp4 *self, GstCmBox tables)
{
    GstCmBox sizes = gst_cm_box_find(tables, "stsz"), syncs = open_table(tables, "stss");
    const guint32 common_size = (guint32)gst_cm_box_take(&sizes, 8);
    const guint32 count = (guint32)gst_cm_box_take(&sizes, 4);
    const bool wide = gst_cm_box_find(tables, "co64").data, all_sync = syncs.size == 0;
    GstCmBox chunks = open_table(tables, wide ? "co64" : "stco"),
             fills = open_table(tables, "stsc");
    Repeats durations = {open_table(tables, "stts")}, delays = {open_table(tables, "ctts")};

    Defaults sample = {0};
    guint64 next_sync = 0, next_fill = gst_cm_box_take(&fills, 4), in_chunk = 0;
    for (guint64 chunk = 1, number = 1; number <= count; chunk++) {
        for (; !fills.ran_out && next_fill <= chunk; next_fill = gst_cm_box_take(&fills, 4)) {
            in_chunk = gst_cm_box_take(&fills, 4);
            sample.entry = (guint32)gst_cm_box_take(&fills, 4);
        }
        guint64 offset = gst_cm_box_take(&chunks, wide ? 8 : 4);
        for (guint64 i = 0; i < in_chunk && number <= count && !sizes.ran_out; i++, number++) {
            while (next_sync < number && !syncs.ran_out)
                next_sync = gst_cm_box_take(&syncs, 4);
            sample.flags = all_sync || next_sync == number ? 0 : NOT_SYNC;
            sample.size = common_size ? common_size : (guint32)gst_cm_box_take(&sizes, 4);
            sample.duration = next_value(&durations);
            if (!add_sample(self, offset, &sample, (gint32)next_value(&delays)))
                return false;
            offset += sample.size;
        }
        if (chunks.ran_out || sizes.ran_out)
            return gst_cm_is_damaged(self->window, self->at);
    }
    return true;
}

static void read_edits(Mp4 *self, GstCmBox list)
{
    GstCmBox header = gst_cm_box_find(self->movie, "mvhd");
    const guint32 movie_units = after_dates(&header);
    const gsize size = time_size(&list);
    gint64 pause = 0;
    for (guint64 left = gst_cm_box_take(&list, 4); left > 0 && list.size >= 2 * size + 4; left--) {
        const gint64 length = gst_cm_nanoseconds((gint64)gst_cm_box_take(&list, size), movie_units);
        const guint64 start = gst_cm_box_take(&list, size);
        gst_cm_box_take(&list, 4);
        if (start >> (8 * size - 1)) {
            pause = MAX(length, 0);
        } else if (length >= 0) {
            const GstCmEdit edit = {gst_cm_nanoseconds((gint64)start, self->units), length, pause};
            g_array_append_val(self->track->edits, edit);
            pause = 0;
        }
    }
}

/* The matrix shows (x, y) at (ax + cy, bx + dy). */
static GstVideoOrientationMethod orientation_in(GstCmBox header)
{
    gst_cm_box_take(&header, 3 * time_size(&header) + 24);
    const gint64 a = (gint32)gst_cm_box_take(&header, 4), b = (gint32)gst_cm_box_take(&header, 4);
    const gint64 c = (gint32)gst_cm_box_take(&header, 8), d = (gint32)gst_cm_box_take(&header, 4);
    if (ABS(b) > ABS(a))
        return gst_cm_orientation((b > 0) == (c > 0), c < 0 ? 1 : 3);
    return gst_cm_orientation((a < 0) != (d < 0), d < 0 ? 2 : 0);
}

static bool read_track(Mp4 *self, GstCmBox box)
{
    GstCmTrack *track = self->track;
    GstCmBox header = gst_cm_box_find(box, "tkhd"), media = gst_cm_box_find(box, "mdia/mdhd");
    track->orientation = orientation_in(header);
    self->id = after_dates(&header);
    self->units = after_dates(&media);
    read_edits(self, gst_cm_box_find(box, "edts/elst"));

    const GstCmBox tables = gst_cm_box_find(box, "mdia/minf/stbl");
    GstCmBox entries = open_table(tables, "stsd");
    for (GstCmBox entry; (entry = gst_cm_box_next(&entries)).data;) {
        GstCaps *caps = gst_cm_mp4_entry_caps(entry.kind, entry.data, entry.size);
        if (!caps || !gst_cm_box_find(tables, "stsz").data) {
            gst_clear_caps(&caps);
            g_ptr_array_set_size(track->caps, 0);
            break;
        }
        g_ptr_array_add(track->caps, caps);
    }
    return track->caps->len == 0 || read_tables(self, tables);
}

static bool read_movie(Mp4 *self)
{
    GstCmBox rest = self->movie;
    for (GstCmBox box; (box = gst_cm_box_next(&rest)).data;) {
        GstCmBox handler = gst_cm_box_find(box, "mdia/hdlr");
        if (box.kind == GST_CM_KIND("trak") &&
            (guint32)gst_cm_box_take(&handler, 12) == GST_READ_UINT32_BE("vide") &&
            self->track->n_streams++ == self->track->stream && !read_track(self, box))
            return false;
    }
    return true;
}

static Defaults defaults_of(const Mp4 *self, guint32 id)
{
    GstCmBox rest = gst_cm_box_find(self->movie, "mvex");
    Defaults defaults = {.entry = 1};
    for (GstCmBox box; (box = gst_cm_box_next(&rest)).data;) {
        if (box.kind != GST_CM_KIND("trex") || (guint32)gst_cm_box_take(&box, 8) != id)
            continue;
        defaults.entry = (guint32)gst_cm_box_take(&box, 4);
        defaults.duration = (guint32)gst_cm_box_take(&box, 4);
        defaults.size = (guint32)gst_cm_box_take(&box, 4);
        defaults.flags = (guint32)gst_cm_box_take(&box, 4);
    }
    return defaults;
}

static guint32 take_if(GstCmBox *box, guint32 present, guint32 otherwise)
{
    return present ? (guint32)gst_cm_box_take(box, 4) : otherwise;
}

/* Moves `offset` past the run's data. The samples of other tracks count only for that. */
static bool read_run(Mp4 *self, GstCmBox run, bool ours, const Defaults *defaults, guint64 base,
                     guint64 *offset)
{
    const guint32 has = (guint32)gst_cm_box_take(&run, 4);
    const guint32 count = (guint32)gst_cm_box_take(&run, 4);
    if (has & HAS_OFFSET)
        *offset = base + (guint64)(gint32)gst_cm_box_take(&run, 4);
    const guint32 first_flags = take_if(&run, has & HAS_FIRST_FLAGS, defaults->flags);
    if (!ours && !(has & HAS_SIZES)) {
        *offset += (guint64)count * defaults->size;
        return true;
    }
    for (guint32 i = 0; i < count; i++) {
        Defaults sample = *defaults;
        sample.duration = take_if(&run, has & HAS_DURATIONS, sample.duration);
        sample.size = take_if(&run, has & HAS_SIZES, sample.size);
        sample.flags = take_if(&run, has & HAS_FLAGS, i == 0 ? first_flags : sample.flags);
        const gint32 delay = (gint32)take_if(&run, has & HAS_DELAYS, 0);
        if (run.ran_out)
            return gst_cm_is_damaged(self->window, self->at);
        if (ours && !add_sample(self, *offset, &sample, delay))
            return false;
        *offset += sample.size;
    }
    return true;
}

static bool read_fragment(Mp4 *self, GstCmBox fragment)
{
    guint64 offset = self->at;
    for (GstCmBox part; (part = gst_cm_box_next(&fragment)).data;) {
        if (part.kind != GST_CM_KIND("traf"))
            continue;
        GstCmBox header = gst_cm_box_find(part, "tfhd"), start = gst_cm_box_find(part, "tfdt");
        const guint32 has = (guint32)gst_cm_box_take(&header, 4);
        const guint32 id = (guint32)gst_cm_box_take(&header, 4);
        if (has & (HAS_BASE | BASE_IS_FRAGMENT))
            offset = has & HAS_BASE ? gst_cm_box_take(&header, 8) : self->at;
        Defaults defaults = defaults_of(self, id);
        defaults.entry = take_if(&header, has & HAS_ENTRY, defaults.entry);
        defaults.duration = take_if(&header, has & HAS_DEFAULT_DURATION, defaults.duration);
        defaults.size = take_if(&header, has & HAS_DEFAULT_SIZE, defaults.size);
        defaults.flags = take_if(&header, has & HAS_DEFAULT_FLAGS, defaults.flags);
        if (id == self->id && start.data)
            self->decode_time = gst_cm_box_take(&start, time_size(&start));

        const guint64 base = offset;
        for (GstCmBox run; (run = gst_cm_box_next(&part)).data;)
            if (run.kind == GST_CM_KIND("trun") &&
                !read_run(self, run, id == self->id, &defaults, base, &offset))
                return false;
    }
    /* An edit list is written before the length of the fragments is known. */
    GArray *edits = self->track->edits;
    if (edits->len > 0)
        g_array_index(edits, GstCmEdit, edits->len - 1).length = 0;
    return true;
}

static bool read_top_box(Mp4 *self, guint32 kind, guint64 contents, guint64 end)
{
    const bool is_movie = kind == GST_CM_KIND("moov") && !self->movie_memory;
    if (!is_movie && !(kind == GST_CM_KIND("moof") && self->track->caps->len > 0))
        return true;
    GstCmWindow *window = self->window;
    g_autoptr(GstBuffer) memory =
        gst_cm_source_get(window->source, contents, end - contents, window->error);
    GstMapInfo map;
    if (!memory || !gst_buffer_map(memory, &map, GST_MAP_READ))
        return false;
    /* It is plain memory, which stays where it is. */
    const GstCmBox box = {kind, map.data, map.size};
    gst_buffer_unmap(memory, &map);
    if (!is_movie)
        return read_fragment(self, box);
    self->movie_memory = g_steal_pointer(&memory);
    self->movie = box;
    return read_movie(self);
}

/* Whether bytes that are no box may have been fragments. */
static bool hides_fragments(Mp4 *self)
{
    return gst_cm_box_find(self->movie, "mvex").data &&
           self->window->source->size - self->at >= GST_CM_MAX_PEEK;
}

static bool read_top_boxes(Mp4 *self)
{
    const guint64 size = self->window->source->size;
    guint32 kind = 0;
    for (guint64 length = 0; size - self->at >= 8; self->at += length) {
        const guint8 *header = gst_cm_peek(self->window, self->at, 16);
        const guint64 stated = GST_READ_UINT32_BE(header), header_size = stated == 1 ? 16 : 8;
        kind = GST_READ_UINT32_LE(header + 4);
        length = stated == 1 ? GST_READ_UINT64_BE(header + 8) : stated ? stated : size - self->at;
        const bool matters = kind == GST_CM_KIND("mdat") || kind == GST_CM_KIND("moov") ||
                             kind == GST_CM_KIND("moof");
        if (matters && length > size - self->at)
            return gst_cm_is_cut_off(self->window, MAX(length, self->at + length));
        /* Some cameras append bytes that are no box. */
        if (kind == 0 || length < header_size || length > size - self->at)
            return !hides_fragments(self) || gst_cm_is_damaged(self->window, self->at);
        if (!read_top_box(self, kind, self->at + header_size, self->at + length))
            return false;
    }
    return kind != GST_CM_KIND("moof") || gst_cm_is_cut_off(self->window, size + 1);
}

bool gst_cm_read_mp4(GstCmWindow *window, GstCmTrack *track)
{
    Mp4 self = {window, track};
    const bool ok = read_top_boxes(&self) && !window->failed;
    const bool has_movie = self.movie_memory != NULL;
    gst_clear_buffer(&self.movie_memory);
    return ok && (has_movie ||
                  cm_fail(window->error, CM_ERROR_READ,
                          "It has no playable track, as its index (moov) is missing. The recording "
                          "or the copy was not finished."));
}
