/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds what moves in recordings, with the options and lines of watch. docs/scan.md is the manual.
 */
#include "app/app.h"
#include "command/command.h"
#include "command/scan/csv.h"
#include "command/scan/journal.h"
#include "command/scan/page.h"
#include "command/scan/player.h"
#include "command/scan/progress.h"
#include "command/watch/crew.h"
#include "command/watch/options.h"
#include "command/watch/sources.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_INCOMPLETE 3

/* With so many cameras, one decoder for each keeps the largest card busy. */
#define ENOUGH_CAMERAS 7

static const char summary[] =
    "Prints what moves in recordings, as lines of JSON that say in which file and where.\n"
    "A FOLDER is one camera, whose files play in the natural order of their names.\n"
    "Files that are named one by one are separate, unless --join is given.";

static const char description[] =
    "--quick decodes the key frames, and then only the video around those on which something\n"
    "shows. Whatever shows on a key frame is found, with the full scan's times to within 0.5 s.\n"
    "What comes and goes between two key frames can be missed; it says how far apart they are.\n"
    "\n"
    "A SETTING=VALUE after a source applies to that camera alone, as in cudamotion watch.\n"
    "\n"
    "The exit status is 0 if all was scanned, 1 if a file was bad, 2 for a mistake in the\n"
    "command, and 3 if the scan was interrupted or its results could not be written.\n";

static void run_camera(Camera *camera);

static Watch watch = {.run = run_camera};

static struct {
    gboolean joins, is_quick, resumes, in_parallel, is_alone;
    char *csv, *report;
    GArray *footage;     /* for each camera */
    GArray *earlier;     /* likewise, the Result of the runs before */
    GHashTable *numbers; /* of the cameras */

    GMutex lock;
    KeyIntervals intervals;
} scan;

static gboolean check_output(const char *option, const char *path, GError **error)
{
    if (!path)
        return TRUE;
    if (!*path || g_str_equal(path, "-") || g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, "%s needs the name of a file", option);
    if (folders_hold(scan.footage, path))
        return fail(error, "%s would replace the recording %s; name another file", option, path);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0777) != 0 ||
        access(g_file_test(path, G_FILE_TEST_EXISTS) ? path : folder, W_OK) != 0)
        return fail(error, "cannot write %s: %s", path, g_strerror(errno));
    return TRUE;
}

static gboolean arrange(GPtrArray *cameras, GError **error)
{
    scan.footage = folders_list(cameras, scan.joins, error);
    if (!scan.footage || !check_output("--csv", scan.csv, error) ||
        !check_output("--report", scan.report, error))
        return FALSE;
    if (scan.csv && is_same_file(scan.csv, scan.report))
        return fail(error, "--csv and --report need a file each");
    for (guint i = 0; watch.clips && i < cameras->len; i++)
        if (is_same_file(watch.clips, ((Camera *)cameras->pdata[i])->address.path))
            return fail(error,
                        "the next scan would take the clips in %s for recordings; give "
                        "--clips a folder of its own",
                        watch.clips);
    if (scan.report && !watch.snapshots) {
        g_autofree char *folder = g_path_get_dirname(scan.report);
        watch.snapshots = g_build_filename(folder, "pictures", NULL);
    }
    return TRUE;
}

static gboolean check_cameras(const GPtrArray *cameras, GError **error)
{
    for (guint i = 0; i < cameras->len; i++) {
        const Camera *camera = cameras->pdata[i];
        if (scan.is_quick && camera->idle == IDLE_KEY_FRAMES)
            return fail(error,
                        "--quick does what --idle=key-frames does, and more; give only --quick");
        if (folders_hold(scan.footage, camera->preview_path))
            return fail(error, "the preview %s is a recording; name another file",
                        camera->preview_path);
    }
    return has_element("uridecodebin") ||
           fail(error, "the element uridecodebin is missing; install GStreamer's base plugins");
}

static void add_word(GChecksum *sum, const char *word)
{
    g_checksum_update(sum, (const guchar *)word, (gssize)strlen(word) + 1);
}

/* The same for the same command in the same place, with or without --resume. */
static GChecksum *sum_command(int argc, char **argv)
{
    GChecksum *sum = g_checksum_new(G_CHECKSUM_SHA1);
    g_autofree char *folder = g_get_current_dir();
    add_word(sum, folder);
    for (int i = 1; i < argc; i++)
        if (!g_str_equal(argv[i], "--resume"))
            add_word(sum, argv[i]);
    return sum;
}

/* The sources count too, as a --list may have changed. */
static gboolean open_journal(GChecksum *sum, const GPtrArray *cameras, GError **error)
{
    for (guint i = 0; i < cameras->len; i++)
        add_word(sum, ((Camera *)cameras->pdata[i])->address.path);
    return journal_open(g_checksum_get_string(sum), scan.resumes, error);
}

static void run_camera(Camera *camera)
{
    const guint number = GPOINTER_TO_UINT(g_hash_table_lookup(scan.numbers, camera));
    const Result *earlier = &g_array_index(scan.earlier, Result, number);
    if (earlier->is_done || watch.stopping)
        return;
    const Job job = {number,           &g_array_index(scan.footage, Footage, number),
                     &earlier->mark,   scan.is_quick,
                     scan.in_parallel, scan.is_alone};
    KeyIntervals intervals;
    player_run(camera, &job, &intervals);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scan.lock);
    scan.intervals.count += intervals.count;
    scan.intervals.sum += intervals.sum;
    scan.intervals.longest = MAX(scan.intervals.longest, intervals.longest);
}

