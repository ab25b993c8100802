/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* uridecodebin stops at the packets, and only the first stream of video is decoded:
 *
 *   uridecodebin ! cudamotionrecord ! cudamotionthin ! cudamotiongate
 *     ! identity ! decodebin ! cudamotiondetect
 *
 * The three after the source are there only if they are needed. Video that they cannot read is
 * decoded first, and only thinned. The identity is fallback.c's. */
#include "app/app.h"
#include "command/command.h"
#include "command/watch/attempt.h"
#include "command/watch/settings.h"
#include "command/watch/streams.h"

#define THINNER "cudamotionthin"
#define GATE "cudamotiongate"

/* In MiB. The recorder has to keep what cudaparalleldec reads ahead, which is half of this. */
#define MEMORY_FOR_RECORDINGS 256

#define ASSUMED_DURATION (GST_SECOND / 25)

/* HLS comes a segment at a time. */
#define BURST_DELAY_SECONDS 30.0

static gboolean is_thinned(const Attempt *attempt)
{
    return attempt->camera->timing.fps > 0 || attempt->input.pace != PACE_RECORDING;
}

/* Puts `element` before `pad`, and returns its own sink pad. The pads stay their elements'. A
 * failure from here on reaches the bus as an error. */
static GstPad *put_before(Attempt *attempt, GstElement *element, GstPad *pad)
{
    if (!GST_OBJECT_PARENT(element))
        gst_bin_add(GST_BIN(attempt->pipeline), element);
    if (pad)
        gst_element_link_pads(element, "src", GST_PAD_PARENT(pad), GST_PAD_NAME(pad));
    gst_element_sync_state_with_parent(element);
    g_autoptr(GstPad) sink = gst_element_get_static_pad(element, "sink");
    return sink;
}

static GstPad *find_entrance(Attempt *attempt, const GstCaps *caps)
{
    if (attempt->entrance)
        return attempt->entrance;
    GstPad *pad = attempt->detector->sinkpads->data;
    const char *description = converter_for(DETECTOR, caps);
    g_autoptr(GError) error = NULL;
    GstElement *converter =
        description ? gst_parse_bin_from_description_full(description, TRUE, NULL,
                                                          GST_PARSE_FLAG_FATAL_ERRORS, &error)
                    : NULL;
    if (error)
        gst_element_post_message(attempt->pipeline,
                                 gst_message_new_error(GST_OBJECT(attempt->pipeline), error, NULL));
    else
        attempt->entrance = converter ? put_before(attempt, converter, pad) : pad;
    return attempt->entrance;
}

static void on_frames(GstElement *decodebin, GstPad *pad, Attempt *attempt)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    GstPad *entrance = caps ? find_entrance(attempt, caps) : NULL;
    if (entrance && !gst_pad_is_linked(entrance))
        gst_pad_link(pad, entrance);
}

static GstPad *make_intake(Attempt *attempt, const GstCaps *caps)
{
    const gboolean is_raw = streams_is_raw_video(caps);
    GstPad *pad = NULL;
    if (is_raw) {
        pad = find_entrance(attempt, caps);
    } else {
        GstElement *decoder = gst_element_factory_make_full("decodebin", "force-sw-decoders",
                                                            camera_is_on_cpu(attempt->camera),
                                                            "async-handling", TRUE, NULL);
        g_signal_connect(decoder, "pad-added", G_CALLBACK(on_frames), attempt);
        /* Until attempt_stop(), which says why. */
        gst_element_set_locked_state(decoder, TRUE);
        pad = put_before(attempt, decoder, NULL);
        attempt->decodebin = decoder;
        pad = put_before(attempt, fallback_new(attempt, decoder), pad);
        if (attempt->camera->idle == IDLE_KEY_FRAMES)
            pad = put_before(attempt, gst_element_factory_make(GATE, NULL), pad);
    }
    if (pad && is_thinned(attempt)) {
        GstElement *thinner =
            gst_element_factory_make_full(THINNER, "max-fps", attempt->camera->timing.fps, NULL);
        if (attempt->input.pace == PACE_BURSTS)
            g_object_set(thinner, "max-delay", BURST_DELAY_SECONDS, NULL);
        pad = put_before(attempt, thinner, pad);
    }
    if (attempt->recorder && is_raw)
        complain("%s: There will be no clips, as its video is not H.264, H.265, MJPEG, MPEG-2, "
                 "MPEG-4, VP8, VP9 or AV1.",
                 attempt->camera->name);
    return attempt->recorder && !is_raw ? put_before(attempt, attempt->recorder, pad) : pad;
}

