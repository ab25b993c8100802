/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/verdict.h"

/* Shares of the time above which a wait or a load decides the matter. */
#define BLOCKED 0.8
#define STARVED 0.2
#define DECODERS_FULL 0.85
/* A smaller share explains nothing. If all are smaller, the time goes into launching kernels. */
#define NEGLIGIBLE 0.05
/* The share of its frame rate at which a paced stream counts as keeping up. */
#define KEEPING_UP 0.9

static const Stage *last_of(const Chain *chain)
{
    return &chain->stages[chain->n_stages - 1];
}

static Stage sum_of_work(const Chain *chain)
{
    Stage sum = {0};
    for (unsigned i = 0; i < chain->n_stages; i++) {
        sum.kernels += chain->stages[i].kernels;
        sum.staging += chain->stages[i].staging;
        sum.transfers += chain->stages[i].transfers;
    }
    return sum;
}

static gboolean keeps_up(const Chain *chain)
{
    const Stage *first = chain->stages;
    if (chain->promised_fps > 0)
        return (chain->live || chain->synchronized) &&
               first->fps >= KEEPING_UP * chain->promised_fps;
    return (chain->live && first->input_wait > STARVED) ||
           (chain->synchronized && last_of(chain)->downstream_wait > BLOCKED);
}

static gboolean decoders_are_full(const Chain *chain)
{
    return chain->hardware_decoder && chain->load && chain->load->decoder >= DECODERS_FULL;
}

static Verdict blame_nothing(const Chain *chain)
{
    if (chain->live)
        return (Verdict){"nothing", g_strdup("The pipeline keeps up with its live source."),
                         g_strdup("There is no need to change anything.")};
    return (Verdict){
        "nothing",
        g_strdup("The sink plays frames at the stream's own rate, and they arrive in time."),
        g_strdup("Set sync=false on the sink to run as fast as possible.")};
}

static Verdict blame_full_decoders(const GpuLoad *load)
{
    return (Verdict){
        "the decoder",
        g_strdup_printf("The GPU's decoder engines are %.0f%% busy.", 100 * load->decoder),
        g_strdup("Lower the streams' size, frame rate or bit rate, or move some streams to another "
                 "GPU.")};
}

static Verdict blame_upstream(const Chain *chain)
{
    const Stage *first = chain->stages;
    Verdict verdict = {
        .limit = !chain->live && chain->decoder ? "the decoder" : "the source",
        .reason = g_strdup_printf("%s has no frame to work on for %.0f%% of the time.", first->name,
                                  100 * first->input_wait),
    };
    if (chain->live)
        verdict.advice = g_strdup_printf("%s delivers less than its caps promise. Check the "
                                         "camera, the network and any decoder behind it.",
                                         chain->source);
    else if (chain->hardware_decoder)
        verdict.advice =
            g_strdup("One stream keeps one decoder engine busy, so NVML shows only its share of "
                     "all engines (14% with seven). Decode several streams or files side by side.");
    else if (chain->decoder)
        verdict.advice = g_strdup_printf(
            "%s decodes on the CPU. Use a hardware decoder such as nvh264dec.", chain->decoder);
    else
        verdict.advice = g_strdup_printf(
            "Speed up %s and what follows it, or run several sources side by side.", chain->source);
    return verdict;
}

static Verdict blame_sink(const Stage *last)
{
    return (Verdict){
        "the sink",
        g_strdup_printf("%s waits %.0f%% of the time for %s to take its frames.", last->name,
                        100 * last->downstream_wait,
                        last->followed_by ? last->followed_by : "downstream"),
        g_strdup("Do less for each frame there, give its steps their own threads with queue "
                 "elements, or drop frames with queue leaky=downstream.")};
}

static Verdict blame_what_follows(const Stage *stage)
{
    return (Verdict){
        "another element",
        g_strdup_printf("%s waits for %s, and so does what follows.", stage->name,
                        stage->followed_by),
        g_strdup("Remove or speed up what stands there, or move it to where the frames are "
                 "smallest.")};
}

