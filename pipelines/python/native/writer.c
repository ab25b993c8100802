/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "python/native/writer.h"

#include "python/native/gpu.h"

#include <string.h>

#define MAX_KEPT 32

struct Writer {
    int device;
    Lane lane; /* on the CPU it has only `kernels` */
    CmScaler scaler;
    CmPacker packer;
    CmBlock uploaded, resized;

    /* What they are set up for. The place of a crop is not part of that. */
    bool configured;
    Look look;
    CmLayout in, levels;
};

static GQueue kept;
static GMutex lock;

static bool enter(const Writer *self, CmError *error)
{
    return self->device == CPU_DEVICE || lane_enter(&self->lane, error);
}

static void free_writer(gpointer data)
{
    Writer *self = data;
    CmError error;
    CmDevice *kernels = self->lane.kernels;
    const bool entered = enter(self, &error);
    cm_scaler_clear(&self->scaler);
    cm_packer_clear(&self->packer);
    cm_block_clear(kernels, &self->uploaded);
    cm_block_clear(kernels, &self->resized);
    if (self->device == CPU_DEVICE)
        kernels->ops->destroy(kernels);
    else
        lane_close(&self->lane, entered);
    g_free(self);
}

Writer *writer_take(int device, CmError *error)
{
    g_mutex_lock(&lock);
    GList *link = kept.head;
    while (link && ((Writer *)link->data)->device != device)
        link = link->next;
    Writer *self = link ? link->data : NULL;
    g_queue_remove(&kept, self);
    g_mutex_unlock(&lock);
    if (self)
        return self;

    Lane lane = {.kernels = device == CPU_DEVICE ? cm_device_new_cpu(error) : NULL};
    if (device == CPU_DEVICE ? !lane.kernels : !lane_open(&lane, device, error))
        return NULL;
    self = g_new(Writer, 1);
    *self = (Writer){device, lane, {.device = lane.kernels}, {.device = lane.kernels}};
    return self;
}

void writer_give_back(Writer *self)
{
    g_mutex_lock(&lock);
    g_queue_push_head(&kept, self);
    Writer *oldest = kept.length > MAX_KEPT ? g_queue_pop_tail(&kept) : NULL;
    g_mutex_unlock(&lock);
    g_clear_pointer(&oldest, free_writer);
}

void writers_clear(void)
{
    g_mutex_lock(&lock);
    GQueue all = kept;
    g_queue_init(&kept);
    g_mutex_unlock(&lock);
    g_queue_clear_full(&all, free_writer);
}

CmTensorShape look_shape(const Look *look)
{
    const CmLayout cropped = {cm_format_find(look->gray ? "GRAY8" : "RGBP"), look->crop.width,
                              look->crop.height};
    return cm_tensor_shape(&look->pack, &cropped);
}

/* Whether the scaler's output is the tensor's frame already. */
static bool needs_no_packing(const Look *look, const CmLayout *levels)
{
    return levels->format->depth == 8 && look->pack.type == CM_TENSOR_UINT8 &&
           look->pack.layout == CM_TENSOR_NCHW && look->pack.direction == CM_TURN_NONE &&
           look->crop.width == look->width && look->crop.height == look->height;
}

static bool is_set_up(const Writer *self, const Look *look, const CmLayout *in)
{
    const Look *old = &self->look;
    return self->configured && cm_layout_equal(&self->in, in) && old->width == look->width &&
           old->height == look->height && old->gray == look->gray &&
           old->crop.width == look->crop.width && old->crop.height == look->crop.height &&
           memcmp(&old->scale, &look->scale, sizeof look->scale) == 0 &&
           cm_pack_settings_equal(&old->pack, &look->pack);
}

