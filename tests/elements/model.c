/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Saving and loading the model. test_model_file.py checks the format itself. */
#include "elements/rig.h"

#include <glib/gstdio.h>
#include <string.h>

#define HEADER_BYTES 48
#define SCENE_WORDS_OFFSET 28
#define FRAMES_SEEN_OFFSET 32

/* A file holds no open event, so here an event does not depend on earlier frames. */
static const char *const learners[] = {
    "cudamog2", "cudamotiondetect model=mog2 min-duration=0 hold-time=0", "cudaforeground",
    "cudamotiondetect min-duration=0 hold-time=0"};
#define MOG2_LEARNERS 2

/* The path of a file in a folder of its own. Freeing it asserts that no other file is left. */
typedef char Scratch;

static Scratch *scratch_new(void)
{
    g_autofree char *folder = g_dir_make_tmp("cudamotion-XXXXXX", NULL);
    g_assert_nonnull(folder);
    return g_build_filename(folder, "model", NULL);
}

static void scratch_free(Scratch *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_unlink(path);
    g_assert_cmpint(g_rmdir(folder), ==, 0);
    g_free(path);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

static GBytes *contents_of(const char *path)
{
    char *data = NULL;
    gsize size = 0;
    g_assert_true(g_file_get_contents(path, &data, &size, NULL));
    return g_bytes_new_take(data, size);
}

static void put_file(const char *path, const void *data, gsize size)
{
    g_unlink(path);
    g_assert_true(
        g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void assert_contents(const char *path, GBytes *expected)
{
    g_autoptr(GBytes) found = contents_of(path);
    g_assert_true(g_bytes_equal(found, expected));
}

static gboolean emit(GstElement *element, const char *signal, const char *path)
{
    gboolean done = FALSE;
    g_signal_emit_by_name(element, signal, path, &done);
    return done;
}

static GBytes *model_of(GstElement *element)
{
    g_autoptr(Scratch) path = scratch_new();
    g_assert_true(emit(element, "save-model", path));
    return contents_of(path);
}

static int frames_in(GBytes *model)
{
    return (int)GST_READ_UINT64_LE((const guint8 *)g_bytes_get_data(model, NULL) +
                                   FRAMES_SEEN_OFFSET);
}

static void assert_same_model(Rig *rig, Rig *plain)
{
    rig_drain(rig);
    rig_drain(plain);
    g_autoptr(GBytes) got = model_of(rig->element);
    g_autoptr(GBytes) expected = model_of(plain->element);
    g_assert_true(g_bytes_equal(got, expected));
}

/* Runs frames, and throws the output away. */
static void learn(Rig *rig, int first, int count)
{
    rig_push(rig, first, count);
    rig_drain(rig);
    for (int i = 0; i < count; i++)
        gst_buffer_unref(gst_harness_pull(rig->harness));
}

static void stop(Rig *rig)
{
    g_assert_cmpint(gst_element_set_state(rig->element, GST_STATE_READY), ==,
                    GST_STATE_CHANGE_SUCCESS);
}

static Rig *small_rig(const char *learner, const char *location)
{
    Rig *rig = rig_new("%s model-location=\"%s\"", learner, location);
    rig_set_input(rig, "NV12", 48, 32);
    return rig;
}

static GBytes *make_file(const char *learner, const char *path, int frames)
{
    g_autoptr(Rig) rig = small_rig(learner, path);
    learn(rig, 0, frames);
    stop(rig);
    return contents_of(path);
}

/* The run moves from the CPU to the back end under test, stays there, and moves back. */
static void check_resuming(const char *learner, const char *settings, const char *format, int width,
                           int height)
{
    const char *const backends[] = {"cpu", test_backend, test_backend, "cpu"};
    static const int first[] = {0, 1, 14, 30, 36};
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(Rig) plain = rig_new("%s %s backend=cpu queue-depth=1", learner, settings);
    rig_set_input(plain, format, width, height);
    for (gsize leg = 0; leg < G_N_ELEMENTS(backends); leg++) {
        const int count = first[leg + 1] - first[leg];
        g_autoptr(Rig) rig = rig_new("%s %s backend=%s model-location=\"%s\"", learner, settings,
                                     backends[leg], path);
        rig_set_input(rig, format, width, height);
        rig_push(rig, first[leg], count);
        rig_push(plain, first[leg], count);
        rig_assert_same(rig, plain, count);
        stop(rig);
        g_autoptr(GBytes) expected = model_of(plain->element);
        assert_contents(path, expected);
    }
}

static void test_a_resumed_run_equals_an_unbroken_one(void)
{
    static const char *const settings[] = {
        "",
        "history=10",
        "color-space=luma n-mixtures=1",
        "color-space=rgb n-mixtures=16 complexity-reduction=0 var-threshold-gen=0.1",
        "learning-rate=0",
        /* Pixels that lose all their modes, and means that are not finite. */
        "learning-rate=0.9 complexity-reduction=1",
        "learning-rate=0.3 complexity-reduction=1 var-threshold-gen=1000",
    };
    for (gsize l = MOG2_LEARNERS; l < G_N_ELEMENTS(learners); l++) {
        check_resuming(learners[l], "absorb-time=0.2", "NV12", 67, 45);
        check_resuming(learners[l], "", "GRAY8", 1, 1);
    }
    check_resuming("cudaforeground", "output=background", "BGR", 600, 40);
    for (gsize l = 0; l < MOG2_LEARNERS; l++) {
        for (gsize s = 0; s < G_N_ELEMENTS(settings); s++)
            check_resuming(learners[l], settings[s], s % 2 ? "BGR" : "NV12", 67, 45);
        expect_progress();
        /* More than one strip, the last of them short. */
        check_resuming(learners[l], "color-space=rgb", "I420", 350, 400);
        check_resuming(learners[l], "", "GRAY8", 1, 1);
    }
    check_resuming("cudamog2", "output=background", "NV12", 64, 48);
    check_resuming("cudamog2", "cleanup=true", "NV12", 64, 48);
}

static void test_a_load_lands_on_the_next_frame(void)
{
    for (gsize l = 0; l < G_N_ELEMENTS(learners); l++) {
        g_autoptr(Scratch) path = scratch_new();
        g_autoptr(Rig) plain = small_rig(learners[l], "");
        learn(plain, 0, 20);
        g_assert_true(emit(plain->element, "save-model", path));

        g_autoptr(Rig) rig = small_rig(learners[l], "");
        g_autoptr(Rig) unloaded = small_rig(learners[l], "");
        g_object_set(rig->element, "queue-depth", 32, NULL);
        rig_push(rig, 3, 12);
        rig_push(unloaded, 3, 12);
        g_assert_true(emit(rig->element, "load-model", path));
        assert_same_model(rig, plain);
        rig_push(rig, 20, 10);
        rig_push(plain, 20, 10);
        rig_assert_same(rig, unloaded, 12);
        rig_assert_same(rig, plain, 10);
        assert_same_model(rig, plain);
    }
}

static int frames_after_one_more(Rig *rig)
{
    learn(rig, 0, 1);
    g_autoptr(GBytes) model = model_of(rig->element);
    return frames_in(model);
}

static void test_what_the_next_frame_starts_from(void)
{
    g_autoptr(Scratch) five = scratch_new();
    g_autoptr(Scratch) nine = scratch_new();
    g_bytes_unref(make_file("cudamog2", five, 5));
    g_bytes_unref(make_file("cudamog2", nine, 9));
    g_autoptr(Rig) rig = small_rig("cudamog2", five);
    rig_flush(rig);
    g_assert_cmpint(frames_after_one_more(rig), ==, 6);
    rig_flush(rig);
    g_assert_cmpint(frames_after_one_more(rig), ==, 6);

    g_assert_true(emit(rig->element, "load-model", nine));
    g_signal_emit_by_name(rig->element, "reset");
    g_assert_cmpint(frames_after_one_more(rig), ==, 1);
    g_signal_emit_by_name(rig->element, "reset");
    g_assert_true(emit(rig->element, "load-model", nine));
    rig_flush(rig);
    g_assert_cmpint(frames_after_one_more(rig), ==, 10);

    /* The file fitted once, so it is no mistake that it no longer does. */
    rig_set_input(rig, "NV12", 32, 32);
    g_assert_cmpint(frames_after_one_more(rig), ==, 1);
    rig_flush(rig);
    g_assert_cmpint(frames_after_one_more(rig), ==, 1);

    stop(rig);
    g_object_set(rig->element, "model-location", NULL, NULL);
    g_assert_true(emit(rig->element, "load-model", nine));
    g_assert_true(rig_start_again(rig));
    rig_set_input(rig, "I420", 48, 32);
    g_assert_cmpint(frames_after_one_more(rig), ==, 10);
}

static void test_the_size_is_that_of_the_cropped_frame(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_bytes_unref(make_file("cudamog2", path, 5));
    g_autoptr(Rig) rig = small_rig("cudamog2", path);
    rig_set_input(rig, "NV12", 64, 48);
    GstBuffer *frame = rig_frame(rig, 0);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
    crop->width = 48;
    crop->height = 32;
    gst_buffer_unref(gst_harness_push_and_pull(rig->harness, frame));
    g_autoptr(GBytes) model = model_of(rig->element);
    g_assert_cmpint(frames_in(model), ==, 6);
}

static void test_nothing_to_save(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(Rig) rig = small_rig("cudamog2", path);
    for (int stopped = 0; stopped < 2; stopped++) {
        g_assert_false(emit(rig->element, "save-model", path));
        g_autoptr(GstMessage) warning = gst_bus_pop_filtered(rig->bus, GST_MESSAGE_WARNING);
        g_assert_nonnull(warning);
        stop(rig);
    }
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

static void test_a_failed_signal_changes_nothing(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autofree char *nowhere = g_build_filename(path, "below", NULL);
    g_autoptr(Rig) rig = small_rig("cudamog2", "");
    learn(rig, 0, 3);
    g_assert_false(emit(rig->element, "load-model", path));
    rig_assert_error(rig, "cannot be read");
    g_assert_false(emit(rig->element, "save-model", nowhere));
    rig_assert_error(rig, "cannot be saved");
    g_assert_false(emit(rig->element, "load-model", NULL));
    rig_assert_error(rig, "No model file was named");
    g_assert_false(emit(rig->element, "save-model", ""));
    rig_assert_error(rig, "No model file was named");
    put_file(path, "CMMODEL", 7);
    g_assert_false(emit(rig->element, "load-model", path));
    rig_assert_error(rig, "cut off");
    g_assert_cmpint(frames_after_one_more(rig), ==, 4);
}

static void assert_frame_refused(Rig *rig, const char *text)
{
    gst_harness_push(rig->harness, rig_frame(rig, 0));
    rig_drain(rig);
    rig_assert_error(rig, text);
    g_assert_cmpuint(gst_harness_buffers_in_queue(rig->harness), ==, 0);
}

static void test_a_file_that_does_not_fit_is_kept(void)
{
    static const struct {
        const char *learner;
        int width;
        const char *text;
    } cases[] = {
        {"cudamog2", 50,
         "is for 48x32 in colour with n-mixtures=5, but the element works on 50x32"},
        {"cudamog2 n-mixtures=4", 48, "in colour with n-mixtures=4"},
        {"cudamog2 color-space=luma", 48, "works on 48x32 in grey"},
        {"cudamotiondetect", 48, "another kind of element"},
        {"cudamotiondetect model=consensus", 48,
         "holds a MOG2 model, and the element has a consensus"},
        {"cudaforeground", 48, "holds a MOG2 model"},
    };
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(GBytes) before = make_file("cudamog2", path, 5);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = small_rig(cases[i].learner, path);
        rig_set_input(rig, "NV12", cases[i].width, 32);
        assert_frame_refused(rig, cases[i].text);
        rig_flush(rig);
        g_signal_emit_by_name(rig->element, "reset");
        assert_frame_refused(rig, cases[i].text);
        stop(rig);
        assert_contents(path, before);

        g_autoptr(Rig) running = small_rig(cases[i].learner, "");
        rig_set_input(running, "NV12", cases[i].width, 32);
        learn(running, 0, 2);
        g_assert_true(emit(running->element, "load-model", path));
        assert_frame_refused(running, cases[i].text);
        rig_flush(running);
        g_assert_cmpint(frames_after_one_more(running), ==, 1);
    }
}

static void assert_version(Rig *rig, guint32 version, int frames)
{
    learn(rig, 0, 1);
    g_autoptr(GBytes) model = model_of(rig->element);
    g_assert_cmpuint(GST_READ_UINT32_LE((const guint8 *)g_bytes_get_data(model, NULL) + 8), ==,
                     version);
    g_assert_cmpint(frames_in(model), ==, frames);
}

static void test_the_detector_chooses_its_model(void)
{
    static const struct {
        const char *learner;
        guint32 version;
    } cases[] = {
        {"cudamotiondetect sensitivity=0.6 absorb-time=5", 2},
        {"cudamotiondetect history=500", 1},
        {"cudamotiondetect model=mog2", 1},
        {"cudamotiondetect model=consensus history=10", 2},
    };
    g_autoptr(Rig) loading = small_rig("cudamotiondetect", "");
    assert_version(loading, 2, 1);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scratch) path = scratch_new();
        g_bytes_unref(make_file(cases[i].learner, path, 5));
        g_assert_true(emit(loading->element, "load-model", path));
        assert_version(loading, cases[i].version, 6);

        g_autoptr(Rig) rig = small_rig("cudamotiondetect", path);
        assert_version(rig, cases[i].version, 6);
        g_signal_emit_by_name(rig->element, "reset");
        assert_version(rig, cases[i].version, 1);
        rig_flush(rig);
        assert_version(rig, cases[i].version, 6);
    }
    g_object_set(loading->element, "var-threshold", 16.0, NULL);
    assert_version(loading, 1, 1);
}

static void test_a_file_outlasts_its_zones(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_bytes_unref(make_file("cudamotiondetect", path, 5));
    g_autoptr(Rig) rig = small_rig("cudamotiondetect zones=door:0,0/0.2,0.2", path);
    assert_version(rig, 2, 1);
}

static void test_a_file_damaged_before_a_flush_is_kept(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(GBytes) notes = g_bytes_new_static("notes", 5);
    g_autoptr(Rig) rig = small_rig("cudamog2", path);
    put_file(path, "notes", 5);
    rig_flush(rig);
    rig_assert_error(rig, "not a model file");
    learn(rig, 0, 2);
    stop(rig);
    assert_contents(path, notes);
}

static GstPadProbeReturn save_and_load(GstPad *pad, GstPadProbeInfo *info, gpointer path)
{
    GstElement *element = GST_PAD_PARENT(pad);
    g_assert_true(emit(element, "save-model", path) && emit(element, "load-model", path));
    return GST_PAD_PROBE_OK;
}

static GstBusSyncReply save_on_error(GstBus *bus, GstMessage *message, gpointer path)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        g_assert_true(emit(GST_ELEMENT(GST_MESSAGE_SRC(message)), "save-model", path));
    return GST_BUS_PASS;
}

