/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* dump-tensors FOLDER PIPELINE: writes each tensor of the element named "sink" to a file in FOLDER,
 * and prints a line for it: the file, NumPy's name for its type, and its shape. */
#include "elements/tensors.h"

#define PATIENCE (60 * GST_SECOND)

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    g_assert_cmpint(argc, ==, 3);
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch(argv[2], &error);
    g_assert_no_error(error);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
    gst_element_set_state(pipeline, GST_STATE_PLAYING);

    CudaMotionPull result = CUDAMOTION_PULL_OK;
    for (int index = 0;; index++) {
        g_autoptr(CudaMotionTensor) tensor = NULL;
        result = tensor_pull(sink, PATIENCE, &tensor);
        if (!tensor)
            break;
        g_autoptr(GBytes) bytes = tensor_bytes(tensor);
        g_autofree char *path = g_strdup_printf("%s/%d", argv[1], index);
        g_assert_true(g_file_set_contents_full(path, g_bytes_get_data(bytes, NULL),
                                               (gssize)g_bytes_get_size(bytes),
                                               G_FILE_SET_CONTENTS_NONE, 0600, NULL));
        const CudaMotionDLTensor *view = &tensor->managed.dl_tensor;
        g_print("%d %s%d", index, view->dtype.code == CUDAMOTION_DTYPE_FLOAT ? "float" : "uint",
                view->dtype.bits);
        for (int i = 0; i < view->ndim; i++)
            g_print(" %" G_GINT64_FORMAT, view->shape[i]);
        g_print("\n");
    }

    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
    if (message) {
        gst_message_parse_error(message, &error, NULL);
        g_printerr("%s\n", error->message);
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return message || result != CUDAMOTION_PULL_EOS;
}
