/* A stand-in for gpu.h that computes nothing, and reads back zeros but for receipts. It aborts on
 * what WebGPU would refuse, since no file may bring Pteron to ask for that. */
#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"
#include "plan/receipt.h"
#include "require.h"

enum { MEBIBYTE = 1 << 20, MAX_READ_BYTES = 64 * MEBIBYTE };

/* Between them they reach the kernels that need no matrix units, and the cutting of large tables.
 */
static const GpuInfo ADAPTERS[] = {
    {{"plain", .kind = PTERON_ADAPTER_INTEGRATED, .timestamps = true,
      .max_binding_bytes = 128 << 20},
     256 << 20,
     16 << 10,
     128,
     1},
    {{"large", .kind = PTERON_ADAPTER_DISCRETE, .subgroups = true, .float16 = true,
      .timestamps = true, .max_binding_bytes = INT32_MAX},
     UINT32_MAX,
     48 << 10,
     1024,
     4},
    {{"small", .kind = PTERON_ADAPTER_SOFTWARE, .subgroups = true, .timestamps = true,
      .max_binding_bytes = 8 << 10},
     256 << 20,
     32 << 10,
     256,
     4},
};

struct Gpu {
    GpuInfo info;
    Arena pipelines;
};

struct GpuBuffer {
    uint64_t size;
    uint8_t start[RECEIPTS_BYTES];
};

struct GpuPipeline {
    int storage_count;
    unsigned writable;
};

struct GpuBindGroup {
    const GpuPipeline *pipeline;
};

bool gpu_list_adapters(pteron_adapter_info *out_adapters, size_t capacity, size_t *out_count,
                       Error *error) {
    (void)error;
    *out_count = COUNT_OF(ADAPTERS);
    for (size_t i = 0; i < MIN(capacity, *out_count); i++)
        out_adapters[i] = ADAPTERS[i].adapter;
    return true;
}

bool gpu_open(const char *adapter, GpuLimits limits, Gpu **out_gpu, Error *error) {
    (void)limits;
    for (size_t i = 0; adapter && i < COUNT_OF(ADAPTERS); i++) {
        if (strcmp(adapter, ADAPTERS[i].adapter.name) != 0) continue;
        TRY(*out_gpu = calloc(1, sizeof(Gpu)));
        (*out_gpu)->info = ADAPTERS[i];
        return true;
    }
    return FAIL(error, DEVICE, "there is no such adapter");
}

void gpu_close(Gpu *gpu) {
    arena_free(&gpu->pipelines);
    free(gpu);
}

const GpuInfo *gpu_info(const Gpu *gpu) {
    return &gpu->info;
}

void gpu_forgo_subgroups(Gpu *gpu) {
    gpu_info_drop_subgroups(&gpu->info);
}

bool gpu_confirm(Gpu *gpu, Error *error) {
    (void)gpu, (void)error;
    return true;
}

bool gpu_buffer_is_valid(Gpu *gpu, GpuBuffer *buffer) {
    (void)gpu;
    return buffer;
}

bool gpu_check(Gpu *gpu, Error *error) {
    (void)gpu, (void)error;
    return true;
}

GpuBuffer *gpu_buffer_create(Gpu *gpu, GpuUsage usage, uint64_t size, Error *error) {
    REQUIRE(size % 4 == 0);
    if (size > (usage == GPU_READBACK ? MAX_READ_BYTES : gpu->info.max_buffer_bytes)) {
        error_set(error, PTERON_ERROR_MEMORY, "GPU memory ran out");
        return NULL;
    }
    GpuBuffer *buffer = malloc(sizeof *buffer);
    if (buffer) *buffer = (GpuBuffer){size};
    return buffer;
}

void gpu_buffer_release(Gpu *gpu, GpuBuffer *buffer) {
    (void)gpu;
    free(buffer);
}

static void check_range(const GpuBuffer *buffer, uint64_t offset, uint64_t size) {
    REQUIRE(offset % 4 == 0 && size % 4 == 0 && range_fits(offset, size, buffer->size));
}

void gpu_buffer_write(Gpu *gpu, GpuBuffer *buffer, uint64_t offset, const void *bytes,
                      size_t size) {
    (void)gpu;
    check_range(buffer, offset, size);
    if (size) (void)((const volatile uint8_t *)bytes)[size - 1]; /* for the sanitizer */
    if (offset == 0 && size <= sizeof buffer->start) memcpy(buffer->start, bytes, size);
}

bool gpu_buffer_clear(Gpu *gpu, GpuBuffer *buffer, Error *error) {
    REQUIRE(buffer);
    return gpu_check(gpu, error);
}

GpuCompilation *gpu_compile_start(Gpu *gpu, GpuShader *shaders, size_t count, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(shaders[i].storage_count <= GPU_MAX_STORAGE_BINDINGS);
        REQUIRE(!shaders[i].uses_subgroups || gpu->info.adapter.subgroups);
        GpuPipeline pipeline = {shaders[i].storage_count, shaders[i].writable};
        shaders[i].pipeline = arena_copy(&gpu->pipelines, &pipeline, sizeof pipeline);
        if (!shaders[i].pipeline) return NULL;
    }
    return (GpuCompilation *)shaders;
}

