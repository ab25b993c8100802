/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudaparalleldec: its properties, and the way that buffers and events take.
 *
 * Recorded video goes from the sink pad to the schedule, and reaches the base class only when its
 * frames are played. Live video, reverse playback and trick modes reach the base class at once, and
 * one decoder works on the streaming thread. */
#include "codec/decoders.h"
#include "common/elements.h"
#include "common/errors.h"
#include "common/log.h"
#include "common/padformat.h"
#include "config.h"
#include "decode/intake.h"
#include "decode/output.h"
#include "gpu/context.h"
#include "gpu/engines.h"

#define DEFAULT_MAX_MEMORY ((guint64)2 << 30)
#define MAX_DECODERS 64
#define MAX_DECODERS_PER_ENGINE 4.0

#define SINK_CAPS                                                                                  \
    "video/x-h264, stream-format = (string) { avc, avc3, byte-stream }, alignment = (string) au; " \
    "video/x-h265, stream-format = (string) { hvc1, hev1, byte-stream }, alignment = (string) au"
#if HAVE_CUDA
#define SOURCE_CAPS "video/x-raw(" GST_CM_CUDA_FEATURE "); video/x-raw"
#else
#define SOURCE_CAPS "video/x-raw"
#endif

enum {
    PROP_N_DECODERS = 1,
    PROP_DECODERS_PER_ENGINE,
    PROP_MAX_MEMORY,
    PROP_DECODER,
    PROP_DEVICE_ID,
    PROP_STATS
};

G_DECLARE_FINAL_TYPE(GstCmParallelDec, gst_cm_parallel_dec, GST_CM, PARALLEL_DEC, GstVideoDecoder)

struct _GstCmParallelDec {
    GstVideoDecoder parent;
    GstPadChainFunction base_chain;
    GstCmOwner owner;

    /* Under the object lock. */
    guint n_decoders;
    double decoders_per_engine;
    guint64 max_memory;
    char *decoder_name;
    int device_id;
    GstObject *context;
    GstElementFactory *named; /* from decoder_name, while started */
    const char *active_name;
    GstCmSchedule *schedule;
    GstCmWaitingFrames *waiting_frames;

    /* While started. */
    GstObject *gpu; /* the context that the decoders are in, or NULL */
    CmError no_gpu;

    /* The streaming thread's. */
    GstCmIntake intake;
    GstCmDecoder *direct; /* NULL while the schedule has the stream */
    gboolean live, unusual_segment;
    GstFlowReturn direct_flow;

    GstCmOutput output;
};

G_DEFINE_TYPE(GstCmParallelDec, gst_cm_parallel_dec, GST_TYPE_VIDEO_DECODER)
#define BASE_CLASS GST_VIDEO_DECODER_CLASS(gst_cm_parallel_dec_parent_class)

static GstFlowReturn play(GstVideoDecoder *decoder, GstCmStep *step)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    switch (step->kind) {
    case GST_CM_STEP_UNIT:
        GST_BUFFER_OFFSET(step->unit.buffer) = step->unit.number;
        return self->base_chain(decoder->sinkpad, GST_OBJECT(self),
                                g_steal_pointer(&step->unit.buffer));
    case GST_CM_STEP_EVENT:
        BASE_CLASS->sink_event(decoder, g_steal_pointer(&step->event));
        return GST_FLOW_OK;
    case GST_CM_STEP_FRAME:
        return gst_cm_output_deliver(&self->output, &step->frame);
    default:
        gst_cm_output_forget(&self->output);
        return GST_FLOW_OK;
    }
}

static GstFlowReturn collect_directly(gpointer data, GstCmFrame *frame)
{
    GstCmParallelDec *self = data;
    self->direct_flow = gst_cm_output_deliver(&self->output, frame);
    return self->direct_flow;
}

static GstFlowReturn handle_frame(GstVideoDecoder *decoder, GstVideoCodecFrame *frame)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    if (!self->direct) {
        gst_cm_output_expect(&self->output, frame, GST_BUFFER_OFFSET(frame->input_buffer));
        return GST_FLOW_OK;
    }
    GstCmUnit unit = gst_cm_intake_read(&self->intake, gst_buffer_ref(frame->input_buffer));
    gst_cm_output_expect(&self->output, frame, unit.number);
    const GstFlowReturn flow =
        gst_cm_decoder_feed(self->direct, &unit, decoder->input_segment.flags);
    gst_cm_unit_clear(&unit);
    return flow;
}

