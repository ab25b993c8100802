/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/decoder.h"

#include "base/negotiation.h"
#include "codec/decoders.h"
#include "codec/libav.h"
#include "codec/missing.h"
#include "python/native/gpu.h"

/* A GPU has up to eight engines, and each is given more than one decoder to keep it busy. */
#define MAX_KEPT_ON_GPUS 16
#define MAX_KEPT_IN_SOFTWARE 4

static GQueue kept; /* the newest first */
static GMutex lock;

static const char *find_on_gpu(const GstCmFormat *format, int device, CmError *error)
{
    if (format->coding.crops_corner) {
        cm_fail(error, CM_ERROR_FORMAT, "nvcodec does not follow a crop at the left or the top.");
        return NULL;
    }
    /* A parser will cut the packets as the decoder wants them. */
    g_autoptr(GstCaps) caps = gst_caps_copy(format->caps);
    gst_structure_remove_field(gst_caps_get_structure(caps, 0), "alignment");
    g_autoptr(GstElementFactory) factory = gst_cm_find_gpu_decoder(caps, device, error);
    return factory ? g_intern_string(GST_OBJECT_NAME(factory)) : NULL;
}

const char *decoder_name_for(const GstCmFormat *format, int device, CmError *error)
{
    if (device != CPU_DEVICE)
        return find_on_gpu(format, device, error);
    const char *codec = gst_structure_get_name(gst_caps_get_structure(format->caps, 0));
    if (g_str_equal(codec, "video/x-raw"))
        return g_intern_static_string("identity");
    g_autoptr(GstElementFactory) factory = gst_cm_find_software_decoder(format->caps);
    if (!factory)
        cm_fail(error, CM_ERROR_FORMAT, "No software decoder for %s is installed. %s", codec,
                gst_cm_way_to_read(format->coding.codec == GST_CM_CODEC_AV1
                                       ? "Install GStreamer's dav1d or aom plugin."
                                       : "Install GStreamer's libav plugin."));
    if (factory && gst_cm_libav_crashes_on(GST_OBJECT_NAME(factory), format->caps)) {
        cm_fail(error, CM_ERROR_FORMAT,
                "%s cannot decode grey video of 12 bits. Convert it to 4:2:0, or to 10 bits.",
                GST_OBJECT_NAME(factory));
        return NULL;
    }
    return factory ? g_intern_string(GST_OBJECT_NAME(factory)) : NULL;
}

static void set_if_present(GstElement *element, const char *name, int value)
{
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), name))
        g_object_set(element, name, value, NULL);
}

static bool build(Decoder *self, const GstCmCoding *coding, Decoding decoding, CmError *error)
{
    const GstCmCodec codec = coding->codec;
    GstCmPipe *pipe = self->pipe;
    const bool on_gpu = self->device != CPU_DEVICE;
    pipe->takes = on_gpu ? gst_caps_from_string("video/x-raw(" GST_CM_CUDA_FEATURE ")")
                         : gst_cm_all_caps(FALSE);
    pipe->held = CURSOR_FRAMES + 1;
    if (on_gpu && !gst_cm_codec_has_nal_units(codec) &&
        !gst_cm_pipe_add(pipe, codec == GST_CM_CODEC_VP9 ? "vp9parse" : "av1parse", error))
        return false;
    GstElement *element =
        gst_cm_pipe_add(pipe, self->parallel ? "cudaparalleldec" : self->name, error);
    self->element = element;
    if (!element || (!on_gpu && !gst_cm_pipe_add(pipe, "videoconvert", error)))
        return false;
    gpu_give_context(element, self->device);
    if (self->parallel)
        g_object_set(element, "decoder", self->name, NULL);
    /* num-output-surfaces stays 1, so nvcodec copies: a change of size spoils frames that still lie
     * in its surfaces. */
    set_if_present(element, "max-threads", decoding.threads);
    self->stepwise = decoding.stepwise && gst_cm_is_libav(element);
    if (self->stepwise)
        gst_cm_libav_go_stepwise(element);
    /* libav cannot know that an open group's first frames are exact. */
    set_if_present(element, "output-corrupt", TRUE);
    /* A buffer that libav decodes straight into starts at the uncropped corner. */
    set_if_present(element, "direct-rendering", !coding->crops_corner);
    return gst_cm_pipe_start(pipe, error);
}

