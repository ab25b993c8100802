/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Properties that are fields of a settings struct, described by a table. */
#pragma once

#include "core/image.h"

#include <gst/gst.h>

typedef enum {
    GST_CM_BOOLEAN, /* these three are ints in the struct */
    GST_CM_INT,
    GST_CM_ENUM,
    GST_CM_DOUBLE,
    GST_CM_COLOR, /* a uint32_t */
    GST_CM_RECT,  /* a CmRect, set from <x,y,width,height>; any other length gives a width of -1 */
    GST_CM_NUMBERS, /* a CmNumbers, set from <a,b,c>, and empty by default */
    /* A const char *, or NULL, which is the default. The object owns the text, and frees it when
     * the property is next set: latch() has to copy or parse it. */
    GST_CM_STRING,
} GstCmSettingType;

typedef struct {
    const char *name, *nick;
    GstCmSettingType type;
    size_t offset;
    double min, max;
    const char *blurb;
    const char *enum_name;
    const GEnumValue *enum_values;
} GstCmSetting;

/* For a property that may change while playing. */
#define GST_CM_PARAM_LIVE (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

/* Registers an enumeration type once. */
GType gst_cm_enum_type(const char *name, const GEnumValue *values);

/* Installs a live property for each row, up to one without a name, and the class's setter and
 * getter. The struct lies `offset` bytes into the instance, and the gboolean that the setter raises
 * lies at `changed`; both are under the object lock. A class may install several tables. */
void gst_cm_settings_install(GObjectClass *klass, const GstCmSetting *table, size_t offset,
                             const void *defaults, size_t changed);

/* The same for one field. It takes `spec`. */
void gst_cm_settings_install_field(GObjectClass *klass, GParamSpec *spec, size_t offset,
                                   size_t changed);

/* Whether any property of the table has been set, even to its default. */
gboolean gst_cm_settings_any_given(gpointer object, const GstCmSetting *table);

/* Fills an empty GstValueArray with x, y, width and height. */
void gst_cm_rect_to_value(const CmRect *rect, GValue *array);