static GstFlowReturn drain(GstVideoDecoder *decoder)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    if (!self->direct)
        return GST_FLOW_OK;
    self->direct_flow = GST_FLOW_OK;
    gst_cm_decoder_drain(self->direct);
    gst_cm_output_forget(&self->output);
    return self->direct_flow;
}

static gboolean flush(GstVideoDecoder *decoder)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    if (self->direct)
        gst_cm_decoder_flush(self->direct);
    gst_cm_output_forget(&self->output);
    return TRUE;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(parent);
    return self->direct ? self->base_chain(pad, parent, buffer)
                        : gst_cm_intake_add_buffer(&self->intake, buffer);
}

static GstCmDecoder *new_direct_decoder(GstCmParallelDec *self)
{
    return gst_cm_decoder_new(&(GstCmDecoderSetup){&self->owner, NULL, collect_directly, self});
}

static void choose_way(GstCmParallelDec *self)
{
    const GstCmIntake *intake = &self->intake;
    const gboolean direct = !intake->factory || self->live || self->unusual_segment ||
                            (!intake->gpu && intake->decoders == 1);
    if (direct == (self->direct != NULL))
        return;
    if (direct) {
        gst_cm_intake_wait(&self->intake, TRUE);
        self->direct = new_direct_decoder(self);
    } else {
        drain(GST_VIDEO_DECODER(self));
        g_clear_pointer(&self->direct, gst_cm_decoder_free);
    }
    gst_cm_intake_restart(&self->intake);
}

static GstElementFactory *choose_factory(GstCmParallelDec *self, GstCaps *caps, gboolean *on_gpu,
                                         CmError *error)
{
    *on_gpu = self->gpu != NULL;
    if (self->named) {
        if (gst_element_factory_can_sink_any_caps(self->named, caps))
            return gst_object_ref(self->named);
        cm_fail(error, CM_ERROR_FORMAT,
                "%s does not take this %s stream. Set decoder to one that does, or leave it unset.",
                GST_OBJECT_NAME(self->named),
                gst_structure_get_name(gst_caps_get_structure(caps, 0)));
        return NULL;
    }

    CmError reason = self->no_gpu;
    GstElementFactory *factory = NULL;
    if (self->gpu) {
        guint device = 0;
        g_object_get(self->gpu, "cuda-device-id", &device, NULL);
        factory = gst_cm_find_gpu_decoder(caps, (int)device, &reason);
    }
    if (factory)
        return factory;
    *on_gpu = FALSE;
    factory = gst_cm_find_software_decoder(caps);
    if (!factory) {
        cm_fail(error, reason.kind,
                "%s No software decoder takes the stream either; install gst-libav.", reason.text);
    } else if (gst_cm_first_to_fall_back(GST_ELEMENT(self))) {
        GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND,
                            ("Running on the CPU, with %s. %s Set decoder=%s to run there without "
                             "this warning.",
                             GST_OBJECT_NAME(factory), reason.text, GST_OBJECT_NAME(factory)),
                            (NULL));
    }
    return factory;
}

static gboolean take_caps(GstCmParallelDec *self, GstCaps *caps)
{
    CmError error;
    gboolean on_gpu = FALSE;
    g_autoptr(GstElementFactory) factory = choose_factory(self, caps, &on_gpu, &error);
    if (!factory) {
        gst_cm_post_error(GST_ELEMENT(self), &error);
        return FALSE;
    }
    GST_OBJECT_LOCK(self);
    const guint wanted = self->n_decoders;
    self->active_name = g_intern_string(GST_OBJECT_NAME(factory));
    GST_OBJECT_UNLOCK(self);

    /* Software decoders have threads of their own, so a mere fallback takes no more than one. */
    const guint off_gpu = self->named ? CLAMP(g_get_num_processors(), 2, 16) : 1;
    self->intake.decoders = wanted ? wanted : off_gpu;
    self->intake.gpu = on_gpu && !wanted ? self->gpu : NULL;
    gst_cm_intake_set_format(&self->intake, caps, factory);
    return TRUE;
}

static gboolean upstream_is_live(GstVideoDecoder *decoder)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean live = FALSE;
    if (gst_pad_peer_query(decoder->sinkpad, query))
        gst_query_parse_latency(query, &live, NULL, NULL);
    return live;
}

static gboolean stop_flushing(GstCmParallelDec *self, GstEvent *event)
{
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self);
    GList *kept = gst_cm_schedule_restart(self->schedule);
    gst_cm_intake_restart(&self->intake);
    const gboolean forwarded = BASE_CLASS->sink_event(decoder, event);
    for (const GList *link = kept; link; link = link->next)
        BASE_CLASS->sink_event(decoder, link->data);
    g_list_free(kept);
    return forwarded;
}