static void test_signals_from_callbacks(void)
{
    for (int i = 0; i < 2 * (int)G_N_ELEMENTS(learners); i++) {
        g_autoptr(Scratch) path = scratch_new();
        g_autoptr(Rig) rig = small_rig(learners[i / 2], "");
        g_object_set(rig->element, "queue-depth", i % 2 ? 1 : 8, NULL);
        learn(rig, 0, 2);
        for (const GList *pad = rig->element->pads; pad; pad = pad->next)
            gst_pad_add_probe(pad->data, GST_PAD_PROBE_TYPE_BUFFER, save_and_load, path, NULL);
        learn(rig, 2, 6);

        g_autoptr(Scratch) rescued = scratch_new();
        gst_bus_set_sync_handler(rig->bus, NULL, NULL, NULL);
        gst_bus_set_sync_handler(rig->bus, save_on_error, rescued, NULL);
        gst_harness_push(rig->harness, gst_buffer_new_allocate(NULL, 1, NULL));
        rig_assert_error(rig, "");
        g_assert_true(g_file_test(rescued, G_FILE_TEST_EXISTS));
    }
}

static void test_signals_while_downstream_blocks(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(Rig) rig = small_rig("cudamog2", "");
    const gulong probe = rig_block(rig);
    rig_push(rig, 0, 4);
    while (!gst_pad_is_blocking(rig->harness->sinkpad))
        g_usleep(1000);
    gst_element_set_state(rig->element, GST_STATE_PAUSED);
    g_assert_true(emit(rig->element, "save-model", path));
    g_assert_true(emit(rig->element, "load-model", path));
    gst_pad_remove_probe(rig->harness->sinkpad, probe);

    g_autoptr(GBytes) saved = contents_of(path);
    g_autoptr(Scratch) other = scratch_new();
    g_autoptr(GBytes) expected = make_file("cudamog2", other, frames_in(saved));
    g_assert_true(g_bytes_equal(saved, expected));
}

