/* The state that the files of the native back end share. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "gpu/gpu.h"
#include "gpu/webgpu_library.h"

typedef struct Layout {
    int storage_count;
    unsigned writable;
    WGPUBindGroupLayout bindings;
    WGPUPipelineLayout pipeline;
} Layout;

struct GpuPipeline {
    WGPUComputePipeline handle;
    Layout layout;
};

struct Gpu {
    WebGpu api;
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    GpuInfo info;
    bool checks_shaders;
    uint64_t last_submission;

    Arena arena;
    LIST(Layout) layouts;
    LIST(GpuPipeline *) pipelines;

    pthread_mutex_t failure_lock; /* shaders compile on several threads */
    Error failure;
    bool is_lost;
};
