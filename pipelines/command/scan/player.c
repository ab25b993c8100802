/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/scan/player.h"

#include "codec/missing.h"
#include "command/command.h"
#include "command/scan/feed.h"
#include "command/scan/progress.h"
#include "command/scan/tally.h"

#define POLL_INTERVAL (100 * GST_MSECOND)

/* Key frames that a quick scan reads ahead. Each of several decoders needs a piece of them. */
#define REACH 24
#define PARALLEL_REACH 128

/* One detector has to keep up with all of a GPU's decoders, and frames are cheaper in batches. */
#define PARALLEL_DEPTH 32

/* With one for each, the scout's decoders get in their way and the engines idle a sixth of the
 * time. Several cameras have enough between them. */
#define DECODERS_PER_ENGINE 1.5

/* After a signal, for the clips of the events that have ended. */
#define LAST_PATIENCE G_USEC_PER_SEC

/* A decoder that fails at the start of a file can take so much of the last one with it. */
#define DECODER_DELAY ((gint64)(2 * GST_SECOND))

typedef struct {
    Camera *camera;
    const Job *job;
    KeyIntervals intervals;
    Timeline timeline;
    Tally *tally;
    char *problem; /* why the camera is given up */
    gboolean is_hopeless, told_of_cuts;

    guint next_file;  /* the first that has not ended */
    guint unreported; /* the first whose end is news */
    guint64 position; /* in that, as told to the progress bar */
    gint64 length, frames;
    gint64 cut_at; /* when a signal was noticed, or 0 */

    /* Of one pipeline. */
    Attempt attempt;
    GstPad *video, *sound;
    guint first_fed, last_fed; /* files */
    GstBuffer *for_decoder;    /* in place of the packet that is passing the recorder */
    char *error;
} Player;

static const Recording *file_at(const Player *self, guint file)
{
    return &g_array_index(self->timeline.files, Recording, file);
}

static void report_problem(Player *self, guint file, const char *problem)
{
    const gint64 end = self->timeline.placings[file].end;
    self->timeline.placings[file].has_problem = TRUE;
    if (!self->job->footage->is_joined) {
        self->problem = self->problem ? self->problem : g_strdup(problem);
    } else if (end > self->job->mark->time) {
        const char *name = file_at(self, file)->shown;
        g_autoptr(GstStructure) line =
            gst_structure_new("file-error", "file", G_TYPE_STRING, name, NULL);
        camera_report_problem(self->camera, line, name, problem);
        tally_add_problem(self->tally, line, end);
    }
}

static GstPadProbeReturn swap_packet(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Player *self = data;
    if (!self->for_decoder)
        return GST_PAD_PROBE_DROP;
    gst_buffer_unref(info->data);
    info->data = g_steal_pointer(&self->for_decoder);
    return GST_PAD_PROBE_OK;
}

static void take_loss(Player *self, GstMessage *message)
{
    const GstClockTime time = messages_time_of_loss(message);
    const guint file = GST_CLOCK_TIME_IS_VALID(time) ? timeline_find(&self->timeline, (gint64)time)
                                                     : self->last_fed;
    self->timeline.placings[MAX(file, self->first_fed)].has_loss = TRUE;
}

/* At the end, since the reader may have found the damage, and describes it better. */
static void report_losses(Player *self)
{
    for (guint file = self->first_fed; file <= self->last_fed; file++)
        if (self->timeline.placings[file].has_loss && !self->timeline.placings[file].has_problem)
            report_problem(self, file, LOSS);
}

static gboolean take_error(Player *self, GstMessage *message)
{
    if (message && messages_is_loss(message))
        take_loss(self, message);
    if (!message || GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR)
        return FALSE;
    self->error = gst_cm_text_of_error(message);
    self->is_hopeless = GST_MESSAGE_SRC(message) == GST_OBJECT(self->attempt.detector);
    return TRUE;
}

static void check_flow(Player *self, GstFlowReturn flow)
{
    g_autoptr(GstMessage) message = gst_bus_pop(GST_ELEMENT_BUS(self->attempt.pipeline));
    if (!take_error(self, message) && flow != GST_FLOW_OK)
        self->error = g_strdup_printf("Its video cannot be decoded (%s).", gst_flow_get_name(flow));
}

static void begin_file(Player *self, const Item *item)
{
    const FileFacts *facts = &self->timeline.placings[item->file].facts;
    if (!gst_pad_is_linked(self->video)) {
        self->first_fed = item->file;
        route_video(&self->attempt, self->video, item->caps);
    }
    self->last_fed = item->file;
    feed_prepare(self->video, item->caps);
    if (facts->orientation)
        gst_pad_push_event(self->video, gst_event_new_tag(gst_tag_list_new(
                                            GST_TAG_IMAGE_ORIENTATION, facts->orientation, NULL)));
    if (!facts->has_sound && gst_pad_is_linked(self->sound) && !GST_PAD_IS_EOS(self->sound))
        gst_pad_push_event(self->sound, gst_event_new_eos());
}

