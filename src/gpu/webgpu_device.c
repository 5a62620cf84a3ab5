/* Finding adapters, and opening a device on one. */
#include "gpu/webgpu_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "gpu/system.h"

enum { MAX_ADAPTERS = 32, MAX_SUBGROUP_SIZE = 128, VENDOR_APPLE = 0x106b };

/* wgpu offers these as extensions of its own. */
#define FEATURE_SUBGROUPS ((WGPUFeatureName)WGPUNativeFeature_Subgroup)
#define FEATURE_SUBGROUP_BARRIER ((WGPUFeatureName)WGPUNativeFeature_SubgroupBarrier)
#define FEATURE_MATRICES ((WGPUFeatureName)WGPUNativeFeature_CooperativeMatrix)
#define FEATURE_CACHE ((WGPUFeatureName)WGPUNativeFeature_PipelineCache)

typedef struct Adapter {
    WGPUAdapter handle;
    GpuInfo info;
} Adapter;

typedef struct Adapters {
    Adapter items[MAX_ADAPTERS];
    size_t count;
} Adapters;

static const char *backend_name(WGPUBackendType backend) {
    switch (backend) {
    case WGPUBackendType_Vulkan: return "Vulkan";
    case WGPUBackendType_Metal: return "Metal";
    case WGPUBackendType_D3D12: return "D3D12";
    default: return "other";
    }
}

static pteron_adapter_kind adapter_kind(WGPUAdapterType type) {
    switch (type) {
    case WGPUAdapterType_DiscreteGPU: return PTERON_ADAPTER_DISCRETE;
    case WGPUAdapterType_IntegratedGPU: return PTERON_ADAPTER_INTEGRATED;
    case WGPUAdapterType_CPU: return PTERON_ADAPTER_SOFTWARE;
    default: return PTERON_ADAPTER_OTHER;
    }
}

static void take_limits(GpuInfo *info, const WGPULimits *limits) {
    info->adapter.max_binding_bytes =
        MIN(limits->maxStorageBufferBindingSize, limits->maxBufferSize);
    info->max_buffer_bytes = limits->maxBufferSize;
    info->most_threads =
        MIN(limits->maxComputeInvocationsPerWorkgroup, limits->maxComputeWorkgroupSizeX);
    info->workgroup_bytes = limits->maxComputeWorkgroupStorageSize;
}

/* WGSL can spell only square matrices, of 8 or 16. */
static uint32_t find_matrix_size(const WebGpu *api, WGPUAdapter adapter) {
    if (api->is_stock || !api->AdapterHasFeature(adapter, FEATURE_MATRICES) ||
        !api->AdapterHasFeature(adapter, FEATURE_SUBGROUP_BARRIER))
        return 0;
    uint32_t size = 0;
    WGPUPteronMatrixShape shape;
    for (size_t i = 0; api->PteronAdapterGetMatrixShape(adapter, i, &shape); i++)
        if (shape.operandType == WGPUPteronScalarType_F16 &&
            shape.resultType == WGPUPteronScalarType_F32 && shape.n == shape.m &&
            shape.k == shape.m && (shape.m == 8 || shape.m == 16))
            size = MAX(size, shape.m);
    return size;
}

static GpuInfo describe(const WebGpu *api, WGPUAdapter adapter) {
    WGPUAdapterInfo native = {0};
    api->AdapterGetInfo(adapter, &native);
    GpuInfo info = {
        .adapter = {
            .kind = adapter_kind(native.adapterType),
            .subgroups = api->AdapterHasFeature(adapter, FEATURE_SUBGROUPS),
            .float16 = api->AdapterHasFeature(adapter, WGPUFeatureName_ShaderF16),
            .timestamps = api->AdapterHasFeature(adapter, WGPUFeatureName_TimestampQuery),
        }};
    pteron_adapter_info *out = &info.adapter;
    (void)snprintf(out->name, sizeof out->name, "%.*s", length_of(native.device),
                   native.device.data);
    (void)snprintf(out->driver, sizeof out->driver, "%.*s", length_of(native.description),
                   native.description.data);
    (void)snprintf(out->backend, sizeof out->backend, "%s", backend_name(native.backendType));
    info.least_subgroup_size = out->subgroups ? MAX(native.subgroupMinSize, 4U) : 1;
    /* wgpu-native gives 4 for both ends of the range, whatever the adapter. */
    uint32_t most = api->is_stock ? MAX_SUBGROUP_SIZE : MAX(native.subgroupMaxSize, 4U);
    info.most_subgroup_size = out->subgroups ? most : 1;
    info.matrix_size = out->subgroups && out->float16 ? find_matrix_size(api, adapter) : 0;
    /* Metal names no vendor. */
    info.vendor_id =
        !native.vendorID && strstr(out->name, "Apple") ? VENDOR_APPLE : native.vendorID;
    api->AdapterInfoFreeMembers(native);

    WGPULimits limits = {0};
    api->AdapterGetLimits(adapter, &limits);
    take_limits(&info, &limits);
    return info;
}