static void interrupt(GstCmParallelDec *self)
{
    GST_OBJECT_LOCK(self);
    if (self->schedule)
        gst_cm_schedule_interrupt(self->schedule);
    GST_OBJECT_UNLOCK(self);
}

static gboolean sink_event(GstVideoDecoder *decoder, GstEvent *event)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    const GstSegment *segment = NULL;
    GstCaps *caps = NULL;
    switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_FLUSH_START:
        interrupt(self);
        break;
    case GST_EVENT_FLUSH_STOP:
        return stop_flushing(self, event);
    case GST_EVENT_CAPS:
        gst_event_parse_caps(event, &caps);
        if (!take_caps(self, caps)) {
            gst_event_unref(event);
            return FALSE;
        }
        self->live = upstream_is_live(decoder);
        choose_way(self);
        break;
    case GST_EVENT_SEGMENT:
        gst_event_parse_segment(event, &segment);
        self->unusual_segment = segment->rate < 0 ||
                                (segment->flags & GST_SEGMENT_FLAG_TRICKMODE) ||
                                (segment->flags & GST_SEGMENT_FLAG_TRICKMODE_KEY_UNITS);
        self->live = upstream_is_live(decoder);
        choose_way(self);
        break;
    default:
        break;
    }
    return !GST_EVENT_IS_SERIALIZED(event) || self->direct
               ? BASE_CLASS->sink_event(decoder, event)
               : gst_cm_intake_add_event(&self->intake, event);
}

static gboolean src_event(GstVideoDecoder *decoder, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
        GST_CM_PARALLEL_DEC(decoder)->owner.reconfigurations++;
    return BASE_CLASS->src_event(decoder, event);
}

static gboolean answer_context(GstCmParallelDec *self, GstQuery *query)
{
    return GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT &&
           gst_cm_context_answer(GST_ELEMENT(self), query, &self->context);
}

static gboolean sink_query(GstVideoDecoder *decoder, GstQuery *query)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN && !self->direct)
        gst_cm_intake_wait(&self->intake, FALSE);
    return answer_context(self, query) || BASE_CLASS->sink_query(decoder, query);
}

static gboolean src_query(GstVideoDecoder *decoder, GstQuery *query)
{
    return answer_context(GST_CM_PARALLEL_DEC(decoder), query) ||
           BASE_CLASS->src_query(decoder, query);
}

/* Makes a parser give the framing that the named decoder needs. A codec that it lacks stays in, as
 * those caps then get an error that says so. */
static GstCaps *getcaps(GstVideoDecoder *decoder, GstCaps *filter)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    GST_OBJECT_LOCK(self);
    g_autoptr(GstElementFactory) named = self->named ? gst_object_ref(self->named) : NULL;
    GST_OBJECT_UNLOCK(self);

    g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(decoder->sinkpad);
    g_autoptr(GstCaps) usable = gst_caps_new_empty();
    for (guint i = 0; i < gst_caps_get_size(all); i++) {
        GstCaps *codec = gst_caps_copy_nth(all, i);
        g_autoptr(GstCaps) plain = gst_caps_copy(codec);
        gst_caps_set_simple(plain, "stream-format", G_TYPE_STRING, "byte-stream", NULL);
        g_autoptr(GstCaps) packed = gst_caps_subtract(codec, plain);
        if (named && gst_element_factory_can_sink_any_caps(named, plain) &&
            !gst_element_factory_can_sink_any_caps(named, packed))
            gst_caps_replace(&codec, plain);
        gst_caps_append(usable, codec);
    }
    return gst_video_decoder_proxy_getcaps(decoder, usable, filter);
}

/* The base class insists on a pool, but never takes a buffer from it. */
static gboolean decide_allocation(GstVideoDecoder *decoder, GstQuery *query)
{
    gst_cm_waiting_frames_set_consumer(GST_CM_PARALLEL_DEC(decoder)->waiting_frames, query);
    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    g_autoptr(GstBufferPool) unused = gst_buffer_pool_new();
    gst_query_add_allocation_pool(query, unused, 0, 0, 0);
    return gst_buffer_pool_set_config(unused, gst_buffer_pool_get_config(unused));
}

/* The stock decoder has copied it already. */
static gboolean transform_meta(GstVideoDecoder *decoder, GstVideoCodecFrame *frame, GstMeta *meta)
{
    return FALSE;
}