static void push_frame(Player *self, Item *item)
{
    if (!gst_pad_is_linked(self->video) || item->file != self->last_fed)
        begin_file(self, item);
    feed_prepare(self->video, item->caps);
    if (item->follows_skip)
        tally_restart_model_at(self->tally, item->time);
    GstBuffer **packet = &item->for_decoder;
    if (self->attempt.recorder && GST_PAD_PEER(self->video) &&
        GST_PAD_PARENT(GST_PAD_PEER(self->video)) == self->attempt.recorder) {
        gst_buffer_replace(&self->for_decoder, item->for_decoder);
        gst_clear_buffer(&item->for_decoder);
        packet = &item->buffer;
    } else {
        gst_clear_buffer(&item->buffer);
    }
    if (*packet)
        check_flow(self, gst_pad_push(self->video, g_steal_pointer(packet)));
}

static void push_sound(Player *self, Item *item)
{
    g_autoptr(GstCaps) current = gst_pad_get_current_caps(self->sound);
    if (!current || !gst_caps_is_strictly_equal(current, item->caps))
        route_sound(&self->attempt, self->sound, item->caps);
    feed_prepare(self->sound, item->caps);
    gst_pad_push(self->sound, g_steal_pointer(&item->buffer));
}

static void note_progress(Player *self, guint file, guint64 position)
{
    position = MIN(position, file_at(self, file)->size);
    if (file == self->unreported && position > self->position) {
        progress_add(position - self->position);
        self->position = position;
    }
}

static void end_file(Player *self, guint file, const char *problem)
{
    note_progress(self, file, G_MAXUINT64);
    self->next_file = file + 1;
    self->length = self->timeline.placings[file].end;
    if (file < self->unreported)
        return;
    self->unreported = file + 1;
    self->position = 0;
    if (problem)
        report_problem(self, file, problem);
    const gint64 unreadable = self->timeline.placings[file].unreadable;
    if (unreadable > 0 && !self->told_of_cuts)
        complain(
            "%s: Its first %.2f s are left out, as they come before a key frame. If files were "
            "cut from one transport stream, join them with cat first.",
            file_at(self, file)->shown, (double)unreadable / GST_SECOND);
    self->told_of_cuts |= unreadable > 0;
}

static void take_item(Player *self, Item *item)
{
    note_progress(self, item->file, item->position);
    self->frames += item->kind == ITEM_VIDEO && item->file == self->unreported;
    if (item->kind == ITEM_FILE_END)
        end_file(self, item->file, self->cut_at ? NULL : item->problem);
    else if (item->kind == ITEM_VIDEO && !item->is_left_out)
        push_frame(self, item);
    else if (item->kind == ITEM_SOUND && !item->is_left_out && self->attempt.recorder)
        push_sound(self, item);
}

static gboolean goes_on(Player *self)
{
    if (self->camera->watch->stopping && !self->cut_at) {
        self->cut_at = g_get_monotonic_time();
        tally_cut(self->tally);
    }
    return !self->error &&
           (!self->cut_at || (tally_awaits_clips(self->tally) &&
                              g_get_monotonic_time() - self->cut_at < LAST_PATIENCE));
}

static void feed(Player *self, gint64 from)
{
    Camera *camera = self->camera;
    double hold_time = 0;
    g_object_get(self->attempt.detector, "hold-time", &hold_time, NULL);
    const guint reach = self->job->in_parallel ? PARALLEL_REACH : REACH;
    Reel *reel = reel_new(&self->timeline, self->next_file, from, camera->watch);
    Skim *skim =
        self->job->is_quick ? skim_new(reel, camera, hold_time, reach, &self->intervals) : NULL;
    while (goes_on(self)) {
        g_autoptr(Item) item = skim ? skim_next(skim) : reel_next(reel);
        if (!item)
            break;
        take_item(self, item);
    }
    g_clear_pointer(&skim, skim_free);
    reel_free(reel);
}

static void play_out(Player *self)
{
    if (!goes_on(self) || self->cut_at || !gst_pad_is_linked(self->video))
        return;
    gst_pad_push_event(self->sound, gst_event_new_eos());
    gst_pad_push_event(self->video, gst_event_new_eos());
    for (guint64 polls = 0; goes_on(self); polls++) {
        g_autoptr(GstMessage) message =
            gst_bus_timed_pop(GST_ELEMENT_BUS(self->attempt.pipeline), POLL_INTERVAL);
        if (take_error(self, message) || (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS))
            break;
        if (!self->attempt.entrance &&
            (double)(polls * POLL_INTERVAL) > self->camera->watch->timeout * GST_SECOND)
            break;
    }
    if (!self->error && !self->cut_at && !self->attempt.first_frame)
        self->error = g_strdup("None of its frames can be decoded.");
}

