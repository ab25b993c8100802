/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times kernels with CUDA events, and prints one JSON object for each case on the command line.
 *
 *   bench-kernels REPEATS CASE...
 *
 *   copy
 *   scale:FORMAT:WxH:FORMAT:WxH:METHOD:ANTIALIAS
 *   npp:FORMAT:WxH:WxH:METHOD                    FORMAT is BGR or RGBA64_LE
 *   mog2:FORMAT:WxH:FILE:WxH:FRAMES_PER_LAUNCH   FILE has raw frames, which are scaled first
 *   mog2-worst:FORMAT:WxH:FRAMES_PER_LAUNCH
 *   mog2-cleanup:...                             as mog2, with the clean-up
 *   detect:FORMAT:WxH:FILE:WxH:FRAMES_PER_CALL   as mog2; one camera, so its time is a latency
 *   detect-draw:...                              as detect, with drawing
 *   detect-mog2:...                              as detect, with MOG2 as the model
 *   detect-worst:PATTERN:WxH:FRAMES_PER_CALL     noise, checkerboard, dots, spiral or comb, in grey
 *
 * Launches are queued behind a long copy, so the host's speed at queueing them is not measured. */
#include "benchmarks/npp_peer.h"
#include "detect/scene_args.h"
#include "kernels/detector.h"
#include "kernels/fixture.h"
#include "kernels/patterns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Frames are rotated through this much memory, several times the largest cache. */
#define ROTATION_BYTES ((size_t)512 << 20)
/* Short filters touch little of a large frame, so this many rotate if they fit in that much. */
#define ROTATION_FRAMES 8
#define MOST_ROTATION_BYTES ((size_t)4 << 30)
#define LAUNCHES_PER_SAMPLE 48

static Gpu gpu;
static int repeats;
static CUevent start_event, stop_event;
static CmBlock ballast;
static gint64 first_us; /* what a first frame costs beyond a later one; -1 where not measured */

typedef struct {
    CmLayout layout;
    CmBlock memory;
    size_t frame_bytes;
    int count;
} Ring;

static Ring ring_new(CmLayout layout, int count)
{
    Ring ring = {.layout = layout, .count = count};
    ring.frame_bytes = cm_align(cm_image_pack(&layout, NULL, NULL), 512);
    MUST(cm_block_resize(gpu.device, &ring.memory, ring.frame_bytes * count, &fixture_error));
    return ring;
}

static int rotation_count(const CmLayout *layout)
{
    const size_t bytes = cm_image_pack(layout, NULL, NULL);
    const size_t total = CLAMP(ROTATION_FRAMES * bytes, ROTATION_BYTES, MOST_ROTATION_BYTES);
    return cm_clamp((int)(total / bytes), 2, 1024);
}

static CmImage ring_image(const Ring *ring, int index)
{
    CmImage image;
    cm_image_pack(&ring->layout, ring->memory.data + index % ring->count * ring->frame_bytes,
                  &image);
    return image;
}

static void ring_write(Ring *ring, int index, const void *host)
{
    MUST(gpu.device->ops->write(gpu.device, ring_image(ring, index).data[0], host,
                                cm_image_pack(&ring->layout, NULL, NULL), &fixture_error));
}

static void copy_on_device(const uint8_t *from, uint8_t *to, size_t bytes)
{
    MUST_CU(MemcpyDtoDAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, gpu.stream);
}

static void copy_ballast(void)
{
    copy_on_device(ballast.data, ballast.data + ballast.size / 2, ballast.size / 2);
}

static void start_timing(void)
{
    copy_ballast();
    MUST_CU(EventRecord, start_event, gpu.stream);
}

/* Returns microseconds. */
static double stop_timing(void)
{
    float milliseconds = 0;
    MUST_CU(EventRecord, stop_event, gpu.stream);
    MUST_CU(EventSynchronize, stop_event);
    MUST_CU(EventElapsedTime, &milliseconds, start_event, stop_event);
    return milliseconds * 1000.0;
}

