/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which packets a set of frames needs, in a stream of three groups. */
#include "decode/rig.h"

#include "codec/needs.h"

/* The second group is open: packet 5 is shown before its key frame. The third's key frame is one
 * in name only. */
static const GstCmPacket packets[] = {
    {.rank = 0, .key = true},
    {.rank = 3},
    {.rank = 1},
    {.rank = 2},
    {.rank = 5, .key = true},
    {.rank = 4},
    {.rank = 7},
    {.rank = 6},
    {.rank = 8, .key = true},
    {.rank = 9},
    {.rank = 9, .continues = true},
};

static bool is_entry(gpointer unused, guint packet)
{
    return packet != 8;
}

static const GstCmIndex stream = {packets, G_N_ELEMENTS(packets), .is_entry = is_entry};

static void test_entries(void)
{
    static const guint entries[] = {0, 0, 0, 0, 4, 0, 4, 4, 4, 4, 4};
    for (guint packet = 0; packet < stream.count; packet++)
        g_assert_cmpuint(gst_cm_find_entry(&stream, packet), ==, entries[packet]);
}

static void test_runs(void)
{
    static const struct {
        guint wanted[3];
        GstCmRun run;
    } cases[] = {
        {{2, 2, 1}, {0, 2, 3}},  /* a repeat, and a frame that is decoded earlier */
        {{0, 7, 6}, {0, 0, 1}},  /* the rest of the first group is not needed */
        {{3, 7, 6}, {0, 7, 3}},  /* nothing lies between */
        {{0, 5, 4}, {0, 5, 3}},  /* a leading picture needs the group before */
        {{6, 7, 9}, {4, 6, 1}},  /* going back takes another run */
        {{4, 8, 9}, {4, 10, 3}}, /* with its second field */
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        const guint *wanted = cases[i].wanted;
        const GstCmRun run = gst_cm_plan_run(&stream, wanted, 3);
        g_assert_cmpmem(&run, sizeof run, &cases[i].run, sizeof run);
        for (guint packet = 0; packet < stream.count; packet++) {
            bool is_wanted = false;
            for (guint w = 0; w < run.frames; w++)
                is_wanted |= packets[wanted[w]].rank == packets[packet].rank;
            g_assert_cmpint(gst_cm_run_wants(&stream, &run, wanted, packet), ==, is_wanted);
        }
    }
}

void add_needs_tests(void)
{
    g_test_add_func("/needs/entries", test_entries);
    g_test_add_func("/needs/runs", test_runs);
}
