/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each kernel against its twin, on the same random input: every byte has to agree, including the
 * padding that neither may touch. Planes end where their allocation ends, so compute-sanitizer
 * sees a read past the last row. */
#include "kernels/check_consensus.h"
#include "kernels/check_detect.h"
#include "kernels/check_pack.h"
#include "kernels/check_resize.h"
#include "kernels/pairs.h"
#include "mog2/mog2.h"
#include "resize/resize.h"
#include "scale/scale.h"

#include <string.h>

static void check_scale(const CmScaleSettings *settings, CmLayout in, CmLayout out,
                        Placement placement)
{
    const int count = 2;
    Frames src, dst;
    frames_init(&src, &in, placement, count);
    frames_init(&dst, &out, placement, count);
    CmScaler twin = {.device = cpu}, kernel = {.device = gpu.device};
    MUST(cm_scaler_configure(&twin, settings, &in, &out, &fixture_error) &&
         cm_scaler_configure(&kernel, settings, &in, &out, &fixture_error) &&
         cm_scaler_process(&twin, src.host, dst.host, count, &fixture_error) &&
         cm_scaler_process(&kernel, src.device, dst.device, count, &fixture_error));

    g_autofree char *what =
        g_strdup_printf("%s %dx%d to %s %dx%d, method %d, antialias %d, placement %d",
                        in.format->name, in.width, in.height, out.format->name, out.width,
                        out.height, settings->method, settings->antialias, placement);
    for (int i = 0; i < count; i++)
        pair_compare(&dst.pair[i], what);
    cm_scaler_clear(&twin);
    cm_scaler_clear(&kernel);
    frames_free(&src);
    frames_free(&dst);
}

static void test_scale(gconstpointer data)
{
    static const int sizes[][4] = {
        {1, 1, 1, 1},        {1, 1, 7, 5},       {9, 7, 1, 1},     {64, 48, 213, 120},
        {213, 121, 64, 47},  {33, 95, 101, 17},  {700, 9, 699, 9}, {3001, 23, 301, 5},
        {16384, 2, 3, 1},    {3, 2, 16384, 3},   {2, 4000, 5, 3},  {768, 576, 321, 241},
        {40, 9000, 9, 7301}, {150, 20, 512, 61}, {33, 95, 701, 4}, {800, 20, 608, 21},
    };
    static const char *const formats[][2] = {
        {"GRAY8", "GRAY8 in NV12"}, {"BGR", "BGR"},
        {"RGBA", "RGBA"},           {"NV12", "NV12"},
        {"I420", "I420"},           {"NV12", "GRAY8"},
        {"NV12", "RGBP"},           {"BGRx", "I422_10LE"},
        {"P010_10LE", "P010_10LE"}, {"Y444_16LE", "BGRA"},
        {"RGBA64_LE", "RGBA64_LE"}, {"YUY2", "NV12"},
    };
    for (int s = 0; s < CM_COUNT(sizes); s++) {
        for (int f = 0; f < CM_COUNT(formats); f++) {
            CmScaleSettings settings = *(const CmScaleSettings *)data;
            CmLayout in = layout_of(formats[f][0], sizes[s][0], sizes[s][1]);
            CmLayout out = layout_of(formats[f][1], sizes[s][2], sizes[s][3]);
            check_scale(&settings, in, out, (s + f) % 3 ? ALIGNED : UNALIGNED);
            if (s < 3 || s > 5)
                continue;
            settings.crop = (CmRect){3, 1, in.width - 5, in.height - 4};
            settings.target = (CmRect){2, 4, out.width - 2, 10};
            settings.border_color = 0x80ff4010;
            check_scale(&settings, in, out, ALIGNED);
        }
    }
}

static const CmDeviceOps *real_ops;
static int launches[CM_N_KERNELS];

static bool count_launch(CmDevice *device, const CmLaunch *launch, CmError *error)
{
    launches[launch->kernel]++;
    return real_ops->launch(device, launch, error);
}

/* The kernels that only take certain sizes. Among these are tiles of one round and of many, blocks
 * of many tiles, and windows of each size that scale_rgba64_long has. */
