/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a video of what moves in a video:
 *
 *   filesrc ! decodebin ! cudaupscale ! cudamog2 ! cudadownscale ! encoder ! mp4mux ! filesink
 *
 * This needs nothing of the plugin at compile time, so it can start an application. */
#include "app/app.h"
#include "codec/decoders.h"
#include "codec/missing.h"
#include "command/command.h"
#include "command/damage/damage.h"
#include "command/encoder.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SIDE 16384
#define OPENING_SECONDS 20

typedef struct {
    const char *input, *output, *backend, *encoder;
    int width, height; /* at which motion is detected */

    GstElement *pipeline;
    Damage *damage;
    _Atomic(GstElement *) chain; /* all that follows decodebin; NULL until there is video */
    GstElement *sink;            /* stays closed until there is a mask, to spare an older file */

    /* Written by a streaming thread. */
    atomic_uint frames;
    _Atomic GstClockTime position;
    _Atomic gint64 first_frame_us;
} Job;

static volatile sig_atomic_t interrupted;

/* A path is set as a property. In a description, its spaces, quotes and ! would be syntax. */
static void set_location(GstElement *bin, const char *name, const char *path)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(bin), name);
    g_object_set(element, "location", path, NULL);
}

static GstElement *make_chain(const Job *job, const GstCaps *caps, GError **error)
{
    int width = 0, height = 0;
    gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                      G_TYPE_INT, &height, NULL);
    const char *converter = converter_for("cudaupscale", caps);
    g_autofree char *description = g_strdup_printf(
        "%s %s cudaupscale name=upscale backend=%s width=%d height=%d"
        " ! cudamog2 name=mog2 backend=%s learning-rate=0.05 queue-depth=8"
        " ! cudadownscale backend=%s width=%d height=%d antialias=false"
        " ! video/x-raw,format=GRAY8 ! queue name=masks ! videoconvert ! video/x-raw,format=I420"
        " ! %s ! mp4mux ! filesink name=sink async=false",
        converter ? converter : "", converter ? "!" : "", job->backend, job->width, job->height,
        job->backend, job->backend, encodable(width), encodable(height), job->encoder);
    return gst_parse_bin_from_description_full(description, TRUE, NULL, GST_PARSE_FLAG_FATAL_ERRORS,
                                               error);
}

static GstPad *find_sink_pad(GstElement *bin, const char *name)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(bin), name);
    return gst_element_get_static_pad(element, "sink");
}

static GstPadProbeReturn on_mask(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    const guint index = job->frames++;
    if (index == 0) {
        job->first_frame_us = g_get_monotonic_time();
        gst_element_set_locked_state(job->sink, FALSE);
        gst_element_sync_state_with_parent(job->sink);
    }

    /* Bare streams and pictures can come without times, which MP4 cannot do without. */
    GstBuffer *mask = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
    GST_PAD_PROBE_INFO_DATA(info) = mask;
    if (!GST_BUFFER_DURATION_IS_VALID(mask))
        GST_BUFFER_DURATION(mask) = GST_SECOND / 25;
    if (!GST_BUFFER_PTS_IS_VALID(mask))
        GST_BUFFER_PTS(mask) = index == 0 ? 0 : job->position + GST_BUFFER_DURATION(mask);
    job->position = GST_BUFFER_PTS(mask);
    return GST_PAD_PROBE_OK;
}