typedef struct {
    GstElement *element;
    int finished, saves;
    GBytes *expected[12];
} Saver;

static gpointer keep_saving(gpointer data)
{
    Saver *saver = data;
    g_autoptr(Scratch) path = scratch_new();
    while (!g_atomic_int_get(&saver->finished)) {
        if (!emit(saver->element, "save-model", path)) {
            g_usleep(100);
            continue;
        }
        g_autoptr(GBytes) model = contents_of(path);
        g_assert_cmpint(frames_in(model), <=, G_N_ELEMENTS(saver->expected));
        g_assert_true(g_bytes_equal(model, saver->expected[frames_in(model) - 1]));
        g_atomic_int_inc(&saver->saves);
    }
    return NULL;
}

/* Whenever it is taken, a file has the model as it was after some whole frame. */
static void test_saving_from_another_thread(void)
{
    for (gsize l = 0; l < G_N_ELEMENTS(learners); l++) {
        g_autoptr(Rig) rig = small_rig(learners[l], "");
        Saver saver = {.element = rig->element};
        const int frames = G_N_ELEMENTS(saver.expected);
        for (int i = 0; i < frames; i++) {
            learn(rig, i, 1);
            saver.expected[i] = model_of(rig->element);
        }
        GThread *thread = g_thread_new("saver", keep_saving, &saver);
        for (int round = 0; round < 10 || g_atomic_int_get(&saver.saves) < 20; round++) {
            stop(rig);
            g_assert_true(rig_start_again(rig));
            rig_set_input(rig, "NV12", 48, 32);
            learn(rig, 0, frames);
        }
        g_atomic_int_set(&saver.finished, TRUE);
        g_thread_join(thread);
        for (int i = 0; i < frames; i++)
            g_bytes_unref(saver.expected[i]);
        /* This also drops the warnings of saves that found no model. */
        g_assert_null(gst_bus_pop_filtered(rig->bus, GST_MESSAGE_ERROR));
    }
}

