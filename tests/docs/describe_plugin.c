/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints docs/reference.md for the plugin on GST_PLUGIN_PATH. What depends on the build or on
 * GStreamer's version is left out: formats, kinds of memory, and what stock classes bring. */
#include <gst/gst.h>

static const char introduction[] =
    "# Element reference\n\n"
    "`tests/write-reference` generates this page from the built plugin. [Elements](elements.md) "
    "and\n[Finding motion](motion.md) explain the settings. To list an element's properties in a "
    "shell:\n\n"
    "```sh\npipelines/with-plugin gst-inspect-1.0 cudamog2\n```\n\n"
    "A *read-only* property cannot be set. One marked *at start* takes effect when the element "
    "starts. All\nothers can change while playing, and apply from the next frame that arrives.\n";

static gboolean is_ours(GType type)
{
    return g_str_has_prefix(g_type_name(type), "GstCm") ||
           g_str_has_prefix(g_type_name(type), "GstCuda");
}

static gboolean is_color(const GParamSpec *spec)
{
    return G_IS_PARAM_SPEC_UINT(spec) && g_str_has_suffix(spec->name, "color");
}

static void add_double(GString *page, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(page, g_ascii_formatd(text, sizeof text, "%.12g", number));
}

/* A limit that is only that of a type is not worth reading. */
static void add_range(GString *page, const char *kind, double min, double max)
{
    const gboolean has_min = min > G_MININT;
    const gboolean has_max = max != G_MAXINT && max != G_MAXUINT && max < (double)G_MAXINT64;
    g_string_append(page, kind);
    if (has_min) {
        g_string_append(page, " from ");
        add_double(page, min);
    }
    if (has_max) {
        g_string_append(page, " to ");
        add_double(page, max);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): an array has a type of element
static void add_type(GString *page, GParamSpec *spec)
{
#define RANGE(kind, cast)                                                                          \
    add_range(page, kind, (double)cast(spec)->minimum, (double)cast(spec)->maximum)
    if (G_IS_PARAM_SPEC_INT(spec)) {
        RANGE("`gint`", G_PARAM_SPEC_INT);
    } else if (G_IS_PARAM_SPEC_UINT(spec)) {
        RANGE("`guint`", G_PARAM_SPEC_UINT);
    } else if (G_IS_PARAM_SPEC_UINT64(spec)) {
        RANGE("`guint64`", G_PARAM_SPEC_UINT64);
    } else if (G_IS_PARAM_SPEC_DOUBLE(spec)) {
        RANGE("`gdouble`", G_PARAM_SPEC_DOUBLE);
    } else if (GST_IS_PARAM_SPEC_ARRAY_LIST(spec)) {
        g_string_append(page, "array of ");
        add_type(page, GST_PARAM_SPEC_ARRAY_LIST(spec)->element_spec);
    } else if (G_IS_PARAM_SPEC_ENUM(spec) || G_IS_PARAM_SPEC_STRING(spec)) {
        g_string_append(page, G_IS_PARAM_SPEC_ENUM(spec) ? "enum" : "string");
    } else {
        g_string_append_printf(page, "`%s`", g_type_name(spec->value_type));
    }
#undef RANGE
}

// NOLINTNEXTLINE(misc-no-recursion): an array holds values
static void add_value(GString *page, const GValue *value)
{
    if (G_VALUE_HOLDS_DOUBLE(value)) {
        add_double(page, g_value_get_double(value));
    } else if (G_VALUE_HOLDS_ENUM(value)) {
        const GEnumClass *choices = g_type_class_peek(G_VALUE_TYPE(value));
        g_string_append(
            page, g_enum_get_value((GEnumClass *)choices, g_value_get_enum(value))->value_nick);
    } else if (GST_VALUE_HOLDS_ARRAY(value)) {
        g_string_append_c(page, '<');
        for (guint i = 0; i < gst_value_array_get_size(value); i++) {
            g_string_append(page, i > 0 ? "," : "");
            add_value(page, gst_value_array_get_value(value, i));
        }
        g_string_append_c(page, '>');
    } else {
        g_autofree char *text = gst_value_serialize(value);
        g_string_append(page, text);
    }
}

static void add_default(GString *page, GObject *element, const GParamSpec *spec)
{
    g_auto(GValue) value = G_VALUE_INIT;
    g_object_get_property(element, spec->name, &value);
    if (G_VALUE_HOLDS_STRING(&value) && !g_value_get_string(&value))
        return;
    g_string_append_c(page, '`');
    if (is_color(spec))
        g_string_append_printf(page, "0x%08x", g_value_get_uint(&value));
    else
        add_value(page, &value);
    g_string_append_c(page, '`');
}

static void add_text(GString *page, const char *text)
{
    for (; *text; text++)
        g_string_append_printf(page, "%s%c", strchr("<|*", *text) ? "\\" : "", *text);
}

static void add_property(GString *page, GObject *element, GParamSpec *spec)
{
    const gboolean writable = (spec->flags & G_PARAM_WRITABLE) != 0;
    g_string_append_printf(page, "| `%s` | ", spec->name);
    add_type(page, spec);
    if (!(spec->flags & GST_PARAM_MUTABLE_PLAYING))
        g_string_append(page, writable ? ", *at start*" : ", *read-only*");
    g_string_append(page, " | ");
    if (writable)
        add_default(page, element, spec);
    g_string_append(page, " | ");
    add_text(page, g_param_spec_get_blurb(spec));

    const GEnumClass *choices =
        writable && G_IS_PARAM_SPEC_ENUM(spec) ? G_PARAM_SPEC_ENUM(spec)->enum_class : NULL;
    for (guint i = 0; choices && i < choices->n_values; i++) {
        g_string_append_printf(page, "<br>`%s`: ", choices->values[i].value_nick);
        add_text(page, choices->values[i].value_name);
    }
    g_string_append(page, " |\n");
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(GParamSpec *const *)a)->name, (*(GParamSpec *const *)b)->name);
}

