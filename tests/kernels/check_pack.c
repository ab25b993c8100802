/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/check_pack.h"

#include "kernels/pairs.h"
#include "tensor/pack.h"

#define FRAMES 3

static void pack_on(CmDevice *device, const CmPackSettings *settings, const CmLayout *in,
                    const CmImage *src, uint8_t *tensor, size_t frame_bytes)
{
    uint8_t *places[FRAMES];
    for (int i = 0; i < FRAMES; i++)
        places[i] = tensor + i * frame_bytes;
    CmPacker packer = {.device = device};
    MUST(cm_packer_configure(&packer, settings, in, FRAMES - 1, &fixture_error) &&
         cm_packer_process(&packer, src, places, FRAMES, &fixture_error) &&
         device->ops->wait(device, &fixture_error));
    cm_packer_clear(&packer);
}

static void check_pack(const CmPackSettings *settings, CmLayout in, Placement placement)
{
    const CmTensorShape shape = cm_tensor_shape(settings, &in);
    const size_t bytes = cm_tensor_frame_bytes(&shape);
    /* The tensor is one long row, with a word behind it that has to stay as it is. */
    const CmLayout row = layout_of("GRAY8", (int)(FRAMES * bytes) + 4, 1);
    Frames src, dst;
    frames_init(&src, &in, placement, FRAMES);
    frames_init(&dst, &row, ALIGNED, 1);
    pack_on(cpu, settings, &in, src.host, dst.host[0].data[0], bytes);
    pack_on(gpu.device, settings, &in, src.device, dst.device[0].data[0], bytes);

    g_autofree char *what = g_strdup_printf("%s %dx%d, layout %d, order %d, type %d, direction %d",
                                            in.format->name, in.width, in.height, settings->layout,
                                            settings->order, settings->type, settings->direction);
    pair_compare(&dst.pair[0], what);
    frames_free(&src);
    frames_free(&dst);
}

/* The division and the rounding to float16 are the kernel's own for 16-bit levels. */
static void check_deep_rounding(void)
{
    static const double cases[][2] = {{0.485, 0.229}, {0.5, -0.5},      {0.5, 3000},     {0.5, 1e9},
                                      {0.5, 1e38},    {0, 1.0 / 65519}, {-1.0 / 2048, 1}};
    for (int i = 0; i < CM_COUNT(cases); i++) {
        for (int type = CM_TENSOR_FLOAT16; type <= CM_TENSOR_FLOAT32; type++) {
            const CmPackSettings settings = {
                .type = type, .mean = {1, {cases[i][0]}}, .std = {1, {cases[i][1]}}};
            check_pack(&settings, layout_of("GRAY16_LE", 1100, 300), ALIGNED);
        }
    }
}

void test_pack(gconstpointer unused)
{
    static const char *const formats[] = {"RGBP",     "BGR",      "xRGB",      "GRAY8 in NV12",
                                          "GRAY8",    "NV12",     "P010_10LE", "GRAY16_LE",
                                          "GBR_16LE", "GBR_10LE", "RGBA64_LE", "I420_12LE"};
    static const int sizes[][2] = {{1, 1}, {67, 35}, {257, 9}, {128, 16}, {9, 131}};
    check_deep_rounding();
    int turn = 0;
    for (int f = 0; f < CM_COUNT(formats); f++) {
        for (int i = 0; i < 3 * 2 * 3; i++, turn++) {
            /* Every type and layout is checked unturned, which some input does without the kernel.
             */
            CmPackSettings settings = {.type = i % 3,
                                       .layout = i / 3 % 2,
                                       .order = turn / 7 % 2,
                                       .direction = i < 6 ? CM_TURN_NONE : 1 + turn % 7};
            if (settings.type != CM_TENSOR_UINT8 && !g_str_has_prefix(formats[f], "GRAY")) {
                settings.mean = (CmNumbers){3, {0.485, 0.456, 0.406}};
                settings.std = (CmNumbers){3, {0.229, 0.224, 0.225}};
            }
            const int *size = sizes[turn % CM_COUNT(sizes)];
            check_pack(&settings, layout_of(formats[f], size[0], size[1]),
                       turn % 2 ? ALIGNED : UNALIGNED);
        }
    }
}
