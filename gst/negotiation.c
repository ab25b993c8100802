/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "negotiation.h"

#include <math.h>

/* Full range, with the matrix of BT.601 and the transfer and primaries of sRGB. */
#define GRAY_NV12_COLORIMETRY "1:4:7:1"

/* The formats of cm_format_nth(), and then grey in NV12. */
static const CmFormat *carrier_nth(int index)
{
    const CmFormat *format = cm_format_nth(index);
    if (!format && cm_format_nth(index - 1) != NULL)
        return &cm_format_gray_nv12;
    return format;
}

static gboolean fits_cuda_memory(const CmFormat *format)
{
    return format->model != CM_GRAY || format == &cm_format_gray_nv12;
}

/* Whether the output describes its colours as the input does. */
static gboolean keeps_colorimetry(const CmFormat *in, const CmFormat *out)
{
    return in == out;
}

/* Adds a copy of `structure` with one format in one kind of memory, if it can be there. */
static GstCaps *merge_format(GstCaps *caps, const GstStructure *structure, const CmFormat *format,
                             gboolean cuda)
{
    if (cuda && !fits_cuda_memory(format))
        return caps;
    GstStructure *copy = gst_structure_copy(structure);
    gst_structure_set(copy, "format", G_TYPE_STRING, format->name, NULL);
    return gst_caps_merge_structure_full(
        caps, copy, cuda ? gst_caps_features_new(GST_CM_CUDA_FEATURE, NULL) : NULL);
}

/* Adds a copy of `structure` with the formats whose bits are set in `formats`. */
static GstCaps *merge_formats(GstCaps *caps, const GstStructure *structure, guint64 formats,
                              gboolean cuda)
{
    GValue list = G_VALUE_INIT;
    gst_value_list_init(&list, 0);
    for (int i = 0; cm_format_nth(i); i++) {
        if (!(formats >> i & 1) || (cuda && !fits_cuda_memory(cm_format_nth(i))))
            continue;
        GValue name = G_VALUE_INIT;
        g_value_set_static_string(g_value_init(&name, G_TYPE_STRING), cm_format_nth(i)->name);
        gst_value_list_append_and_take_value(&list, &name);
    }
    const guint count = gst_value_list_get_size(&list);
    if (count > 0) {
        GstStructure *copy = gst_structure_copy(structure);
        gst_structure_set_value(copy, "format",
                                count == 1 ? gst_value_list_get_value(&list, 0) : &list);
        caps = gst_caps_merge_structure_full(
            caps, copy, cuda ? gst_caps_features_new(GST_CM_CUDA_FEATURE, NULL) : NULL);
    }
    g_value_unset(&list);
    return caps;
}

static void open_size(GstStructure *structure)
{
    /* No upper limit here: an element that sees the caps can say why it refuses them. */
    gst_structure_set(structure, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height",
                      GST_TYPE_INT_RANGE, 1, G_MAXINT, NULL);
    gst_structure_remove_field(structure, "pixel-aspect-ratio");
}

GstCaps *gst_cm_all_caps(gboolean cuda)
{
    g_autoptr(GstStructure) structure = gst_structure_new_empty("video/x-raw");
    open_size(structure);
    gst_structure_set(structure, "framerate", GST_TYPE_FRACTION_RANGE, 0, 1, G_MAXINT, 1, NULL);
    GstCaps *caps = gst_caps_new_empty();
    for (int in_cuda = cuda; in_cuda >= 0; in_cuda--)
        caps = merge_formats(caps, structure, G_MAXUINT64, in_cuda);
    return caps;
}

static gboolean allows_format(const GstStructure *structure, const CmFormat *format)
{
    GValue name = G_VALUE_INIT;
    g_value_set_static_string(g_value_init(&name, G_TYPE_STRING), format->name);
    return gst_value_can_intersect(gst_structure_get_value(structure, "format"), &name);
}

static guint64 format_bit(const CmFormat *format)
{
    int index = 0;
    while (!g_str_equal(cm_format_nth(index)->name, format->name))
        index++;
    return (guint64)1 << index;
}

/* The formats that go with those of `other`: with the same colorimetry, and with one of their
 * own. */
