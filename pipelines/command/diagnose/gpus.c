/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* NVML and the CUDA driver are opened at run time, and their functions return 0 for success. */
#include "command/diagnose/gpus.h"

#include <dlfcn.h>
#include <string.h>

/* Whenever a GPU has this many, every other one goes, and they are taken half as often. */
#define MAX_SAMPLES 1024

typedef struct {
    void *handle;                                   /* NULL if NVML refuses this GPU */
    unsigned decoder[MAX_SAMPLES], sm[MAX_SAMPLES]; /* percentages */
    size_t n_samples;
    unsigned halvings;
    GpuLoad load;
} Gpu;

typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*by_index)(unsigned index, void **handle);
    int (*by_uuid)(const char *uuid, void **handle);
    int (*by_bus_id)(const char *bus_id, void **handle);
    int (*index_of)(void *handle, unsigned *index);
    int (*rates)(void *handle, unsigned sm_and_memory[2]);
    int (*decoder_rate)(void *handle, unsigned *percent, unsigned *period);
} Nvml;

struct Gpus {
    Nvml nvml;
    gboolean started;
    Gpu *all; /* in NVML's order */
    unsigned count;
    guint64 ticks;
};

/* `function` is the address of a pointer to a function. */
static gboolean find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, (void *)&symbol, sizeof symbol);
    return symbol != NULL;
}

/* Neither library is closed, as the driver's threads outlive their use. */
static gboolean load_nvml(Nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    return library && find(library, "nvmlInit_v2", &nvml->init) &&
           find(library, "nvmlShutdown", &nvml->shutdown) &&
           find(library, "nvmlDeviceGetCount_v2", &nvml->count) &&
           find(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->by_index) &&
           find(library, "nvmlDeviceGetHandleByUUID", &nvml->by_uuid) &&
           find(library, "nvmlDeviceGetHandleByPciBusId_v2", &nvml->by_bus_id) &&
           find(library, "nvmlDeviceGetIndex", &nvml->index_of) &&
           find(library, "nvmlDeviceGetUtilizationRates", &nvml->rates) &&
           find(library, "nvmlDeviceGetDecoderUtilization", &nvml->decoder_rate);
}

Gpus *gpus_new(void)
{
    Gpus *gpus = g_new0(Gpus, 1);
    gpus->started = load_nvml(&gpus->nvml) && gpus->nvml.init() == 0;
    if (!gpus->started || gpus->nvml.count(&gpus->count) != 0)
        gpus->count = 0;
    gpus->all = g_new0(Gpu, gpus->count);
    for (unsigned i = 0; i < gpus->count; i++)
        if (gpus->nvml.by_index(i, &gpus->all[i].handle) != 0)
            gpus->all[i].handle = NULL;
    return gpus;
}

void gpus_free(Gpus *gpus)
{
    if (gpus->started && gpus->nvml.shutdown() != 0)
        g_debug("NVML did not shut down");
    g_free(gpus->all);
    g_free(gpus);
}

gboolean gpus_have_nvml(const Gpus *gpus)
{
    return gpus->count > 0;
}

static void sample(const Nvml *nvml, Gpu *gpu)
{
    unsigned rates[2] = {0}, decoder = 0, period = 0;
    if (nvml->rates(gpu->handle, rates) != 0 ||
        nvml->decoder_rate(gpu->handle, &decoder, &period) != 0)
        return;
    if (gpu->n_samples == MAX_SAMPLES) {
        gpu->n_samples /= 2;
        gpu->halvings++;
        for (size_t i = 0; i < gpu->n_samples; i++) {
            gpu->decoder[i] = gpu->decoder[2 * i];
            gpu->sm[i] = gpu->sm[2 * i];
        }
    }
    gpu->decoder[gpu->n_samples] = decoder;
    gpu->sm[gpu->n_samples++] = rates[0];
}

void gpus_sample(Gpus *gpus)
{
    for (unsigned i = 0; i < gpus->count; i++)
        if (gpus->all[i].handle && gpus->ticks % ((guint64)1 << gpus->all[i].halvings) == 0)
            sample(&gpus->nvml, &gpus->all[i]);
    gpus->ticks++;
}

static void *find_by_uuid(const Nvml *nvml, void *cuda, int device)
{
    int (*get_uuid)(guint8 uuid[16], int device) = NULL;
    guint8 uuid[16];
    if (!find(cuda, "cuDeviceGetUuid", &get_uuid) || get_uuid(uuid, device) != 0)
        return NULL;
    g_autoptr(GString) text = g_string_new("GPU");
    for (int i = 0; i < 16; i++) {
        const gboolean starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        g_string_append_printf(text, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
    void *handle = NULL;
    return nvml->by_uuid(text->str, &handle) == 0 ? handle : NULL;
}

static void *find_by_bus_id(const Nvml *nvml, void *cuda, int device)
{
    int (*get_bus_id)(char *bus_id, int size, int device) = NULL;
    char bus_id[32];
    void *handle = NULL;
    return find(cuda, "cuDeviceGetPCIBusId", &get_bus_id) &&
                   get_bus_id(bus_id, sizeof bus_id, device) == 0 &&
                   nvml->by_bus_id(bus_id, &handle) == 0
               ? handle
               : NULL;
}

/* CUDA's numbers follow CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, and NVML's do not. A partition
 * of a GPU may have a UUID of its own, but is at its GPU's place on the bus. */
static void *find_handle(const Nvml *nvml, int cuda_device)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    int (*init)(unsigned flags) = NULL;
    int (*get_device)(int *device, int ordinal) = NULL;
    int device = 0;
    if (!cuda || !find(cuda, "cuInit", &init) || !find(cuda, "cuDeviceGet", &get_device) ||
        init(0) != 0 || get_device(&device, cuda_device) != 0)
        return NULL;
    void *handle = find_by_uuid(nvml, cuda, device);
    return handle ? handle : find_by_bus_id(nvml, cuda, device);
}

static int compare(gconstpointer a, gconstpointer b)
{
    return (int)*(const unsigned *)a - (int)*(const unsigned *)b;
}

static double median_share_of_later_half(const unsigned *percentages, size_t count)
{
    g_autoptr(GArray) later = g_array_new(FALSE, FALSE, sizeof *percentages);
    g_array_append_vals(later, percentages + count / 2, count - count / 2);
    g_array_sort(later, compare);
    const unsigned below = g_array_index(later, unsigned, (later->len - 1) / 2);
    const unsigned above = g_array_index(later, unsigned, later->len / 2);
    return (below + above) / 200.0;
}

const GpuLoad *gpus_load_of(Gpus *gpus, int cuda_device)
{
    void *handle = gpus->count > 0 ? find_handle(&gpus->nvml, cuda_device) : NULL;
    unsigned index = 0;
    if (!handle || gpus->nvml.index_of(handle, &index) != 0 || index >= gpus->count ||
        gpus->all[index].n_samples == 0)
        return NULL;
    Gpu *gpu = &gpus->all[index];
    gpu->load = (GpuLoad){.cuda_device = cuda_device,
                          .nvml_index = index,
                          .decoder = median_share_of_later_half(gpu->decoder, gpu->n_samples),
                          .sm = median_share_of_later_half(gpu->sm, gpu->n_samples)};
    return &gpu->load;
}