static void test_shrinking(gconstpointer unused)
{
    static const int sizes[][4] = {
        {1600, 200, 151, 37}, {1024, 90, 301, 49},  {640, 130, 152, 41},  {1024, 150, 303, 63},
        {4096, 700, 170, 9},  {96, 9000, 27, 2901}, {2048, 31, 1001, 31},
    };
    static const char *const formats[][2] = {
        {"GRAY8", "GRAY8"},         {"BGR", "BGR"},
        {"RGBA", "RGBA"},           {"NV12", "NV12"},
        {"I420", "RGBP"},           {"NV12", "BGRx"},
        {"P010_10LE", "P010_10LE"}, {"RGBA64_LE", "RGBA64_LE"},
    };
    static const CmScaleSettings methods[] = {{CM_SCALE_AREA},
                                              {CM_SCALE_BICUBIC},
                                              {CM_SCALE_BILINEAR},
                                              {CM_SCALE_BILINEAR, true},
                                              {CM_SCALE_LANCZOS, true}};
    CmDeviceOps ops = *(real_ops = gpu.device->ops);
    ops.launch = count_launch;
    gpu.device->ops = &ops;
    for (int i = 0; i < CM_COUNT(sizes) * CM_COUNT(formats); i++) {
        const int *size = sizes[i / CM_COUNT(formats)];
        const char *const *format = formats[i % CM_COUNT(formats)];
        const CmLayout in = layout_of(format[0], size[0], size[1]);
        const CmLayout out = layout_of(format[1], size[2], size[3]);
        for (int m = 0; m < CM_COUNT(methods); m++)
            check_scale(&methods[m], in, out, ALIGNED);
        for (int m = 0; m < 3; m++)
            check_scale(&methods[m], in, out, UNALIGNED);
        CmScaleSettings boxed = methods[3];
        boxed.crop = (CmRect){32, 2, in.width - 64, in.height - 2};
        boxed.target = (CmRect){2, 2, out.width - 5, out.height - 3};
        check_scale(&boxed, in, out, ALIGNED);
    }
    gpu.device->ops = real_ops;

    g_assert_cmpint(launches[CM_KERNEL_scale_rgba64_long], >=, 6);
    g_assert_cmpint(launches[CM_KERNEL_scale_rgba64_sparse], >=, 4);
    g_assert_cmpint(launches[CM_KERNEL_scale_rgb64_paired], >=, 4);
    if (gpu.device->has_clusters) {
        g_assert_cmpint(launches[CM_KERNEL_scale_matrix], >=, 60);
        g_assert_cmpint(launches[CM_KERNEL_scale_matrix_deep], >=, 12);
    }
}

/* Each byte mostly stays near one level, and now and then visits a few others or dims, so that
 * modes are made, matched, reordered and pruned, and shadows occur. */
static void paint_scene(Pair *pair)
{
    for (int p = 0; p < pair->n_planes; p++) {
        uint8_t *bytes = pair->host.data[p] - pair->lead;
        uint32_t dice = 0;
        for (size_t i = 0; i < pair->block[p].size; i++) {
            if (i % 12 == 0)
                dice = (uint32_t)g_test_rand_int();
            const int unrest = (int)(i / 48 % 4), roll = (int)(dice % 16);
            int level = (int)((i * 37) % 251);
            if (roll < unrest * 3)
                level = roll % 3 == 0 ? level * 7 / 10 : (level + 40 * roll) % 256;
            bytes[i] = (uint8_t)cm_clamp(level + (int)((dice >> (4 + i % 12 * 2)) % 4) - 1, 0, 255);
        }
    }
    pair_upload(pair);
}

static void compare_floats(const float *twin, const float *on_device, int count)
{
    float kernel[4];
    gpu_read(&gpu, kernel, on_device, count * sizeof *kernel);
    g_assert_cmpmem(kernel, count * sizeof *kernel, twin, count * sizeof *twin);
}