/* Direct3D's own compiler is old, and has no subgroups. DXC is taken if it lies beside Pteron. */
static bool create_instance(const WebGpu *api, WGPUInstance *out_instance, Error *error) {
    Text dxc = {0};
    system_append_own_folder(&dxc);
    text_printf(&dxc, "dxcompiler.dll");
    if (dxc.failed) {
        text_free(&dxc);
        return false;
    }
    bool has_dxc = system_has_file(dxc.chars);
    WGPUInstanceExtras extras = {
        .chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
        .backends = WGPUInstanceBackend_Primary,
        .flags = WGPUInstanceFlag_DiscardHalLabels,
        .dx12ShaderCompiler = has_dxc ? WGPUDx12Compiler_Dxc : WGPUDx12Compiler_Fxc,
        .dxcPath = {dxc.chars, dxc.length},
    };
    *out_instance = api->CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    text_free(&dxc);
    return *out_instance || FAIL(error, DEVICE, "WebGPU did not start; update %s", SYSTEM_DRIVER);
}

/* The preferred adapter comes first. */
static bool find_adapters(WebGpu *api, WGPUInstance *out_instance, Adapters *adapters,
                          Error *error) {
    adapters->count = 0;
    TRY(webgpu_load(api, error) && create_instance(api, out_instance, error));

    size_t count = api->InstanceEnumerateAdapters(*out_instance, NULL, NULL);
    WGPUAdapter *handles = (WGPUAdapter *)calloc(count + 1, sizeof(WGPUAdapter));
    TRY(handles);
    api->InstanceEnumerateAdapters(*out_instance, NULL, handles);
    for (size_t i = 0; i < count && handles[i]; i++) {
        if (adapters->count == MAX_ADAPTERS) {
            api->AdapterRelease(handles[i]);
            continue;
        }
        Adapter adapter = {handles[i], describe(api, handles[i])};
        size_t at = adapters->count++;
        for (; at > 0 && adapters->items[at - 1].info.adapter.kind > adapter.info.adapter.kind;
             at--)
            adapters->items[at] = adapters->items[at - 1];
        adapters->items[at] = adapter;
    }
    free((void *)handles);
    return true;
}

static void release_adapters(const WebGpu *api, const Adapters *adapters) {
    for (size_t i = 0; i < adapters->count; i++)
        api->AdapterRelease(adapters->items[i].handle);
}

bool gpu_list_adapters(pteron_adapter_info *out_adapters, size_t capacity, size_t *out_count,
                       Error *error) {
    WebGpu api;
    WGPUInstance instance = NULL;
    Adapters adapters;
    bool found = find_adapters(&api, &instance, &adapters, error);
    for (size_t i = 0; i < MIN(capacity, adapters.count); i++)
        out_adapters[i] = adapters.items[i].info.adapter;
    *out_count = adapters.count;
    release_adapters(&api, &adapters);
    if (instance) api.InstanceRelease(instance);
    return found;
}

static bool holds_in_any_case(const char *name, const char *part) {
    for (; *name; name++)
        if (strncasecmp(name, part, strlen(part)) == 0) return true;
    return false;
}

static const Adapter *choose_adapter(const Adapters *adapters, const char *wanted, Error *error) {
    if (adapters->count == 0) {
        error_set(error, PTERON_ERROR_DEVICE, "no GPU adapter was found; ");
        system_advise_on_adapters(error);
        return NULL;
    }
    if (!wanted || !*wanted) return &adapters->items[0];

    char *end;
    unsigned long index = strtoul(wanted, &end, 10);
    if (!*end && index < adapters->count) return &adapters->items[index];
    for (size_t i = 0; (*end || index >= MAX_ADAPTERS) && i < adapters->count; i++)
        if (holds_in_any_case(adapters->items[i].info.adapter.name, wanted))
            return &adapters->items[i];

    error_set(error, PTERON_ERROR_DEVICE, "no adapter matches '%s'; choose one of", wanted);
    for (size_t i = 0; i < adapters->count; i++)
        error_append(error, "%s %zu (%s)", i ? "," : "", i, adapters->items[i].info.adapter.name);
    return NULL;
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *context, void *error) {
    if (status == WGPURequestDeviceStatus_Success)
        ((Gpu *)context)->device = device;
    else
        error_set(error, PTERON_ERROR_DEVICE, "the adapter did not open (%.*s); update %s",
                  length_of(message), message.data, SYSTEM_DRIVER);
}

/* Those that Pteron could reach. */
static void lower_to_compatibility(WGPULimits *limits) {
    limits->maxBufferSize = 256 << 20;
    limits->maxStorageBufferBindingSize = 128 << 20;
    limits->maxUniformBufferBindingSize = limits->maxComputeWorkgroupStorageSize = 16 << 10;
    limits->maxStorageBuffersPerShaderStage = GPU_MAX_STORAGE_BINDINGS;
    limits->maxComputeInvocationsPerWorkgroup = 128;
    limits->maxComputeWorkgroupSizeX = limits->maxComputeWorkgroupSizeY = 128;
}

