/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/intake.h"

#include "codec/decoders.h"
#include "codec/libav.h"
#include "common/log.h"
#include "config.h"
#include "gpu/engines.h"

#include <math.h>

/* A decoder's pipeline runs empty at the end of a piece, so shorter ones are joined. */
#define MIN_PIECE_UNITS 24

/* A stretch without a cut is worth a warning from this length on. */
#define LONG_PIECE_UNITS 1000

#define USUAL_PIXELS ((guint64)1280 * 720)

static void release_held(GstCmIntake *self)
{
    if (!self->held.buffer)
        return;
    self->piece_units++;
    gst_cm_schedule_add_unit(self->schedule, &self->held, FALSE);
}

static void catch_up(gpointer data)
{
    GstCmIntake *self = data;
    if (self->streamer != g_thread_self())
        return;
    /* The element cannot stop while this is held. */
    GstPad *pad = GST_VIDEO_DECODER_SINK_PAD(self->element);
    GST_PAD_STREAM_LOCK(pad);
    if (!GST_PAD_IS_FLUSHING(pad)) {
        release_held(self);
        gst_cm_schedule_catch_up(self->schedule, gst_cm_relays_feed_others(&self->relays));
    }
    GST_PAD_STREAM_UNLOCK(pad);
}

void gst_cm_intake_init(GstCmIntake *self, GstElement *element, GstCmSchedule *schedule)
{
    *self =
        (GstCmIntake){.element = element, .schedule = schedule, .scanner = gst_cm_scanner_new()};
    gst_segment_init(&self->segment, GST_FORMAT_TIME);
    self->relays = (GstCmRelays){element, catch_up, self};
}

void gst_cm_intake_clear(GstCmIntake *self)
{
    self->streamer = NULL;
    gst_cm_relays_clear(&self->relays);
    gst_cm_unit_clear(&self->held);
    g_clear_pointer(&self->scanner, gst_cm_scanner_free);
    gst_clear_caps(&self->caps);
    gst_clear_object(&self->factory);
}

void gst_cm_intake_set_format(GstCmIntake *self, GstCaps *caps, GstElementFactory *factory)
{
    if (self->caps && gst_caps_is_equal(self->caps, caps))
        return;
    gst_caps_replace(&self->caps, caps);
    gst_object_replace((GstObject **)&self->factory, GST_OBJECT(factory));
    gst_cm_scanner_set_caps(self->scanner, caps);
    self->has_new_format = self->piece_units > 0 || self->held.buffer;
}

void gst_cm_intake_restart(GstCmIntake *self)
{
    gst_cm_unit_clear(&self->held);
    self->run_units = self->piece_units = 0;
    self->has_new_format = FALSE;
    self->obstacle = GST_CM_PICTURE_NONE;
}

static GstCmPicture read_unit(GstCmIntake *self, GstBuffer *buffer, GstCmUnit *unit)
{
    const GstCmPacketInfo info = gst_cm_scanner_read(self->scanner, buffer);
    const GstCmPicture picture = info.picture;
    const gboolean starts_open =
        self->run_units == 0 && gst_cm_starts_open(gst_cm_codec_of(self->caps), &info);
    const gboolean may_start = self->run_units++ == 0 || picture == GST_CM_PICTURE_CLEAN ||
                               picture == GST_CM_PICTURE_CLEAN_UNLESS_LED;
    *unit = (GstCmUnit){.buffer = buffer,
                        .number = ++self->units,
                        .starts_open = starts_open,
                        .caps = gst_caps_ref(self->caps),
                        .factory = gst_object_ref(self->factory),
                        .sets = may_start ? gst_cm_scanner_get_sets(self->scanner) : NULL,
                        .sets_version = gst_cm_scanner_get_version(self->scanner)};
    return picture;
}

GstCmUnit gst_cm_intake_read(GstCmIntake *self, GstBuffer *buffer)
{
    GstCmUnit unit;
    read_unit(self, buffer, &unit);
    return unit;
}

/* From the duration, or 0. What has been read ahead counts too, for streams that have none. */
static guint64 expect_units(const GstCmIntake *self)
{
    int frames = 0, seconds = 0;
    gint64 duration = -1;
    if (self->segment.format != GST_FORMAT_TIME ||
        !gst_structure_get_fraction(gst_caps_get_structure(self->caps, 0), "framerate", &frames,
                                    &seconds) ||
        frames <= 0 || seconds <= 0 ||
        !gst_pad_peer_query_duration(GST_VIDEO_DECODER_SINK_PAD(self->element), GST_FORMAT_TIME,
                                     &duration) ||
        duration <= 0 || (guint64)duration < self->segment.time)
        return 0;
    guint64 left = duration - self->segment.time;
    if (GST_CLOCK_TIME_IS_VALID(self->segment.stop))
        left = MIN(left, self->segment.stop - self->segment.start);
    return gst_util_uint64_scale(left, frames, seconds * GST_SECOND);
}