/* Returns how many cameras are left to do. */
static guint prepare(const GPtrArray *cameras)
{
    scan.earlier = results_read(cameras->len, FALSE);
    scan.numbers = g_hash_table_new(NULL, NULL);
    guint64 total = 0;
    guint left = 0;
    gboolean has_begun = FALSE;
    for (guint i = 0; i < cameras->len; i++) {
        const Result *earlier = &g_array_index(scan.earlier, Result, i);
        const GArray *files = g_array_index(scan.footage, Footage, i).files;
        g_hash_table_insert(scan.numbers, cameras->pdata[i], GUINT_TO_POINTER(i));
        for (guint file = 0; file < files->len; file++) {
            total += g_array_index(files, Recording, file).size;
            if (earlier->is_done)
                progress_pass_over(g_array_index(files, Recording, file).size);
        }
        left += !earlier->is_done;
        has_begun |= earlier->is_done || earlier->mark.time >= 0;
    }
    if (scan.resumes && !has_begun)
        complain(
            "No scan of the same command was interrupted here, so it starts from the beginning.");
    progress_start(total);
    return left;
}

static char *describe_key_frames(void)
{
    const KeyIntervals *keys = &scan.intervals;
    if (keys->count == 0)
        return g_strdup("--quick found no key frames to skip between, so it left nothing out.");
    return g_strdup_printf("Key frames are %.1f s apart, and at most %.1f s. What came and went "
                           "between two of them can be missed.",
                           (double)keys->sum / (double)keys->count / GST_SECOND,
                           (double)keys->longest / GST_SECOND);
}

/* Takes `text`. */
static gboolean write_file(const char *path, char *text)
{
    FILE *file = fopen(path, "we");
    gboolean written = file && fputs(text, file) >= 0;
    written &= file && fclose(file) == 0;
    if (!written)
        complain("Cannot write %s: %s. The same command with --resume tries again.", path,
                 g_strerror(errno));
    g_free(text);
    return written;
}

/* Returns the exit status. */
static int conclude(const GPtrArray *cameras, gboolean has_scanned)
{
    g_autoptr(GArray) results = results_read(cameras->len, scan.csv || scan.report);
    gboolean is_done = TRUE, is_clean = TRUE, written = TRUE;
    for (guint i = 0; i < results->len; i++) {
        const Result *result = &g_array_index(results, Result, i);
        is_done &= result->is_done;
        is_clean &= !result->problems || result->problems->len == 0;
    }
    g_autofree char *caveat = NULL;
    if (!is_done)
        caveat =
            g_strdup("The scan was interrupted. The same command with --resume goes on from here.");
    else if (scan.is_quick && (scan.intervals.count > 0 || (has_scanned && is_clean)))
        caveat = describe_key_frames();
    if (caveat)
        complain("%s", caveat);
    if (scan.csv)
        written &= write_file(scan.csv, csv_format(cameras, results));
    if (scan.report)
        written &= write_file(
            scan.report, page_format(&(Page){scan.report, cameras, scan.footage, results, caveat}));
    if (!journal_close(is_done && written) || !is_done || !written)
        return EXIT_INCOMPLETE;
    return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"quick", 0, 0, G_OPTION_ARG_NONE, &scan.is_quick,
         "Decode only the key frames, and the video around those that show motion", NULL},
        {"join", 0, 0, G_OPTION_ARG_NONE, &scan.joins,
         "Play the files that are named as one camera, in the order given", NULL},
        {"csv", 0, 0, G_OPTION_ARG_FILENAME, (gpointer)&scan.csv, "Write a row for each event",
         "FILE"},
        {"report", 0, 0, G_OPTION_ARG_FILENAME, (gpointer)&scan.report,
         "Write a web page with a timeline, a heat map and a picture of each event", "FILE"},
        {"resume", 0, 0, G_OPTION_ARG_NONE, &scan.resumes,
         "Go on where the same command was interrupted", NULL},
        {0},
    };
    const Usage usage = {summary, description, "FOLDER|FILE [SETTING=VALUE...]...", entries,
                         arrange};
    g_autoptr(GChecksum) command = sum_command(argc, argv);
    g_autoptr(GPtrArray) cameras = sources_new();
    const int status = options_parse(&usage, argc, argv, &watch, cameras);
    if (status != EXIT_SUCCESS)
        return status;
    g_autoptr(GError) error = NULL;
    if (!check_cameras(cameras, &error) || !open_journal(command, cameras, &error)) {
        complain("%s", error->message);
        return EXIT_USAGE;
    }
    const guint left = prepare(cameras);
    scan.in_parallel = left < ENOUGH_CAMERAS && has_element("nvh264dec");
    scan.is_alone = left == 1;
    /* Each file is read on new threads, and each of their heaps would keep room for all that is
     * read ahead. */
    if (scan.is_quick || scan.in_parallel)
        mallopt(M_ARENA_MAX, 1);
    const gboolean ran = crew_run(&watch, cameras, scan.in_parallel);
    progress_finish();
    const int outcome = conclude(cameras, left > 0);
    return outcome == EXIT_SUCCESS && !ran ? EXIT_FAILURE : outcome;
}

const Subcommand scan_subcommand = {
    .name = "scan",
    .purpose = "Search folders of recordings for motion, and make a report",
    .examples = "  cudamotion scan --clips=found --report=found/index.html /recordings/yard\n"
                "  cudamotion scan --quick --csv=events.csv /recordings/yard /recordings/door\n"
                "  cudamotion scan --join part1.mp4 part2.mp4\n",
    .run = run,
};
