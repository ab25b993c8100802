/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every kind of stream gives what one decoder gives. */
#include "decode/rig.h"

#include <string.h>

enum {
    H264_IDR = 5,
    H264_SPS = 7,
    H264_PPS = 8
};
enum {
    H265_BLA = 16,
    H265_IDR = 20,
    H265_CRA = 21
};

static void check(Run plan, guint frames, guint64 pieces, const char *warning)
{
    g_auto(Run) run = compare(plan, frames);
    g_assert_cmpuint(run.pieces, ==, pieces);
    g_assert_cmpuint(run.decoders > 1, ==, pieces > 1);
    if (warning)
        assert_contains(run.warning, warning);
    else
        g_assert_cmpstr(run.warning, ==, NULL);
    g_assert_cmpuint(run.warnings, <=, 1);
}

static Run h265(const char *source)
{
    return (Run){source, on_cuda ? "video/x-raw(memory:CUDAMemory)" : NULL, h265_decoder};
}

static GstBuffer *writable(GstPadProbeInfo *info)
{
    return info->data = gst_buffer_make_writable(info->data);
}

static void test_b_frames(void)
{
    check((Run){usual_mp4()}, 150, 6, NULL);
}

static void test_system_memory(void)
{
    check((Run){usual_mp4(), "video/x-raw"}, 150, 6, NULL);
}

static void test_no_timestamps(void)
{
    check((Run){bare(usual_h264(), FALSE, "byte-stream")}, 150, 6, NULL);
}

static GstPadProbeReturn keep_first_time(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    if (((Run *)run)->inputs++ > 0)
        GST_BUFFER_PTS(writable(info)) = GST_CLOCK_TIME_NONE;
    return GST_PAD_PROBE_OK;
}

static void test_decoding_times_only(void)
{
    check((Run){usual_mp4(), .on_input = keep_first_time}, 150, 6, NULL);
}

static GstPadProbeReturn jump_back(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    if (((Run *)run)->inputs++ >= 75)
        GST_BUFFER_PTS(writable(info)) -= GST_SECOND;
    return GST_PAD_PROBE_OK;
}

static void test_times_that_jump_back(void)
{
    if (on_fakes) {
        g_test_skip("the fakes do not put B-frames in order");
        return;
    }
    check((Run){usual_mp4(), .on_input = jump_back}, 150, 6, NULL);
}

static void test_sets_sent_once(void)
{
    GByteArray *stream = usual_h264();
    for (guint type = H264_SPS; type <= H264_PPS; type++)
        for (gssize at; (at = find_nal(stream, FALSE, type, 1)) >= 0;)
            remove_nal(stream, at);
    check((Run){unparsed(stream, FALSE)}, 150, 6, NULL);
}

static void test_size_changes(gconstpointer format)
{
    const GByteArray *small = encode_h264(160, 120, 50, ""), *large = encode_h264(322, 182, 50, "");
    check((Run){bare(join(join(small, large), small), FALSE, format)}, 150, 6, NULL);
}

static void test_interlaced(void)
{
    check((Run){bare(encode_h264(160, 128, 75, "interlaced=true"), FALSE, "avc")}, 75, 3, NULL);
}

