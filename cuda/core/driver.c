/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

CmDriver cm_driver;

static CmError load_error;
static bool loaded;
static void (*cleanup_log)(const char *text);

static bool find_symbol(void *library, const char *name, void *member)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        return cm_fail(&load_error, CM_ERROR_UNAVAILABLE,
                       "The NVIDIA driver is too old: it lacks %s. Update the driver.", name);
    memcpy(member, &symbol, sizeof symbol);
    return true;
}

static void load_once(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        cm_fail(&load_error, CM_ERROR_UNAVAILABLE,
                "No NVIDIA driver was found (libcuda.so.1 did not load). The GPU path needs one.");
        return;
    }
#define FIND(name, suffix, parameters) &&find_symbol(library, "cu" #name suffix, &cm_driver.name)
    loaded = true CM_DRIVER_FUNCTIONS(FIND);
#undef FIND
}

static const char *describe(CUresult (*lookup)(CUresult, const char **), CUresult result)
{
    const char *text = NULL;
    return lookup(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

int cm_driver_load(CmError *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (!loaded) {
        *error = load_error;
        return 0;
    }

    const CUresult result = cm_driver.Init(0);
    int count = 0;
    if (result == CUDA_SUCCESS && !CM_CU(error, DeviceGetCount, &count))
        return 0;
    if (count == 0)
        cm_fail(error, CM_ERROR_UNAVAILABLE,
                "The NVIDIA driver offers no GPU (cuInit: %s). Check nvidia-smi and "
                "CUDA_VISIBLE_DEVICES.",
                describe(cm_driver.GetErrorName, result));
    return count;
}

bool cm_driver_check(CUresult result, const char *call, size_t bytes, CmError *error)
{
    if (result == CUDA_SUCCESS)
        return true;

    const char *name = describe(cm_driver.GetErrorName, result);
    if (bytes > 0) {
        char what[128];
        (void)snprintf(what, sizeof what, "memory (%s: %s)", call, name);
        return cm_fail_memory(error, what, bytes);
    }

    const char *advice = "Restart the pipeline; if that fails too, restart the process and check "
                         "the GPU with nvidia-smi.";
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        advice = "Free some GPU memory, or run fewer streams.";
    else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_IMAGE ||
             result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        advice = "The kernels need a Turing or newer GPU, and a driver at least as new as the "
                 "CUDA toolkit that built them.";
    return cm_fail(error, CM_ERROR_DRIVER, "%s failed with %s (%s). %s", call, name,
                   describe(cm_driver.GetErrorString, result), advice);
}

void cm_driver_check_cleanup(CUresult result, const char *call)
{
    CmError error;
    if (cm_driver_check(result, call, 0, &error))
        return;
    if (cleanup_log)
        cleanup_log(error.text);
    else
        (void)fprintf(stderr, "%s\n", error.text);
}

void cm_driver_set_cleanup_log(void (*log)(const char *text))
{
    cleanup_log = log;
}
