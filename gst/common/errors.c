/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/errors.h"

void gst_cm_post_error(GstElement *element, const CmError *error)
{
    switch (error->kind) {
    case CM_ERROR_UNAVAILABLE:
        GST_ELEMENT_ERROR(element, RESOURCE, NOT_FOUND, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_MEMORY:
        GST_ELEMENT_ERROR(element, RESOURCE, NO_SPACE_LEFT, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_READ:
        GST_ELEMENT_ERROR(element, RESOURCE, READ, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_WRITE:
        GST_ELEMENT_ERROR(element, RESOURCE, WRITE, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_DRIVER:
        GST_ELEMENT_ERROR(element, LIBRARY, FAILED, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_FORMAT:
        GST_ELEMENT_ERROR(element, CORE, NEGOTIATION, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_SETTING:
        GST_ELEMENT_ERROR(element, LIBRARY, SETTINGS, ("%s", error->text), (NULL));
        break;
    case CM_ERROR_FRAME:
        GST_ELEMENT_ERROR(element, STREAM, FORMAT, ("%s", error->text), (NULL));
        break;
    }
}

gboolean gst_cm_first_to_fall_back(GstElement *element)
{
    GstObject *top = gst_object_ref(element);
    for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
        gst_object_unref(top);
    const gboolean first =
        g_object_replace_data(G_OBJECT(top), "cudamotion-warned", NULL, top, NULL, NULL);
    gst_object_unref(top);
    return first;
}