static GstPadProbeReturn drop_start(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    return ((Run *)run)->inputs++ < 30 ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

static void test_late_start(void)
{
    /* In place of a missing reference, NVDEC reads whatever its surface holds. */
    const GstClockTime first_key_frame = on_cuda ? 2080 * GST_MSECOND : 0;
    check((Run){usual_mp4(), .on_input = drop_start, .pixels_from = first_key_frame}, 0, 4, NULL);
}

static GstPadProbeReturn drop_first_group(GstPad *pad, GstPadProbeInfo *info, gpointer run)
{
    ((Run *)run)->inputs += !GST_BUFFER_FLAG_IS_SET(info->data, GST_BUFFER_FLAG_DELTA_UNIT);
    return ((Run *)run)->inputs < 2 ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

/* The decoder gets the parameter sets, and each frame from the key frame on is exact. */
static void test_start_at_an_open_group(void)
{
    const char *source = mp4("key-int-max=26 ref=3 option-string=scenecut=0:open-gop=1");
    g_auto(Run) whole = run_alone((Run){source});
    g_auto(Run) run = run_parallel((Run){source, .on_input = drop_first_group});
    g_assert_cmpstr(run.error, ==, NULL);
    g_auto(GStrv) lines = g_strsplit(strstr(whole.trace->str, "\nframe ") + 1, "\n", 0);
    for (int frame = 26; frame < 150; frame++) {
        *strchr(lines[frame], ',') = '\0'; /* its flags differ */
        assert_contains(run.trace->str, lines[frame]);
    }
}

static void test_joined_files(void)
{
    g_autofree char *source = g_strdup_printf(
        "%s ! queue ! join. %s ! queue ! join. concat name=join", usual_mp4(), usual_mp4());
    check((Run){source}, 300, 12, NULL);
}

static GstPadProbeReturn add_extras(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    const guint index = ((Run *)data)->inputs++;
    g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-ntp");
    if (index % 7 == 0)
        gst_buffer_add_reference_timestamp_meta(writable(info), clock, index, 0);
    if (index % 5 == 0)
        gst_pad_push_event(pad, gst_event_new_custom(
                                    GST_EVENT_CUSTOM_DOWNSTREAM,
                                    gst_structure_new("mark", "index", G_TYPE_UINT, index, NULL)));
    if (index == 60) {
        g_autoptr(GstQuery) query = gst_query_new_drain();
        gst_pad_peer_query(pad, query);
    }
    return GST_PAD_PROBE_OK;
}

static void test_events_and_metadata(void)
{
    check((Run){usual_mp4(), .on_input = add_extras}, 150, 6, NULL);
}

static void test_every_frame_a_key_frame(void)
{
    check((Run){bare(encode_h264(160, 120, 72, "key-int-max=1"), FALSE, "avc")}, 72, 3, NULL);
}

static void test_no_cut(gconstpointer data)
{
    const char *const *kind = data;
    g_auto(Run) run =
        compare((Run){bare(encode_h264(160, 120, 100, kind[0]), FALSE, "byte-stream")}, 100);
    g_assert_cmpuint(run.decoders, ==, 1);
    g_assert_cmpuint(run.warnings, ==, 1);
    assert_contains(run.warning, kind[1]);
    g_assert_cmpuint(run.waiting_bytes, <=, (guint64)4 * 512 * 200);
}

static void test_h265(gconstpointer format)
{
    check(h265(bare(load_h265("closed"), TRUE, format)), 150, 6, NULL);
}

static void test_h265_sets_sent_once(void)
{
    check(h265(unparsed(load_h265("closed"), TRUE)), 150, 6, NULL);
}

static void test_h265_size_changes(void)
{
    const GByteArray *stream =
        join(join(load_h265("closed"), load_h265("larger")), load_h265("cra"));
    check(h265(bare(stream, TRUE, "byte-stream")), 300, 12, NULL);
}

static void test_h265_decodable_leading(void)
{
    g_auto(Run) run = compare(h265(bare(load_h265("radl"), TRUE, "hvc1")), 100);
    g_assert_cmpuint(run.pieces, >=, 3);
}

static void test_h265_open(void)
{
    check(h265(bare(load_h265("open"), TRUE, "hvc1")), 100, 1, "are open");
}

static void test_h265_broken_links(void)
{
    GByteArray *stream = load_h265("open");
    for (gssize at; (at = find_nal(stream, TRUE, H265_CRA, 0)) >= 0;)
        stream->data[at] = H265_BLA << 1;
    check(h265(unparsed(stream, TRUE)), 0, 4, NULL);
}

static void test_h265_discarding(void)
{
    GByteArray *stream = load_h265("closed");
    for (guint n = 1; n < 6; n++)
        stream->data[find_nal(stream, TRUE, H265_IDR, n) + 2] |= 0x40;
    check(h265(unparsed(stream, TRUE)), 0, 1, "no_output_of_prior_pics");
}

/* The frames of the third piece become noise, from just after their headers. */
static GstPadProbeReturn damage(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Run *run = data;
    const guint index = run->inputs++;
    if (index < 50 || index >= 75)
        return GST_PAD_PROBE_OK;
    GstMapInfo map;
    g_autoptr(GRand) random = g_rand_new_with_seed(index);
    g_assert_true(gst_buffer_map(writable(info), &map, GST_MAP_WRITE));
    for (gsize i = run->data ? map.size / 2 : 0; i < map.size; i++)
        map.data[i] = g_rand_int(random);
    gst_buffer_unmap(info->data, &map);
    return GST_PAD_PROBE_OK;
}

static void test_damage(gconstpointer keeps_headers)
{
    g_auto(Run) whole = run_alone((Run){usual_mp4()});
    g_auto(Run) run =
        run_parallel((Run){usual_mp4(), .on_input = damage, .data = (gpointer)keeps_headers});
    g_assert_cmpstr(run.error, ==, NULL);
    g_auto(GStrv) lines = g_strsplit(strstr(whole.trace->str, "\nframe ") + 1, "\n", 0);
    /* Without its key frame, a piece is part of the one before. */
    const int first_damaged = keeps_headers ? 50 : 25;
    for (int frame = 0; frame < 150; frame++)
        if (frame < first_damaged || frame >= 75)
            assert_contains(run.trace->str, lines[frame]);
}

static void test_failing_decoder(void)
{
    fakes.fails_at = 56;
    g_auto(Run) run = run_parallel((Run){usual_mp4(), .decoder = "fakedec"});
    g_auto(Run) strict = run_parallel((Run){usual_mp4(), .decoder = "fakedec", "max-errors=0"});
    fakes.fails_at = 0;
    assert_contains(strict.error, "more often than max-errors allows");
    g_assert_cmpuint(strict.frames, ==, 50);
    g_assert_cmpuint(strict.warnings, ==, 0);
    g_assert_cmpstr(run.error, ==, NULL);
    g_assert_cmpuint(run.frames, ==, 149);
    g_assert_cmpuint(run.warnings, ==, 1);
    assert_contains(run.warning, "Only 24 of the 25 pictures");
}

static void test_max_errors(void)
{
    fakes.skips_at = 64;
    const Run plan = {usual_mp4(), .decoder = "fakedec"};
    g_auto(Run) run = compare(plan, 149);
    g_auto(Run) lenient = run_parallel((Run){plan.source, .decoder = "fakedec", "max-errors=1"});
    g_auto(Run) strict = run_parallel((Run){plan.source, .decoder = "fakedec", "max-errors=0"});
    fakes.skips_at = 0;
    g_assert_cmpstr(lenient.error, ==, NULL);
    g_assert_cmpuint(lenient.frames, ==, 149);
    assert_contains(strict.error, "more often than max-errors allows");
    g_assert_cmpuint(strict.frames, ==, 58);
}

void add_stream_tests(void)
{
    static const char *const open[] = {"option-string=scenecut=0:open-gop=1", "are open"};
    static const char *const refresh[] = {"intra-refresh=true bframes=0", "intra refresh"};
    static const char *const single[] = {"key-int-max=1000", "no further key frame"};
    g_test_add_func("/h264/b-frames", test_b_frames);
    g_test_add_func("/h264/system-memory", test_system_memory);
    g_test_add_func("/h264/no-timestamps", test_no_timestamps);
    g_test_add_func("/h264/decoding-times-only", test_decoding_times_only);
    g_test_add_func("/h264/times-that-jump-back", test_times_that_jump_back);
    g_test_add_func("/h264/sets-sent-once", test_sets_sent_once);
    g_test_add_data_func("/h264/size-changes-avc", "avc", test_size_changes);
    g_test_add_data_func("/h264/size-changes-byte-stream", "byte-stream", test_size_changes);
    g_test_add_func("/h264/interlaced", test_interlaced);
    g_test_add_func("/h264/late-start", test_late_start);
    g_test_add_func("/h264/start-at-an-open-group", test_start_at_an_open_group);
    g_test_add_func("/h264/joined-files", test_joined_files);
    g_test_add_func("/h264/events-and-metadata", test_events_and_metadata);
    g_test_add_func("/h264/every-frame-a-key-frame", test_every_frame_a_key_frame);
    g_test_add_data_func("/h264/open-groups", (gconstpointer)open, test_no_cut);
    g_test_add_data_func("/h264/intra-refresh", (gconstpointer)refresh, test_no_cut);
    g_test_add_data_func("/h264/single-key-frame", (gconstpointer)single, test_no_cut);
    g_test_add_data_func("/h264/damaged-slices", "", test_damage);
    g_test_add_data_func("/h264/destroyed-piece", NULL, test_damage);
    g_test_add_func("/h264/failing-decoder", test_failing_decoder);
    g_test_add_func("/h264/max-errors", test_max_errors);
    g_test_add_data_func("/h265/hvc1", "hvc1", test_h265);
    g_test_add_func("/h265/sets-sent-once", test_h265_sets_sent_once);
    g_test_add_func("/h265/size-changes-and-cra", test_h265_size_changes);
    g_test_add_func("/h265/decodable-leading", test_h265_decodable_leading);
    g_test_add_func("/h265/open-groups", test_h265_open);
    g_test_add_func("/h265/broken-links", test_h265_broken_links);
    g_test_add_func("/h265/discarding", test_h265_discarding);
}