static void test_a_driver_failure_leaves_the_old_file(void)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(GBytes) before = make_file(learners[1], path, 3);
    g_autoptr(Rig) rig = small_rig(learners[1], "");
    learn(rig, 0, 5);
    long call = 1;
    for (;; call++) {
        standin_driver->fail_call(call);
        if (emit(rig->element, "save-model", path))
            break;
        g_assert_nonnull(standin_driver->failed_call());
        rig_assert_error(rig, "");
        assert_contents(path, before);
    }
    g_assert_null(standin_driver->failed_call());
    standin_driver->fail_call(0);
    g_assert_cmpint(call, >, 4);
}

static void put_word(guint8 *at, guint32 word)
{
    word = GUINT32_TO_LE(word);
    memcpy(at, &word, sizeof word);
}

static void reseal(guint8 *data, gsize size)
{
    guint32 crc = G_MAXUINT32;
    for (gsize i = 0; i < size - 4; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    put_word(data + size - 4, ~crc);
}

/* The header has a word at every fourth byte, and so have the modes, counting from the end. */
static void mutate(GRand *random, GByteArray *file)
{
    static const guint32 words[] = {0,          1,          3,          16,         17,
                                    8192,       0x3f800000, 0x3f7fffff, 0x3f800001, 0x7f7fffff,
                                    0x7f800000, 0x7fc00000, 0x7fffffff, 0x80000000, 0xbf800000,
                                    0xff7fffff, 0xff800000, 0xffffffff};
    const int size = (int)file->len;
    const guint32 word = words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))];
    const int any = g_rand_int_range(random, 0, size - 4),
              other = g_rand_int_range(random, 0, size);
    const guint8 held = file->data[any];
    switch (g_rand_int_range(random, 0, 8)) {
    case 0:
        g_byte_array_set_size(file, any + 1);
        break;
    case 1:
        g_byte_array_append(file, (const guint8 *)words, 1 + any % 40);
        break;
    case 2:
        put_word(&file->data[GST_ROUND_DOWN_4(any % HEADER_BYTES)], word);
        break;
    case 3:
        file->data[any] ^= 1 << other % 8;
        break;
    case 4:
        file->data[any] = file->data[other];
        file->data[other] = held;
        break;
    case 5:
        /* All of a detector's scene state. */
        for (guint32 i = 0; i < GST_READ_UINT32_LE(file->data + SCENE_WORDS_OFFSET) &&
                            HEADER_BYTES + 4 * i + 4 <= file->len;
             i++)
            put_word(&file->data[HEADER_BYTES + 4 * i], other % 2 ? word : g_rand_int(random));
        break;
    default:
        put_word(&file->data[size - 4 - GST_ROUND_DOWN_4(any)], word);
    }
}