static void matching_formats(const GstCmRules *rules, GstPadDirection direction,
                             const GstStructure *other, guint64 *same, guint64 *converted)
{
    *same = *converted = 0;
    for (int i = 0; carrier_nth(i); i++) {
        const CmFormat *theirs = carrier_nth(i);
        if (!allows_format(other, theirs))
            continue;
        for (int j = 0; carrier_nth(j); j++) {
            const CmFormat *ours = carrier_nth(j);
            const CmFormat *in = direction == GST_PAD_SINK ? ours : theirs;
            const CmFormat *out = direction == GST_PAD_SINK ? theirs : ours;
            /* Offering it as an input would invite NV12 that is not grey. */
            if (in != &cm_format_gray_nv12 || direction == GST_PAD_SRC)
                if (rules->converts(in, out))
                    *(keeps_colorimetry(in, out) ? same : converted) |= format_bit(ours);
        }
    }
}

GstCaps *gst_cm_transform_caps(const GstCmRules *rules, gboolean cuda, GstPadDirection direction,
                               GstCaps *other)
{
    g_autoptr(GstCaps) all = gst_cm_all_caps(cuda);
    g_autoptr(GstCaps) usable = gst_caps_intersect_full(other, all, GST_CAPS_INTERSECT_FIRST);
    GstCaps *result = gst_caps_new_empty();

    for (int in_cuda = cuda; in_cuda >= 0; in_cuda--) {
        for (guint i = 0; i < gst_caps_get_size(usable); i++) {
            g_autoptr(GstStructure) structure =
                gst_structure_copy(gst_caps_get_structure(usable, i));
            guint64 same = 0, converted = 0;
            matching_formats(rules, direction, structure, &same, &converted);
            if (rules->resizes)
                open_size(structure);
            gst_structure_remove_field(structure, GST_CM_GRAY_FIELD);
            result = merge_formats(result, structure, same, in_cuda);
            gst_structure_remove_fields(structure, "colorimetry", "chroma-site", NULL);
            result = merge_formats(result, structure, converted, in_cuda);
        }
    }
    return result;
}

bool gst_cm_check_size(const GstCmRules *rules, const char *which, const CmLayout *layout,
                       CmError *error)
{
    if (layout->width <= rules->max_side && layout->height <= rules->max_side)
        return true;
    return cm_fail(error, CM_ERROR_FORMAT,
                   "The %s is %dx%d, and the limit is %d pixels a side. Use a smaller size.", which,
                   layout->width, layout->height, rules->max_side);
}

static int round_side(double side)
{
    return (int)fmin(fmax(round(side), 1), G_MAXINT);
}

/* Sets the sides that the element's own settings decide. */
static void set_wanted_size(const GstCmRules *rules, const GstVideoInfo *in, GstStructure *wanted)
{
    int width = rules->width, height = rules->height;
    if (width == 0 && height == 0 && rules->factor > 0) {
        width = round_side(rules->divides ? in->width / rules->factor : in->width * rules->factor);
        height =
            round_side(rules->divides ? in->height / rules->factor : in->height * rules->factor);
    }
    open_size(wanted);
    if (width > 0)
        gst_structure_set(wanted, "width", G_TYPE_INT, width, NULL);
    if (height > 0)
        gst_structure_set(wanted, "height", G_TYPE_INT, height, NULL);
}

static int fixate_side(GstStructure *structure, const char *name, int target)
{
    gst_structure_fixate_field_nearest_int(structure, name, target);
    gst_structure_get_int(structure, name, &target);
    return target;
}

static void fixate_pixel_shape(GstStructure *structure, int numerator, int denominator)
{
    if (gst_structure_has_field(structure, "pixel-aspect-ratio"))
        gst_structure_fixate_field_nearest_fraction(structure, "pixel-aspect-ratio", numerator,
                                                    denominator);
    else
        gst_structure_set(structure, "pixel-aspect-ratio", GST_TYPE_FRACTION, numerator,
                          denominator, NULL);
}

/* Keeps the picture's shape on a screen: by an open side if there is one, and otherwise by the
 * shape of the pixels if downstream leaves that open. */
