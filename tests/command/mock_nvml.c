/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A mock of libnvidia-ml.so.1, with a busy GPU and a quiet one. */
#include "command/mock.h"

typedef struct {
    const char *uuid, *bus_id;
    unsigned decoder, sm;
} Gpu;

#define N_GPUS 2

static const Gpu gpus[N_GPUS] = {
    {"GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff", "0000:17:00.0", 98, 90},
    {"GPU-00010203-0405-0607-0809-0a0b0c0d0e0f", "0000:CA:00.0", 14, 20},
};

#define STATUS (is_failing(__func__) ? MOCK_ERROR : 0)

int nvmlInit_v2(void)
{
    return STATUS;
}

int nvmlShutdown(void)
{
    return STATUS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = N_GPUS;
    return STATUS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu **gpu)
{
    if (index >= N_GPUS)
        return MOCK_ERROR;
    *gpu = &gpus[index];
    return STATUS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const Gpu **gpu)
{
    for (*gpu = gpus; *gpu < gpus + N_GPUS; ++*gpu)
        if (strcmp((*gpu)->uuid, uuid) == 0)
            return STATUS;
    return MOCK_ERROR;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, const Gpu **gpu)
{
    for (*gpu = gpus; *gpu < gpus + N_GPUS; ++*gpu)
        if (strcmp((*gpu)->bus_id, bus_id) == 0)
            return STATUS;
    return MOCK_ERROR;
}

int nvmlDeviceGetIndex(const Gpu *gpu, unsigned *index)
{
    *index = gpu - gpus;
    return STATUS;
}

/* The first figure is from before the pipeline started, as the real ones lag. */
int nvmlDeviceGetUtilizationRates(const Gpu *gpu, unsigned sm_and_memory[2])
{
    static unsigned calls[N_GPUS];
    sm_and_memory[0] = calls[gpu - gpus]++ == 0 ? 0 : gpu->sm;
    sm_and_memory[1] = 1;
    return STATUS;
}

int nvmlDeviceGetDecoderUtilization(const Gpu *gpu, unsigned *percent, unsigned *period)
{
    *percent = gpu->decoder;
    *period = 100000;
    return STATUS;
}
