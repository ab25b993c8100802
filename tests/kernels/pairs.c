/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/pairs.h"

Gpu gpu;
CmDevice *cpu;

void fill_random(uint8_t *bytes, size_t count)
{
    uint32_t state = (uint32_t)g_test_rand_int() | 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(state >> 24);
    }
}

void pair_upload(Pair *pair)
{
    for (int p = 0; p < pair->n_planes; p++)
        MUST(gpu.device->ops->write(gpu.device, pair->block[p].data,
                                    pair->host.data[p] - pair->lead, pair->block[p].size,
                                    &fixture_error));
}

static Pair pair_new(const CmLayout *layout, Placement placement)
{
    Pair pair = {.lead = placement == ALIGNED ? 0 : 2, .n_planes = layout->format->n_planes};
    for (int p = 0; p < pair.n_planes; p++) {
        const CmPlaneSize size = cm_plane_size(layout, p);
        const int pitch =
            placement == ALIGNED ? (int)cm_align(size.row_bytes, 64) : size.row_bytes + 6;
        const size_t bytes = pair.lead + (size_t)pitch * (size.height - 1) + size.row_bytes;
        MUST(cm_block_resize(gpu.device, &pair.block[p], bytes, &fixture_error));
        uint8_t *host = g_malloc(bytes);
        fill_random(host, bytes);
        pair.host.data[p] = host + pair.lead;
        pair.device.data[p] = pair.block[p].data + pair.lead;
        pair.host.pitch[p] = pair.device.pitch[p] = pitch;
    }
    pair_upload(&pair);
    return pair;
}

static void pair_free(Pair *pair)
{
    for (int p = 0; p < pair->n_planes; p++) {
        g_free(pair->host.data[p] - pair->lead);
        cm_block_clear(gpu.device, &pair->block[p]);
    }
}

void pair_compare(const Pair *pair, const char *what)
{
    for (int p = 0; p < pair->n_planes; p++) {
        const uint8_t *twin = pair->host.data[p] - pair->lead;
        g_autofree uint8_t *kernel = g_malloc(pair->block[p].size);
        gpu_read(&gpu, kernel, pair->block[p].data, pair->block[p].size);
        for (size_t i = 0; i < pair->block[p].size; i++) {
            if (kernel[i] != twin[i]) {
                g_test_fail_printf("%s: plane %d, byte %zu (pitch %d): kernel %d, twin %d", what, p,
                                   i, pair->host.pitch[p], kernel[i], twin[i]);
                return;
            }
        }
    }
}

void frames_init(Frames *frames, const CmLayout *layout, Placement placement, int count)
{
    frames->count = count;
    for (int i = 0; i < count; i++) {
        frames->pair[i] = pair_new(layout, placement);
        frames->host[i] = frames->pair[i].host;
        frames->device[i] = frames->pair[i].device;
    }
}

void frames_free(Frames *frames)
{
    for (int i = 0; i < frames->count; i++)
        pair_free(&frames->pair[i]);
}