/* The masks keep their size, and MP4 cannot follow a new aspect ratio or rate. */
static GstPadProbeReturn keep_first_caps(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    const gboolean is_caps = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_CAPS;
    return is_caps && gst_pad_has_current_caps(pad) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

/* Hangs the chain on the first video stream. */
static void on_pad_added(GstElement *decodebin, GstPad *pad, Job *job)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    if (job->chain || !caps ||
        !gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw"))
        return;

    g_autoptr(GError) error = NULL;
    GstElement *chain = make_chain(job, caps, &error);
    if (!chain) {
        gst_element_post_message(decodebin,
                                 gst_message_new_error(GST_OBJECT(decodebin), error, NULL));
        return;
    }
    set_location(chain, "sink", job->output);
    g_autoptr(GstElement) file = job->sink = gst_bin_get_by_name(GST_BIN(chain), "sink");
    gst_element_set_locked_state(file, TRUE);
    g_autoptr(GstPad) masks = find_sink_pad(chain, "masks");
    gst_pad_add_probe(masks, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, keep_first_caps, NULL, NULL);
    gst_pad_add_probe(masks, GST_PAD_PROBE_TYPE_BUFFER, on_mask, job, NULL);

    /* A failure from here on reaches the bus as an error. */
    gst_bin_add(GST_BIN(job->pipeline), chain);
    gst_element_sync_state_with_parent(chain);
    g_autoptr(GstPad) sink = gst_element_get_static_pad(chain, "sink");
    gst_pad_link(pad, sink);
    job->chain = chain;
}

static void on_no_more_pads(GstElement *decodebin, Job *job)
{
    if (!job->chain)
        GST_ELEMENT_ERROR(decodebin, STREAM, WRONG_TYPE, ("It has no stream of pictures."), (NULL));
}

static void show_progress(Job *job, const char *end)
{
    gint64 duration = 0;
    g_autoptr(GstPad) sink = gst_element_get_static_pad(job->chain, "sink");
    if (gst_pad_peer_query_duration(sink, GST_FORMAT_TIME, &duration) && duration > 0)
        g_printerr("frame %u, %.0f%%%s", job->frames,
                   MIN(100.0 * (double)job->position / (double)duration, 100), end);
    else
        g_printerr("frame %u%s", job->frames, end);
}

/* Ends the stream behind the decoder, so that the muxer finishes the file. */
static void end_early(Job *job)
{
    g_autoptr(GstPad) sink = gst_element_get_static_pad(job->chain, "sink");
    gst_pad_send_event(sink, gst_event_new_eos());
}

static void show_warnings(GPtrArray *warnings)
{
    for (guint i = 0; i < warnings->len; i++)
        complain("%s", (const char *)warnings->pdata[i]);
    g_ptr_array_set_size(warnings, 0);
}

static gboolean check_damage(const Job *job, GError **error)
{
    g_autofree char *problem = interrupted ? NULL : damage_describe(job->damage);
    return !problem || fail(error, "%s: %s", job->input, problem);
}

static gboolean fail_with(const Job *job, GstMessage *message, GError **error)
{
    g_autoptr(GError) problem = NULL;
    gst_message_parse_error(message, &problem, NULL);
    /* A decoder that the driver refuses says no more than one whose video is all damaged. */
    if (job->frames == 0 && is_of_class(GST_MESSAGE_SRC(message), "Hardware") &&
        g_error_matches(problem, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE))
        return fail(error,
                    "the GPU decodes no frame of %s. If it is not damaged, free some GPU memory or "
                    "give --backend=cpu",
                    job->input);
    g_autofree char *text = gst_cm_text_of_error(message);
    if (!job->chain && (problem->domain == GST_STREAM_ERROR ||
                        g_error_matches(problem, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN)))
        return fail(error, "no video can be read from %s: %s", job->input, text);
    return fail(error, "%s", text);
}

/* Shows progress and warnings until the stream ends or fails. Warnings wait until the file is being
 * written, so that a refusal stands alone. */
static gboolean watch(Job *job, GError **error)
{
    const gboolean terminal = isatty(STDERR_FILENO);
    g_autoptr(GstBus) bus = gst_element_get_bus(job->pipeline);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    gboolean ending = FALSE;
    gint64 deadline = g_get_monotonic_time() + OPENING_SECONDS * G_TIME_SPAN_SECOND;
    for (int tick = 0;;) {
        /* The first mask has opened the file, or its error is on the bus. */
        const gboolean has_opened = job->frames > 1;
        g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
            bus, GST_SECOND / 10, GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
        if (damage_take(job->damage, message)) {
            /* It is told at the end. */
        } else if (!message) {
            /* decodebin loses the error of a demuxer that fails just as it is plugged in. */
            if (!g_file_test(job->input, G_FILE_TEST_IS_REGULAR) &&
                !damage_pipe_has_ended(job->damage))
                deadline = g_get_monotonic_time() + OPENING_SECONDS * G_TIME_SPAN_SECOND;
            if (!job->chain && g_get_monotonic_time() > deadline)
                return fail(error, "no video can be read from %s in %d seconds", job->input,
                            OPENING_SECONDS);
            if (has_opened)
                show_warnings(warnings);
            if (job->frames > 0 && (terminal || tick++ % 20 == 0))
                show_progress(job, terminal ? "\r" : "\n");
        } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) {
            if (job->frames == 0)
                return check_damage(job, error) && fail(error, "%s has no frames", job->input);
            show_warnings(warnings);
            return TRUE;
        } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
            return fail_with(job, message, error);
        } else {
            g_autoptr(GError) problem = NULL;
            gst_message_parse_warning(message, &problem, NULL);
            /* The chain warns of a missing GPU as it starts, which is before the job has it. */
            if (job->chain || problem->domain == GST_RESOURCE_ERROR)
                g_ptr_array_add(warnings, g_strdup(problem->message));
        }

        if (interrupted && !ending) {
            if (job->frames == 0)
                return fail(error, "interrupted before the first frame");
            g_printerr("\n");
            complain("interrupted; finishing the file");
            end_early(job);
            ending = TRUE;
        }
    }
}

