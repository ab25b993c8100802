/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/registry.h"

#include "config.h"

#include <glib/gstdio.h>
#include <gst/gst.h>

static int count_gpus_with_decoders(void)
{
    for (int count = 0;; count++) {
        g_autofree char *name =
            count ? g_strdup_printf("nvh264device%ddec", count) : g_strdup("nvh264dec");
        g_autoptr(GstPluginFeature) decoder = gst_registry_lookup_feature(gst_registry_get(), name);
        if (!decoder)
            return count;
    }
}

static void remove_registry_file(void)
{
    const char *named = g_getenv("GST_REGISTRY_1_0");
    named = named ? named : g_getenv("GST_REGISTRY");
    g_autofree char *path = named ? g_strdup(named)
                                  : g_build_filename(g_get_user_cache_dir(), "gstreamer-1.0",
                                                     "registry." HOST_CPU ".bin", NULL);
    /* The name may be that of /dev/null. One that cannot be removed is mended in each process. */
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        (void)g_unlink(path);
}

static gboolean parse_rank(const char *text, guint64 *rank)
{
    g_autofree char *nick = g_ascii_strdown(text, -1);
    g_autoptr(GEnumClass) ranks = g_type_class_ref(GST_TYPE_RANK);
    const GEnumValue *named = g_enum_get_value_by_nick(ranks, nick);
    *rank = named ? (guint64)named->value : G_MAXINT;
    return named || g_str_equal(nick, "max") ||
           g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT, rank, NULL);
}

/* gst_init() has applied the user's ranks only to the features that it knew. */
static void apply_users_ranks(void)
{
    const char *wishes = g_getenv("GST_PLUGIN_FEATURE_RANK");
    g_auto(GStrv) items = g_strsplit(wishes ? wishes : "", ",", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) pair = g_strsplit(*item, ":", 2);
        guint64 rank = 0;
        if (g_strv_length(pair) != 2 || !parse_rank(g_strstrip(pair[1]), &rank))
            continue;
        g_autoptr(GstPluginFeature) feature =
            gst_registry_lookup_feature(gst_registry_get(), g_strstrip(pair[0]));
        if (feature && g_strcmp0(gst_plugin_feature_get_plugin_name(feature), "nvcodec") == 0)
            gst_plugin_feature_set_rank(feature, (guint)rank);
    }
}

void gst_cm_mend_registry(int gpus)
{
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const int known = count_gpus_with_decoders();
    g_autoptr(GstPlugin) remembered = gst_registry_find_plugin(gst_registry_get(), "nvcodec");
    if (known >= gpus || !remembered || gst_plugin_is_loaded(remembered))
        return;

    /* nvcodec would believe its own note that a GPU decodes nothing. */
    if (known == 0)
        gst_plugin_set_cache_data(remembered, gst_structure_new_empty("none"));
    g_autoptr(GstPlugin) loaded = gst_plugin_load_by_name("nvcodec");
    if (loaded && count_gpus_with_decoders() > known) {
        apply_users_ranks();
        remove_registry_file();
    }
}