static bool configure(Writer *self, const Look *look, const CmLayout *in, CmError *error)
{
    if (is_set_up(self, look, in))
        return true;
    const bool deep = in->format->depth > 8 && (look->gray || look->pack.type != CM_TENSOR_UINT8);
    static const char *const formats[2][2] = {{"RGBP", "GBR_16LE"}, {"GRAY8", "GRAY16_LE"}};
    self->look = *look;
    self->in = *in;
    self->levels =
        (CmLayout){cm_format_find(formats[look->gray != 0][deep]), look->width, look->height};
    const CmLayout cropped = {self->levels.format, look->crop.width, look->crop.height};
    self->configured = cm_scaler_configure(&self->scaler, &look->scale, in, &self->levels, error) &&
                       (needs_no_packing(look, &self->levels) ||
                        (cm_block_reserve(self->lane.kernels, &self->resized,
                                          cm_image_pack(&self->levels, NULL, NULL), error) &&
                         cm_packer_configure(&self->packer, &look->pack, &cropped, 1, error)));
    return self->configured;
}

/* Replaces `image` by its copy on the device, with the same pitches. */
static bool upload(Writer *self, CmImage *image, CmError *error)
{
    CmDevice *kernels = self->lane.kernels;
    size_t start[CM_MAX_PLANES + 1] = {0}, span[CM_MAX_PLANES] = {0};
    const int planes = self->in.format->n_planes;
    for (int p = 0; p < planes; p++) {
        const CmPlaneSize size = cm_plane_size(&self->in, p);
        span[p] = (size_t)image->pitch[p] * (size.height - 1) + size.row_bytes;
        start[p + 1] = cm_align(start[p] + span[p], 256);
    }
    if (!cm_block_reserve(kernels, &self->uploaded, start[planes], error))
        return false;
    for (int p = 0; p < planes; p++) {
        uint8_t *copy = self->uploaded.data + start[p];
        if (!kernels->ops->write(kernels, copy, image->data[p], span[p], error))
            return false;
        image->data[p] = copy;
    }
    return true;
}

static bool launch(Writer *self, const Look *look, const CmImage *image, uint8_t *place,
                   CmError *error)
{
    CmImage resized = {0};
    if (needs_no_packing(look, &self->levels)) {
        const bool reversed = look->pack.order == CM_TENSOR_BGR && !look->gray;
        for (int p = 0; p < self->levels.format->n_planes; p++) {
            resized.data[p] = place + (size_t)(reversed ? 2 - p : p) * look->width * look->height;
            resized.pitch[p] = look->width;
        }
        return cm_scaler_process(&self->scaler, image, &resized, 1, error);
    }
    cm_image_pack(&self->levels, self->resized.data, &resized);
    CmImage cropped = resized;
    cm_image_offset(self->levels.format, &cropped, look->crop.x, look->crop.y);
    return cm_scaler_process(&self->scaler, image, &resized, 1, error) &&
           cm_packer_process(&self->packer, &cropped, &place, 1, error);
}

bool writer_write(Writer *self, const Look *look, const GstCmPadFormat *format, GstBuffer *frame,
                  uint8_t *place, CmError *error)
{
    CmLayout in = format->layout;
    if (in.width > CM_SCALE_MAX_SIDE || in.height > CM_SCALE_MAX_SIDE)
        return cm_fail(error, CM_ERROR_FORMAT,
                       "Its frames are %dx%d, and the limit is %d pixels a side.", in.width,
                       in.height, CM_SCALE_MAX_SIDE);
    if (look->matrix && in.format->model == CM_YUV)
        gst_video_color_matrix_get_Kr_Kb(look->matrix, &in.kr, &in.kb);

    const bool on_gpu = self->device != CPU_DEVICE;
    const GstMapFlags in_place = on_gpu ? lane_map_flags(&self->lane, frame) : GST_MAP_READ;
    GstVideoFrame mapped;
    CmImage image;
    if (!gst_cm_pad_format_map(format, &format->info, frame, in_place ? in_place : GST_MAP_READ,
                               &mapped, &image, error))
        return false;
    bool ok = enter(self, error);
    if (ok) {
        ok = configure(self, look, &in, error) &&
             (!on_gpu ||
              (in_place ? lane_await(&self->lane, frame, error) : upload(self, &image, error))) &&
             launch(self, look, &image, place, error);
        /* Also after a failure, as the frame and the tensor may be freed next. */
        CmError later;
        ok = self->lane.kernels->ops->wait(self->lane.kernels, ok ? error : &later) && ok;
        if (on_gpu)
            lane_leave(&self->lane);
    }
    gst_cm_frame_unmap(&mapped);
    return ok;
}
