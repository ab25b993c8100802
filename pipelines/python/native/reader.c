/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A reader's thread opens the file, finds a decoder that works, feeds it, and takes everything
 * down. The caller's thread only pulls tensors from the sink. */
#include "python/native/reader.h"

#include "app/app.h"
#include "python/native/elements.h"
#include "python/native/gpu.h"
#include "python/native/kept_decoders.h"

#include <math.h>

/* Matroska rounds times to milliseconds, so a frame this close to a limit counts as on it. */
#define TOLERANCE ((gint64)GST_MSECOND / 2)
/* A source that is stuck in a read is left behind after this long. */
#define CLOSING_PATIENCE_US (5 * G_TIME_SPAN_SECOND)
/* A higher rate in a header is a clock's, and says nothing about the number of frames. */
#define MAX_CREDIBLE_FRAME_RATE 240
#define MAX_EXPECTED_FRAMES 65536

/* A reader only moves forward through these. */
typedef enum {
    OPENING,
    OPEN,
    STARTED,
    SETTLED,  /* no other decoder will be tried, so the sink and any error are final */
    RELEASED, /* the chain is free */
} Stage;

struct Reader {
    char *source_text;
    gboolean is_description;
    int device;
    atomic_bool closed;

    GMutex lock;
    GCond changed;
    Stage stage;
    GError *error;
    ReaderInfo info;
    ReaderOptions options;
    int sequence_length;
    gint64 started_us;
    Chain *chain;
    GstElement *output, *sink; /* the sink and its pipeline */
    gboolean interrupting;     /* reader_close() is using the chain */
    gboolean failed;           /* before it was closed; closing makes feeding fail too */

    Source *source; /* the thread's alone */
};

/* Readers that are closed and not yet taken down. */
static int closing;
static GMutex closing_lock;
static GCond closing_changed;

static void clear_reader(gpointer data)
{
    Reader *self = data;
    g_free(self->source_text);
    g_free((char *)self->options.scaler);
    g_free((char *)self->options.sink);
    g_clear_error(&self->error);
    g_mutex_clear(&self->lock);
    g_cond_clear(&self->changed);

    g_mutex_lock(&closing_lock);
    closing--;
    g_cond_broadcast(&closing_changed);
    g_mutex_unlock(&closing_lock);
}

static void advance(Reader *self, Stage stage)
{
    g_mutex_lock(&self->lock);
    self->stage = MAX(self->stage, stage);
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
}

/* Returns whether the stage was reached in time. */
static gboolean await(Reader *self, Stage stage, gint64 timeout_us)
{
    const gint64 deadline = g_get_monotonic_time() + timeout_us;
    g_mutex_lock(&self->lock);
    while (self->stage < stage && g_cond_wait_until(&self->changed, &self->lock, deadline))
        continue;
    const gboolean reached = self->stage >= stage;
    g_mutex_unlock(&self->lock);
    return reached;
}

/* Keeps the first error: `problem`, which it takes, or else one from a bus. Returns whether there
 * is none. */
static gboolean note_errors(Reader *self, GError *problem)
{
    g_mutex_lock(&self->lock);
    if (!self->error)
        self->error = g_steal_pointer(&problem);
    if (!self->error && self->output)
        check_bus(self->output, &self->error);
    if (!self->error && self->chain)
        check_bus(self->chain->pipeline, &self->error);
    const gboolean none = !self->error;
    g_mutex_unlock(&self->lock);
    g_clear_error(&problem);
    return none;
}

static void note_time(Reader *self, int64_t *field)
{
    g_mutex_lock(&self->lock);
    *field = g_get_monotonic_time() - self->started_us;
    g_mutex_unlock(&self->lock);
}

static void on_first_frame(gpointer data)
{
    Reader *self = data;
    note_time(self, &self->info.decoded_us);
    if (!self->is_description)
        advance(self, SETTLED);
}