/* Has to run before the pipeline stops, as stopped elements have no back end. */
static void print_summary(Job *job)
{
    const double seconds = (double)(g_get_monotonic_time() - job->first_frame_us) / G_USEC_PER_SEC;
    g_autoptr(GstElement) mog2 = gst_bin_get_by_name(GST_BIN(job->chain), "mog2");
    g_autofree char *name = active_backend_of(mog2);
    g_autoptr(GstPad) input = find_sink_pad(job->chain, "upscale");
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(input);

    g_print("back end: %s, on frames from %s memory\n", name,
            caps && in_cuda_memory(caps) ? "CUDA" : "system");
    g_print("frames:   %u\n", job->frames);
    g_print("rate:     %.1f fps at %dx%d, decoding and encoding included\n", job->frames / seconds,
            job->width, job->height);
    g_print("output:   %s\n", job->output);
}

static gboolean check_files(const Job *job, GError **error)
{
    GStatBuf in, out;
    if (!g_file_test(job->input, G_FILE_TEST_EXISTS) &&
        (strstr(job->input, "://") || (strchr(job->input, ':') && strchr(job->input, '@'))))
        return fail(error, "VIDEO has to be a file; for the address of a camera, use watch");
    if (g_stat(job->input, &in) != 0)
        return fail(error, "cannot read %s: %s", job->input, g_strerror(errno));
    if (S_ISREG(in.st_mode) && in.st_size == 0)
        return fail(error, "%s is empty", job->input);
    if (g_stat(job->output, &out) == 0 && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
        return fail(error, "%s is the input; name another file with --output", job->output);
    return TRUE;
}

static gboolean write_masks(Job *job, GError **error)
{
    if (!check_files(job, error))
        return FALSE;
    g_autoptr(GstElement) pipeline = gst_parse_launch_full(
        "filesrc name=source ! decodebin name=decoder", NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!pipeline)
        return FALSE;
    job->pipeline = pipeline;
    set_location(pipeline, "source", job->input);
    g_autoptr(GstElement) decoder = gst_bin_get_by_name(GST_BIN(pipeline), "decoder");
    /* Without libav, the GPU's may be the only decoder. */
    if (g_str_equal(job->backend, "cpu") && has_element("avdec_h264"))
        g_object_set(decoder, "force-sw-decoders", TRUE, NULL);
    g_signal_connect(decoder, "pad-added", G_CALLBACK(on_pad_added), job);
    g_signal_connect(decoder, "no-more-pads", G_CALLBACK(on_no_more_pads), job);
    g_autoptr(Damage) damage = job->damage = damage_new(pipeline, job->input);

    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    const gboolean written = watch(job, error);
    if (written)
        print_summary(job);
    const gboolean done = written && check_damage(job, error);
    /* A start that fails moves even a locked element out of NULL. */
    gst_element_set_state(pipeline, GST_STATE_READY);
    if (job->sink)
        gst_element_set_locked_state(job->sink, FALSE);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return done;
}

/* Five seconds of two balls in front of a pattern that stands still. */
static gboolean write_sample(const char *path, const char *encoder, GError **error)
{
#define LAYER(options)                                                                             \
    " videotestsrc num-buffers=150 " options                                                       \
    " ! video/x-raw,format=AYUV,width=640,height=360,framerate=30/1 ! mix."
    g_autofree char *description = g_strconcat(
        "compositor name=mix ! videoconvert ! video/x-raw,format=I420 ! ", encoder,
        " ! mp4mux ! filesink name=sink", LAYER("pattern=zone-plate kx2=12 ky2=8 kxy=6"),
        LAYER("pattern=ball background-color=0 foreground-color=0xffff4020"),
        LAYER("pattern=ball background-color=0 foreground-color=0xff20c040 "
              "! videoflip method=horizontal-flip"),
        NULL);
#undef LAYER
    g_autoptr(GstElement) pipeline =
        gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!pipeline)
        return FALSE;
    set_location(pipeline, "sink", path);
    return run_to_the_end(pipeline, error);
}

