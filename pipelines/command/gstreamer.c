/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/gstreamer.h"

#include "app/app.h"
#include "codec/registry.h"
#include "config.h"

/* NULL if there is none, as in a build folder. PLUGIN_FOLDER starts from the program's own folder,
 * so an installed tree can be moved. */
static char *find_installed_plugin_folder(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *home = program ? g_path_get_dirname(program) : g_strdup(PROGRAM_FOLDER);
    g_autofree char *folder = g_canonicalize_filename(PLUGIN_FOLDER, home);
    g_autofree char *plugin = g_build_filename(folder, "libgstcudamotion.so", NULL);
    return g_file_test(plugin, G_FILE_TEST_EXISTS) ? g_steal_pointer(&folder) : NULL;
}

/* The folder comes after the user's own and before the system's. A plugin that was loaded after the
 * start would miss GST_PLUGIN_FEATURE_RANK. */
static gboolean add_to_plugin_path(const char *folder, GError **error)
{
    const char *variable =
        g_getenv("GST_PLUGIN_PATH_1_0") ? "GST_PLUGIN_PATH_1_0" : "GST_PLUGIN_PATH";
    const char *before = g_getenv(variable);
    g_autofree char *path = before && *before
                                ? g_strjoin(G_SEARCHPATH_SEPARATOR_S, before, folder, NULL)
                                : g_strdup(folder);
    return g_setenv(variable, path, TRUE) || fail(error, "%s cannot be set", variable);
}

gboolean start_gstreamer(int *argc, char ***argv, GError **error)
{
    g_autofree char *folder = find_installed_plugin_folder();
    if (folder && !add_to_plugin_path(folder, error))
        return FALSE;
    if (!gst_init_check(argc, argv, error))
        return *error ? FALSE : fail(error, "GST_DEBUG=2 shows why");
    gst_cm_mend_registry(1);
    return TRUE;
}