static void describe_source(Reader *self)
{
    const Source *source = self->source;
    const GstStructure *caps = gst_caps_get_structure(source->caps, 0);
    int width = source->coding.width, height = source->coding.height, frames = 0, seconds = 1;
    if (!width)
        gst_structure_get(caps, "width", G_TYPE_INT, &width, "height", G_TYPE_INT, &height, NULL);
    gst_structure_get_fraction(caps, "framerate", &frames, &seconds);
    const gboolean swapped = swaps_sides(source->orientation);
    g_mutex_lock(&self->lock);
    self->info = (ReaderInfo){.width = swapped ? height : width,
                              .height = swapped ? width : height,
                              .frame_rate = (double)frames / seconds,
                              .duration = source->duration,
                              .origin = source->origin};
    g_mutex_unlock(&self->lock);
}

/* An estimate that errs upwards, or 0. */
static guint expected_frames(const Reader *self)
{
    const ReaderOptions *options = &self->options;
    const ReaderInfo *info = &self->info;
    const gint64 end = options->end < 0 ? info->duration : MIN(options->end, info->duration);
    const double frames = (double)(end - options->start) / GST_SECOND * info->frame_rate;
    return frames > 0 && frames < MAX_EXPECTED_FRAMES && info->frame_rate <= MAX_CREDIBLE_FRAME_RATE
               ? (guint)ceil(frames / options->every - 0.01)
               : 0;
}

static Clip plan_clip(Reader *self, GstElement *sink)
{
    Clip clip = {self->options, .sink = sink, .on_first_frame = on_first_frame, .data = self};
    const Source *source = self->source;
    const gint64 origin = self->info.origin - TOLERANCE;
    if (source) {
        clip.orientation = source->orientation;
        clip.coding = source->coding;
        clip.overhang = source->overhang;
    }
    if (clip.options.start > 0 || (source && source->open_start))
        clip.options.start += origin;
    if (clip.options.end >= 0)
        clip.options.end = MAX(clip.options.end + origin, 0);
    return clip;
}

/* Gives the reader its chain, and the chain a new sink. */
static gboolean begin(Reader *self, Chain *chain, GError **error)
{
    GstElement *output = gst_object_ref_sink(gst_pipeline_new(NULL));
    GstElement *sink = add_element(output, "cudatensorsink", error);
    if (sink) {
        gpu_give_context(output, self->device);
        set_device(sink, self->device);
        set_properties(sink, self->options.sink);
        g_object_set(sink, "sequence-length", self->sequence_length, "expected-frames",
                     expected_frames(self), "async", FALSE, NULL);
    }
    const Clip clip = plan_clip(self, sink);
    const gboolean begun = sink && play(output, error) && chain_begin(chain, &clip, error);
    note_time(self, &self->info.built_us);

    /* From here on, closing interrupts the chain. */
    g_mutex_lock(&self->lock);
    self->chain = chain;
    self->output = output;
    self->sink = sink;
    g_mutex_unlock(&self->lock);
    return begun && !self->closed;
}

/* Takes the chain back from the reader. Returns the sink's pipeline, for the caller to discard. */
static GstElement *finish(Reader *self, Chain **chain)
{
    g_mutex_lock(&self->lock);
    while (self->interrupting)
        g_cond_wait(&self->changed, &self->lock);
    *chain = g_steal_pointer(&self->chain);
    GstElement *output = g_steal_pointer(&self->output);
    self->sink = NULL;
    g_mutex_unlock(&self->lock);
    if (*chain)
        chain_finish(*chain);
    return output;
}

static gboolean feed(Reader *self, GError **error)
{
    GError *problem = NULL;
    GstFlowReturn flow = GST_FLOW_OK;
    while (flow == GST_FLOW_OK && !self->chain->past_end) {
        g_autoptr(GstSample) packet = source_next(self->source, &problem);
        if (!packet)
            break;
        flow = chain_push(self->chain, packet);
        /* A decoder says so at the end of each segment, and an edit list can have several. */
        if (flow == GST_FLOW_EOS)
            flow = GST_FLOW_OK;
    }
    if (problem) {
        g_propagate_error(error, problem);
        return FALSE;
    }
    if (flow != GST_FLOW_OK)
        return note_errors(self, NULL) && fail(error, "%s could not decode it (%s).",
                                               self->chain->decoder, gst_flow_get_name(flow));
    chain_push_end(self->chain);
    return TRUE;
}