/* Sample -1 is the warm-up. */
static void print_sample(int repeat, double microseconds)
{
    if (repeat >= 0)
        printf("%s%.3f", repeat ? ", " : "", microseconds);
}

static CmLayout parse_layout(const char *format, const char *size)
{
    char *rest = NULL;
    const int width = (int)strtol(size, &rest, 10);
    return layout_of(format, width, (int)strtol(rest + 1, NULL, 10));
}

static int parse_int(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

/* Returns the bytes that one frame moves. */
static size_t bench_copy(void)
{
    for (int repeat = -1; repeat < repeats; repeat++) {
        start_timing();
        copy_ballast();
        print_sample(repeat, stop_timing());
    }
    return ballast.size;
}

static void fill_with_noise(Ring *ring)
{
    const size_t piece = MIN(ring->memory.size, (size_t)1 << 20);
    g_autofree uint32_t *noise = g_malloc(piece);
    for (size_t i = 0; i < piece / 4; i++)
        noise[i] = g_random_int();
    MUST(gpu.device->ops->write(gpu.device, ring->memory.data, noise, piece, &fixture_error));
    for (size_t done = piece; done < ring->memory.size; done *= 2)
        copy_on_device(ring->memory.data, ring->memory.data + done,
                       MIN(done, ring->memory.size - done));
}

static void scale_and_wait(CmScaler *scaler, const Ring *src, const Ring *dst)
{
    const CmImage from = ring_image(src, 0), to = ring_image(dst, 0);
    MUST(cm_scaler_process(scaler, &from, &to, 1, &fixture_error));
    MUST_CU(StreamSynchronize, gpu.stream);
}

/* Sets `first_us`. The scaler has had this size before, so its memory exists and its kernel is
 * loaded; all tables are still made again. */
static void time_first_frame(CmScaler *scaler, const CmScaleSettings *settings, const Ring *src,
                             const Ring *dst)
{
    const gint64 start = g_get_monotonic_time();
    MUST(cm_scaler_configure(scaler, settings, &src->layout, &dst->layout, &fixture_error));
    scale_and_wait(scaler, src, dst);
    const gint64 middle = g_get_monotonic_time();
    scale_and_wait(scaler, src, dst);
    first_us = MAX(middle - start - (g_get_monotonic_time() - middle), 0);
}

/* Prints no sample if NPP is not installed. */
static size_t bench_npp(char **field)
{
    const CmLayout in = parse_layout(field[1], field[2]), out = parse_layout(field[1], field[3]);
    Ring src = ring_new(in, rotation_count(&in)), dst = ring_new(out, rotation_count(&out));
    fill_with_noise(&src);
    bool works = true;
    for (int repeat = -1, frame = 0; works && repeat < repeats; repeat++) {
        start_timing();
        for (int i = 0; works && i < LAUNCHES_PER_SAMPLE; i++, frame++) {
            const CmImage from = ring_image(&src, frame), to = ring_image(&dst, frame);
            works = npp_resize(parse_int(field[4]), &in, &from, &out, &to, gpu.stream);
        }
        if (works)
            print_sample(repeat, stop_timing() / LAUNCHES_PER_SAMPLE);
    }
    cm_block_clear(gpu.device, &src.memory);
    cm_block_clear(gpu.device, &dst.memory);
    return cm_picture_bytes(&in) + cm_picture_bytes(&out);
}

static size_t bench_scale(char **field)
{
    const CmLayout in = parse_layout(field[1], field[2]), out = parse_layout(field[3], field[4]);
    const CmScaleSettings settings = {parse_int(field[5]), parse_int(field[6])};
    Ring src = ring_new(in, rotation_count(&in)), dst = ring_new(out, rotation_count(&out));
    fill_with_noise(&src);
    CmScaler scaler = {.device = gpu.device};
    MUST(cm_scaler_configure(&scaler, &settings, &in, &out, &fixture_error));

    for (int repeat = -1, frame = 0; repeat < repeats; repeat++) {
        start_timing();
        for (int i = 0; i < LAUNCHES_PER_SAMPLE; i++, frame++) {
            const CmImage from = ring_image(&src, frame), to = ring_image(&dst, frame);
            MUST(cm_scaler_process(&scaler, &from, &to, 1, &fixture_error));
        }
        print_sample(repeat, stop_timing() / LAUNCHES_PER_SAMPLE);
    }
    time_first_frame(&scaler, &settings, &src, &dst);
    cm_scaler_clear(&scaler);
    cm_block_clear(gpu.device, &src.memory);
    cm_block_clear(gpu.device, &dst.memory);
    return cm_picture_bytes(&in) + cm_picture_bytes(&out);
}

/* The mean time a frame for `count` frames of `src`, from a new model each time. */
static size_t time_mog2(const Ring *src, int count, int per_launch, bool cleanup)
{
    const CmLayout out = layout_of("GRAY8", src->layout.width, src->layout.height);
    Ring dst = ring_new(out, rotation_count(&out) + CM_MAX_BATCH);
    CmMog2Settings settings = cm_mog2_defaults;
    settings.learning_rate = 0.05;
    settings.cleanup = cleanup;
    CmMog2 mog2 = CM_MOG2_INIT(gpu.device);
    MUST(cm_mog2_configure(&mog2, &settings, &src->layout, &out, &fixture_error));

    for (int repeat = -1; repeat < repeats; repeat++) {
        cm_background_restart(&mog2.background);
        start_timing();
        for (int first = 0; first < count; first += per_launch) {
            CmImage from[CM_MAX_BATCH], to[CM_MAX_BATCH];
            const int length = cm_min(per_launch, count - first);
            for (int i = 0; i < length; i++) {
                from[i] = ring_image(src, first + i);
                to[i] = ring_image(&dst, first + i);
            }
            MUST(cm_mog2_process(&mog2, from, to, length, &fixture_error));
        }
        print_sample(repeat, stop_timing() / count);
    }
    cm_mog2_clear(&mog2);
    cm_block_clear(gpu.device, &dst.memory);
    return cm_picture_bytes(&src->layout) + cm_picture_bytes(&out);
}

/* The frames of FORMAT:WxH:FILE, scaled to the WxH that follows. */
static Ring load_clip(char **field)
{
    const CmLayout stored = parse_layout(field[1], field[2]), in = parse_layout(field[1], field[4]);
    g_autoptr(GMappedFile) file = g_mapped_file_new(field[3], FALSE, NULL);
    const size_t frame_bytes = cm_image_pack(&stored, NULL, NULL);
    if (!file || frame_bytes != cm_picture_bytes(&stored))
        g_error("%s has to hold raw frames whose rows are a multiple of 16 bytes", field[3]);
    const int count = (int)(g_mapped_file_get_length(file) / frame_bytes);

    Ring original = ring_new(stored, 1), src = ring_new(in, count);
    CmScaler scaler = {.device = gpu.device};
    MUST(cm_scaler_configure(&scaler, &(CmScaleSettings){CM_SCALE_BILINEAR}, &stored, &in,
                             &fixture_error));
    for (int i = 0; i < count; i++) {
        ring_write(&original, 0, g_mapped_file_get_contents(file) + i * frame_bytes);
        const CmImage from = ring_image(&original, 0), to = ring_image(&src, i);
        MUST(cm_scaler_process(&scaler, &from, &to, 1, &fixture_error));
    }
    MUST_CU(StreamSynchronize, gpu.stream);
    cm_scaler_clear(&scaler);
    cm_block_clear(gpu.device, &original.memory);
    return src;
}

static size_t bench_mog2(char **field, bool cleanup)
{
    Ring src = load_clip(field);
    const size_t bytes = time_mog2(&src, src.count, parse_int(field[5]), cleanup);
    cm_block_clear(gpu.device, &src.memory);
    return bytes;
}

/* Fresh noise on every frame: each pixel soon has all its modes, and tests them all. */
static size_t bench_mog2_worst(char **field)
{
    const CmLayout in = parse_layout(field[1], field[2]);
    Ring src = ring_new(in, 61);
    uint32_t *noise = g_malloc(2 * src.frame_bytes);
    for (size_t i = 0; i < src.frame_bytes / 2; i++)
        noise[i] = g_random_int();
    for (int i = 0; i < src.count; i++)
        ring_write(&src, i, (uint8_t *)noise + src.frame_bytes / src.count * i);
    g_free(noise);
    const size_t bytes = time_mog2(&src, 320, parse_int(field[3]), false);
    cm_block_clear(gpu.device, &src.memory);
    return bytes;
}

static void detect_frames(CmDetector *detector, const Ring *src, const Ring *dst, int first,
                          int end, int per_call, CmMotion *motion)
{
    for (; first < end; first += per_call) {
        CmImage from[CM_MAX_BATCH], to[CM_MAX_BATCH];
        CmMotion *places[CM_MAX_BATCH];
        const int length = cm_min(per_call, end - first);
        for (int i = 0; i < length; i++) {
            from[i] = ring_image(src, first + i);
            to[i] = ring_image(dst, first + i);
            places[i] = &motion[i];
        }
        MUST(cm_detect_process(detector, from, steady_ticks(), to, places, length, &fixture_error));
    }
}

/* The mean time a frame for the frames of `src` after the warm-up. Frees `src`. */
static size_t time_detect(Ring *src, const CmDetectSettings *settings, int per_call)
{
    if (src->count <= CM_SCENE_WARM_UP || per_call < 1 || per_call > CM_MAX_BATCH)
        g_error("needs over %d frames, and 1 to %d a call", CM_SCENE_WARM_UP, CM_MAX_BATCH);
    Ring dst = ring_new(src->layout, settings->draw ? rotation_count(&src->layout) : 1);
    CmMotion *motion = NULL;
    MUST_CU(MemHostAlloc, (void **)&motion, CM_MAX_BATCH * sizeof *motion, 0);
    CmDetector detector = {.device = gpu.device};
    MUST(cm_detect_configure(&detector, settings, &src->layout, &fixture_error));

    for (int repeat = -1; repeat < repeats; repeat++) {
        cm_detect_restart(&detector);
        detect_frames(&detector, src, &dst, 0, CM_SCENE_WARM_UP, per_call, motion);
        start_timing();
        detect_frames(&detector, src, &dst, CM_SCENE_WARM_UP, src->count, per_call, motion);
        print_sample(repeat, stop_timing() / (src->count - CM_SCENE_WARM_UP));
    }
    cm_detect_clear(&detector);
    MUST_CU(MemFreeHost, motion);
    cm_block_clear(gpu.device, &dst.memory);
    cm_block_clear(gpu.device, &src->memory);
    return cm_picture_bytes(&src->layout) * (settings->draw ? 2 : 1);
}

static size_t bench_detect(char **field, CmDetectSettings settings, bool draw)
{
    settings.draw = draw;
    Ring src = load_clip(field);
    return time_detect(&src, &settings, parse_int(field[5]));
}

/* The pattern appears after the warm-up, and is not learned. It is about as fine as it can be
 * without being closed by the clean-up or taken for a scene change.
 */
static size_t bench_detect_worst(char **field)
{
    static const struct {
        const char *name;
        Pattern pattern;
        int thickness, pitch;
    } kinds[] = {{"noise", PATTERN_NOISE, 6, 6},
                 {"checkerboard", PATTERN_CHECKERBOARD, 13, 26},
                 {"dots", PATTERN_DOTS, 5, 16},
                 {"spiral", PATTERN_SPIRAL, 2, 13},
                 {"comb", PATTERN_COMB, 2, 13}};
    int k = 0;
    while (!g_str_equal(kinds[k].name, field[1]))
        if (++k == CM_COUNT(kinds))
            g_error("unknown pattern: %s", field[1]);

    const CmLayout in = parse_layout("GRAY8", field[2]);
    Ring src = ring_new(in, CM_SCENE_WARM_UP + LAUNCHES_PER_SAMPLE);
    const int pitch = ring_image(&src, 0).pitch[0];
    g_autofree uint8_t *frame = g_malloc0(src.frame_bytes);
    for (int i = 0; i < src.count; i++) {
        for (int at = 0; i == CM_SCENE_WARM_UP && at < pitch * in.height; at++)
            frame[at] = 200 * pattern_at(kinds[k].pattern, at % pitch, at / pitch, in.width,
                                         in.height, kinds[k].thickness, kinds[k].pitch);
        ring_write(&src, i, frame);
    }
    CmMog2Settings mog2 = cm_mog2_detecting_defaults;
    CmDetectSettings settings = detecting_with(&mog2);
    mog2.learning_rate = 0;
    settings.min_area = 0;
    return time_detect(&src, &settings, parse_int(field[3]));
}

static void run_case(const char *text)
{
    g_auto(GStrv) field = g_strsplit(text, ":", -1);
    const guint fields = g_strv_length(field);
    size_t bytes = 0;
    first_us = -1;
    printf("{\"gpu\": \"%s\", \"us\": [", gpu.name);
    if (fields == 1 && g_str_equal(field[0], "copy"))
        bytes = bench_copy();
    else if (fields == 7 && g_str_equal(field[0], "scale"))
        bytes = bench_scale(field);
    else if (fields == 5 && g_str_equal(field[0], "npp"))
        bytes = bench_npp(field);
    else if (fields == 6 && g_str_equal(field[0], "mog2"))
        bytes = bench_mog2(field, false);
    else if (fields == 6 && g_str_equal(field[0], "mog2-cleanup"))
        bytes = bench_mog2(field, true);
    else if (fields == 6 && g_str_equal(field[0], "detect"))
        bytes = bench_detect(field, detecting_by_consensus(), false);
    else if (fields == 6 && g_str_equal(field[0], "detect-mog2"))
        bytes = bench_detect(field, detecting_with(&cm_mog2_detecting_defaults), false);
    else if (fields == 6 && g_str_equal(field[0], "detect-draw"))
        bytes = bench_detect(field, detecting_by_consensus(), true);
    else if (fields == 4 && g_str_equal(field[0], "detect-worst"))
        bytes = bench_detect_worst(field);
    else if (fields == 4 && g_str_equal(field[0], "mog2-worst"))
        bytes = bench_mog2_worst(field);
    else
        g_error("unknown case: %s", text);
    printf("], \"bytes\": %zu", bytes);
    if (first_us >= 0)
        printf(", \"first_us\": %" G_GINT64_FORMAT, first_us);
    printf("}\n");
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        g_printerr("usage: bench-kernels REPEATS CASE...\n");
        return 2;
    }
    repeats = parse_int(argv[1]);
    MUST(gpu_open(&gpu));
    MUST_CU(EventCreate, &start_event, CU_EVENT_DEFAULT);
    MUST_CU(EventCreate, &stop_event, CU_EVENT_DEFAULT);
    MUST(cm_block_resize(gpu.device, &ballast, (size_t)2 << 30, &fixture_error));
    Ring noise = {.memory = ballast};
    fill_with_noise(&noise);

    for (int i = 2; i < argc; i++)
        run_case(argv[i]);

    cm_block_clear(gpu.device, &ballast);
    MUST_CU(EventDestroy, start_event);
    MUST_CU(EventDestroy, stop_event);
    gpu_close(&gpu);
    return 0;
}