static gboolean start(GstVideoDecoder *decoder)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    GST_OBJECT_LOCK(self);
    g_autofree char *name = g_strdup(self->decoder_name);
    int device = self->device_id;
    guint64 max_memory = self->max_memory;
    const double decoders_per_engine = self->decoders_per_engine;
    GST_OBJECT_UNLOCK(self);

    CmError error;
    const gboolean has_name = name && *name;
    GstElementFactory *named = has_name ? gst_cm_find_named_decoder(name, &device, &error) : NULL;
    if (has_name && !named) {
        gst_cm_post_error(GST_ELEMENT(self), &error);
        return FALSE;
    }
    if (!named || device >= 0)
        self->gpu =
            gst_cm_context_find(GST_ELEMENT(self), NULL, device, &self->context, &self->no_gpu);
#if HAVE_CUDA
    if (self->gpu) {
        const guint64 free_bytes = gst_cm_free_gpu_memory(self->gpu);
        max_memory = MIN(max_memory, free_bytes / 2);
    }
#endif

    GstCmWaitingFrames *waiting_frames = gst_cm_waiting_frames_new(self->gpu, max_memory);
    GstCmSchedule *schedule = gst_cm_schedule_new(&self->owner, waiting_frames, max_memory, play);
    gst_cm_intake_init(&self->intake, GST_ELEMENT(self), schedule);
    self->intake.decoders_per_engine = decoders_per_engine;
    self->direct = new_direct_decoder(self);
    self->live = self->unusual_segment = FALSE;
    GST_OBJECT_LOCK(self);
    self->named = named;
    self->waiting_frames = waiting_frames;
    self->schedule = schedule;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean stop(GstVideoDecoder *decoder)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(decoder);
    GST_OBJECT_LOCK(self);
    GstCmSchedule *schedule = g_steal_pointer(&self->schedule);
    g_autoptr(GstElementFactory) named = g_steal_pointer(&self->named);
    self->active_name = NULL;
    GST_OBJECT_UNLOCK(self);
    if (!schedule)
        return TRUE;
    gst_cm_schedule_free(schedule);
    g_clear_pointer(&self->direct, gst_cm_decoder_free);
    gst_cm_intake_clear(&self->intake);
    gst_cm_output_clear(&self->output);
    g_clear_pointer(&self->waiting_frames, gst_cm_waiting_frames_close);
    gst_clear_object(&self->gpu);
    return TRUE;
}

static gboolean drop_context(GstVideoDecoder *decoder)
{
    gst_cm_context_drop(GST_ELEMENT(decoder), &GST_CM_PARALLEL_DEC(decoder)->context);
    return TRUE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        interrupt(GST_CM_PARALLEL_DEC(element));
    return GST_ELEMENT_CLASS(BASE_CLASS)->change_state(element, transition);
}

static void set_context(GstElement *element, GstContext *context)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(element);
    GST_OBJECT_LOCK(self);
    const int device_id = self->device_id;
    GST_OBJECT_UNLOCK(self);
    gst_cm_context_offer(element, context, device_id, &self->context);
    GST_ELEMENT_CLASS(BASE_CLASS)->set_context(element, context);
}