static gboolean write_masks_of_sample(Job job, GError **error)
{
    g_autofree char *path = NULL;
    const int file = g_file_open_tmp("motion-mask-XXXXXX.mp4", &path, error);
    if (file < 0)
        return FALSE;
    close(file);
    complain("no VIDEO was given, so making a sample");
    job.input = path;
    const gboolean done = write_sample(path, job.encoder, error) && write_masks(&job, error);
    g_unlink(path);
    return done;
}

static gboolean parse_size(const char *text, int *width, int *height)
{
    g_auto(GStrv) sides = g_strsplit(text, "x", 0);
    guint64 w = 0, h = 0;
    if (g_strv_length(sides) != 2 ||
        !g_ascii_string_to_unsigned(sides[0], 10, 1, MAX_SIDE, &w, NULL) ||
        !g_ascii_string_to_unsigned(sides[1], 10, 1, MAX_SIDE, &h, NULL))
        return FALSE;
    *width = (int)w;
    *height = (int)h;
    return TRUE;
}

static gboolean parse_and_write(int argc, char **argv, GError **error)
{
    g_autofree char *output = NULL, *backend = NULL, *size = NULL;
    g_auto(GStrv) videos = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, (gpointer)&output,
         "The MP4 file to write (motion-mask.mp4)", "FILE"},
        {"backend", 'b', 0, G_OPTION_ARG_STRING, (gpointer)&backend, "auto, cuda or cpu (auto)",
         "NAME"},
        {"size", 's', 0, G_OPTION_ARG_STRING, (gpointer)&size,
         "The size at which motion is detected (2560x1440)", "WIDTHxHEIGHT"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (gpointer)&videos, NULL, "[VIDEO]"},
        {0},
    };
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_set_summary(options, "Writes a video of what moves in VIDEO, or in a sample: "
                                          "white for motion, grey for shadows.");
    g_option_context_add_main_entries(options, entries, NULL);
    /* For --help-gst. The options themselves have been taken out by now. */
    g_option_context_add_group(options, gst_init_get_option_group());
    if (!g_option_context_parse(options, &argc, &argv, error))
        return FALSE;

    Job job = {.input = videos ? videos[0] : NULL,
               .output = output ? output : "motion-mask.mp4",
               .backend = backend ? backend : "auto",
               .encoder = find_encoder()};
    if (videos && videos[1])
        return fail(error, "give one VIDEO only; --output names the file to write");
    if (!g_strv_contains((const char *[]){"auto", "cuda", "cpu", NULL}, job.backend))
        return fail(error, "--backend has to be auto, cuda or cpu");
    if (!parse_size(size ? size : "2560x1440", &job.width, &job.height))
        return fail(error, "--size has to be like 1280x720, with sides of 1 to %d", MAX_SIDE);
    if (!has_element("cudaupscale"))
        return fail(error, "the cudamotion plugin is missing; add its folder to GST_PLUGIN_PATH");
    if (!job.encoder)
        return fail(error, NO_ENCODER);

    if (!g_str_equal(job.backend, "cpu")) {
        gst_cm_prefer_gpu_decoders();
        gst_cm_prefer_parallel_decoding();
    }
    return job.input ? write_masks(&job, error) : write_masks_of_sample(job, error);
}

static void on_interrupt(int number)
{
    interrupted = 1;
}

static int run(int argc, char **argv)
{
    /* The first Ctrl-C finishes the file, and a second one ends the program at once. */
    catch_stop_signals(on_interrupt, TRUE);

    g_autoptr(GError) error = NULL;
    if (parse_and_write(argc, argv, &error))
        return EXIT_SUCCESS;
    complain("%s", error->message);
    return EXIT_FAILURE;
}

const Subcommand mask_subcommand = {
    .name = "mask",
    .alias = "motion-mask",
    .purpose = "Write a video of what moves in a video",
    .examples = "  cudamotion mask yard.mp4\n"
                "  cudamotion mask --size=1280x720 --output=masks.mp4 yard.mp4\n",
    .run = run,
};
