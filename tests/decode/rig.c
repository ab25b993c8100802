/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "decode/rig.h"

#include "support/gpu.h"

#include <string.h>

static void note_frame(Run *run, GstPad *pad, GstBuffer *buffer)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    GstVideoInfo info;
    GstVideoFrame frame;
    g_assert_true(gst_video_info_from_caps(&info, caps));
    if (!run->skips_pixels && GST_BUFFER_PTS(buffer) >= run->pixels_from) {
        g_assert_true(gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ));
        for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(&frame); plane++)
            for (gssize y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&frame, plane); y++)
                g_checksum_update(sum, (guint8 *)frame.data[plane] + y * frame.info.stride[plane],
                                  (gssize)GST_VIDEO_FRAME_COMP_WIDTH(&frame, plane) *
                                      GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, plane));
        gst_video_frame_unmap(&frame);
    }
    g_string_append_printf(
        run->trace,
        "frame %s at %" G_GUINT64_FORMAT " for %" G_GUINT64_FORMAT ", flags %x, %u metas\n",
        g_checksum_get_string(sum), GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer),
        GST_BUFFER_FLAGS(buffer) & ~GST_BUFFER_FLAG_TAG_MEMORY,
        gst_buffer_get_n_meta(buffer, GST_REFERENCE_TIMESTAMP_META_API_TYPE));
    run->frames++;
}

static void note_event(Run *run, GstEvent *event)
{
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_FLUSH_STOP) {
        g_string_truncate(run->trace, 0);
        run->frames = 0;
    } else if (type == GST_EVENT_SEGMENT) {
        const GstSegment *segment = NULL;
        gst_event_parse_segment(event, &segment);
        g_autofree char *text = gst_info_strdup_printf("%" GST_SEGMENT_FORMAT "\n", segment);
        g_string_append(run->trace, text);
    } else if (type == GST_EVENT_CAPS || type == GST_EVENT_CUSTOM_DOWNSTREAM) {
        g_autofree char *text = gst_structure_to_string(gst_event_get_structure(event));
        g_string_append_printf(run->trace, "%s\n", text);
    } else if (type == GST_EVENT_EOS || type == GST_EVENT_GAP || type == GST_EVENT_STREAM_START) {
        g_string_append_printf(run->trace, "%s\n", GST_EVENT_TYPE_NAME(event));
    }
}

static GstPadProbeReturn note(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    if (info->type & GST_PAD_PROBE_TYPE_BUFFER)
        note_frame(run, pad, info->data);
    else
        note_event(run, info->data);
    return GST_PAD_PROBE_OK;
}

static void add_probe(Run *run, const char *name, const char *pad_name, GstPadProbeType type,
                      GstPadProbeCallback callback)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(run->pipeline), name);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, pad_name);
    if (callback)
        gst_pad_add_probe(pad, type, callback, run, NULL);
}

/* Returns FALSE after an error. */
static gboolean wait_for(Run *run, GstMessageType wanted, GstClockTime timeout)
{
    for (;;) {
        g_autoptr(GstMessage) message =
            gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(run->pipeline), timeout,
                                       wanted | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
        g_assert_true(message || timeout == 0);
        if (!message || GST_MESSAGE_TYPE(message) == wanted)
            return TRUE;
        g_autoptr(GError) problem = NULL;
        if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
            gst_message_parse_error(message, &problem, NULL);
            if (run->errors++ == 0)
                run->error = g_strdup(problem->message);
            return FALSE;
        }
        gst_message_parse_warning(message, &problem, NULL);
        if (g_str_equal(GST_MESSAGE_SRC_NAME(message), "decoder") && run->warnings++ == 0)
            run->warning = g_strdup(problem->message);
    }
}

static void read_stats(Run *run)
{
    g_autoptr(GstElement) decoder = gst_bin_get_by_name(GST_BIN(run->pipeline), "decoder");
    if (!g_object_class_find_property(G_OBJECT_GET_CLASS(decoder), "n-decoders"))
        return;
    g_autoptr(GstStructure) stats = NULL;
    g_object_get(decoder, "stats", &stats, NULL);
    g_assert_true(gst_structure_get(stats, "decoders", G_TYPE_UINT, &run->decoders, "pieces",
                                    G_TYPE_UINT64, &run->pieces, "peak-waiting-bytes",
                                    G_TYPE_UINT64, &run->waiting_bytes, "peak-allocated-bytes",
                                    G_TYPE_UINT64, &run->allocated_bytes, NULL));
}