static guint count_decoders(GstCmIntake *self)
{
#if HAVE_CUDA
    if (self->gpu) {
        int width = 0, height = 0;
        gst_structure_get(gst_caps_get_structure(self->caps, 0), "width", G_TYPE_INT, &width,
                          "height", G_TYPE_INT, &height, NULL);
        const guint paying = gst_cm_decoders_that_pay(
            MAX(self->run_units, self->expected_units),
            width > 0 && height > 0 ? (guint64)width * height : USUAL_PIXELS);
        if (paying > 1 && self->engines == 0)
            self->engines = gst_cm_count_engines(self->gpu, self->caps);
        const guint most = (guint)lround(self->engines * self->decoders_per_engine);
        return MAX(MIN(paying, most), 1);
    }
#endif
    return self->decoders;
}

static const char *describe(GstCmPicture obstacle)
{
    switch (obstacle) {
    case GST_CM_PICTURE_OPEN:
        return "its groups of pictures are open";
    case GST_CM_PICTURE_REFRESH:
        return "it uses intra refresh in place of key frames";
    case GST_CM_PICTURE_DISCARDING:
        return "its key frames discard earlier pictures (no_output_of_prior_pics)";
    case GST_CM_PICTURE_UNREADABLE:
        return "its key frames are damaged or lack their parameter sets";
    default:
        return "it has no further key frame";
    }
}

static void explain(GstCmIntake *self)
{
    if (self->has_explained || count_decoders(self) < 2)
        return;
    self->has_explained = TRUE;
    GST_ELEMENT_WARNING(self->element, STREAM, FORMAT,
                        ("One decoder does the work, as %" G_GUINT64_FORMAT
                         " frames of the stream have no safe cut: %s. To use more, encode it with "
                         "regular key frames and closed groups of pictures.",
                         self->piece_units, describe(self->obstacle)),
                        (NULL));
}

static void add_unit(GstCmIntake *self, GstCmUnit *unit, gboolean clean)
{
    /* A decoder that refuses a format can be silent. That shows only in a piece without frames. */
    const gboolean cut = clean && (self->piece_units >= MIN_PIECE_UNITS || self->has_new_format);
    if (cut) {
        self->has_cut = TRUE;
        self->has_new_format = FALSE;
        self->piece_units = 0;
        self->obstacle = GST_CM_PICTURE_NONE;
        gst_cm_schedule_allow(self->schedule, count_decoders(self), self->gpu == NULL);
    }
    if (++self->piece_units % LONG_PIECE_UNITS == 0)
        explain(self);
    gst_cm_schedule_add_unit(self->schedule, unit, cut);
}

GstFlowReturn gst_cm_intake_add_buffer(GstCmIntake *self, GstBuffer *buffer)
{
    self->streamer = g_thread_self();
    if (self->run_units == 0) {
        self->expected_units = expect_units(self);
        gst_cm_relays_add(&self->relays, GST_VIDEO_DECODER_SINK_PAD(self->element));
    }
    GstCmUnit unit;
    const GstCmPicture picture = read_unit(self, buffer, &unit);

    if (self->held.buffer) {
        if (picture == GST_CM_PICTURE_LEADING)
            self->obstacle = GST_CM_PICTURE_OPEN;
        add_unit(self, &self->held,
                 picture != GST_CM_PICTURE_LEADING && picture != GST_CM_PICTURE_NONE);
    }
    if (picture >= GST_CM_PICTURE_OPEN)
        self->obstacle = picture;
    if (picture == GST_CM_PICTURE_CLEAN_UNLESS_LED)
        self->held = unit;
    else
        add_unit(self, &unit, picture == GST_CM_PICTURE_CLEAN);
    return gst_cm_schedule_tell_flow(self->schedule);
}

gboolean gst_cm_intake_add_event(GstCmIntake *self, GstEvent *event)
{
    release_held(self);
    if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT)
        gst_event_copy_segment(event, &self->segment);
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && !self->has_cut &&
        self->piece_units >= (guint64)2 * MIN_PIECE_UNITS)
        explain(self);
    return gst_cm_schedule_add_event(self->schedule, event);
}

void gst_cm_intake_wait(GstCmIntake *self, gboolean drain)
{
    release_held(self);
    gst_cm_schedule_wait(self->schedule, drain);
}
