/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/settings.h"

/* Where a property's field and its flag lie in the instance. Its GParamSpec carries this. */
typedef struct {
    size_t field, changed;
} Place;

static GQuark place_quark(void)
{
    return g_quark_from_static_string("cudamotion-setting-place");
}

static const Place *place_of(GParamSpec *spec)
{
    return g_param_spec_get_qdata(spec, place_quark());
}

GType gst_cm_enum_type(const char *name, const GEnumValue *values)
{
    /* Only class initialisers call this, and GLib runs those one at a time. */
    GType type = g_type_from_name(name);
    if (!type) {
        type = g_enum_register_static(name, values);
        gst_type_mark_as_plugin_api(type, 0);
    }
    return type;
}

static CmRect rect_from(const GValue *array)
{
    int number[4] = {0};
    const guint count = gst_value_array_get_size(array);
    for (guint i = 0; i < MIN(count, 4); i++)
        number[i] = g_value_get_int(gst_value_array_get_value(array, i));
    return (CmRect){number[0], number[1], count == 0 || count == 4 ? number[2] : -1, number[3]};
}

void gst_cm_rect_to_value(const CmRect *rect, GValue *array)
{
    const int number[] = {rect->x, rect->y, MAX(rect->width, 0), rect->height};
    for (int i = 0; i < 4; i++) {
        GValue item = G_VALUE_INIT;
        g_value_set_int(g_value_init(&item, G_TYPE_INT), number[i]);
        gst_value_array_append_and_take_value(array, &item);
    }
}

static gboolean holds_numbers(GParamSpec *spec)
{
    return GST_IS_PARAM_SPEC_ARRAY_LIST(spec) &&
           G_IS_PARAM_SPEC_DOUBLE(GST_PARAM_SPEC_ARRAY_LIST(spec)->element_spec);
}

static CmNumbers numbers_from(const GValue *array)
{
    CmNumbers numbers = {.count = (int)gst_value_array_get_size(array)};
    for (int i = 0; i < MIN(numbers.count, CM_COUNT(numbers.at)); i++)
        numbers.at[i] = g_value_get_double(gst_value_array_get_value(array, i));
    return numbers;
}

static void numbers_to_value(const CmNumbers *numbers, GValue *array)
{
    for (int i = 0; i < MIN(numbers->count, CM_COUNT(numbers->at)); i++) {
        GValue item = G_VALUE_INIT;
        g_value_set_double(g_value_init(&item, G_TYPE_DOUBLE), numbers->at[i]);
        gst_value_array_append_and_take_value(array, &item);
    }
}

static const char *keep_text(GObject *object, GParamSpec *spec, const GValue *value)
{
    char *text = g_value_dup_string(value);
    g_object_set_qdata_full(object, g_param_spec_get_name_quark(spec), text, g_free);
    return text;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    void *field = G_STRUCT_MEMBER_P(object, place_of(spec)->field);
    GST_OBJECT_LOCK(object);
    if (G_VALUE_HOLDS_DOUBLE(value))
        *(double *)field = g_value_get_double(value);
    else if (G_VALUE_HOLDS_BOOLEAN(value))
        *(int *)field = g_value_get_boolean(value);
    else if (G_VALUE_HOLDS_ENUM(value))
        *(int *)field = g_value_get_enum(value);
    else if (G_VALUE_HOLDS_UINT(value))
        *(guint32 *)field = g_value_get_uint(value);
    else if (holds_numbers(spec))
        *(CmNumbers *)field = numbers_from(value);
    else if (GST_VALUE_HOLDS_ARRAY(value))
        *(CmRect *)field = rect_from(value);
    else if (G_VALUE_HOLDS_STRING(value))
        *(const char **)field = keep_text(object, spec, value);
    else
        *(int *)field = g_value_get_int(value);
    G_STRUCT_MEMBER(gboolean, object, place_of(spec)->changed) = TRUE;
    if (!G_VALUE_HOLDS_STRING(value))
        g_object_set_qdata(object, g_param_spec_get_name_quark(spec), spec);
    GST_OBJECT_UNLOCK(object);
}