static Run execute(Run run, const char *decoder)
{
    const char *usual_tail =
        on_cuda && !run.decoder ? "video/x-raw(memory:CUDAMemory)" : "identity";
    g_autofree char *description =
        g_strdup_printf("%s ! identity name=input ! %s name=decoder ! %s ! fakesink name=sink",
                        run.source, decoder, run.tail ? run.tail : usual_tail);
    g_autoptr(GError) error = NULL;
    run.pipeline = gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error);
    g_assert_no_error(error);
    run.trace = g_string_new(NULL);
    gpu_offer_context(GST_ELEMENT_BUS(run.pipeline));
    add_probe(&run, "input", "src", GST_PAD_PROBE_TYPE_BUFFER, run.on_input);
    add_probe(&run, "sink", "sink", GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
              run.on_output);
    add_probe(&run, "sink", "sink",
              GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM |
                  GST_PAD_PROBE_TYPE_EVENT_FLUSH,
              note);
    if (run.prepare)
        run.prepare(&run);

    const gint64 start = g_get_monotonic_time();
    const GstClockTime patience = 60 * GST_SECOND;
    gst_element_set_state(run.pipeline, run.act ? GST_STATE_PAUSED : GST_STATE_PLAYING);
    if (run.act) {
        g_assert_true(wait_for(&run, GST_MESSAGE_ASYNC_DONE, patience));
        run.act(&run);
        gst_element_set_state(run.pipeline, GST_STATE_PLAYING);
    }
    wait_for(&run, GST_MESSAGE_EOS, patience);
    run.seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
    read_stats(&run);
    gst_element_set_state(run.pipeline, GST_STATE_READY);
    while (!wait_for(&run, GST_MESSAGE_UNKNOWN, 0))
        continue;
    gst_element_set_state(run.pipeline, GST_STATE_NULL);
    gst_clear_object(&run.pipeline);
    return run;
}

Run run_alone(Run plan)
{
    const char *name = plan.decoder ? plan.decoder : h264_decoder;
    /* With threads, what libav makes of missing references changes from run to run. */
    g_autofree char *decoder =
        g_strconcat(name, g_str_has_prefix(name, "avdec") ? " max-threads=1" : "", NULL);
    return execute(plan, decoder);
}

Run run_parallel(Run plan)
{
    g_autofree char *decoder = g_strdup_printf("cudaparalleldec decoder=%s n-decoders=3 %s",
                                               plan.decoder ? plan.decoder : h264_decoder,
                                               plan.options ? plan.options : "");
    plan.parallel = TRUE;
    return execute(plan, decoder);
}

void run_clear(Run *run)
{
    if (run->trace)
        g_string_free(run->trace, TRUE);
    g_free(run->warning);
    g_free(run->error);
}

Run compare(Run plan, guint frames)
{
    g_auto(Run) alone = run_alone(plan);
    const Run parallel = run_parallel(plan);
    g_assert_cmpstr(alone.error, ==, NULL);
    g_assert_cmpstr(parallel.error, ==, NULL);
    if (!g_string_equal(alone.trace, parallel.trace))
        g_printerr("one decoder:\n%s\nparallel:\n%s\n", alone.trace->str, parallel.trace->str);
    g_auto(GStrv) expected = g_strsplit(alone.trace->str, "\n", 0);
    g_auto(GStrv) got = g_strsplit(parallel.trace->str, "\n", 0);
    for (int line = 0; expected[line] || got[line]; line++)
        if (g_strcmp0(got[line], expected[line]) != 0)
            g_error("line %d is\n%s\nbut one decoder gives\n%s", line, got[line], expected[line]);
    g_assert_cmpuint(parallel.frames, >, 0);
    if (frames)
        g_assert_cmpuint(parallel.frames, ==, frames);
    return parallel;
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        g_error("\"%s\" is not in \"%s\"", part, text ? text : "");
}