static GstStructure *describe(GstCmParallelDec *self)
{
    const GstCmScheduleStats stats =
        self->schedule ? gst_cm_schedule_get_stats(self->schedule) : (GstCmScheduleStats){0};
    const guint64 allocated =
        self->schedule ? gst_cm_waiting_frames_get_peak(self->waiting_frames) : 0;
    return gst_structure_new("stats", "decoder", G_TYPE_STRING, self->active_name, "decoders",
                             G_TYPE_UINT, MAX(stats.decoders, self->active_name != NULL), "pieces",
                             G_TYPE_UINT64, stats.pieces, "peak-waiting-bytes", G_TYPE_UINT64,
                             stats.peak_waiting_bytes, "peak-allocated-bytes", G_TYPE_UINT64,
                             allocated, NULL);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_N_DECODERS:
        self->n_decoders = g_value_get_uint(value);
        break;
    case PROP_DECODERS_PER_ENGINE:
        self->decoders_per_engine = g_value_get_double(value);
        break;
    case PROP_MAX_MEMORY:
        self->max_memory = g_value_get_uint64(value);
        break;
    case PROP_DECODER:
        g_free(self->decoder_name);
        self->decoder_name = g_value_dup_string(value);
        break;
    case PROP_DEVICE_ID:
        self->device_id = g_value_get_int(value);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstCmParallelDec *self = GST_CM_PARALLEL_DEC(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_N_DECODERS:
        g_value_set_uint(value, self->n_decoders);
        break;
    case PROP_DECODERS_PER_ENGINE:
        g_value_set_double(value, self->decoders_per_engine);
        break;
    case PROP_MAX_MEMORY:
        g_value_set_uint64(value, self->max_memory);
        break;
    case PROP_DECODER:
        g_value_set_string(value, self->decoder_name);
        break;
    case PROP_DEVICE_ID:
        g_value_set_int(value, self->device_id);
        break;
    case PROP_STATS:
        g_value_take_boxed(value, describe(self));
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object)
{
    drop_context(GST_VIDEO_DECODER(object));
    g_free(GST_CM_PARALLEL_DEC(object)->decoder_name);
    G_OBJECT_CLASS(BASE_CLASS)->finalize(object);
}

static void install_properties(GObjectClass *klass)
{
    const GParamFlags when_stopped =
        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;
    g_object_class_install_property(
        klass, PROP_N_DECODERS,
        g_param_spec_uint("n-decoders", "Decoders",
                          "The most decoders at once; 0 takes as many as the stream is long enough "
                          "for, within decoders-per-engine",
                          0, MAX_DECODERS, 0, when_stopped));
    g_object_class_install_property(
        klass, PROP_DECODERS_PER_ENGINE,
        g_param_spec_double("decoders-per-engine", "Decoders per engine",
                            "The most decoders for each NVDEC engine while n-decoders is 0. Above "
                            "1 it keeps the engines busy beside a few other decoders",
                            0, MAX_DECODERS_PER_ENGINE, 1, when_stopped));
    g_object_class_install_property(
        klass, PROP_MAX_MEMORY,
        g_param_spec_uint64("max-memory", "Maximum memory",
                            "Bytes for decoded frames that wait their turn. Less costs only speed",
                            0, G_MAXUINT64, DEFAULT_MAX_MEMORY, when_stopped));
    g_object_class_install_property(
        klass, PROP_DECODER,
        g_param_spec_string("decoder", "Decoder",
                            "The name of the decoders' factory; unset takes nvh264dec or "
                            "nvh265dec, and without those a software decoder",
                            NULL, when_stopped));
    g_object_class_install_property(
        klass, PROP_DEVICE_ID,
        g_param_spec_int("cuda-device-id", "CUDA device ID",
                         "The GPU to use while decoder is unset; -1 follows the neighbouring "
                         "elements",
                         -1, G_MAXINT, -1, when_stopped));
    g_object_class_install_property(
        klass, PROP_STATS,
        g_param_spec_boxed("stats", "Statistics",
                           "Decoders, pieces and memory since the element started",
                           GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

static void gst_cm_parallel_dec_class_init(GstCmParallelDecClass *klass)
{
    static GstStaticPadTemplate sink =
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(SINK_CAPS));
    static GstStaticPadTemplate source =
        GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(SOURCE_CAPS));

    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    install_properties(object_class);

    GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
    element_class->change_state = change_state;
    element_class->set_context = set_context;
    gst_element_class_add_static_pad_template(element_class, &sink);
    gst_element_class_add_static_pad_template(element_class, &source);
    gst_element_class_set_static_metadata(
        element_class, "Parallel H.264 and H.265 decoder", "Codec/Decoder/Video/Hardware",
        "Decodes one recording on all of a GPU's hardware decoders at once", GST_CM_AUTHOR);

    GstVideoDecoderClass *decoder_class = GST_VIDEO_DECODER_CLASS(klass);
    decoder_class->start = start;
    decoder_class->stop = stop;
    decoder_class->close = drop_context;
    decoder_class->handle_frame = handle_frame;
    decoder_class->drain = decoder_class->finish = drain;
    decoder_class->flush = flush;
    decoder_class->sink_event = sink_event;
    decoder_class->src_event = src_event;
    decoder_class->sink_query = sink_query;
    decoder_class->src_query = src_query;
    decoder_class->getcaps = getcaps;
    decoder_class->decide_allocation = decide_allocation;
    decoder_class->transform_meta = transform_meta;
}

static void gst_cm_parallel_dec_init(GstCmParallelDec *self)
{
    GstVideoDecoder *decoder = GST_VIDEO_DECODER(self);
    self->decoders_per_engine = 1;
    self->max_memory = DEFAULT_MAX_MEMORY;
    self->device_id = -1;
    self->owner.element = self->output.element = decoder;
    self->owner.context = &self->context;
    gst_video_decoder_set_packetized(decoder, TRUE);
    gst_video_decoder_set_needs_format(decoder, TRUE);
    self->base_chain = GST_PAD_CHAINFUNC(decoder->sinkpad);
    gst_pad_set_chain_function(decoder->sinkpad, chain);
}
