#include "runtime/loop_probe.h"

#include <string.h>

enum { TURNS = 1 << 18, BYTES = 16 };
enum { WANTED, COUNTED, READBACK, BUFFER_COUNT };

static bool count_turns(Gpu *gpu, GpuDispatch *command, GpuBuffer *const *buffers,
                        uint32_t *out_turns, Error *error) {
    GpuBinding bindings[] = {{buffers[WANTED], 0, BYTES}, {buffers[COUNTED], 0, BYTES}};
    GpuCopy copy = {buffers[COUNTED], buffers[READBACK], .size = BYTES};
    gpu_buffer_write(gpu, buffers[WANTED], 0, &(uint32_t){TURNS}, sizeof(uint32_t));
    command->bindings = gpu_bind(gpu, command->pipeline, bindings, COUNT_OF(bindings));
    TRY(gpu_submit(gpu, &(GpuCommands){.dispatches = command, 1, {&copy, 1}}, error));

    GpuRead read;
    gpu_read_start(gpu, buffers[READBACK], BYTES, &read);
    gpu_wait(gpu, &read);
    const uint8_t *bytes = gpu_read_bytes(gpu, &read, error);
    if (bytes) memcpy(out_turns, bytes, sizeof *out_turns);
    gpu_read_end(gpu, &read);
    return bytes;
}

bool probe_loops(Pipelines *pipelines, Error *error) {
    static const GpuUsage USAGES[BUFFER_COUNT] = {GPU_PARAMETERS, GPU_STORAGE, GPU_READBACK};
    Gpu *gpu = pipelines->gpu;
    if (gpu_info(gpu)->adapter.kind != PTERON_ADAPTER_SOFTWARE) return true;
    Dispatch dispatch = {.recipe = "#include count_turns\n", .binding_count = 1, .writable = 1};
    GpuDispatch command = {.grid = {1, 1}};
    GpuBuffer *buffers[BUFFER_COUNT] = {0};
    bool is_sound = pipelines_provide(pipelines, &dispatch, &command, 1, error);
    for (int i = 0; is_sound && i < BUFFER_COUNT; i++)
        is_sound = (buffers[i] = gpu_buffer_create(gpu, USAGES[i], BYTES, error));

    uint32_t turns = TURNS;
    is_sound = is_sound && count_turns(gpu, &command, buffers, &turns, error);
    if (turns < TURNS) pipelines->most_turns = MAX(turns, 1U);
    gpu_unbind(gpu, command.bindings);
    for (int i = 0; i < BUFFER_COUNT; i++)
        gpu_buffer_release(gpu, buffers[i]);
    return is_sound;
}