static void fixate_size(const GstVideoInfo *in, GstStructure *structure)
{
    int par_n = in->par_n, par_d = in->par_d;
    gst_structure_get_fraction(structure, "pixel-aspect-ratio", &par_n, &par_d);
    const double shape = (double)in->width * in->par_n * par_d / in->height / in->par_d / par_n;

    int width = 0, height = 0;
    if (gst_structure_get_int(structure, "height", &height)) {
        width = fixate_side(structure, "width", round_side(height * shape));
    } else {
        /* A first guess on a copy, so that the width can still follow a limit on the height. */
        g_autoptr(GstStructure) trial = gst_structure_copy(structure);
        width = fixate_side(trial, "width", round_side(in->height * shape));
        height = fixate_side(structure, "height", round_side(width / shape));
        if (height != round_side(width / shape))
            width = round_side(height * shape);
        width = fixate_side(structure, "width", width);
    }

    int stretch_n = 1, stretch_d = 1;
    const gboolean same_shape =
        width == round_side(height * shape) || height == round_side(width / shape);
    if (!same_shape &&
        gst_util_fraction_multiply(in->width, in->height, height, width, &stretch_n, &stretch_d))
        gst_util_fraction_multiply(in->par_n, in->par_d, stretch_n, stretch_d, &par_n, &par_d);
    fixate_pixel_shape(structure, par_n, par_d);
}

/* Spells out what the input's caps may leave to defaults, as those depend on the size. */
static void set_input_colorimetry(const GstCmPort *in, GstStructure *wanted)
{
    if (in->layout.format->model != CM_YUV)
        return;
    g_autofree char *colorimetry = gst_video_colorimetry_to_string(&in->info.colorimetry);
    if (colorimetry && !gst_structure_has_field(wanted, "colorimetry"))
        gst_structure_set(wanted, "colorimetry", G_TYPE_STRING, colorimetry, NULL);
    g_autofree char *site = gst_video_chroma_site_to_string(in->info.chroma_site);
    if (site && !gst_structure_has_field(wanted, "chroma-site"))
        gst_structure_set(wanted, "chroma-site", G_TYPE_STRING, site, NULL);
}

static gboolean names_full_range(const GValue *value)
{
    GstVideoColorimetry colorimetry;
    return G_VALUE_HOLDS_STRING(value) &&
           gst_video_colorimetry_from_string(&colorimetry, g_value_get_string(value)) &&
           colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
}

/* Grey in NV12 is right under any colorimetry of full range. Returns whether there is one. */
static gboolean fixate_full_range(GstStructure *structure)
{
    const GValue *allowed = gst_structure_get_value(structure, "colorimetry");
    if (!allowed) {
        gst_structure_set(structure, "colorimetry", G_TYPE_STRING, GRAY_NV12_COLORIMETRY, NULL);
        return TRUE;
    }
    for (guint i = 0; GST_VALUE_HOLDS_LIST(allowed) && i < gst_value_list_get_size(allowed); i++) {
        const GValue *choice = gst_value_list_get_value(allowed, i);
        if (names_full_range(choice))
            return gst_structure_fixate_field_string(structure, "colorimetry",
                                                     g_value_get_string(choice));
    }
    return names_full_range(allowed);
}

static GstCaps *wanted_caps(const GstCmRules *rules, const GstCmPort *in, const CmFormat *format,
                            gboolean cuda)
{
    g_autoptr(GstStructure) wanted = gst_structure_copy(gst_caps_get_structure(in->caps, 0));
    gst_structure_remove_field(wanted, GST_CM_GRAY_FIELD);
    if (keeps_colorimetry(in->layout.format, format))
        set_input_colorimetry(in, wanted);
    else
        gst_structure_remove_fields(wanted, "colorimetry", "chroma-site", NULL);
    if (format == &cm_format_gray_nv12 && cuda)
        gst_structure_set(wanted, GST_CM_GRAY_FIELD, G_TYPE_BOOLEAN, TRUE, NULL);
    if (rules->resizes)
        set_wanted_size(rules, &in->info, wanted);
    return merge_format(gst_caps_new_empty(), wanted, format, cuda);
}

