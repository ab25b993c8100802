/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cudamotiondetect's events: their times and messages, what ends them, and drop-still. */
#include "elements/scene.h"

static void play(Scene *scene, Rig *rig, gboolean moving, int frames)
{
    show_object(scene, moving);
    scene_play(scene, rig, frames);
}

/* Plays frames until a message comes, which has to be `name`. Returns their number. `time` moves on
 * by `spacing` for each, unless it is GST_CLOCK_TIME_NONE. */
static int frames_until(Scene *scene, Rig *rig, const char *name, GstClockTime *time,
                        GstClockTimeDiff spacing)
{
    show_object(scene, g_str_equal(name, "motion-start"));
    int count = 0;
    for (; !gst_bus_have_pending(rig->bus); count++) {
        g_assert_cmpint(count, <, 200);
        GstBuffer *frame = scene_frame(scene, rig);
        GST_BUFFER_PTS(frame) = GST_CLOCK_TIME_IS_VALID(*time) ? *time += spacing : *time;
        GST_BUFFER_DURATION(frame) = GST_CLOCK_TIME_NONE;
        rig_give(rig, frame);
        rig_drain(rig);
    }
    g_autoptr(GstStructure) report = pop_report(rig, name);
    g_assert_cmpuint(time_in(report, "timestamp"), ==, *time);
    return count;
}

static void send_segment(Rig *rig, double rate, GstClockTime base, GstClockTime time)
{
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.rate = rate;
    segment.base = base;
    segment.time = time;
    segment.stop = rate < 0 ? 1000 * GST_SECOND : GST_CLOCK_TIME_NONE;
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_segment(&segment)));
}

static void assert_first_box(const GstStructure *report, guint boxes, CmRect expected)
{
    const GValue *all = gst_structure_get_value(report, "boxes");
    g_assert_cmpuint(gst_value_array_get_size(all), ==, boxes);
    const int numbers[] = {expected.x, expected.y, expected.width, expected.height};
    for (int i = 0; i < 4; i++) {
        const GValue *number = gst_value_array_get_value(gst_value_array_get_value(all, 0), i);
        g_assert_cmpint(abs(g_value_get_int(number) - numbers[i]), <=, 1);
    }
}

static void assert_score(const GstStructure *report, double expected)
{
    double score = -1;
    g_assert_true(gst_structure_get_double(report, "score", &score));
    g_assert_cmpfloat_with_epsilon(score, expected, 0.003);
}

static void test_messages(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "zones=left:0,0/0.5,1+right:0.5,0/1,1");
    send_segment(rig, 1, 100 * GST_SECOND, 7 * GST_SECOND);
    play(&scene, rig, TRUE, 5);
    assert_no_report(rig);
    play(&scene, rig, TRUE, 1);
    g_autoptr(GstStructure) start = pop_report(rig, "motion-start");
    const GstClockTime began = (WARM_UP + 5) * FRAME_DURATION;
    g_assert_cmpuint(time_in(start, "timestamp"), ==, began);
    g_assert_cmpuint(time_in(start, "running-time"), ==, began + 100 * GST_SECOND);
    g_assert_cmpuint(time_in(start, "stream-time"), ==, began + 7 * GST_SECOND);
    assert_score(start, 32.0 * 24 / 160 / 120);
    assert_first_box(start, 1, scene.object[0]);
    assert_zones(start, "left");

    const CmRect larger = scene.object[1] = (CmRect){100, 60, 40, 30};
    play(&scene, rig, TRUE, 1);
    g_autoptr(GstBuffer) busiest = last_frame(rig);
    gpointer state = NULL;
    for (GstVideoRegionOfInterestMeta *box; (box = next_region(busiest, &state));)
        assert_zones(gst_video_region_of_interest_meta_get_param(box, "motion"),
                     box->x < 80 ? "left" : "right");
    scene.object[1] = (CmRect){0};
    /* The event remembers names, not places in the list. */
    g_object_set(rig->element, "zones", "all:0,0/1,1", NULL);
    play(&scene, rig, TRUE, 1);
    play(&scene, rig, FALSE, 49);
    assert_no_report(rig);
    play(&scene, rig, FALSE, 1);
    g_autoptr(GstStructure) stop = pop_report(rig, "motion-stop");
    g_assert_cmpuint(time_in(stop, "timestamp"), ==, began + 52 * FRAME_DURATION);
    g_assert_cmpuint(time_in(stop, "duration"), ==, 52 * FRAME_DURATION);
    assert_score(stop, (32.0 * 24 + 40 * 30) / 160 / 120);
    assert_first_box(stop, 2, larger);
    assert_zones(stop, "left,right,all");
}