static const char *find_software_decoder(const GstCaps *caps, GError **error)
{
    const char *codec = gst_structure_get_name(gst_caps_get_structure(caps, 0));
    if (g_str_equal(codec, "video/x-raw"))
        return "identity";
    GList *factories =
        software_factories(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_MARGINAL, caps);
    const char *name = factories ? g_intern_string(GST_OBJECT_NAME(factories->data)) : NULL;
    gst_plugin_feature_list_free(factories);
    if (!name)
        fail(error, "No software decoder for %s is installed. Install GStreamer's %s plugin.",
             codec, g_str_equal(codec, "video/x-av1") ? "dav1d or aom" : "libav");
    return name;
}

/* NVDEC is tried before software, and each with a shortcut before it is without. */
typedef struct {
    gboolean on_gpu;
    gboolean shortcut; /* parallel decoders or a kept one */
} Way;

static gboolean decode(Reader *self, const char *decoder, Way *way, GError **error)
{
    const gint64 start = self->options.start;
    if (start > 0 && !source_skip_to(self->source, self->info.origin + start + TOLERANCE, error))
        return FALSE;

    const gboolean parallel =
        way->shortcut && self->options.parallel && has_nal_units(self->source->caps);
    Chain *chain =
        way->shortcut && !parallel ? kept_decoders_take(decoder, self->device, self->source) : NULL;
    const gboolean kept = chain != NULL;
    way->shortcut = parallel || kept;
    if (!chain)
        chain = chain_new_for_decoder(decoder, way->on_gpu, parallel, self->device, error);
    g_mutex_lock(&self->lock);
    g_strlcpy(self->info.decoder, parallel ? "cudaparalleldec" : decoder,
              sizeof self->info.decoder);
    self->info.decoder_was_kept = kept;
    g_mutex_unlock(&self->lock);
    return chain && begin(self, chain, error) && feed(self, error);
}

/* Forgets an attempt that gave no frame. */
static gboolean start_again(Reader *self, const Way *way, GError **error)
{
    Chain *chain = NULL;
    GstElement *output = finish(self, &chain);
    chain_free(chain);
    discard(output);
    g_mutex_lock(&self->lock);
    g_clear_error(&self->error);
    g_mutex_unlock(&self->lock);
    source_close(self->source);
    self->source = source_open(self->source_text, way->on_gpu, &self->closed, error);
    return self->source != NULL;
}

static void read_file(Reader *self)
{
    Way way = {.on_gpu = self->device >= 0, .shortcut = TRUE};
    for (;;) {
        GError *error = NULL;
        const GstCaps *caps = self->source->caps;
        const char *decoder =
            way.on_gpu ? find_gpu_decoder(caps, self->device) : find_software_decoder(caps, &error);
        if (decoder) {
            decode(self, decoder, &way, &error);
            if (note_errors(self, g_steal_pointer(&error)) || self->closed ||
                self->source->damaged || await(self, SETTLED, 0))
                return;
        }
        if (decoder && way.shortcut) {
            way.shortcut = FALSE;
        } else if (way.on_gpu) {
            way = (Way){.shortcut = TRUE};
        } else {
            note_errors(self, error);
            return;
        }
        if (!start_again(self, &way, &error)) {
            note_errors(self, error);
            return;
        }
    }
}

/* Returns whether the reader is still open. */
static gboolean wait_for_start(Reader *self)
{
    advance(self, OPEN);
    g_mutex_lock(&self->lock);
    while (self->stage < STARTED && !self->closed)
        g_cond_wait(&self->changed, &self->lock);
    g_mutex_unlock(&self->lock);
    return !self->closed;
}

static void open_and_read(Reader *self)
{
    GError *error = NULL;
    if (self->is_description) {
        Chain *chain = chain_new_for_description(self->source_text, self->device, &error);
        if (chain && wait_for_start(self))
            begin(self, chain, &error);
        else
            chain_free(chain);
    } else {
        self->source = source_open(self->source_text, self->device >= 0, &self->closed, &error);
        if (self->source)
            describe_source(self);
        if (self->source && wait_for_start(self))
            read_file(self);
    }
    note_errors(self, error);
}