static void add_properties(GString *page, GObject *element)
{
    guint count = 0;
    g_autofree GParamSpec **specs =
        g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
    qsort((void *)specs, count, sizeof(GParamSpec *), by_name);
    g_string_append(page, "\n| property | type | default | meaning |\n| --- | --- | --- | --- |\n");
    for (guint i = 0; i < count; i++)
        if (is_ours(specs[i]->owner_type))
            add_property(page, element, specs[i]);
}

static const char *c_type(GType type)
{
    type &= ~G_SIGNAL_TYPE_STATIC_SCOPE;
    return type == G_TYPE_STRING ? "string" : g_type_name(type);
}

static void add_signals(GString *page, GType type)
{
    const char *heading = "\n| signal | takes | returns |\n| --- | --- | --- |\n";
    for (; is_ours(type); type = g_type_parent(type)) {
        guint count = 0;
        g_autofree guint *ids = g_signal_list_ids(type, &count);
        for (guint i = 0; i < count; i++, heading = "") {
            GSignalQuery signal;
            g_signal_query(ids[i], &signal);
            g_string_append_printf(page, "%s| `%s`%s | ", heading, signal.signal_name,
                                   signal.signal_flags & G_SIGNAL_ACTION ? ", an action" : "");
            for (guint j = 0; j < signal.n_params; j++)
                g_string_append_printf(page, "%s%s", j > 0 ? ", " : "",
                                       c_type(signal.param_types[j]));
            g_string_append_printf(page, " | %s |\n", c_type(signal.return_type));
        }
    }
}

static GString *describe(GstElementFactory *factory)
{
    g_autoptr(GstElement) element = gst_object_ref_sink(gst_element_factory_create(factory, NULL));
    GString *tables = g_string_new(NULL);
    add_properties(tables, G_OBJECT(element));
    add_signals(tables, G_OBJECT_TYPE(element));

    GType stock = G_OBJECT_TYPE(element);
    while (is_ours(stock))
        stock = g_type_parent(stock);
    if (stock != GST_TYPE_ELEMENT)
        g_string_append_printf(tables, "\nIt also has all that a `%s` has.\n", g_type_name(stock));
    return tables;
}

static int by_feature_name(const void *a, const void *b)
{
    return strcmp(GST_OBJECT_NAME(a), GST_OBJECT_NAME(b));
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    g_autolist(GstObject) factories =
        gst_registry_get_feature_list_by_plugin(gst_registry_get(), "cudamotion");
    if (!factories) {
        g_printerr("The plugin cudamotion is not on GST_PLUGIN_PATH.\n");
        return 1;
    }

    GList *av1 = gst_registry_get_feature_list_by_plugin(gst_registry_get(), "cudamotionav1");
    factories = g_list_sort(g_list_concat(factories, av1), by_feature_name);

    g_print("%s", introduction);
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const GList *item = factories; item; item = item->next) {
        char *name = GST_OBJECT_NAME(item->data);
        g_print("\n## %s\n\n%s.\n", name,
                gst_element_factory_get_metadata(item->data, GST_ELEMENT_METADATA_DESCRIPTION));
        char *tables = g_string_free(describe(item->data), FALSE);
        const char *twin = g_hash_table_lookup(owners, tables);
        if (twin)
            g_print("\nIt has the properties of [`%s`](#%s).\n", twin, twin);
        else
            g_print("%s", tables);
        g_hash_table_replace(owners, tables, twin ? (char *)twin : name);
    }
    return 0;
}