static char *with_advice_on_depth(const char *advice, const Chain *chain)
{
    GString *text = g_string_new(advice);
    gboolean any = FALSE;
    for (unsigned i = 0; i < chain->n_stages; i++) {
        if (chain->stages[i].depth != 1)
            continue;
        g_string_append_printf(text, "%s %s", any ? "," : " Raise queue-depth on",
                               chain->stages[i].name);
        any = TRUE;
    }
    if (any)
        g_string_append(text, ", so that work overlaps.");
    return g_string_free(text, FALSE);
}

static Verdict blame_kernels(const Chain *chain)
{
    const Stage *busiest = chain->stages;
    for (unsigned i = 1; i < chain->n_stages; i++)
        if (chain->stages[i].kernels > busiest->kernels)
            busiest = &chain->stages[i];

    const char *advice = "Work at a smaller frame size, or on fewer frames.";
    if (busiest->on_cpu)
        advice = "Work at a smaller frame size, or on fewer frames. This is the CPU back end; "
                 "backend=cuda on a GPU is much faster.";
    else if (sum_of_work(chain).kernels < STARVED)
        advice = "They are short, so the time goes into launching them or waiting for a shared "
                 "GPU. A larger queue-depth puts more frames in each launch.";
    return (Verdict){"the kernels",
                     g_strdup_printf("Those of %s take the most, %.0f%% of the time.",
                                     busiest->name, 100 * busiest->kernels),
                     with_advice_on_depth(advice, chain)};
}

static Verdict blame_copies(const Chain *chain, double share)
{
    const char *advice =
        "Keep frames in CUDA memory between elements, and scale down before they leave the GPU.";
    if (sum_of_work(chain).staging > share / 4)
        advice = "Input arrives in pageable memory and is copied twice. Fill the buffers that the "
                 "element offers in the allocation query, or decode on the GPU.";
    return (Verdict){
        "host copies",
        g_strdup_printf("Copies to and from the GPU add up to %.0f%% of the time.", 100 * share),
        with_advice_on_depth(advice, chain)};
}

/* Of equal shares, the one nearer the top of this function wins. */
static Verdict blame_largest_share(const Chain *chain)
{
    const Stage work = sum_of_work(chain), *last = last_of(chain), *held_up = NULL;
    const double kernels = MAX(work.kernels, NEGLIGIBLE), copies = work.staging + work.transfers;
    const double upstream = chain->stages->input_wait;
    double largest = MAX(kernels, copies);
    largest = MAX(largest, upstream);
    largest = MAX(largest, last->downstream_wait);
    for (const Stage *stage = chain->stages; stage < last; stage++) {
        /* The time in which both wait at once is spent between them. */
        const double between = stage->downstream_wait + stage[1].input_wait - 1;
        if (stage->followed_by && between > largest) {
            largest = between;
            held_up = stage;
        }
    }
    if (kernels >= largest)
        return blame_kernels(chain);
    if (copies >= largest)
        return blame_copies(chain, copies);
    if (upstream >= largest)
        return blame_upstream(chain);
    return held_up ? blame_what_follows(held_up) : blame_sink(last);
}

/* An element that waits for a later one of the plugin is never the limit itself, so the only waits
 * that count are the first one's for input and the last one's for downstream. */
Verdict judge(const Chain *chain)
{
    if (chain->n_stages == 0 && decoders_are_full(chain))
        return blame_full_decoders(chain->load);
    if (chain->n_stages == 0)
        return (Verdict){
            "unknown",
            g_strdup("Only cudamotion elements time their waits, and none ran here for long "
                     "enough."),
            g_strdup("Put a cudaupscale, cudadownscale or cudamog2 in the pipeline, or let it run "
                     "longer.")};
    if (keeps_up(chain))
        return blame_nothing(chain);
    if (last_of(chain)->downstream_wait > BLOCKED)
        return blame_sink(last_of(chain));
    if (decoders_are_full(chain))
        return blame_full_decoders(chain->load);
    /* A queue runs dry only if frames come slower than it could take them. Staging, though, runs on
     * the source's thread, and may be why they do. */
    const Stage *first = chain->stages;
    if (first->depth > 1 && first->input_wait > MAX(STARVED, first->staging))
        return blame_upstream(chain);
    return blame_largest_share(chain);
}

void verdict_clear(Verdict *verdict)
{
    g_clear_pointer(&verdict->reason, g_free);
    g_clear_pointer(&verdict->advice, g_free);
}
