#include <stdlib.h>
#include <string.h>

#include "runtime/objects.h"

pteron_status pteron_list_adapters(pteron_adapter_info *out_adapters, size_t capacity,
                                   size_t *out_count, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(api_require(out_count && (out_adapters || !capacity), "an argument", error) &&
                       gpu_list_adapters(out_adapters, capacity, out_count, error),
                   error);
}

bool device_goes_on(const pteron_device *device, Error *error) {
    return !device->is_interrupted || !device->is_interrupted(device->context) ||
           FAIL(error, INTERRUPTED, "the call was interrupted");
}

static bool choose_limits(const pteron_device_options *options, GpuLimits *out_limits,
                          Probes *probes, Error *error) {
    const char *name = getenv("PTERON_LIMITS");
    *out_limits = options->default_limits ? LIMITS_DEFAULT : LIMITS_OF_ADAPTER;
    if (!name || !*name) return true;
    if (strcmp(name, "default") == 0)
        *out_limits = LIMITS_DEFAULT;
    else if (strcmp(name, "compatibility") == 0)
        *out_limits = LIMITS_COMPATIBILITY;
    else if (strcmp(name, "bad-subgroups") == 0)
        probes->subgroup_skew = 1;
    else
        return FAIL(error, ARGUMENT,
                    "PTERON_LIMITS is '%s'; set it to 'default', 'compatibility' or "
                    "'bad-subgroups', or unset it",
                    name);
    return true;
}

bool device_create(const pteron_device_options *options, Probes *probes, pteron_device **out_device,
                   Error *error) {
    GpuLimits limits;
    Gpu *gpu;
    TRY(choose_limits(options, &limits, probes, error) &&
        gpu_open(options->adapter ? options->adapter : getenv("PTERON_DEVICE"), limits, &gpu,
                 error));
    pteron_device *device = *out_device = calloc(1, sizeof *device);
    if (!device) {
        gpu_close(gpu);
        return false;
    }
    device->references = 1;
    device->gpu = device->pipelines.gpu = gpu;
    device->profile = profile_of(&gpu_info(gpu)->adapter);
    device->is_interrupted = options->is_interrupted;
    device->context = options->context;
    pthread_mutex_init(&device->pipelines.lock, NULL);
    return true;
}

static bool open_device(const pteron_device_options *given, pteron_device **out_device,
                        Error *error) {
    TRY(api_require(out_device, "out_device", error));
    *out_device = NULL;
    pteron_device_options options;
    Probes probes = {0};
    pteron_device *device;
    TRY(api_options(&options, sizeof options, given, error) &&
        device_create(&options, &probes, &device, error));
    if (run_probes(&probes, &device->pipelines, error))
        *out_device = device;
    else
        pteron_device_release(device);
    return *out_device;
}

pteron_status pteron_device_open(const pteron_device_options *options, pteron_device **out_device,
                                 pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(open_device(options, out_device, error), error);
}

void pteron_device_release(pteron_device *device) {
    if (!device || --device->references > 0) return;
    gpu_close(device->gpu);
    pthread_mutex_destroy(&device->pipelines.lock);
    arena_free(&device->pipelines.arena);
    free(device);
}

const pteron_adapter_info *pteron_device_adapter(const pteron_device *device) {
    return device ? &gpu_info(device->gpu)->adapter : NULL;
}
