/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/description.h"

#include "app/app.h"
#include "command/diagnose/elements.h"

#include <string.h>

/* GStreamer's parser refuses a value that is not UTF-8, though file names need not be. So a stray
 * byte passes through it disguised as one of 256 private-use characters, which start here. */
#define DISGUISES 0x10FE00U

static gboolean is_disguise(gunichar character)
{
    return character >= DISGUISES && character <= DISGUISES + 0xFF;
}

/* A character of the user's that looks like a disguise goes byte by byte too. */
static char *disguise(const char *word)
{
    GString *text = g_string_new(NULL);
    while (*word) {
        const gunichar character = g_utf8_get_char_validated(word, -1);
        const gboolean stray = !g_unichar_validate(character) || is_disguise(character);
        g_string_append_unichar(text, stray ? DISGUISES + (guchar)*word : character);
        word = stray ? word + 1 : g_utf8_next_char(word);
    }
    return g_string_free(text, FALSE);
}

static char *reveal(const char *text)
{
    GString *bytes = g_string_new(NULL);
    while (*text) {
        const gunichar character = g_utf8_get_char_validated(text, -1);
        g_string_append_c(bytes, is_disguise(character) ? (char)(character - DISGUISES) : *text);
        text = is_disguise(character) ? g_utf8_next_char(text) : text + 1;
    }
    return g_string_free(bytes, FALSE);
}

char *readable_text(const char *text)
{
    g_autofree char *bytes = reveal(text);
    return g_utf8_make_valid(bytes, -1);
}

/* An element's name cannot change inside a bin, and is only ever shown. */
static void reveal_properties(gpointer element, gpointer unused)
{
    guint count = 0;
    g_autofree GParamSpec **specs =
        g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
    for (guint i = 0; i < count; i++) {
        const GParamFlags access = specs[i]->flags & (G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY);
        if (!G_IS_PARAM_SPEC_STRING(specs[i]) || access != G_PARAM_READWRITE ||
            specs[i]->owner_type == GST_TYPE_OBJECT)
            continue;
        g_autofree char *value = NULL;
        g_object_get(element, specs[i]->name, &value, NULL);
        g_autofree char *bytes = value ? reveal(value) : NULL;
        if (g_strcmp0(bytes, value) != 0)
            g_object_set(element, specs[i]->name, bytes, NULL);
    }
}

static GstElement *parse(char **words, GError **error)
{
    g_autoptr(GError) as_words = NULL;
    if (words[1]) {
        GstElement *top = gst_parse_launchv_full((const char **)words, NULL,
                                                 GST_PARSE_FLAG_FATAL_ERRORS, &as_words);
        if (top)
            return top;
    }
    g_autofree char *description = g_strjoinv(" ", words);
    GstElement *top = gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!top && as_words && !g_error_matches(as_words, GST_PARSE_ERROR, GST_PARSE_ERROR_SYNTAX)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&as_words));
    }
    return top;
}

static const char *way_out_of(const GError *error)
{
    if (g_error_matches(error, GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_ELEMENT))
        return "gst-inspect-1.0 lists those that are installed";
    if (error->domain != GST_PARSE_ERROR || error->code == GST_PARSE_ERROR_SYNTAX ||
        error->code == GST_PARSE_ERROR_EMPTY)
        return "write it like videotestsrc ! cudamog2 ! fakesink";
    return "gst-inspect-1.0 ELEMENT shows what an element takes";
}

GstElement *pipeline_from_words(char **words, GError **error)
{
    g_auto(GStrv) disguised = g_new0(char *, g_strv_length(words) + 1);
    gboolean any_disguised = FALSE;
    for (int i = 0; words[i]; i++) {
        disguised[i] = disguise(words[i]);
        any_disguised |= !g_str_equal(disguised[i], words[i]);
    }
    g_autoptr(GError) problem = NULL;
    GstElement *top = parse(disguised, &problem);
    if (!top) {
        if (!problem)
            fail(&problem, "the pipeline is empty");
        fail(error, "%s; %s", problem->message, way_out_of(problem));
        return NULL;
    }

    g_autoptr(GstElement) parsed = gst_object_ref_sink(top);
    g_autoptr(GstElement) pipeline = GST_IS_PIPELINE(parsed)
                                         ? gst_object_ref(parsed)
                                         : gst_object_ref_sink(gst_pipeline_new(NULL));
    if (pipeline != parsed && !gst_bin_add(GST_BIN(pipeline), parsed)) {
        fail(error, "its element cannot be put in a pipeline; GST_DEBUG=2 shows why");
        return NULL;
    }
    if (any_disguised) {
        reveal_properties(pipeline, NULL);
        g_autoptr(GPtrArray) elements = descendants_of(GST_BIN(pipeline));
        g_ptr_array_foreach(elements, reveal_properties, NULL);
    }
    return g_steal_pointer(&pipeline);
}