/* The decoder has failed, some way behind the file that was being read. */
static void recover(Player *self)
{
    const gint64 time = tally_get_position(self->tally);
    const guint file =
        time < 0 ? self->first_fed : MAX(timeline_find(&self->timeline, time), self->first_fed);
    Placing *placing = &self->timeline.placings[file];
    if (!placing->has_loss &&
        (time < 0 || file == self->last_fed || placing->end - time > DECODER_DELAY))
        report_problem(self, file, self->error);
    end_file(self, file, NULL);
    if (file + 1 < self->timeline.files->len)
        placing[1].start = placing->end;
}

/* Plays as many files as one decoder can. */
static void run_pipeline(Player *self, gint64 from)
{
    Camera *camera = self->camera;
    Attempt *attempt = &self->attempt;
    *attempt = (Attempt){camera, .input = {&camera->address, .pace = PACE_RECORDING}};
    if (self->job->is_quick && self->job->is_alone)
        attempt->decoders_per_engine = DECODERS_PER_ENGINE;
    g_autoptr(GError) error = NULL;
    if (!attempt_build(attempt, &error)) {
        self->problem = g_strdup(error->message);
        return;
    }
    route_add_recorder(attempt);
    if (attempt->recorder)
        gst_pad_add_probe(attempt->recorder->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, swap_packet,
                          self, NULL);
    if (self->job->in_parallel && !gst_structure_has_field(camera->settings, "queue-depth"))
        g_object_set(attempt->detector, "queue-depth", PARALLEL_DEPTH, NULL);
    tally_follow(self->tally, attempt);
    self->video = feed_new();
    self->sound = feed_new();
    if (gst_element_set_state(attempt->pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
        check_flow(self, GST_FLOW_ERROR);
        self->is_hopeless = TRUE;
    } else {
        feed(self, from);
        play_out(self);
    }
    g_autofree char *late = attempt_stop(attempt);
    gst_clear_object(&self->video);
    gst_clear_object(&self->sound);
    gst_clear_buffer(&self->for_decoder);
    report_losses(self);
    if (self->is_hopeless || late) {
        g_free(self->problem);
        self->problem = g_strdup(self->is_hopeless ? self->error : late);
    } else if (self->error && !self->cut_at) {
        recover(self);
    }
    g_clear_pointer(&self->error, g_free);
}

static gboolean is_file(const Player *self, guint file, const char *uri)
{
    g_autofree char *path = uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
    return file < self->timeline.files->len && g_strcmp0(file_at(self, file)->path, path) == 0;
}

/* A recorder may have deleted old files since. Returns the time from which to read. */
static gint64 go_to_mark(Player *self)
{
    const Mark *mark = self->job->mark;
    g_autofree char *path = mark->uri ? g_filename_from_uri(mark->uri, NULL, NULL) : NULL;
    if (!path)
        return 0;
    guint file = folders_find(self->job->footage, path);
    gint64 start = is_file(self, file, mark->uri) ? mark->start : mark->time + 1;
    if (start == mark->start && is_file(self, file - mark->files_back, mark->earlier_uri)) {
        file -= mark->files_back;
        start = mark->earlier_start;
    }
    for (guint i = 0; i < file; i++)
        progress_pass_over(file_at(self, i)->size);
    self->timeline.first = self->next_file = self->unreported = file;
    self->length = mark->time;
    if (file < self->timeline.files->len)
        self->timeline.placings[file].start = start;
    return tally_learning_from(self->camera, mark->time);
}

static char *play(Camera *camera)
{
    Player *self = camera->editor;
    if (self->timeline.files->len == 0)
        return g_strdup("It has no recordings. Name the folder that holds the files themselves.");
    gint64 from = go_to_mark(self);
    for (; self->next_file < self->timeline.files->len && !self->problem && !self->cut_at; from = 0)
        run_pipeline(self, from);
    return g_steal_pointer(&self->problem);
}

static gboolean edit_line(gpointer data, GstStructure *line)
{
    Player *self = data;
    const gboolean has_failed = gst_structure_has_name(line, "camera-error");
    if (!has_failed && !gst_structure_has_name(line, "camera-end"))
        return tally_take_line(self->tally, line);
    if (has_failed)
        tally_add_problem(self->tally, line, G_MAXINT64);
    else
        gst_structure_set(line, "frames", G_TYPE_INT64, self->frames, NULL);
    if (!has_failed && self->job->is_quick)
        gst_structure_set(
            line, "key-interval", G_TYPE_UINT64,
            self->intervals.count ? (guint64)self->intervals.longest : GST_CLOCK_TIME_NONE, NULL);
    tally_finish(self->tally, self->length);
    return TRUE;
}

void player_run(Camera *camera, const Job *job, KeyIntervals *intervals)
{
    const GArray *files = job->footage->files;
    g_autofree Placing *placings = g_new0(Placing, files->len);
    Player self = {camera, job, .timeline = {files, placings}};
    self.tally = tally_new(camera, job->number, &self.timeline, job->mark);
    camera->edit_line = edit_line;
    camera->editor = &self;
    camera_run(camera, play);
    camera->editor = NULL;
    tally_free(self.tally);
    *intervals = self.intervals;
}