static bool open_device(Gpu *gpu, const Adapter *adapter, GpuLimits wanted, Error *error) {
    const WebGpu *api = &gpu->api;
    gpu->info = adapter->info;
    pteron_adapter_info *used = &gpu->info.adapter;
    if (wanted != LIMITS_OF_ADAPTER) gpu_forgo_subgroups(gpu);
    /* They choose no kernel, so one can profile what a compatibility-mode adapter would run. */
    used->timestamps &= wanted != LIMITS_DEFAULT;
    used->float16 = gpu->info.matrix_size > 0; /* other kernels pack halves themselves */
    bool has_cache = !api->is_stock && api->AdapterHasFeature(adapter->handle, FEATURE_CACHE);
    WGPUFeatureName features[6];
    size_t feature_count = 0;
    if (used->subgroups) features[feature_count++] = FEATURE_SUBGROUPS;
    if (used->timestamps) features[feature_count++] = WGPUFeatureName_TimestampQuery;
    if (used->float16) features[feature_count++] = WGPUFeatureName_ShaderF16;
    if (gpu->info.matrix_size) features[feature_count++] = FEATURE_MATRICES;
    if (gpu->info.matrix_size) features[feature_count++] = FEATURE_SUBGROUP_BARRIER;
    if (has_cache) features[feature_count++] = FEATURE_CACHE;

    WGPULimits limits = {0};
    api->AdapterGetLimits(adapter->handle, &limits);
    if (wanted == LIMITS_COMPATIBILITY) lower_to_compatibility(&limits);
    WGPUDeviceDescriptor descriptor = {
        .requiredFeatureCount = feature_count,
        .requiredFeatures = features,
        .requiredLimits = wanted == LIMITS_DEFAULT ? NULL : &limits,
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                   .callback = failures_on_loss,
                                   .userdata1 = &gpu->failures},
        .uncapturedErrorCallbackInfo = {.callback = failures_on_error, .userdata1 = &gpu->failures},
    };
    /* wgpu answers before it returns. */
    api->AdapterRequestDevice(adapter->handle, &descriptor,
                              (WGPURequestDeviceCallbackInfo){
                                  NULL, WGPUCallbackMode_AllowSpontaneous, on_device, gpu, error});
    if (!gpu->device)
        return FAIL(error, DEVICE, "the adapter did not open; update %s", SYSTEM_DRIVER);
    gpu->queue = api->DeviceGetQueue(gpu->device);
    api->DeviceGetLimits(gpu->device, &limits);
    take_limits(&gpu->info, &limits);
    if (has_cache) gpu->cache = pipeline_cache_open(api, gpu->device);

    /* A software adapter would turn a stray index into a stray access of this process. */
    gpu->checks_shaders = used->kind == PTERON_ADAPTER_SOFTWARE || getenv("PTERON_CHECK_SHADERS");
    return true;
}

bool gpu_open(const char *adapter, GpuLimits limits, Gpu **out_gpu, Error *error) {
    *out_gpu = NULL;
    Gpu *gpu = calloc(1, sizeof *gpu);
    TRY(gpu);
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_mutex_init(&gpu->failures.lock, NULL);

    Adapters adapters;
    bool found = find_adapters(&gpu->api, &gpu->instance, &adapters, error);
    const Adapter *chosen = found ? choose_adapter(&adapters, adapter, error) : NULL;
    bool opened = chosen && open_device(gpu, chosen, limits, error);
    release_adapters(&gpu->api, &adapters);
    if (opened)
        *out_gpu = gpu;
    else
        gpu_close(gpu);
    return opened;
}

void gpu_close(Gpu *gpu) {
    if (!gpu) return;
    const WebGpu *api = &gpu->api;
    pipeline_cache_close(gpu->cache);
    for (size_t i = 0; i < gpu->pipelines.count; i++)
        if (gpu->pipelines.items[i]->handle)
            api->ComputePipelineRelease(gpu->pipelines.items[i]->handle);
    for (size_t i = 0; i < gpu->layouts.count; i++)
        layout_release(api, gpu->layouts.items[i]);
    for (size_t i = 0; i < gpu->refused_queries.count; i++)
        api->QuerySetRelease(gpu->refused_queries.items[i]);
    if (gpu->queue) api->QueueRelease(gpu->queue);
    if (gpu->device) api->DeviceRelease(gpu->device);
    if (gpu->instance) api->InstanceRelease(gpu->instance);
    failures_free(&gpu->failures);
    pthread_mutex_destroy(&gpu->lock);
    arena_free(&gpu->arena);
    free(gpu);
}

const GpuInfo *gpu_info(const Gpu *gpu) {
    return &gpu->info;
}

void gpu_forgo_subgroups(Gpu *gpu) {
    gpu_info_drop_subgroups(&gpu->info);
}
