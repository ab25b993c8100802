/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "elements/rig.h"

#include <dlfcn.h>
#include <unistd.h>

#define CASE_SECONDS 120

const char *test_backend;
gboolean test_on_cuda;
const Standin *standin_driver;
static gboolean one_context, listing;

/* With these, the square of rig_frame() stays foreground, a zone is drawn, and being in an event
 * does not depend on earlier frames. */
#define DETECTOR_SETTINGS                                                                          \
    "learning-rate=0.002 min-duration=0 hold-time=0 ignore-zones=corner:0.9,0.9/1,1"

/* A new element joins the shared suite with a row here. */
static const Subject subjects[] = {
    {"cudaupscale", "factor=1.5", "factor", 16384, FALSE},
    {"cudadownscale", "factor=2", "factor", 16384, FALSE},
    {"cudamog2", "learning-rate=0.05", "var-threshold", 8192, TRUE},
    {"cudaforeground", "", "absorb-time", 16384, TRUE, .samples = TRUE},
    {"cudamotiondetect", DETECTOR_SETTINGS, "var-threshold", 16384, TRUE, .detects = TRUE,
     .forwards = TRUE},
    {"cudamotiondetect", DETECTOR_SETTINGS " draw=true", "var-threshold", 16384, TRUE,
     .detects = TRUE, .variant = "-drawing"},
    {"cudamotiondetect", "min-duration=0 hold-time=0", "absorb-time", 16384, TRUE, .detects = TRUE,
     .forwards = TRUE, .variant = "-consensus", .samples = TRUE},
    {"cudatensorsink", "async=false dtype=float16 mean=<0.45>", "std", 16384, .is_sink = TRUE},
};

void expect_progress(void)
{
    alarm(CASE_SECONDS);
}

const Subject *subject_at(int index)
{
    return &subjects[index % G_N_ELEMENTS(subjects)];
}

typedef struct {
    GTestFunc plain;
    void (*shared)(const Subject *subject);
    const Subject *subject;
} Case;

/* With the stand-in driver, every test is also a test for leaks and for misuse of the driver. */
static void run_case(gconstpointer data)
{
    const Case *test = data;
    long before[STANDIN_N_RESOURCES] = {0};
    for (int i = 0; standin_driver && i < STANDIN_N_RESOURCES; i++)
        before[i] = standin_driver->count(i);

    expect_progress();
    if (test->plain)
        test->plain();
    else
        test->shared(test->subject);

    for (int i = 0; standin_driver && i < STANDIN_N_RESOURCES; i++)
        if (standin_driver->count(i) != before[i])
            g_error("%ld of driver resource %d leaked", standin_driver->count(i) - before[i], i);
    g_assert_true(!standin_driver || standin_driver->count(STANDIN_MISUSES) == 0);
}

static void skip_case(gconstpointer reason)
{
    g_test_skip(reason);
}

/* A case that cannot run counts as skipped. A listing has only those that can. */
static void add_case(const char *path, Needs needs, Case test)
{
    const char *lack = NULL;
    if (needs == NEEDS_CUDA && !test_on_cuda)
        lack = "needs CUDAMOTION_TEST_BACKEND=cuda and a driver";
    else if (needs == NEEDS_STANDIN && (!standin_driver || one_context))
        lack = "needs the stand-in driver, with a context for each element";
    if (!lack)
        g_test_add_data_func_full(path, g_memdup2(&test, sizeof test), run_case, g_free);
    else if (!listing)
        g_test_add_data_func(path, lack, skip_case);
}

void add_test(const char *path, Needs needs, GTestFunc test)
{
    add_case(path, needs, (Case){.plain = test});
}

static void add_for_subjects(const char *name, Needs needs, void (*test)(const Subject *subject),
                             gboolean sinks_too)
{
    for (gsize i = 0; i < G_N_ELEMENTS(subjects); i++) {
        if (subjects[i].is_sink && !sinks_too)
            continue;
        g_autofree char *path = g_strdup_printf(
            "/%s%s/%s", subjects[i].name, subjects[i].variant ? subjects[i].variant : "", name);
        add_case(path, needs, (Case){.shared = test, .subject = &subjects[i]});
    }
}

void add_shared_test(const char *name, Needs needs, void (*test)(const Subject *subject))
{
    add_for_subjects(name, needs, test, TRUE);
}

void add_filter_test(const char *name, Needs needs, void (*test)(const Subject *subject))
{
    add_for_subjects(name, needs, test, FALSE);
}

/* A stream that stays open, so that the kernels are loaded once and not for every rig. */
static Rig *keep_kernels_loaded(void)
{
    Rig *rig = rig_new("cudamog2");
    rig_set_input(rig, "NV12", 64, 48);
    for (int i = 0; i < 3; i++)
        rig_assert_output(rig, "video/x-raw");
    rig_drain(rig);
    return rig;
}

int main(int argc, char **argv)
{
    listing = g_strv_contains((const char *const *)argv, "-l");
    gst_init(NULL, NULL);
    g_test_init(&argc, &argv, NULL);
    test_backend = g_getenv("CUDAMOTION_TEST_BACKEND");
    if (!test_backend)
        test_backend = "cpu";
    test_on_cuda = g_str_equal(test_backend, "cuda");
    void *driver = test_on_cuda ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
    if (driver)
        standin_driver = dlsym(driver, "standin");
    /* The stand-in's contexts cost nothing, so there each element makes its own. */
    one_context = driver && (!standin_driver || g_getenv("CUDAMOTION_TEST_ONE_CONTEXT"));

    add_flow_tests();
    add_scale_tests();
    add_mog2_tests();
    add_model_tests();
    add_detect_tests();
    add_motion_event_tests();
    add_track_tests();
    add_forwarding_tests();
    add_tensor_sink_tests();
    add_zone_tests();
    add_event_tests();
    add_input_tests();
    add_downstream_tests();
    add_packet_tests();
    add_pipeline_tests();
    add_failure_tests();
    add_mix_tests();
    add_resource_tests();
#if HAVE_CUDA
    add_cuda_tests();
    add_tensor_stream_tests();
#else
    if (!listing)
        g_test_add_data_func("/cuda", "built without CUDA", skip_case);
#endif

    if (one_context && !listing)
        gpu_open(driver);
    Rig *keeper = gpu_context ? keep_kernels_loaded() : NULL;
    const int status = g_test_run();
    g_clear_pointer(&keeper, rig_free);
    gpu_close();
    gst_deinit();
    return status;
}