static void test_new_size(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "");
    play(&scene, rig, TRUE, 6);
    assert_report(rig, "motion-start");
    rig_set_input(rig, "NV12", 40, 60);
    play(&scene, rig, FALSE, 50);
    g_autoptr(GstStructure) stop = pop_report(rig, "motion-stop");
    assert_first_box(stop, 1, (CmRect){6, 20, 8, 12});
}

static void test_pauses(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "hold-time=0.4");
    for (int round = 0; round < 3; round++) {
        play(&scene, rig, TRUE, 5);
        play(&scene, rig, FALSE, 1);
    }
    assert_no_report(rig);
    play(&scene, rig, TRUE, 6);
    assert_report(rig, "motion-start");
    for (int round = 0; round < 3; round++) {
        play(&scene, rig, FALSE, 9);
        play(&scene, rig, TRUE, 1);
    }
    play(&scene, rig, FALSE, 3);
    assert_no_report(rig);
    g_object_set(rig->element, "hold-time", 0.0, NULL);
    play(&scene, rig, FALSE, 1);
    assert_report(rig, "motion-stop");
}

static void test_times(void)
{
    static const struct {
        int fps;
        double rate;
        GstClockTime time;
        GstClockTimeDiff spacing;
        int to_start, to_stop;
    } cases[] = {
        {25, 1, 0, 40 * GST_MSECOND, 6, 50},
        {25, 1, 0, 500 * GST_MSECOND, 2, 4}, /* slower than its caps say */
        {30, 1, 0, GST_SECOND / 30, 7, 60},
        {25, -1, 900 * GST_SECOND, -100 * GST_MSECOND, 3, 20},
        {10, 1, GST_SECOND, 0, 3, 20},
        {10, 1, 900 * GST_SECOND, -GST_SECOND, 3, 20},
        {10, 1, GST_CLOCK_TIME_NONE, 0, 3, 20},
        {0, 1, GST_CLOCK_TIME_NONE, 0, 6, 50},
    };
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        g_autofree char *caps = g_strdup_printf(
            "video/x-raw,format=NV12,width=160,height=120,framerate=%d/1", cases[i].fps);
        rig_set_caps(rig, caps);
        send_segment(rig, cases[i].rate, i + 1, 0);
        GstClockTime time = cases[i].time;
        g_assert_cmpint(frames_until(&scene, rig, "motion-start", &time, cases[i].spacing), ==,
                        cases[i].to_start);
        g_assert_cmpint(frames_until(&scene, rig, "motion-stop", &time, cases[i].spacing), ==,
                        cases[i].to_stop);
    }
}

static void end_of_stream(Rig *rig)
{
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_eos()));
}

static void new_stream(Rig *rig)
{
    g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_stream_start("next")));
}

static void new_segment(Rig *rig)
{
    send_segment(rig, 1, GST_SECOND, 0);
}

static void stop(Rig *rig)
{
    g_assert_true(gst_element_set_state(rig->element, GST_STATE_READY));
}

static void test_what_closes_an_event(void)
{
    void (*const endings[])(Rig *) = {end_of_stream, new_stream, new_segment, rig_flush, stop};
    for (gsize i = 0; i < G_N_ELEMENTS(endings); i++) {
        Scene scene;
        g_autoptr(Rig) rig = small_detector(&scene, "");
        play(&scene, rig, TRUE, 8);
        assert_report(rig, "motion-start");
        send_segment(rig, 1, 0, 0);
        g_assert_true(gst_harness_push_event(rig->harness, gst_event_new_gap(0, GST_SECOND)));
        assert_no_report(rig);

        endings[i](rig);
        g_autoptr(GstStructure) report = pop_report(rig, "motion-stop");
        g_assert_cmpuint(time_in(report, "running-time"), ==, (WARM_UP + 7) * FRAME_DURATION);
        g_assert_cmpuint(time_in(report, "duration"), ==, 2 * FRAME_DURATION);
        stop(rig);
        assert_no_report(rig);
    }
}

static GstPadProbeReturn check_message_came_first(GstPad *pad, GstPadProbeInfo *info, gpointer rig)
{
    g_autoptr(GstStructure) report = pop_report(rig, "motion-frame");
    g_assert_cmpuint(time_in(report, "timestamp"), ==, GST_BUFFER_PTS(info->data));
    g_assert_cmpuint(gst_value_array_get_size(gst_structure_get_value(report, "boxes")), ==,
                     count_boxes(info->data));
    assert_score(report, score_of(info->data));
    assert_no_report(rig);
    return GST_PAD_PROBE_OK;
}