/* Reads live slots only, as the others were never written. */
static void compare_models(const CmMog2 *twin, const CmMog2 *kernel)
{
    const CmMog2Model *a = &twin->model, *b = &kernel->model;
    for (int sample = 0; sample < 40; sample++) {
        const uint32_t index = g_test_rand_int_range(0, twin->background.in.height) * a->pitch +
                               g_test_rand_int_range(0, twin->background.in.width);
        uint8_t state = 0;
        gpu_read(&gpu, &state, b->state + index, 1);
        const int count = a->state[index] & CM_MOG2_COUNT_MASK;
        g_assert_cmpint(count ? state : state & CM_MOG2_COUNT_MASK, ==, a->state[index]);
        for (int i = 0; i < count; i++) {
            compare_floats(cm_mog2_mode(a, a->channels, i, index),
                           cm_mog2_mode(b, b->channels, i, index), a->channels + 1);
            if (i > 0 || state == count)
                compare_floats(cm_mog2_weight(a, i, index), cm_mog2_weight(b, i, index), 1);
        }
    }
}

static void check_mog2(const CmMog2Settings *settings, CmLayout in, const char *out_format,
                       Placement placement)
{
    static const int batches[] = {1, 3, 1, MAX_FRAMES, 8, 2, 16};
    const CmLayout out = out_format ? layout_of(out_format, in.width, in.height) : in;
    Frames src, dst;
    frames_init(&src, &in, placement, MAX_FRAMES);
    frames_init(&dst, &out, placement, MAX_FRAMES);
    CmMog2 twin = CM_MOG2_INIT(cpu), kernel = CM_MOG2_INIT(gpu.device);
    MUST(cm_mog2_configure(&twin, settings, &in, &out, &fixture_error) &&
         cm_mog2_configure(&kernel, settings, &in, &out, &fixture_error));

    g_autofree char *what =
        g_strdup_printf("%s %dx%d, colour space %d, output %d", in.format->name, in.width,
                        in.height, settings->color_space, settings->output);
    for (int b = 0; b < CM_COUNT(batches); b++) {
        /* The twin goes frame by frame, so this also shows that batching changes nothing. */
        for (int i = 0; i < batches[b]; i++) {
            paint_scene(&src.pair[i]);
            MUST(cm_mog2_process(&twin, &src.host[i], &dst.host[i], 1, &fixture_error));
        }
        MUST(cm_mog2_process(&kernel, src.device, dst.device, batches[b], &fixture_error));
        for (int i = 0; i < batches[b]; i++)
            pair_compare(&dst.pair[i], what);
    }
    compare_models(&twin, &kernel);
    cm_mog2_clear(&twin);
    cm_mog2_clear(&kernel);
    frames_free(&src);
    frames_free(&dst);
}

static void test_mog2_formats(gconstpointer data)
{
    static const char *const formats[] = {"GRAY8", "BGR",  "xRGB",      "NV12",
                                          "I420",  "Y42B", "P010_10LE", "GBR_16LE"};
    static const int sizes[][2] = {{1, 1}, {67, 35}, {130, 18}};
    CmMog2Settings settings = cm_mog2_defaults;
    settings.learning_rate = 0.05;
    settings.output = GPOINTER_TO_INT(data);
    for (int f = 0; f < CM_COUNT(formats); f++) {
        for (int s = 0; s < CM_COUNT(sizes); s++) {
            settings.color_space = s == 2 ? CM_MOG2_LUMA : CM_MOG2_RGB;
            const char *mask = s == 1 ? "GRAY8 in NV12" : "GRAY8";
            check_mog2(&settings, layout_of(formats[f], sizes[s][0], sizes[s][1]),
                       settings.output == CM_MOG2_MASK ? mask : NULL, f % 2 ? ALIGNED : UNALIGNED);
        }
    }
}

static void test_mog2_settings(gconstpointer unused)
{
    static const struct {
        double rate, reduction, ratio;
        int modes;
    } cases[] = {
        {-1, 0.05, 0.9, 5},   {0, 0.05, 0.9, 5},   {1, 0.05, 0.9, 5},   {0.5, 0.3, 0.6, 5},
        {0.97, 0.9, 0.9, 5},  {0.002, 0, 0, 5},    {0.1, 0.05, 0.9, 1}, {0.1, 0.05, 1, 3},
        {0.05, 0.01, 0.9, 7}, {0.02, 0, 0.95, 16},
    };
    for (int i = 0; i < CM_COUNT(cases); i++) {
        CmMog2Settings settings = cm_mog2_defaults;
        settings.learning_rate = cases[i].rate;
        settings.complexity_reduction = cases[i].reduction;
        settings.background_ratio = cases[i].ratio;
        settings.n_mixtures = cases[i].modes;
        settings.detect_shadows = i % 4 != 3;
        check_mog2(&settings, layout_of("BGR", 97, 21), "GRAY8", ALIGNED);
        check_mog2(&settings, layout_of("GRAY8", 97, 21), "GRAY8", ALIGNED);
    }
}

