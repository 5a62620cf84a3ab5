#include "runtime/probes.h"

#include <string.h>

enum { TURNS = 1 << 18, BYTES = 16 };
enum { QUESTION, ANSWER, READBACK };

static bool prepare(Probes *p, Pipelines *pipelines, const Dispatch *dispatch, uint32_t question,
                    Error *error) {
    static const GpuUsage USAGES[PROBE_BUFFERS] = {GPU_PARAMETERS, GPU_STORAGE, GPU_READBACK};
    Gpu *gpu = pipelines->gpu;
    p->command = (GpuDispatch){.grid = {1, 1}};
    TRY(pipelines_provide(pipelines, dispatch, &p->command, 1, error));
    for (int i = 0; i < PROBE_BUFFERS; i++)
        TRY(p->buffers[i] = gpu_buffer_create(gpu, USAGES[i], BYTES, error));
    gpu_buffer_write(gpu, p->buffers[QUESTION], 0, &question, sizeof question);
    GpuBinding bindings[] = {{p->buffers[QUESTION], 0, BYTES}, {p->buffers[ANSWER], 0, BYTES}};
    p->command.bindings = gpu_bind(gpu, p->command.pipeline, bindings, COUNT_OF(bindings));
    return true;
}

static bool await_answer(Probes *p, Gpu *gpu, uint32_t *out_answer, Error *error) {
    if (!p->read.buffer) {
        GpuCopy copy = {p->buffers[ANSWER], p->buffers[READBACK], .size = BYTES};
        TRY(gpu_confirm(gpu, error) &&
            gpu_submit(gpu, &(GpuCommands){.dispatches = &p->command, 1, {&copy, 1}}, error));
        gpu_read_start(gpu, copy.to, BYTES, &p->read);
    }
    TRY(gpu_await(gpu, &p->read, error));
    const uint8_t *bytes = gpu_read_bytes(gpu, &p->read, error);
    if (bytes) memcpy(out_answer, bytes, sizeof *out_answer);
    gpu_read_end(gpu, &p->read);
    return bytes;
}

/* Runs one workgroup of a shader that reads a word and writes one. */
static bool ask(Probes *p, Pipelines *pipelines, Dispatch dispatch, uint32_t question,
                uint32_t *out_answer, Error *error) {
    Gpu *gpu = pipelines->gpu;
    dispatch.binding_count = 1;
    dispatch.writable = 1;
    bool is_answered =
        (p->buffers[QUESTION] || prepare(p, pipelines, &dispatch, question, error)) &&
        await_answer(p, gpu, out_answer, error);
    if (error_is_not_yet(error)) return false;
    gpu_unbind(gpu, p->command.bindings);
    for (int i = 0; i < PROBE_BUFFERS; i++)
        gpu_buffer_release(gpu, p->buffers[i]);
    *p = (Probes){p->subgroup_skew, p->finished};
    return is_answered;
}

static bool probe_loops(Probes *p, Pipelines *pipelines, Error *error) {
    if (gpu_info(pipelines->gpu)->adapter.kind != PTERON_ADAPTER_SOFTWARE) return true;
    uint32_t turns;
    TRY(ask(p, pipelines, (Dispatch){.recipe = "#include count_turns\n"}, TURNS, &turns, error));
    if (turns < TURNS) pipelines->most_turns = MAX(turns, 1U);
    return true;
}

/* A compiler that refuses the shader fails the probe too. Any other failure will come again. */
static bool probe_subgroups(Probes *p, Pipelines *pipelines, Error *error) {
    if (!gpu_info(pipelines->gpu)->adapter.subgroups) return true;
    Dispatch dispatch = {.recipe = "#include check_subgroups\n", .uses_subgroups = true};
    uint32_t faults = 1;
    if (!ask(p, pipelines, dispatch, p->subgroup_skew, &faults, error)) {
        if (error->status != PTERON_ERROR_DEVICE) return false;
        error_clear(error);
    }
    if (faults) gpu_forgo_subgroups(pipelines->gpu);
    return true;
}

bool run_probes(Probes *probes, Pipelines *pipelines, Error *error) {
    static bool (*const PROBES[])(Probes *, Pipelines *, Error *) = {probe_loops, probe_subgroups};
    for (; probes->finished < (int)COUNT_OF(PROBES); probes->finished++)
        TRY(PROBES[probes->finished](probes, pipelines, error));
    return true;
}
