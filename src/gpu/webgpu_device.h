/* The state that the files of the native back end share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/arena.h"
#include "gpu/gpu.h"
#include "gpu/webgpu_cache.h"
#include "gpu/webgpu_library.h"

typedef struct Layout {
    int storage_count;
    unsigned writable;
    WGPUBindGroupLayout bindings;
    WGPUPipelineLayout pipeline;
} Layout;

void layout_release(const WebGpu *api, Layout layout);

struct GpuPipeline {
    WGPUComputePipeline handle;
    Layout layout;
};

typedef struct Failure Failure;

typedef struct Failures {
    pthread_mutex_t lock;
    Failure *first; /* one for each thread that has an error to collect */
    Error anyones;  /* the loss of the device, or an error that found no memory */
    atomic_bool is_lost;
} Failures;

struct Gpu {
    WebGpu api;
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    GpuInfo info;
    bool checks_shaders;
    _Atomic uint64_t last_submission;
    Failures failures;
    PipelineCache *cache; /* or NULL */

    pthread_mutex_t lock; /* of what follows */
    Arena arena;
    LIST(Layout) layouts;
    LIST(GpuPipeline *) pipelines;
    LIST(WGPUQuerySet) refused_queries;
};

/* WebGPU's callbacks. Their context is the Failures. */
void failures_on_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                       void *context, void *unused);
void failures_on_loss(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                      void *context, void *unused);
void failures_free(Failures *failures);

static inline int length_of(WGPUStringView view) {
    if (!view.data) return 0;
    return (int)(view.length == WGPU_STRLEN ? strlen(view.data) : view.length);
}
