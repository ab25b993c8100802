/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verdicts of cudamotion diagnose, on made-up measurements. */
#include "command/diagnose/report.h"

#include <string.h>

/* A chain of two stages at 100 frames a second, whose depth is 8 unless it is given. */
typedef struct {
    const char *name, *limit, *advice;
    Stage stages[2];
    Chain chain;
    gboolean no_stages;
} Case;

#define IDLE .input_wait = 0.9, .kernels = 0.05
#define BLOCKED .downstream_wait = 0.95
#define NVDEC(decoder_load, sm_load)                                                               \
    .decoder = "nvh264dec0", .hardware_decoder = TRUE, .uses_gpu = TRUE, .load = &(const GpuLoad)  \
    {                                                                                              \
        .decoder = (decoder_load), .sm = (sm_load)                                                 \
    }

// clang-format off
static const Case cases[] = {
    {"source", "the source", "several sources", {{IDLE}}},
    {"software-decoder", "the decoder", "nvh264dec", {{IDLE}}, {.decoder = "avdec_h264-0"}},
    {"one-engine", "the decoder", "several streams", {{IDLE}}, {NVDEC(0.14, 0.2)}},
    {"all-engines", "the decoder", "another GPU", {{.kernels = 0.5}}, {NVDEC(0.98, 0.7)}},
    {"kernels", "the kernels", "smaller", {{BLOCKED}, {.kernels = 0.9}}, {NVDEC(0.1, 1)}},
    {"twins", "the kernels", "backend=cuda", {{BLOCKED}, {.kernels = 0.9, .on_cpu = TRUE}}},
    {"shallow", "the kernels", "on first", {{.kernels = 0.6, .input_wait = 0.3, .depth = 1}}},
    {"dry-queue", "the source", "several sources", {{.kernels = 0.6, .input_wait = 0.3}}},
    {"staging", "host copies", "pageable", {{.staging = 0.7, .input_wait = 0.25}}},
    {"transfers", "host copies", "CUDA memory", {{BLOCKED}, {.transfers = 0.9, .kernels = 0.2}}},
    {"launches", "the kernels", "launching", {{0}, {.downstream_wait = 0.004}}},
    {"sink", "the sink", "leaky", {{BLOCKED}, {BLOCKED}}},
    {"between", "another element", "Remove", {{BLOCKED, .followed_by = "x"}, {IDLE}}},
    {"live", "nothing", "no need", {{IDLE}}, {.live = TRUE, .promised_fps = 100}},
    {"live-without-rate", "nothing", "no need", {{IDLE}}, {.live = TRUE}},
    {"slow-camera", "the source", "camera", {{IDLE}}, {.live = TRUE, .promised_fps = 200}},
    {"live-kernels", "the kernels", "smaller", {{.kernels = 1}},
     {.live = TRUE, .promised_fps = 200}},
    {"synchronized", "nothing", "sync=", {{BLOCKED}, {BLOCKED}},
     {.synchronized = TRUE, .promised_fps = 100}},
    {"late-sink", "the sink", "leaky", {{BLOCKED}, {BLOCKED}},
     {.synchronized = TRUE, .promised_fps = 200}},
    {"no-stages", "unknown", "cudamog2", .no_stages = TRUE},
    {"decoder-alone", "the decoder", "another GPU", .chain = {NVDEC(1, 0)}, .no_stages = TRUE},
};
// clang-format on

/* The chain points into `made_up`. */
static Chain complete(Case *made_up)
{
    for (int i = 0; i < 2; i++) {
        Stage *stage = &made_up->stages[i];
        stage->name = i == 0 ? "first" : "last";
        stage->fps = 100;
        stage->depth = stage->depth ? stage->depth : 8;
    }
    Chain chain = made_up->chain;
    chain.source = "source";
    chain.stages = made_up->stages;
    chain.n_stages = made_up->no_stages ? 0 : 2;
    return chain;
}

static void test_verdict(gconstpointer data)
{
    Case made_up = *(const Case *)data;
    const Chain chain = complete(&made_up);
    g_auto(Verdict) verdict = judge(&chain);
    g_assert_cmpstr(verdict.limit, ==, made_up.limit);
    g_assert_nonnull(strstr(verdict.advice, made_up.advice));
}

static void test_chains_with_one_limit_share_a_verdict(void)
{
    const GpuLoad load = {.cuda_device = 0, .nvml_index = 3, .decoder = 0.14, .sm = 0.5};
    Case idle = {.stages = {{IDLE}}, .chain = {.uses_gpu = TRUE, .load = &load}};
    Case blocked = {.stages = {{BLOCKED}, {BLOCKED}}}, empty = {.no_stages = TRUE};
    const Chain chains[] = {complete(&idle), complete(&blocked), complete(&empty), complete(&idle)};
    g_autofree char *text = describe_chains(chains, G_N_ELEMENTS(chains), TRUE);
    g_assert_cmpstr(
        text, ==,
        "element        fps   no input    blocked    kernels    staging  transfers\n"
        "first        100.0        90%         0%         5%         0%         0%\n"
        "last         100.0         0%         0%         0%         0%         0%\n"
        "\n"
        "CUDA device 0 is GPU 3 in nvidia-smi.\n"
        "Whole GPU: decoder engines 14%, SMs 50%.\n"
        "\n"
        "In 1 of 3 chains, as in that from source:\n"
        "Limit: the sink. last waits 95% of the time for downstream to take its frames.\n"
        "What to change: Do less for each frame there, give its steps their own threads with "
        "queue elements,\n"
        "or drop frames with queue leaky=downstream.\n"
        "\n"
        "In 2 of 3 chains, as in that from source:\n"
        "Limit: the source. first has no frame to work on for 90% of the time.\n"
        "What to change: Speed up source and what follows it, or run several sources side by "
        "side.\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/verdict/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_verdict);
    }
    g_test_add_func("/report/chains-with-one-limit-share-a-verdict",
                    test_chains_with_one_limit_share_a_verdict);
    return g_test_run();
}