/* Half of the mutants have a right checksum, and those that load then meet the kernels. */
static void fuzz(const char *learner, const char *settings, int rounds, GRand *random)
{
    g_autoptr(Scratch) path = scratch_new();
    g_autoptr(Rig) rig = rig_new("%s %s", learner, settings);
    rig_set_input(rig, "NV12", 8, 6);
    learn(rig, 0, 12);
    g_autoptr(GBytes) sound = model_of(rig->element);
    int ran = 0;
    for (int round = 0; round < rounds; round++) {
        expect_progress();
        g_autoptr(GByteArray) file = g_bytes_unref_to_array(g_bytes_ref(sound));
        for (int n = g_rand_int_range(random, 1, 4); n > 0 && file->len > HEADER_BYTES + 4; n--)
            mutate(random, file);
        const gboolean sealed = round % 2 && file->len > 4;
        if (sealed)
            reseal(file->data, file->len);
        put_file(path, file->data, file->len);
        if (!emit(rig->element, "load-model", path)) {
            rig_assert_error(rig, "model file");
            continue;
        }
        if (!sealed)
            assert_contents(path, sound);

        gst_harness_push(rig->harness, rig_frame(rig, round));
        gst_harness_push(rig->harness, rig_frame(rig, round + 1));
        rig_drain(rig);
        if (gst_harness_buffers_in_queue(rig->harness) == 0) {
            rig_assert_error(rig, "model file");
            rig_flush(rig);
            continue;
        }
        for (int i = 0; i < 2; i++)
            gst_buffer_unref(gst_harness_pull(rig->harness));
        /* What becomes of such a model can be loaded again. */
        if (ran++ % 8 == 0)
            g_assert_true(emit(rig->element, "save-model", path) &&
                          emit(rig->element, "load-model", path));
    }
    g_test_message("%s %s: %d of %d mutants ran", learner, settings, ran, rounds);
    g_assert_cmpint(ran, >, rounds / 50);
}

