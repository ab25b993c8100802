/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The shared suite: many things at once, checked against plain runs. */
#include "elements/rig.h"

#define INSTANCES 8
#define FRAMES 40

static void turn_knob(const Subject *subject, Rig *rig, int position)
{
    const int hundredths = 125 + 25 * position;
    g_autofree char *value = g_strdup_printf(subject->is_sink ? "<%de-2>" : "%de-2", hundredths);
    gst_util_set_object_arg(G_OBJECT(rig->element), subject->knob, value);
}

static gpointer push_frames(gpointer rig)
{
    rig_push(rig, 0, FRAMES);
    return NULL;
}

static Rig *set_up_instance(const Subject *subject, Rig *rig, int index)
{
    turn_knob(subject, rig, index);
    rig_set_input(rig, index % 2 ? "NV12" : "BGR", 48 + 5 * index, 40);
    return rig;
}

static void test_eight_instances(const Subject *subject)
{
    Rig *rigs[INSTANCES];
    GThread *threads[INSTANCES];
    for (int i = 0; i < INSTANCES; i++)
        rigs[i] = set_up_instance(subject, rig_for(subject, 1 + 3 * i), i);
    for (int i = 0; i < INSTANCES; i++)
        threads[i] = g_thread_new("upstream", push_frames, rigs[i]);
    for (int i = 0; i < INSTANCES; i++)
        g_thread_join(threads[i]);
    for (int i = 0; i < INSTANCES; i++) {
        g_autoptr(Rig) solo = set_up_instance(subject, rig_plain(subject), i);
        push_frames(solo);
        rig_assert_same(rigs[i], solo, FRAMES);
        rig_free(rigs[i]);
    }
}

static Rig *new_chain(const char *backend, int depth)
{
    g_autofree char *common = g_strdup_printf("backend=%s queue-depth=%d", backend, depth);
    Rig *rig = rig_new("cudaupscale width=96 height=80 %s ! cudamog2 learning-rate=0.05 %s ! "
                       "cudadownscale width=48 height=40 %s ! "
                       "capsfilter caps=video/x-raw,format=GRAY8",
                       common, common, common);
    rig_set_input(rig, "NV12", 48, 40);
    return rig;
}

/* Slow frames are launched and handed over at once, and fast ones are gathered by the task. */
static void test_changing_pace(void)
{
    g_autoptr(Rig) rig = new_chain(test_backend, 8);
    g_autoptr(Rig) plain = new_chain("cpu", 1);
    const int frames = 4 * FRAMES;
    for (int i = 0; i < frames; i++) {
        if (i % FRAMES < 4)
            g_usleep(30 * G_TIME_SPAN_MILLISECOND);
        rig_push(rig, i, 1);
    }
    rig_push(plain, 0, frames);
    rig_assert_same(rig, plain, frames);
}

static GstPadProbeReturn dawdle(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    return GST_PAD_PROBE_OK;
}

/* The queues fill under a heavy load, which turns light while batches are still on the device. */
static void test_slow_sink(void)
{
    g_autoptr(Rig) rig = new_chain(test_backend, 16);
    g_autoptr(Rig) plain = new_chain("cpu", 1);
    const int frames = 2 * FRAMES;
    gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, dawdle, NULL, NULL);
    rig_push(rig, 0, frames);
    rig_push(plain, 0, frames);
    rig_assert_same(rig, plain, frames);
}

typedef enum {
    PUSH,
    PUSH_MORE,
    CHANGE_CAPS,
    CHANGE_PROPERTY,
    SEND_GAP,
    PAUSE,
    FLUSH,
    RESTART,
    N_ACTIONS,
} Action;

static void set_any_caps(Rig *rig, int choice)
{
    static const char *const formats[] = {"NV12", "I420", "BGR", "BGRx", "GRAY8"};
    rig_set_input(rig, formats[choice % 5], 40 + choice % 3, 30 + choice % 2 * 2);
}

static void act(const Subject *subject, Rig *rig, Action action, int choice, int frame)
{
    switch (action) {
    case CHANGE_CAPS:
        set_any_caps(rig, choice);
        break;
    case CHANGE_PROPERTY:
        turn_knob(subject, rig, choice % 8);
        break;
    case SEND_GAP:
        g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_gap(0, GST_SECOND)));
        break;
    case PAUSE:
        /* A paused sink would block this thread. */
        g_assert_true(gst_element_set_state(
            rig->element, choice % 2 && !subject->is_sink ? GST_STATE_PAUSED : GST_STATE_PLAYING));
        break;
    case FLUSH:
        rig_flush(rig);
        break;
    case RESTART:
        g_assert_true(
            gst_element_set_state(rig->element, choice % 2 ? GST_STATE_READY : GST_STATE_NULL));
        g_assert_true(rig_start_again(rig));
        set_any_caps(rig, choice);
        break;
    default:
        rig_push(rig, frame, 1 + choice % 12);
    }
}

static void run_at_random(const Subject *subject, guint32 seed)
{
    g_test_message("seed %u", seed);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Rig) rig = rig_for(subject, 8);
    g_autoptr(Rig) plain = rig_plain(subject);
    set_any_caps(rig, 0);
    set_any_caps(plain, 0);
    for (int step = 0; step < 80; step++) {
        const Action action = g_rand_int_range(random, 0, N_ACTIONS);
        const int choice = g_rand_int_range(random, 0, 120);
        if (g_rand_int_range(random, 0, 8) == 0)
            g_object_set(rig->element, "queue-depth", 1 + choice % 12, NULL);
        act(subject, plain, action, choice, step * 13);
        act(subject, rig, action, choice, step * 13);
        /* Only these two may drop frames, and only the latest. */
        if (action == FLUSH || action == RESTART)
            rig_assert_same_so_far(rig, plain);
    }
    rig_assert_same(rig, plain, (int)gst_harness_buffers_in_queue(plain->harness));
}

/* CUDAMOTION_TEST_SEEDS asks for a longer run. */
static void test_random(const Subject *subject)
{
    const char *asked = g_getenv("CUDAMOTION_TEST_SEEDS");
    const guint64 seeds = asked ? g_ascii_strtoull(asked, NULL, 10) : 3;
    for (guint32 seed = 1; seed <= seeds; seed++) {
        expect_progress();
        run_at_random(subject, seed);
    }
}

void add_mix_tests(void)
{
    add_shared_test("eight-instances", NEEDS_NOTHING, test_eight_instances);
    add_test("/chain/changing-pace", NEEDS_CUDA, test_changing_pace);
    add_test("/chain/slow-sink", NEEDS_CUDA, test_slow_sink);
    add_shared_test("random", NEEDS_NOTHING, test_random);
}
