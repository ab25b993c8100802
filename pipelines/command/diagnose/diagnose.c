/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a pipeline until its end, Ctrl-C or --seconds, and says what limits its speed. */
#include "app/app.h"
#include "command/command.h"
#include "command/diagnose/description.h"
#include "command/diagnose/report.h"
#include "command/diagnose/survey.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define POLL_INTERVAL (50 * GST_MSECOND)
/* How long a pipeline that is cut short gets to finish its files. */
#define ENDING_TIME (2 * GST_SECOND)

typedef enum {
    RUNNING,
    ENDED,
    FAILED
} Progress;

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = 1;
}

/* NULL if nothing more is known. */
static char *find_cause(GstObject *source, const char *details)
{
    /* Their first line is a place in the source code. */
    const char *rest = details ? strchr(details, '\n') : NULL;
    if (rest)
        return g_strdelimit(g_strchomp(g_strdup(rest + 1)), "\n", ' ');
    /* GStreamer drops details that name a file whose name is not UTF-8. */
    g_autofree char *uri = !details && GST_IS_URI_HANDLER(source)
                               ? gst_uri_handler_get_uri(GST_URI_HANDLER(source))
                               : NULL;
    return uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
}

static void take_error(GstMessage *message, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *details = NULL;
    gst_message_parse_error(message, &problem, &details);
    g_autofree char *cause = find_cause(GST_MESSAGE_SRC(message), details);
    fail(error, "%s (%s%s%s)", problem->message, GST_MESSAGE_SRC_NAME(message), cause ? ": " : "",
         cause ? cause : "");
}

static Progress wait_for_end(GstElement *pipeline, GstClockTime timeout, GError **error)
{
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), timeout,
                                                               GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (!message)
        return RUNNING;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS)
        return ENDED;
    take_error(message, error);
    return FAILED;
}

static gboolean print_report(const Survey *survey, Gpus *gpus, GError **error)
{
    g_autoptr(GArray) chains = survey_chains(survey, gpus);
    g_autofree char *text =
        describe_chains((const Chain *)chains->data, chains->len, gpus_have_nvml(gpus));
    return (fputs(text, stdout) != EOF && fflush(stdout) != EOF) ||
           fail(error, "cannot write the report: %s", g_strerror(errno));
}

static gboolean play_and_report(GstElement *pipeline, double seconds, GError **error)
{
    g_autoptr(Survey) survey = survey_new(pipeline);
    g_autoptr(Gpus) gpus = gpus_new();
    if (gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
        return wait_for_end(pipeline, 2 * POLL_INTERVAL, error) != FAILED &&
               fail(error, "the pipeline does not start; GST_DEBUG=2 shows why");
    g_printerr("Running; Ctrl-C ends it.\n");

    g_autoptr(GTimer) timer = g_timer_new();
    Progress progress = RUNNING;
    while (progress == RUNNING && !interrupted && g_timer_elapsed(timer, NULL) <= seconds) {
        progress = wait_for_end(pipeline, POLL_INTERVAL, error);
        survey_sample(survey);
        gpus_sample(gpus);
    }
    if (progress == FAILED || !print_report(survey, gpus, error))
        return FALSE;
    if (progress == ENDED)
        return TRUE;
    /* One source may refuse the event while others take it, so the wait is the same either way. */
    (void)gst_element_send_event(pipeline, gst_event_new_eos());
    return wait_for_end(pipeline, ENDING_TIME, error) != FAILED;
}

static gboolean diagnose(char **words, double seconds, GError **error)
{
    /* A second Ctrl-C ends the program at once. */
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    if (sigaction(SIGINT, &action, NULL) != 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return fail(error, "cannot handle signals: %s", g_strerror(errno));

    g_autoptr(GstElement) pipeline = pipeline_from_words(words, error);
    if (!pipeline)
        return FALSE;
    const gboolean done = play_and_report(pipeline, seconds, error);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return done;
}

static gboolean parse_command(int argc, char **argv, char ***words, double *seconds, GError **error)
{
    const GOptionEntry entries[] = {
        {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, seconds, "Stop after this long", "SECONDS"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (gpointer)words, NULL, "PIPELINE"},
        {0},
    };
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_set_summary(
        options, "Runs PIPELINE until its end, Ctrl-C or --seconds, and says what limits its "
                 "speed.\nWrite it as for gst-launch-1.0, or as one string in quotes.");
    g_option_context_set_description(options,
                                     "The exit status is 0 with a verdict, 1 if the "
                                     "pipeline fails, and 2 for a mistake in the options.");
    g_option_context_add_main_entries(options, entries, NULL);
    /* --seconds may be cut short. */
    static const char *const starts[] = {"s", "se", "sec", "seco", "secon", "second"};
    for (gsize i = 0; i < G_N_ELEMENTS(starts); i++) {
        const GOptionEntry start[] = {
            {starts[i], 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_DOUBLE, seconds}, {0}};
        g_option_context_add_main_entries(options, start, NULL);
    }
    if (!g_option_context_parse(options, &argc, &argv, error))
        return FALSE;
    if (!(*seconds > 0))
        return fail(error, "--seconds has to be above 0");
    return *words || fail(error, "give a PIPELINE; --help has examples");
}

static int run(int argc, char **argv)
{
    g_auto(GStrv) words = NULL;
    double seconds = INFINITY;
    g_autoptr(GError) error = NULL;
    const gboolean understood = parse_command(argc, argv, &words, &seconds, &error);
    if (understood && diagnose(words, seconds, &error))
        return EXIT_SUCCESS;
    g_autofree char *message = readable_text(error->message);
    complain("%s", message);
    return understood ? EXIT_FAILURE : EXIT_USAGE;
}

const Subcommand diagnose_subcommand = {
    .name = "diagnose",
    .purpose = "Run a pipeline, and say what limits its speed",
    .examples =
        "  cudamotion diagnose filesrc location=\"my yard.mp4\" ! decodebin ! cudamog2 ! fakesink\n"
        "  cudamotion diagnose --seconds=3 'videotestsrc ! cudaupscale width=2560 ! fakesink'\n",
    .run = run,
};
