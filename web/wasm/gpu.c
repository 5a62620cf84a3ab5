/* gpu.h over the imports of src/gpu.ts. Buffers, pipelines and bind groups are its handles. */
#include "gpu/gpu.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static_assert(sizeof(GpuBinding) == 24 && offsetof(GpuBinding, offset) == 8 &&
                  sizeof(GpuCopy) == 32 && offsetof(GpuCopy, from_offset) == 8 &&
                  sizeof(GpuDispatch) == 16 && sizeof(GpuSpan) == 16,
              "src/gpu.ts reads and writes these structs");

IMPORT(adapterName) void host_adapter_name(char *name, size_t capacity);
IMPORT(isSoftware) bool host_is_software(void);
IMPORT(hasTimestamps) bool host_has_timestamps(void);
IMPORT(subgroupSize) uint32_t host_subgroup_size(void);
IMPORT(matrixSize) uint32_t host_matrix_size(void);
IMPORT(workgroupBytes) uint32_t host_workgroup_bytes(void);
IMPORT(mostThreads) uint32_t host_most_threads(void);
IMPORT(bindingBytes) double host_binding_bytes(void);
IMPORT(bufferBytes) double host_buffer_bytes(void);
IMPORT(takeFailure) pteron_status host_take_failure(char *message, size_t capacity);
IMPORT(isConfirmed) bool host_is_confirmed(void);

IMPORT(createBuffer) GpuBuffer *host_create_buffer(GpuUsage usage, double size);
IMPORT(releaseBuffer) void host_release_buffer(GpuBuffer *buffer);
IMPORT(isValid) bool host_is_valid(GpuBuffer *buffer);
IMPORT(writeBuffer) void host_write(GpuBuffer *to, double offset, const void *bytes, size_t size);
IMPORT(clearBuffer) void host_clear(GpuBuffer *buffer);

IMPORT(startCompiling)
GpuPipeline *host_start_compiling(const char *source, int storage_count, unsigned writable,
                                  bool uses_subgroups);
IMPORT(needPipeline) void host_need_pipeline(const GpuPipeline *pipeline);
IMPORT(bind)
GpuBindGroup *host_bind(const GpuPipeline *pipeline, const GpuBinding *bindings, int count);
IMPORT(unbind) void host_unbind(GpuBindGroup *group);

IMPORT(submit)
void host_submit(const GpuCopy *before, size_t before_count, const GpuDispatch *dispatches,
                 size_t count, const GpuCopy *after, size_t after_count);
IMPORT(time) void host_time(const GpuDispatch *dispatches, size_t count, GpuSpan *spans);

typedef enum ReadState { READ_PENDING, READ_MAPPED, READ_FAILED } ReadState;

IMPORT(startRead) void host_start_read(GpuBuffer *buffer, size_t size);
IMPORT(readState) ReadState host_read_state(GpuBuffer *buffer);
IMPORT(copyRead) void host_copy_read(GpuBuffer *buffer, size_t size, void *into);
IMPORT(endRead) void host_end_read(GpuBuffer *buffer);

struct Gpu {
    GpuInfo info;
    /* A mapped buffer lies outside the module's memory, so a read is copied here. */
    uint8_t *read_bytes;
    size_t read_capacity;
};

/* JavaScript has already opened the device, with the features and limits that it wants. */
bool gpu_open(const char *adapter, GpuLimits limits, Gpu **out_gpu, Error *error) {
    (void)adapter, (void)limits, (void)error;
    Gpu *gpu = *out_gpu = calloc(1, sizeof *gpu);
    TRY(gpu);
    gpu->info = (GpuInfo){
        .adapter = {.backend = "WebGPU",
                    .kind = host_is_software() ? PTERON_ADAPTER_SOFTWARE : PTERON_ADAPTER_OTHER,
                    .subgroups = host_subgroup_size() > 1,
                    .timestamps = host_has_timestamps(),
                    .max_binding_bytes = (uint64_t)host_binding_bytes()},
        .max_buffer_bytes = (uint64_t)host_buffer_bytes(),
        .workgroup_bytes = host_workgroup_bytes(),
        .most_threads = host_most_threads(),
        .least_subgroup_size = host_subgroup_size(),
        /* Matrices are offered only where all subgroups have one size. */
        .most_subgroup_size = host_matrix_size() ? host_subgroup_size() : 0,
        .matrix_size = host_matrix_size(),
        .has_tint = true,
    };
    host_adapter_name(gpu->info.adapter.name, sizeof gpu->info.adapter.name);
    return true;
}

void gpu_close(Gpu *gpu) {
    if (gpu) free(gpu->read_bytes);
    free(gpu);
}

const GpuInfo *gpu_info(const Gpu *gpu) {
    return &gpu->info;
}

void gpu_forgo_subgroups(Gpu *gpu) {
    gpu_info_drop_subgroups(&gpu->info);
}

bool gpu_check(Gpu *gpu, Error *error) {
    (void)gpu;
    char message[sizeof error->message];
    pteron_status status = host_take_failure(message, sizeof message);
    if (status != PTERON_OK) error_set(error, status, "%s", message);
    return status == PTERON_OK;
}