static gpointer run(gpointer data)
{
    Reader *self = data;
    open_and_read(self);
    advance(self, SETTLED);
    g_mutex_lock(&self->lock);
    while (!self->closed)
        g_cond_wait(&self->changed, &self->lock);
    g_mutex_unlock(&self->lock);

    Chain *chain = NULL;
    GstElement *output = finish(self, &chain);
    if (chain && self->source && !self->failed && check_bus(chain->pipeline, NULL))
        chain = kept_decoders_put(chain, self->source);
    advance(self, RELEASED);

    chain_free(chain);
    discard(output);
    source_close(self->source);
    g_atomic_rc_box_release_full(self, clear_reader);
    return NULL;
}

const char *reader_init(const char *plugin)
{
    /* They stay, as Python reads the text after the call. */
    GError *error = NULL;
    if (!gst_init_check(NULL, NULL, &error))
        return error->message;
    if (has_element("cudatensorsink"))
        return NULL;
    g_autoptr(GstPlugin) loaded = gst_plugin_load_file(plugin, &error);
    return loaded ? NULL : error->message;
}

int reader_has_element(const char *name)
{
    return has_element(name);
}

Reader *reader_new(const char *source, int is_description, int device)
{
    Reader *self = g_atomic_rc_box_new0(Reader);
    self->source_text = g_strdup(source);
    self->is_description = is_description;
    self->device = device;
    g_mutex_init(&self->lock);
    g_cond_init(&self->changed);
    GThread *thread = g_thread_try_new("reader", run, g_atomic_rc_box_acquire(self), &self->error);
    if (thread) {
        g_thread_unref(thread);
    } else {
        self->stage = RELEASED;
        g_atomic_rc_box_release(self);
    }
    return self;
}

ReaderResult reader_wait_until_open(Reader *self, int timeout_ms)
{
    if (!await(self, OPEN, timeout_ms * G_TIME_SPAN_MILLISECOND))
        return READER_WAITING;
    return note_errors(self, NULL) ? READER_OK : READER_FAILED;
}

void reader_start(Reader *self, const ReaderOptions *options, int sequence_length)
{
    self->options = *options;
    self->options.scaler = g_strdup(options->scaler);
    self->options.sink = g_strdup(options->sink);
    self->sequence_length = sequence_length;
    self->started_us = g_get_monotonic_time();
    advance(self, STARTED);
}

ReaderResult reader_next(Reader *self, int timeout_ms, CudaMotionTensor **tensor)
{
    if (!await(self, SETTLED, timeout_ms * G_TIME_SPAN_MILLISECOND))
        return READER_WAITING;

    /* Tensors that were finished before an error come first. */
    const gboolean healthy = note_errors(self, NULL);
    CudaMotionPull result = CUDAMOTION_PULL_STOPPED;
    if (self->sink)
        g_signal_emit_by_name(self->sink, "pull-tensor",
                              (guint64)(healthy ? timeout_ms * GST_MSECOND : 0), tensor, &result);
    if (result == CUDAMOTION_PULL_OK)
        return READER_OK;
    if (!note_errors(self, NULL))
        return READER_FAILED;
    if (result == CUDAMOTION_PULL_EOS)
        return READER_ENDED;
    if (result != CUDAMOTION_PULL_TIMEOUT)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    return READER_WAITING;
}

void reader_get_info(Reader *self, ReaderInfo *info)
{
    g_mutex_lock(&self->lock);
    *info = self->info;
    g_mutex_unlock(&self->lock);
}

const char *reader_get_error(Reader *self)
{
    return self->error->message;
}

void reader_close(Reader *self)
{
    g_mutex_lock(&closing_lock);
    closing++;
    g_mutex_unlock(&closing_lock);

    g_mutex_lock(&self->lock);
    Chain *chain = self->chain;
    self->failed = self->error != NULL;
    self->closed = true;
    self->interrupting = TRUE;
    g_mutex_unlock(&self->lock);
    if (chain)
        chain_interrupt(chain);

    g_mutex_lock(&self->lock);
    self->interrupting = FALSE;
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
    if (chain)
        await(self, RELEASED, CLOSING_PATIENCE_US);
    g_atomic_rc_box_release_full(self, clear_reader);
}

void reader_release_decoders(void)
{
    const gint64 deadline = g_get_monotonic_time() + CLOSING_PATIENCE_US;
    g_mutex_lock(&closing_lock);
    while (closing > 0 && g_cond_wait_until(&closing_changed, &closing_lock, deadline))
        continue;
    g_mutex_unlock(&closing_lock);
    kept_decoders_clear();
}
