/* The little of WebGPU that Pteron uses.
 *
 * WebGPU reports errors apart from the calls that cause them, so most of these return nothing.
 * gpu_check collects what went wrong on the calling thread, and gpu_submit never submits after an
 * error. Only gpu_wait, gpu_time and gpu_compile_finish block, and in a browser not even those: see
 * gpu_confirm and gpu_await. Threads can share a Gpu. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef struct Gpu Gpu;
typedef struct GpuBuffer GpuBuffer;
typedef struct GpuPipeline GpuPipeline;
typedef struct GpuBindGroup GpuBindGroup;
typedef struct GpuRecording GpuRecording;

enum { GPU_MAX_STORAGE_BINDINGS = 8, GPU_BINDING_ALIGNMENT = 256, GPU_MAX_GROUPS_PER_AXIS = 65535 };

typedef struct GpuInfo {
    pteron_adapter_info adapter;
    uint64_t max_buffer_bytes;
    uint32_t workgroup_bytes;
    uint32_t most_threads;        /* of a workgroup */
    uint32_t least_subgroup_size; /* 1 if there are none; wgpu-native says 4 on any adapter */
    uint32_t most_subgroup_size;  /* 1 if there are none; 128 with wgpu-native */
    uint32_t matrix_size; /* of cooperative matrices, f16 x f16 -> f32: 16, 8, or 0 for none */
    bool has_tint;        /* whose matrices are spelled another way, and cannot be added together */
    uint32_t vendor_id;   /* PCI's */
} GpuInfo;

static inline void gpu_info_drop_subgroups(GpuInfo *info) {
    info->adapter.subgroups = info->adapter.float16 = false;
    info->least_subgroup_size = info->most_subgroup_size = 1;
    info->matrix_size = 0;
}

bool gpu_list_adapters(pteron_adapter_info *out_adapters, size_t capacity, size_t *out_count,
                       Error *error);

/* The last two have no optional feature. */
typedef enum GpuLimits { LIMITS_OF_ADAPTER, LIMITS_DEFAULT, LIMITS_COMPATIBILITY } GpuLimits;

/* `adapter` is NULL, an index or part of a name. */
bool gpu_open(const char *adapter, GpuLimits limits, Gpu **out_gpu, Error *error);
void gpu_close(Gpu *gpu);
const GpuInfo *gpu_info(const Gpu *gpu);
/* Before any other thread has the Gpu. */
void gpu_forgo_subgroups(Gpu *gpu);
bool gpu_check(Gpu *gpu, Error *error);
/* A browser tells only later whether new buffers and pipelines came about, and what gpu_time found.
 * This must succeed before they are used. It is also where the page gets its turn. Resumable. */
bool gpu_confirm(Gpu *gpu, Error *error);

typedef enum GpuUsage { GPU_STORAGE, GPU_PARAMETERS, GPU_READBACK } GpuUsage;

/* Zeroed; NULL on failure. Sizes and offsets are multiples of 4. */
GpuBuffer *gpu_buffer_create(Gpu *gpu, GpuUsage usage, uint64_t size, Error *error);
void gpu_buffer_release(Gpu *gpu, GpuBuffer *buffer);
/* False if gpu_confirm failed over it. */
bool gpu_buffer_is_valid(Gpu *gpu, GpuBuffer *buffer);
void gpu_buffer_write(Gpu *gpu, GpuBuffer *buffer, uint64_t offset, const void *bytes, size_t size);
bool gpu_buffer_clear(Gpu *gpu, GpuBuffer *buffer, Error *error);

/* Binding 0 holds the parameters, and storage buffers follow. The entry point is `main`. */
typedef struct GpuShader {
    const char *source;
    int storage_count;
    unsigned writable; /* a bit for each storage buffer */
    bool uses_subgroups;
    GpuPipeline *pipeline; /* the result; the Gpu owns it */
} GpuShader;

typedef struct GpuCompilation GpuCompilation;

/* Compiles them all at once, in the background. They must stay until the finish. NULL on failure.
 */
GpuCompilation *gpu_compile_start(Gpu *gpu, GpuShader *shaders, size_t count, Error *error);
bool gpu_compile_finish(Gpu *gpu, GpuCompilation *compilation, Error *error);

typedef struct GpuBinding {
    GpuBuffer *buffer;
    uint64_t offset;
    uint64_t size;
} GpuBinding;

GpuBindGroup *gpu_bind(Gpu *gpu, const GpuPipeline *pipeline, const GpuBinding *bindings,
                       int count);
void gpu_unbind(Gpu *gpu, GpuBindGroup *group);

typedef struct GpuDispatch {
    const GpuPipeline *pipeline;
    GpuBindGroup *bindings;
    uint32_t grid[2];
} GpuDispatch;

typedef struct GpuCopy {
    GpuBuffer *from;
    GpuBuffer *to;
    uint64_t from_offset;
    uint64_t to_offset;
    uint64_t size;
} GpuCopy;

typedef struct GpuCopies {
    const GpuCopy *items;
    size_t count;
} GpuCopies;

/* One command buffer, in the order in which it runs. */
typedef struct GpuCommands {
    GpuCopies before;
    const GpuDispatch *dispatches;
    size_t count;
    GpuCopies after;
} GpuCommands;

bool gpu_submit(Gpu *gpu, const GpuCommands *commands, Error *error);

/* Encodes commands ahead of their submit. NULL if that fails, or if the back end cannot. */
GpuRecording *gpu_record(Gpu *gpu, const GpuCommands *commands);
/* A recording can be submitted once, and is then still to be released. */
bool gpu_submit_recording(Gpu *gpu, GpuRecording *recording, Error *error);
void gpu_recording_release(Gpu *gpu, GpuRecording *recording);

/* Seconds on the GPU's clock. */
typedef struct GpuSpan {
    double start;
    double length;
} GpuSpan;

/* Runs the dispatches, each timed by itself. It needs an adapter with timestamps. */
bool gpu_time(Gpu *gpu, const GpuDispatch *dispatches, size_t count, GpuSpan *out_spans,
              Error *error);

/* A read of a GPU_READBACK buffer. It must not move while it is pending. */
typedef struct GpuRead {
    GpuBuffer *buffer;
    size_t size;
    uint64_t submission;
    atomic_bool is_pending; /* any thread that waits can end it */
    bool has_failed;
} GpuRead;

void gpu_read_start(Gpu *gpu, GpuBuffer *buffer, size_t size, GpuRead *read);
/* False if it would have to block, and cannot. */
bool gpu_wait(Gpu *gpu, GpuRead *read);
/* The bytes of a read that is no longer pending, until gpu_read_end. NULL on failure. */
const uint8_t *gpu_read_bytes(Gpu *gpu, GpuRead *read, Error *error);
/* A memcpy for those bytes, which can be many. */
void gpu_copy_bytes(void *to, const void *from, size_t size);
void gpu_read_end(Gpu *gpu, GpuRead *read);

/* Waits for a read, if one was started. Resumable. */
static inline bool gpu_await(Gpu *gpu, GpuRead *read, Error *error) {
    return gpu_wait(gpu, read) || error_set_not_yet(error);
}