/* Sources over HTTP do not know that they are live. */
static GstPadProbeReturn on_query(GstPad *pad, GstPadProbeInfo *info, gpointer attempt)
{
    if (GST_QUERY_TYPE(info->data) != GST_QUERY_LATENCY)
        return GST_PAD_PROBE_OK;
    gst_query_set_latency(info->data, ((Attempt *)attempt)->input.pace != PACE_RECORDING, 0,
                          GST_CLOCK_TIME_NONE);
    return GST_PAD_PROBE_HANDLED;
}

static GstPadProbeReturn on_data(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Attempt *attempt = data;
    if (GST_IS_BUFFER(info->data)) {
        attempt->last_packet = g_get_monotonic_time();
        attempt->camera->frames++;
    }
    captured_observe(&attempt->captured, info->data, attempt->input.pace != PACE_RECORDING);
    return GST_PAD_PROBE_OK;
}

/* A clip needs times, and some bare streams state no rate. */
static GstPadProbeReturn give_time(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Attempt *attempt = data;
    GstBuffer *packet = info->data;
    if (GST_BUFFER_PTS_IS_VALID(packet) || GST_BUFFER_DTS_IS_VALID(packet)) {
        attempt->next_time = GST_BUFFER_DTS_OR_PTS(packet);
    } else {
        info->data = packet = gst_buffer_make_writable(packet);
        GST_BUFFER_DTS(packet) = attempt->next_time;
    }
    attempt->next_time +=
        GST_BUFFER_DURATION_IS_VALID(packet) ? GST_BUFFER_DURATION(packet) : ASSUMED_DURATION;
    return GST_PAD_PROBE_OK;
}

void route_video(Attempt *attempt, GstPad *pad, const GstCaps *caps)
{
    if (!attempt->intake) {
        GstPad *intake = make_intake(attempt, caps);
        if (!intake)
            return;
        gst_pad_add_probe(intake, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                          on_data, attempt, NULL);
        if (GST_PAD_PARENT(intake) == attempt->recorder)
            gst_pad_add_probe(intake, GST_PAD_PROBE_TYPE_BUFFER, give_time, attempt, NULL);
        attempt->intake = intake;
    }
    if (gst_pad_is_linked(attempt->intake))
        return;
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PUSH, on_query,
                      attempt, NULL);
    if (gst_pad_link(pad, attempt->intake) != GST_PAD_LINK_OK)
        GST_ELEMENT_ERROR(attempt->pipeline, CORE, NEGOTIATION,
                          ("Its video has changed to another kind."), (NULL));
}

void route_sound(Attempt *attempt, GstPad *pad, const GstCaps *caps)
{
    const gboolean is_first = !atomic_exchange(&attempt->has_sound, TRUE);
    if (!gst_element_factory_can_sink_any_caps(gst_element_get_factory(attempt->recorder), caps)) {
        if (is_first)
            complain("%s: Clips will have no sound, as they cannot hold %s.", attempt->camera->name,
                     gst_structure_get_name(gst_caps_get_structure(caps, 0)));
        return;
    }
    g_autoptr(GstPad) audio = gst_element_get_static_pad(attempt->recorder, "audio");
    if (!audio)
        audio = gst_element_request_pad_simple(attempt->recorder, "audio");
    if (audio && !gst_pad_is_linked(audio))
        gst_pad_link(pad, audio);
}

static void on_pad(GstElement *source, GstPad *pad, Attempt *attempt)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    if (!caps)
        return;
    if (streams_is_video(caps))
        route_video(attempt, pad, caps);
    else if (streams_is_sound(caps) && attempt->recorder)
        route_sound(attempt, pad, caps);
}

static void on_no_more_pads(GstElement *source, Attempt *attempt)
{
    if (!attempt->intake)
        GST_ELEMENT_ERROR(source, STREAM, WRONG_TYPE, (NO_VIDEO), (NULL));
}

void route_add_recorder(Attempt *attempt)
{
    const Camera *camera = attempt->camera;
    if (!camera->watch->clips)
        return;
    attempt->recorder = gst_element_factory_make_full(
        RECORDER, "location", camera->watch->clips, "prefix", camera->prefix, "before",
        camera->timing.before, "after", camera->timing.after, NULL);
    if (address_is_recording(&camera->address))
        g_object_set(attempt->recorder, "max-memory", MEMORY_FOR_RECORDINGS, NULL);
    gst_bin_add(GST_BIN(attempt->pipeline), attempt->recorder);
}

void route_from(Attempt *attempt, GstElement *source)
{
    route_add_recorder(attempt);
    streams_choose(source, attempt->recorder != NULL);
    g_signal_connect(source, "pad-added", G_CALLBACK(on_pad), attempt);
    g_signal_connect(source, "no-more-pads", G_CALLBACK(on_no_more_pads), attempt);
}
