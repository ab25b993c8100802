/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/sizing.h"

#include <math.h>

bool gst_cm_keeps_format(const CmFormat *in, const CmFormat *out)
{
    return in == out || (in->model == CM_GRAY && out->model == CM_GRAY && in->depth == out->depth);
}

bool gst_cm_converts_to_mask(const CmFormat *in, const CmFormat *out)
{
    return out->model == CM_GRAY && out->depth == 8;
}

void gst_cm_open_size(GstStructure *structure)
{
    /* No upper limit here: an element that sees the caps can say why it refuses them. */
    gst_structure_set(structure, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height",
                      GST_TYPE_INT_RANGE, 1, G_MAXINT, NULL);
    gst_structure_remove_field(structure, "pixel-aspect-ratio");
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

void gst_cm_set_wanted_size(const GstCmRules *rules, const CmRect *in, GstStructure *wanted)
{
    int width = rules->width, height = rules->height;
    if (width == 0 && height == 0 && rules->factor > 0) {
        width = round_side(rules->divides ? in->width / rules->factor : in->width * rules->factor);
        height =
            round_side(rules->divides ? in->height / rules->factor : in->height * rules->factor);
    }
    gst_cm_open_size(wanted);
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

/* The width over the height that keeps the shape of `in`, in pixels of the given shape. */
static double shape_of(const CmRect *in, const GstVideoInfo *info, int par_n, int par_d)
{
    return (double)in->width * info->par_n * par_d / in->height / info->par_d / par_n;
}

static gboolean has_shape(int width, int height, double shape)
{
    return width == round_side(height * shape) || height == round_side(width / shape);
}

void gst_cm_fixate_size(const GstCmRules *rules, const CmRect *in, const GstVideoInfo *info,
                        GstStructure *structure)
{
    int par_n = info->par_n, par_d = info->par_d;
    gst_structure_get_fraction(structure, "pixel-aspect-ratio", &par_n, &par_d);
    const double shape = shape_of(in, info, par_n, par_d);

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
    if (has_shape(width, height, shape)) {
        /* The pixels stay as they are, although a side was rounded. */
    } else if (rules->add_borders) {
        par_n = par_d = 1;
    } else if (gst_util_fraction_multiply(in->width, in->height, height, width, &stretch_n,
                                          &stretch_d)) {
        gst_util_fraction_multiply(info->par_n, info->par_d, stretch_n, stretch_d, &par_n, &par_d);
    }
    fixate_pixel_shape(structure, par_n, par_d);
}

bool gst_cm_source_rect(const GstCmRules *rules, const CmLayout *in, CmRect *source, CmError *error)
{
    const CmRect *crop = &rules->crop;
    if (crop->width < 0)
        return cm_fail(error, CM_ERROR_FORMAT,
                       "crop needs four numbers, as in crop=\"<x,y,width,height>\".");
    *source = (CmRect){crop->x, crop->y, crop->width ? crop->width : in->width - crop->x,
                       crop->height ? crop->height : in->height - crop->y};
    if (source->width > 0 && source->width <= in->width - crop->x && source->height > 0 &&
        source->height <= in->height - crop->y)
        return true;
    return cm_fail(
        error, CM_ERROR_FORMAT,
        "crop=<%d,%d,%d,%d> reaches beyond the input of %dx%d. Move it or make it smaller.",
        crop->x, crop->y, crop->width, crop->height, in->width, in->height);
}

/* Centres `wanted` pixels in `room`, on whole chroma samples. */
static void centre(double wanted, int room, int shift, int *start, int *length)
{
    const int step = 1 << shift;
    *length = MIN(round_side(wanted / step) * step, room);
    *start = (room - *length) / 2 / step * step;
}

CmRect gst_cm_target_rect(const GstCmRules *rules, const CmRect *source, const GstCmPadFormat *in,
                          const GstCmPadFormat *out)
{
    CmRect target = {0, 0, out->layout.width, out->layout.height};
    const double shape = shape_of(source, &in->info, out->info.par_n, out->info.par_d);
    if (!rules->add_borders || has_shape(target.width, target.height, shape))
        return target;

    /* Grey lands on the same pixels whatever carries it. */
    const CmFormat *format = out->layout.format;
    const CmComponent *coarsest = &format->component[format->model == CM_YUV];
    if (target.height * shape < target.width)
        centre(target.height * shape, target.width, coarsest->x_shift, &target.x, &target.width);
    else
        centre(target.width / shape, target.height, coarsest->y_shift, &target.y, &target.height);
    return target;
}