gboolean gst_cm_settings_any_given(gpointer object, const GstCmSetting *table)
{
    while (table->name && !g_object_get_data(object, table->name))
        table++;
    return table->name != NULL;
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    void *field = G_STRUCT_MEMBER_P(object, place_of(spec)->field);
    GST_OBJECT_LOCK(object);
    if (G_VALUE_HOLDS_DOUBLE(value))
        g_value_set_double(value, *(double *)field);
    else if (G_VALUE_HOLDS_BOOLEAN(value))
        g_value_set_boolean(value, *(int *)field);
    else if (G_VALUE_HOLDS_ENUM(value))
        g_value_set_enum(value, *(int *)field);
    else if (G_VALUE_HOLDS_UINT(value))
        g_value_set_uint(value, *(guint32 *)field);
    else if (holds_numbers(spec))
        numbers_to_value(field, value);
    else if (GST_VALUE_HOLDS_ARRAY(value))
        gst_cm_rect_to_value(field, value);
    else if (G_VALUE_HOLDS_STRING(value))
        g_value_set_string(value, *(const char **)field);
    else
        g_value_set_int(value, *(int *)field);
    GST_OBJECT_UNLOCK(object);
}

static GParamSpec *new_spec(const GstCmSetting *row, const void *defaults)
{
    const void *field = (const char *)defaults + row->offset;
    switch (row->type) {
    case GST_CM_BOOLEAN:
        return g_param_spec_boolean(row->name, row->nick, row->blurb, *(const int *)field,
                                    GST_CM_PARAM_LIVE);
    case GST_CM_INT:
        return g_param_spec_int(row->name, row->nick, row->blurb, (int)row->min, (int)row->max,
                                *(const int *)field, GST_CM_PARAM_LIVE);
    case GST_CM_ENUM:
        return g_param_spec_enum(row->name, row->nick, row->blurb,
                                 gst_cm_enum_type(row->enum_name, row->enum_values),
                                 *(const int *)field, GST_CM_PARAM_LIVE);
    case GST_CM_COLOR:
        return g_param_spec_uint(row->name, row->nick, row->blurb, 0, G_MAXUINT32,
                                 *(const guint32 *)field, GST_CM_PARAM_LIVE);
    case GST_CM_RECT:
        return gst_param_spec_array(row->name, row->nick, row->blurb,
                                    g_param_spec_int("pixels", "Pixels", "A position or a length",
                                                     0, G_MAXINT, 0, GST_CM_PARAM_LIVE),
                                    GST_CM_PARAM_LIVE);
    case GST_CM_NUMBERS:
        return gst_param_spec_array(row->name, row->nick, row->blurb,
                                    g_param_spec_double("number", "Number", "For one channel",
                                                        -G_MAXFLOAT, G_MAXFLOAT, 0,
                                                        GST_CM_PARAM_LIVE),
                                    GST_CM_PARAM_LIVE);
    case GST_CM_STRING:
        return g_param_spec_string(row->name, row->nick, row->blurb, NULL, GST_CM_PARAM_LIVE);
    default:
        return g_param_spec_double(row->name, row->nick, row->blurb, row->min, row->max,
                                   *(const double *)field, GST_CM_PARAM_LIVE);
    }
}

void gst_cm_settings_install_field(GObjectClass *klass, GParamSpec *spec, size_t offset,
                                   size_t changed)
{
    const Place place = {offset, changed};
    g_param_spec_set_qdata_full(spec, place_quark(), g_memdup2(&place, sizeof place), g_free);
    klass->set_property = set_property;
    klass->get_property = get_property;
    guint installed = 0;
    g_free(g_object_class_list_properties(klass, &installed));
    g_object_class_install_property(klass, installed + 1, spec);
}

void gst_cm_settings_install(GObjectClass *klass, const GstCmSetting *table, size_t offset,
                             const void *defaults, size_t changed)
{
    for (const GstCmSetting *row = table; row->name; row++)
        gst_cm_settings_install_field(klass, new_spec(row, defaults), offset + row->offset,
                                      changed);
}