static void test_frame_messages(void)
{
    Scene scene;
    g_autoptr(Rig) rig = small_detector(&scene, "min-duration=100 queue-depth=16");
    g_object_set(rig->element, "frame-messages", TRUE, NULL);
    gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, check_message_came_first,
                      rig, NULL);
    play(&scene, rig, FALSE, 10);
    play(&scene, rig, TRUE, 10);
    g_assert_cmpint(gst_harness_buffers_in_queue(rig->harness), ==, 20);
}

/* Writes - for a gap, t for a tag, F for a frame and D for a frame after a break. */
static GstPadProbeReturn note_output(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    GString *log = data;
    GstClockTime time = 0, duration = 0;
    if (GST_IS_BUFFER(info->data)) {
        g_assert_true(is_in_event(info->data));
        g_string_append_c(log, GST_BUFFER_IS_DISCONT(info->data) ? 'D' : 'F');
    } else if (GST_EVENT_TYPE(info->data) == GST_EVENT_GAP) {
        gst_event_parse_gap(info->data, &time, &duration);
        g_assert_cmpuint(time, ==,
                         (WARM_UP + strlen(log->str) - !!strchr(log->str, 't')) * FRAME_DURATION);
        g_assert_cmpuint(duration, ==, FRAME_DURATION);
        g_string_append_c(log, '-');
    } else if (GST_EVENT_TYPE(info->data) == GST_EVENT_TAG) {
        g_string_append_c(log, 't');
    }
    return GST_PAD_PROBE_OK;
}

static void test_drop_still(void)
{
    for (int round = 0; round < 4; round++) {
        Scene scene;
        g_autoptr(Rig) rig = small_detector(&scene, "min-duration=0.08 hold-time=0.12");
        g_autoptr(GString) log = g_string_new("");
        g_object_set(rig->element, "drop-still", TRUE, "queue-depth", round % 2 ? 16 : 1, "draw",
                     round / 2, NULL);
        gst_pad_add_probe(rig->harness->sinkpad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, note_output,
                          log, NULL);
        for (const char *moves = "..mmmmm.....mmm."; *moves; moves++) {
            show_object(&scene, *moves == 'm');
            rig_give(rig, scene_frame(&scene, rig));
            if (scene.index == WARM_UP + 1)
                gst_harness_push_event(rig->harness, gst_event_new_tag(gst_tag_list_new_empty()));
        }
        end_of_stream(rig);
        g_assert_cmpstr(log->str, ==, "-t---DFFFF-----DF");
        g_assert_cmpuint(stat_of(rig->element, "frames"), ==, WARM_UP + 16);
    }
}

/* No frame ever passes. The second source has neither timestamps nor a segment in time. */
static void test_drop_still_prerolls(void)
{
    static const char *const sources[] = {
        "videotestsrc pattern=black",
        "fakesrc sizetype=fixed sizemax=4608 filltype=zero",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autofree char *description = g_strdup_printf(
            "%s ! video/x-raw,format=NV12,width=64,height=48,framerate=25/1 ! tee name=both "
            "both. ! queue ! cudamotiondetect drop-still=true backend=%s ! queue ! fakesink "
            "both. ! queue ! fakesink",
            sources[i], test_backend);
        GstElement *pipeline = pipeline_from(description);
        reach(pipeline, GST_STATE_PAUSED);
        if (i == 0)
            g_assert_true(gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                                  GST_SECOND));
        reach(pipeline, GST_STATE_PLAYING);
        reach(pipeline, GST_STATE_PAUSED);
        pipeline_free(pipeline);
    }
}

void add_motion_event_tests(void)
{
    add_test("/motion-events/messages", NEEDS_NOTHING, test_messages);
    add_test("/motion-events/new-size", NEEDS_NOTHING, test_new_size);
    add_test("/motion-events/pauses", NEEDS_NOTHING, test_pauses);
    add_test("/motion-events/times", NEEDS_NOTHING, test_times);
    add_test("/motion-events/what-closes-one", NEEDS_NOTHING, test_what_closes_an_event);
    add_test("/motion-events/frame-messages", NEEDS_NOTHING, test_frame_messages);
    add_test("/motion-events/drop-still", NEEDS_NOTHING, test_drop_still);
    add_test("/motion-events/drop-still-prerolls", NEEDS_NOTHING, test_drop_still_prerolls);
}
