/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tests of cudaparalleldec, and the streams that they use. */
#include "decode/rig.h"

#include "support/gpu.h"
#include "support/standin/standin.h"

#include <dlfcn.h>
#include <glib/gstdio.h>
#include <string.h>

const char *h264_decoder = "avdec_h264", *h265_decoder = "avdec_h265";
gboolean on_cuda, on_fakes;
const Standin *standin_driver;

static char *folder;
static GPtrArray *streams, *paths;

static const char *new_path(void)
{
    g_ptr_array_add(paths, g_strdup_printf("%s/%u", folder, paths->len));
    return paths->pdata[paths->len - 1];
}

static const char *keep(char *text)
{
    const char *kept = g_intern_string(text);
    g_free(text);
    return kept;
}

static GByteArray *load(const char *path)
{
    char *data = NULL;
    gsize size = 0;
    g_autoptr(GError) error = NULL;
    g_file_get_contents(path, &data, &size, &error);
    g_assert_no_error(error);
    g_ptr_array_add(streams, g_byte_array_new_take((guint8 *)data, size));
    return streams->pdata[streams->len - 1];
}

static const char *save(const GByteArray *stream)
{
    const char *path = new_path();
    g_assert_true(g_file_set_contents_full(path, (const char *)stream->data, stream->len,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

static const char *encode(int width, int height, int frames, const char *options, const char *tail)
{
    const char *path = new_path();
    g_autofree char *description = g_strdup_printf(
        "videotestsrc num-buffers=%d horizontal-speed=2 ! video/x-raw,format=I420,width=%d,"
        "height=%d,framerate=25/1 ! x264enc threads=1 speed-preset=veryfast key-int-max=25 "
        "bframes=3 b-adapt=false pass=quant quantizer=32 option-string=scenecut=0 %s ! %s ! "
        "filesink location=%s",
        frames, width, height, options, tail, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch(description, &error);
    g_assert_no_error(error);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    g_assert_cmpint(GST_MESSAGE_TYPE(end), ==, GST_MESSAGE_EOS);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return path;
}

GByteArray *encode_h264(int width, int height, int frames, const char *options)
{
    return load(encode(width, height, frames, options, "video/x-h264,stream-format=byte-stream"));
}

GByteArray *usual_h264(void)
{
    static GByteArray *usual;
    if (!usual)
        usual = encode_h264(160, 120, 150, "");
    return join(usual, NULL);
}

const char *mp4(const char *options)
{
    return keep(g_strdup_printf("filesrc location=%s ! qtdemux ! h264parse",
                                encode(160, 120, 150, options, "mp4mux")));
}

const char *usual_mp4(void)
{
    static const char *source;
    if (!source)
        source = mp4("");
    return source;
}

GByteArray *load_h265(const char *name)
{
    const char *data = g_getenv("CUDAMOTION_TEST_DATA");
    g_autofree char *path = g_strdup_printf("%s/%s.h265", data ? data : "tests/data", name);
    return load(path);
}

GByteArray *join(const GByteArray *first, const GByteArray *second)
{
    GByteArray *both = g_byte_array_append(g_byte_array_new(), first->data, first->len);
    g_ptr_array_add(streams, both);
    return second ? g_byte_array_append(both, second->data, second->len) : both;
}

gssize find_nal(const GByteArray *stream, gboolean h265, guint type, guint n)
{
    for (guint at = 3; at < stream->len; at++)
        if (memcmp(stream->data + at - 3, "\0\0\1", 3) == 0 &&
            (h265 ? stream->data[at] >> 1 : stream->data[at] & 31U) == type && n-- == 0)
            return at;
    return -1;
}

void remove_nal(GByteArray *stream, gssize header)
{
    const guint8 *next = memmem(stream->data + header, stream->len - header, "\0\0\1", 3);
    g_byte_array_remove_range(stream, header - 3,
                              (next ? next - stream->data : stream->len) - (header - 3));
}

const char *bare(const GByteArray *stream, gboolean h265, const char *format)
{
    const char *codec = h265 ? "h265" : "h264";
    return keep(
        g_strdup_printf("filesrc location=%s ! %sparse ! video/x-%s,stream-format=%s,alignment=au",
                        save(stream), codec, codec, format));
}

const char *unparsed(const GByteArray *stream, gboolean h265)
{
    g_autofree char *prefix = g_strdup(new_path());
    guint count = 0;
    gboolean has_slice = FALSE;
    for (guint at = 3, start = 0; at <= stream->len; at++) {
        const gboolean last = at == stream->len;
        if (!last && memcmp(stream->data + at - 3, "\0\0\1", 3) != 0)
            continue;
        /* Each picture of these streams is one slice. */
        if (has_slice || last) {
            const guint end = last ? at : at - 3;
            g_ptr_array_add(paths, g_strdup_printf("%s-%u", prefix, count++));
            g_assert_true(g_file_set_contents_full(paths->pdata[paths->len - 1],
                                                   (const char *)stream->data + start, end - start,
                                                   G_FILE_SET_CONTENTS_NONE, 0600, NULL));
            start = end;
        }
        has_slice = !last && (h265 ? stream->data[at] >> 1 < 32 : (stream->data[at] & 31) <= 5);
    }
    return keep(g_strdup_printf(
        "multifilesrc location=%s-%%d caps=\"video/x-%s,stream-format=byte-stream,alignment=au,"
        "profile=main,width=%d,height=%d,framerate=25/1\"",
        prefix, h265 ? "h265" : "h264", h265 ? 192 : 160, h265 ? 144 : 120));
}

static void choose_decoders(void)
{
    const char *choice = g_getenv("CUDAMOTION_TEST_DECODERS");
    on_fakes = g_strcmp0(choice, "fake") == 0;
    on_cuda = on_fakes || g_strcmp0(choice, "nvidia") == 0;
    register_fake("fakedec", FALSE);
    if (!on_cuda)
        return;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    g_assert_nonnull(driver);
    standin_driver = dlsym(driver, "standin");
    gpu_open(driver);
    h264_decoder = "nvh264dec";
    h265_decoder = "nvh265dec";
    if (on_fakes) {
        register_fake(h264_decoder, TRUE);
        register_fake(h265_decoder, TRUE);
    }
}

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("check-parallel-XXXXXX", NULL);
    streams = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    paths = g_ptr_array_new_with_free_func(g_free);
    choose_decoders();
    add_scanner_tests();
    add_needs_tests();
    add_stream_tests();
    add_flow_tests();
    const int status = g_test_run();

    for (guint i = 0; i < paths->len; i++)
        g_unlink(paths->pdata[i]);
    g_rmdir(folder);
    g_free(folder);
    g_ptr_array_unref(paths);
    g_ptr_array_unref(streams);
    gpu_close();
    gst_deinit();
    return status;
}
