/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "image.h"

#include <string.h>

/* Kernels take their widest loads and stores from rows that are aligned like this. */
#define PITCH_ALIGNMENT 16

// clang-format off
#define LUMA {0, 0, 1, 0, 0}
#define NV12_COMPONENTS {LUMA, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}}
#define PACKED3(name, r, g, b) \
    {name, CM_RGB, 1, 3, {{0, r, 3, 0, 0}, {0, g, 3, 0, 0}, {0, b, 3, 0, 0}}}
#define PACKED4(name, r, g, b, a) \
    {name, CM_RGB, 1, 4, {{0, r, 4, 0, 0}, {0, g, 4, 0, 0}, {0, b, 4, 0, 0}, {0, a, 4, 0, 0}}}

static const CmFormat formats[] = {
    {"NV12", CM_YUV, 2, 3, NV12_COMPONENTS},
    {"I420", CM_YUV, 3, 3, {LUMA, {1, 0, 1, 1, 1}, {2, 0, 1, 1, 1}}},
    PACKED3("BGR", 2, 1, 0),
    PACKED3("RGB", 0, 1, 2),
    PACKED4("BGRx", 2, 1, 0, 3),
    PACKED4("RGBx", 0, 1, 2, 3),
    PACKED4("BGRA", 2, 1, 0, 3),
    PACKED4("RGBA", 0, 1, 2, 3),
    PACKED4("ARGB", 1, 2, 3, 0),
    PACKED4("ABGR", 3, 2, 1, 0),
    PACKED4("xRGB", 1, 2, 3, 0),
    PACKED4("xBGR", 3, 2, 1, 0),
    {"GRAY8", CM_GRAY, 1, 1, {LUMA}},
};
// clang-format on

const CmFormat cm_format_gray_nv12 = {"NV12", CM_GRAY, 2, 3, NV12_COMPONENTS};

const CmFormat *cm_format_nth(int index)
{
    return index < CM_COUNT(formats) ? &formats[index] : NULL;
}

const CmFormat *cm_format_find(const char *name)
{
    for (int i = 0; i < CM_COUNT(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

CmPlaneSize cm_plane_size(const CmLayout *layout, int plane)
{
    const CmComponent *component = layout->format->component;
    while (component->plane != plane)
        component++;
    const int width = cm_div_up(layout->width, 1 << component->x_shift);
    return (CmPlaneSize){.width = width,
                         .height = cm_div_up(layout->height, 1 << component->y_shift),
                         .step = component->step,
                         .row_bytes = width * component->step};
}

size_t cm_picture_bytes(const CmLayout *layout)
{
    size_t bytes = 0;
    for (int plane = 0; plane < layout->format->n_planes; plane++) {
        const CmPlaneSize size = cm_plane_size(layout, plane);
        bytes += (size_t)size.row_bytes * size.height;
    }
    return bytes;
}

bool cm_layout_equal(const CmLayout *a, const CmLayout *b)
{
    if (a->format != b->format || a->width != b->width || a->height != b->height)
        return false;
    return !a->format || a->format->model != CM_YUV ||
           (a->kr == b->kr && a->kb == b->kb && a->full_range == b->full_range);
}

size_t cm_image_pack(const CmLayout *layout, uint8_t *base, CmImage *image)
{
    size_t bytes = 0;
    if (image)
        *image = (CmImage){0};
    for (int plane = 0; plane < layout->format->n_planes; plane++) {
        const CmPlaneSize size = cm_plane_size(layout, plane);
        const size_t pitch = cm_align(size.row_bytes, PITCH_ALIGNMENT);
        if (image) {
            image->data[plane] = base + bytes;
            image->pitch[plane] = (int)pitch;
        }
        bytes += pitch * size.height;
    }
    return bytes;
}

void cm_image_copy(const CmLayout *layout, const CmImage *from, const CmImage *to)
{
    for (int plane = 0; plane < layout->format->n_planes; plane++) {
        const CmPlaneSize size = cm_plane_size(layout, plane);
        const size_t from_pitch = from->pitch[plane], to_pitch = to->pitch[plane];
        if (from_pitch == to_pitch)
            memcpy(to->data[plane], from->data[plane],
                   to_pitch * (size.height - 1) + size.row_bytes);
        else
            for (int y = 0; y < size.height; y++)
                memcpy(to->data[plane] + y * to_pitch, from->data[plane] + y * from_pitch,
                       size.row_bytes);
    }
}

int cm_batch_length(const CmImage *src, const CmImage *dst, int count)
{
    int length = 1;
    while (length < cm_min(count, CM_MAX_BATCH) &&
           memcmp(src[length].pitch, src->pitch, sizeof src->pitch) == 0 &&
           memcmp(dst[length].pitch, dst->pitch, sizeof dst->pitch) == 0)
        length++;
    return length;
}