static void test_mog2_cleanup(gconstpointer unused)
{
    static const int sizes[][2] = {{1, 1}, {15, 3}, {16, 96}, {33, 97}, {67, 35}, {130, 200}};
    CmMog2Settings settings = cm_mog2_defaults;
    settings.cleanup = true;
    settings.learning_rate = 0.01;
    for (int s = 0; s < CM_COUNT(sizes); s++) {
        const CmLayout in = layout_of("GRAY8", sizes[s][0], sizes[s][1]);
        check_mog2(&settings, in, "GRAY8", ALIGNED);
        check_mog2(&settings, in, "GRAY8 in NV12", UNALIGNED);
    }
    settings.output = CM_MOG2_FOREGROUND;
    check_mog2(&settings, layout_of("NV12", 67, 35), NULL, ALIGNED);
}

static void skip(gconstpointer unused)
{
    g_test_skip(fixture_error.text);
}

static void add(const char *path, gconstpointer data, GTestDataFunc test)
{
    g_test_add_data_func(path, data, gpu.device ? test : skip);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *path;
        CmScaleSettings settings;
    } methods[] = {
        {"/scale/nearest", {CM_SCALE_NEAREST}},
        {"/scale/bilinear", {CM_SCALE_BILINEAR}},
        {"/scale/bicubic", {CM_SCALE_BICUBIC}},
        {"/scale/area", {CM_SCALE_AREA}},
        {"/scale/lanczos", {CM_SCALE_LANCZOS}},
        {"/scale/wide-bilinear", {CM_SCALE_BILINEAR, true}},
        {"/scale/wide-bicubic", {CM_SCALE_BICUBIC, true}},
        {"/scale/wide-lanczos", {CM_SCALE_LANCZOS, true}},
    };
    g_test_init(&argc, &argv, NULL);
    cpu = cm_device_new_cpu(&fixture_error);
    MUST(cpu);
    const bool have_gpu = gpu_open(&gpu);

    for (int i = 0; i < CM_COUNT(methods); i++)
        add(methods[i].path, &methods[i].settings, test_scale);
    add("/scale/shrinking", NULL, test_shrinking);
    add("/mog2/mask", GINT_TO_POINTER(CM_MOG2_MASK), test_mog2_formats);
    add("/mog2/background", GINT_TO_POINTER(CM_MOG2_BACKGROUND), test_mog2_formats);
    add("/mog2/foreground", GINT_TO_POINTER(CM_MOG2_FOREGROUND), test_mog2_formats);
    add("/mog2/settings", NULL, test_mog2_settings);
    add("/mog2/cleanup", NULL, test_mog2_cleanup);
    add("/detect/cleanup", NULL, test_cleanup);
    add("/detect/regions", NULL, test_regions);
    add("/detect/sizes", NULL, test_detect_sizes);
    add("/detect/formats", NULL, test_detect_formats);
    add("/detect/settings", NULL, test_detect_settings);
    add("/consensus/sizes", NULL, test_consensus_sizes);
    add("/consensus/formats", NULL, test_consensus_formats);
    add("/consensus/detector", NULL, test_consensus_detector);
    add("/pack", NULL, test_pack);
    add("/resize/uint8", GINT_TO_POINTER(CM_SAMPLE_UINT8), test_resize);
    add("/resize/uint16", GINT_TO_POINTER(CM_SAMPLE_UINT16), test_resize);
    add("/resize/float16", GINT_TO_POINTER(CM_SAMPLE_FLOAT16), test_resize);
    add("/resize/float32", GINT_TO_POINTER(CM_SAMPLE_FLOAT32), test_resize);
    add("/resize/many", NULL, test_resize_many);
    add("/resize/rows", NULL, test_resize_rows);
    const int status = g_test_run();

    if (have_gpu)
        gpu_close(&gpu);
    cpu->ops->destroy(cpu);
    return status;
}