/* Fixed caps for one format in one kind of memory, or NULL if `peer` allows none. */
static GstCaps *try_format(const GstCmRules *rules, const GstCmPort *in, GstCaps *peer,
                           const CmFormat *format, gboolean cuda)
{
    if (!rules->converts(in->layout.format, format))
        return NULL;
    g_autoptr(GstCaps) wanted = wanted_caps(rules, in, format, cuda);
    g_autoptr(GstCaps) common = gst_caps_intersect_full(peer, wanted, GST_CAPS_INTERSECT_FIRST);
    for (guint i = 0; i < gst_caps_get_size(common); i++) {
        g_autoptr(GstCaps) caps = gst_caps_copy_nth(common, i);
        GstStructure *structure = gst_caps_get_structure(caps, 0);
        if (format == &cm_format_gray_nv12 && !fixate_full_range(structure))
            continue;
        if (rules->resizes)
            fixate_size(&in->info, structure);
        return gst_caps_fixate(g_steal_pointer(&caps));
    }
    return NULL;
}

/* The part of `peer` that names CUDA memory. A sink that takes anything gets system memory, since
 * it would not know what to do with the other kind. */
static GstCaps *cuda_part(GstCaps *peer)
{
    GstCaps *part = gst_caps_new_empty();
    for (guint i = 0; i < gst_caps_get_size(peer); i++) {
        const GstCapsFeatures *features = gst_caps_get_features(peer, i);
        if (!gst_caps_features_is_any(features) &&
            gst_caps_features_contains(features, GST_CM_CUDA_FEATURE))
            gst_caps_append(part, gst_caps_copy_nth(peer, i));
    }
    return part;
}

static GstCaps *choose_in_memory(const GstCmRules *rules, const GstCmPort *in, GstCaps *peer,
                                 gboolean cuda, const CmFormat **format)
{
    const gboolean gray = in->layout.format->model == CM_GRAY;
    const CmFormat *const first[] = {gray ? cm_format_find("GRAY8") : in->layout.format,
                                     gray ? &cm_format_gray_nv12 : in->layout.format};
    for (int i = -CM_COUNT(first); i < 0 || carrier_nth(i); i++) {
        *format = i < 0 ? first[i + CM_COUNT(first)] : carrier_nth(i);
        GstCaps *caps = try_format(rules, in, peer, *format, cuda);
        if (caps)
            return caps;
    }
    return NULL;
}

static bool fail_to_agree(const GstCmRules *rules, const GstCmPort *in, GstCaps *peer,
                          CmError *error)
{
    g_autoptr(GstCaps) offer = gst_caps_new_empty();
    for (int i = 0; carrier_nth(i) && gst_caps_is_empty(offer); i++)
        if (rules->converts(in->layout.format, carrier_nth(i)))
            gst_caps_append(offer, wanted_caps(rules, in, carrier_nth(i), FALSE));
    g_autofree char *ours = gst_caps_to_string(offer);
    g_autofree char *theirs = gst_caps_to_string(peer);
    return cm_fail(error, CM_ERROR_FORMAT,
                   "Downstream accepts no output that this input and these settings can give. "
                   "Make its caps and the element's size agree, or put videoconvert after the "
                   "element. One possible output is %.300s; downstream wants %.400s.",
                   ours, theirs);
}

bool gst_cm_choose_output(const GstCmRules *rules, gboolean cuda, const GstCmPort *in,
                          GstCaps *peer, GstCmPort *out, CmError *error)
{
    const CmFormat *format = NULL;
    g_autoptr(GstCaps) caps = NULL;
    if (cuda) {
        g_autoptr(GstCaps) on_gpu = cuda_part(peer);
        caps = choose_in_memory(rules, in, on_gpu, TRUE, &format);
    }
    if (!caps)
        caps = choose_in_memory(rules, in, peer, FALSE, &format);
    if (!caps)
        return fail_to_agree(rules, in, peer, error);

    CmLayout size = {0};
    gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &size.width, "height",
                      G_TYPE_INT, &size.height, NULL);
    if (!gst_cm_check_size(rules, "output", &size, error) || !gst_cm_port_init(out, caps, error))
        return false;
    out->layout.format = format;
    return true;
}