static void test_fuzz(void)
{
    const char *asked = g_getenv("CUDAMOTION_FUZZ_ROUNDS");
    const int rounds = asked ? (int)g_ascii_strtoll(asked, NULL, 10) : 1000;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    fuzz("cudamog2", "", rounds, random);
    fuzz("cudamog2", "output=background n-mixtures=16 color-space=luma", rounds, random);
    fuzz(learners[1], "", rounds, random);
    fuzz("cudaforeground", "output=background", rounds / 2, random);
    fuzz(learners[3], "", rounds / 2, random);
}

void add_model_tests(void)
{
    static const struct {
        const char *path;
        GTestFunc test;
    } tests[] = {
        {"/model/a-resumed-run-equals-an-unbroken-one", test_a_resumed_run_equals_an_unbroken_one},
        {"/model/a-load-lands-on-the-next-frame", test_a_load_lands_on_the_next_frame},
        {"/model/what-the-next-frame-starts-from", test_what_the_next_frame_starts_from},
        {"/model/the-size-is-that-of-the-cropped-frame",
         test_the_size_is_that_of_the_cropped_frame},
        {"/model/nothing-to-save", test_nothing_to_save},
        {"/model/a-failed-signal-changes-nothing", test_a_failed_signal_changes_nothing},
        {"/model/a-file-that-does-not-fit-is-kept", test_a_file_that_does_not_fit_is_kept},
        {"/model/a-file-damaged-before-a-flush-is-kept",
         test_a_file_damaged_before_a_flush_is_kept},
        {"/model/the-detector-chooses-its-model", test_the_detector_chooses_its_model},
        {"/model/a-file-outlasts-its-zones", test_a_file_outlasts_its_zones},
        {"/model/signals-from-callbacks", test_signals_from_callbacks},
        {"/model/signals-while-downstream-blocks", test_signals_while_downstream_blocks},
        {"/model/saving-from-another-thread", test_saving_from_another_thread},
        {"/model/fuzz", test_fuzz},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(tests); i++)
        add_test(tests[i].path, NEEDS_NOTHING, tests[i].test);
    add_test("/model/a-driver-failure-leaves-the-old-file", NEEDS_STANDIN,
             test_a_driver_failure_leaves_the_old_file);
}