bool gpu_compile_finish(Gpu *gpu, GpuCompilation *compilation, Error *error) {
    (void)compilation;
    return gpu_check(gpu, error);
}

static bool writes(const GpuPipeline *pipeline, int binding) {
    return pipeline->writable >> (binding - 1) & 1U;
}

GpuBindGroup *gpu_bind(Gpu *gpu, const GpuPipeline *pipeline, const GpuBinding *bindings,
                       int count) {
    REQUIRE(count == 1 + pipeline->storage_count);
    for (int i = 0; i < count; i++) {
        GpuBinding binding = bindings[i];
        check_range(binding.buffer, binding.offset, binding.size);
        REQUIRE(binding.offset % GPU_BINDING_ALIGNMENT == 0);
        REQUIRE(binding.size && binding.size <= gpu->info.adapter.max_binding_bytes);
        for (int k = 1; k < i; k++) {
            GpuBinding other = bindings[k];
            if (other.buffer != binding.buffer || (!writes(pipeline, i) && !writes(pipeline, k)))
                continue;
            REQUIRE(writes(pipeline, i) && writes(pipeline, k));
            REQUIRE(other.offset + other.size <= binding.offset ||
                    binding.offset + binding.size <= other.offset);
        }
    }
    /* It cannot report a failure, and faults.c leaves this allocator alone. */
    GpuBindGroup *group = aligned_alloc(sizeof *group, sizeof *group);
    REQUIRE(group);
    group->pipeline = pipeline;
    return group;
}

void gpu_unbind(Gpu *gpu, GpuBindGroup *group) {
    (void)gpu;
    free(group);
}

static void check_copies(GpuCopies copies) {
    for (size_t i = 0; i < copies.count; i++) {
        GpuCopy copy = copies.items[i];
        check_range(copy.from, copy.from_offset, copy.size);
        check_range(copy.to, copy.to_offset, copy.size);
        REQUIRE(copy.from != copy.to);
        if (copy.from_offset == 0 && copy.to_offset < RECEIPTS_BYTES)
            memcpy(copy.to->start + copy.to_offset, copy.from->start,
                   MIN(copy.size, RECEIPTS_BYTES - copy.to_offset));
    }
}

bool gpu_submit(Gpu *gpu, const GpuCommands *commands, Error *error) {
    check_copies(commands->before);
    check_copies(commands->after);
    for (size_t i = 0; i < commands->count; i++) {
        const GpuDispatch *dispatch = &commands->dispatches[i];
        REQUIRE(dispatch->bindings->pipeline == dispatch->pipeline);
        REQUIRE(MAX(dispatch->grid[0], dispatch->grid[1]) <= GPU_MAX_GROUPS_PER_AXIS);
    }
    return gpu_check(gpu, error);
}

/* It records nothing, as gpu.h allows, so that every submit is checked. */
GpuRecording *gpu_record(Gpu *gpu, const GpuCommands *commands) {
    (void)gpu, (void)commands;
    return NULL;
}

bool gpu_submit_recording(Gpu *gpu, GpuRecording *recording, Error *error) {
    (void)gpu, (void)recording;
    return FAIL(error, DEVICE, "nothing was recorded");
}

void gpu_recording_release(Gpu *gpu, GpuRecording *recording) {
    (void)gpu;
    REQUIRE(!recording);
}

bool gpu_time(Gpu *gpu, const GpuDispatch *dispatches, size_t count, GpuSpan *out_spans,
              Error *error) {
    for (size_t i = 0; i < count; i++)
        out_spans[i] = (GpuSpan){1e-6 * (double)i, 1e-6};
    return gpu_submit(gpu, &(GpuCommands){.dispatches = dispatches, count}, error);
}

void gpu_read_start(Gpu *gpu, GpuBuffer *buffer, size_t size, GpuRead *read) {
    (void)gpu;
    check_range(buffer, 0, size);
    *read = (GpuRead){buffer, size};
}

bool gpu_wait(Gpu *gpu, GpuRead *read) {
    (void)gpu, (void)read;
    return true;
}

/* They come last, so that the sanitizer sees a read past the end. */
static uint8_t *read_bytes(const GpuRead *read) {
    static uint8_t zeros[MAX_READ_BYTES];
    return zeros + sizeof zeros - read->size;
}

const uint8_t *gpu_read_bytes(Gpu *gpu, GpuRead *read, Error *error) {
    (void)gpu, (void)error;
    uint8_t *bytes = read_bytes(read);
    return memcpy(bytes, read->buffer->start, MIN(read->size, RECEIPTS_BYTES));
}

void gpu_copy_bytes(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

void gpu_read_end(Gpu *gpu, GpuRead *read) {
    (void)gpu;
    memset(read_bytes(read), 0, MIN(read->size, RECEIPTS_BYTES));
    *read = (GpuRead){0};
}
