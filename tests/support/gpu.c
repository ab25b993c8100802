/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "elements/rig.h"

GstObject *gpu_context;

#if HAVE_CUDA
#include <dlfcn.h>
#include <gst/cuda/gstcuda.h>

static CUresult (*get_memory_info)(size_t *free_bytes, size_t *total);

void gpu_open(void *driver)
{
    g_assert_true(gst_cuda_load_library());
    gpu_context = GST_OBJECT(gst_cuda_context_new(0));
    get_memory_info = dlsym(driver, "cuMemGetInfo_v2");
    g_assert_true(gpu_context && get_memory_info);
}

static GstBusSyncReply answer(GstBus *bus, GstMessage *message, gpointer unused)
{
    const char *type = NULL;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_NEED_CONTEXT &&
        gst_message_parse_context_type(message, &type) &&
        g_str_equal(type, GST_CUDA_CONTEXT_TYPE)) {
        g_autoptr(GstContext) context = gst_context_new_cuda_context(GST_CUDA_CONTEXT(gpu_context));
        gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(message)), context);
    }
    return GST_BUS_PASS;
}

void gpu_offer_context(GstBus *bus)
{
    if (gpu_context)
        gst_bus_set_sync_handler(bus, answer, NULL, NULL);
}

gint64 gpu_bytes_used(void)
{
    if (!gpu_context)
        return standin_driver ? standin_driver->count(STANDIN_DEVICE_BYTES) : 0;
    size_t free_bytes = 0, total = 0;
    g_assert_true(gst_cuda_context_push(GST_CUDA_CONTEXT(gpu_context)));
    g_assert_cmpint(get_memory_info(&free_bytes, &total), ==, CUDA_SUCCESS);
    g_assert_true(gst_cuda_context_pop(NULL));
    return (gint64)(total - free_bytes);
}
#else
void gpu_open(void *driver)
{
    g_error("this build has no CUDA back end");
}

void gpu_offer_context(GstBus *bus)
{
}

gint64 gpu_bytes_used(void)
{
    return 0;
}
#endif

void gpu_close(void)
{
    gst_clear_object(&gpu_context);
}