Decoder *decoder_new(const char *name, const GstCmFormat *format, int device, Decoding decoding,
                     CmError *error)
{
    Decoder *self = g_new(Decoder, 1);
    *self =
        (Decoder){gst_cm_pipe_new(), .name = name, .device = device, .parallel = decoding.parallel};
    if (build(self, &format->coding, decoding, error))
        return self;
    decoder_free(self);
    return NULL;
}

void decoder_free(Decoder *self)
{
    gst_cm_pipe_free(self->pipe);
    gst_clear_caps(&self->caps);
    g_free(self);
}

static bool same_field(const GstCaps *a, const GstCaps *b, const char *name)
{
    const GValue *first = gst_structure_get_value(gst_caps_get_structure(a, 0), name);
    const GValue *second = gst_structure_get_value(gst_caps_get_structure(b, 0), name);
    return first && second ? gst_value_compare(first, second) == GST_VALUE_EQUAL : first == second;
}

/* Higher is better, and 0 is unfit. */
static int fitness(const Decoder *self, const GstCmFormat *format)
{
    /* GStreamer's stateless decoders notice a new coded size, but not all of these. */
    static const char *const fixed[] = {"chroma-format", "bit-depth-luma", "bit-depth-chroma"};
    const GstCmCoding *last = &self->coding, *next = &format->coding;
    if (!self->caps || last->codec != next->codec || last->crops_corner != next->crops_corner)
        return 0;
    for (gsize i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (!same_field(self->caps, format->caps, fixed[i]))
            return 0;

    const bool same_caps = gst_caps_is_equal(self->caps, format->caps);
    if (!last->coded_width || !next->coded_width)
        return same_caps;
    /* Nor a new crop of the same coded size. */
    if (last->coded_width == next->coded_width && last->coded_height == next->coded_height)
        return last->width == next->width && last->height == next->height ? 2 + same_caps : 0;
    return next->coded_width <= self->max_width && next->coded_height <= self->max_height;
}

bool decoder_suits(const Decoder *self, const GstCmFormat *format)
{
    return fitness(self, format) > 0;
}

void decoder_note(Decoder *self, GstCaps *caps, const GstCmCoding *coding)
{
    gst_caps_replace(&self->caps, caps);
    self->coding = *coding;
    self->max_width = MAX(self->max_width, coding->coded_width);
    self->max_height = MAX(self->max_height, coding->coded_height);
}

Decoder *decoder_take(const char *name, int device, bool stepwise, const GstCmFormat *format)
{
    g_mutex_lock(&lock);
    Decoder *best = NULL;
    int best_fitness = 0;
    for (GList *item = kept.head; item; item = item->next) {
        Decoder *decoder = item->data;
        const int fit =
            decoder->name == name && decoder->device == device &&
                    (decoder->stepwise == stepwise || !gst_cm_is_libav(decoder->element))
                ? fitness(decoder, format)
                : 0;
        if (fit > best_fitness) {
            best = decoder;
            best_fitness = fit;
        }
    }
    g_queue_remove(&kept, best);
    g_mutex_unlock(&lock);
    if (best)
        best->was_kept = true;
    return best;
}

void decoder_give_back(Decoder *self)
{
    /* Other decoders are quick to make, and less sure to forget a stream. Parallel ones hold too
     * much memory. */
    Decoder *spare = self;
    if (self->coding.settled && !self->parallel) {
        const bool in_software = self->device == CPU_DEVICE;
        int room = in_software ? MAX_KEPT_IN_SOFTWARE : MAX_KEPT_ON_GPUS;
        spare = NULL;
        g_mutex_lock(&lock);
        g_queue_push_head(&kept, self);
        for (GList *item = kept.head; item && !spare; item = item->next)
            if ((((Decoder *)item->data)->device == CPU_DEVICE) == in_software && room-- == 0)
                spare = item->data;
        g_queue_remove(&kept, spare);
        g_mutex_unlock(&lock);
    }
    g_clear_pointer(&spare, decoder_free);
}

void decoders_clear(void)
{
    g_mutex_lock(&lock);
    GQueue all = kept;
    g_queue_init(&kept);
    g_mutex_unlock(&lock);
    g_queue_clear_full(&all, (GDestroyNotify)decoder_free);
}