bool gpu_confirm(Gpu *gpu, Error *error) {
    return host_is_confirmed() ? gpu_check(gpu, error) : error_set_not_yet(error);
}

GpuBuffer *gpu_buffer_create(Gpu *gpu, GpuUsage usage, uint64_t size, Error *error) {
    return gpu_check(gpu, error) ? host_create_buffer(usage, (double)size) : NULL;
}

bool gpu_buffer_is_valid(Gpu *gpu, GpuBuffer *buffer) {
    (void)gpu;
    return host_is_valid(buffer);
}

void gpu_buffer_release(Gpu *gpu, GpuBuffer *buffer) {
    (void)gpu;
    if (buffer) host_release_buffer(buffer);
}

void gpu_buffer_write(Gpu *gpu, GpuBuffer *buffer, uint64_t offset, const void *bytes,
                      size_t size) {
    (void)gpu;
    if (size) host_write(buffer, (double)offset, bytes, size);
}

bool gpu_buffer_clear(Gpu *gpu, GpuBuffer *buffer, Error *error) {
    TRY(gpu_check(gpu, error));
    host_clear(buffer);
    return true;
}

struct GpuCompilation {
    const GpuShader *shaders;
    size_t count;
};

GpuCompilation *gpu_compile_start(Gpu *gpu, GpuShader *shaders, size_t count, Error *error) {
    (void)gpu, (void)error;
    GpuCompilation *compilation = malloc(sizeof *compilation);
    if (!compilation) return NULL;
    *compilation = (GpuCompilation){shaders, count};
    for (GpuShader *shader = shaders; shader < shaders + count; shader++)
        shader->pipeline = host_start_compiling(shader->source, shader->storage_count,
                                                shader->writable, shader->uses_subgroups);
    return compilation;
}

/* A pipeline can be bound before it is ready, so the wait is left to gpu_confirm. */
bool gpu_compile_finish(Gpu *gpu, GpuCompilation *compilation, Error *error) {
    for (size_t i = 0; i < compilation->count; i++)
        host_need_pipeline(compilation->shaders[i].pipeline);
    free(compilation);
    return gpu_check(gpu, error);
}

GpuBindGroup *gpu_bind(Gpu *gpu, const GpuPipeline *pipeline, const GpuBinding *bindings,
                       int count) {
    (void)gpu;
    host_need_pipeline(pipeline); /* one that failed must fail each plan that would use it */
    return host_bind(pipeline, bindings, count);
}

void gpu_unbind(Gpu *gpu, GpuBindGroup *group) {
    (void)gpu;
    if (group) host_unbind(group);
}

bool gpu_submit(Gpu *gpu, const GpuCommands *commands, Error *error) {
    TRY(gpu_check(gpu, error));
    host_submit(commands->before.items, commands->before.count, commands->dispatches,
                commands->count, commands->after.items, commands->after.count);
    return true;
}

/* A browser encodes in another process, so there is little to gain. */
GpuRecording *gpu_record(Gpu *gpu, const GpuCommands *commands) {
    (void)gpu, (void)commands;
    return NULL;
}

bool gpu_submit_recording(Gpu *gpu, GpuRecording *recording, Error *error) {
    (void)gpu, (void)recording;
    return FAIL(error, DEVICE, "nothing was recorded; report this as a bug in Pteron");
}

void gpu_recording_release(Gpu *gpu, GpuRecording *recording) {
    (void)gpu, (void)recording;
}

bool gpu_time(Gpu *gpu, const GpuDispatch *dispatches, size_t count, GpuSpan *out_spans,
              Error *error) {
    if (!gpu->info.adapter.timestamps)
        return FAIL(error, DEVICE,
                    "this device has no timestamps; use one with the feature 'timestamp-query'");
    host_time(dispatches, count, out_spans);
    return gpu_check(gpu, error);
}

void gpu_read_start(Gpu *gpu, GpuBuffer *buffer, size_t size, GpuRead *read) {
    (void)gpu;
    *read = (GpuRead){buffer, size, .is_pending = true};
    host_start_read(buffer, size);
}

bool gpu_wait(Gpu *gpu, GpuRead *read) {
    (void)gpu;
    if (!read->is_pending) return true;
    ReadState state = host_read_state(read->buffer);
    read->has_failed = state == READ_FAILED;
    read->is_pending = state == READ_PENDING;
    return !read->is_pending;
}

const uint8_t *gpu_read_bytes(Gpu *gpu, GpuRead *read, Error *error) {
    if (!gpu_check(gpu, error)) return NULL;
    if (read->has_failed) {
        error_set(error, PTERON_ERROR_DEVICE,
                  "the GPU did not return its results, and may be lost; load the model again");
        return NULL;
    }
    if (read->size > gpu->read_capacity) {
        free(gpu->read_bytes);
        gpu->read_bytes = malloc(read->size);
        gpu->read_capacity = gpu->read_bytes ? read->size : 0;
    }
    if (gpu->read_bytes) host_copy_read(read->buffer, read->size, gpu->read_bytes);
    return gpu->read_bytes;
}

void gpu_copy_bytes(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

void gpu_read_end(Gpu *gpu, GpuRead *read) {
    (void)gpu;
    if (read->buffer) host_end_read(read->buffer);
    *read = (GpuRead){0};
}
