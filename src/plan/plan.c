#include "plan/plan.h"

#include <inttypes.h>

#include "base/limits.h"
#include "plan/schedule.h"

static bool check_binding_sizes(const Plan *plan, const Graph *graph, const GpuInfo *gpu,
                                Error *error) {
    uint64_t limit = gpu->adapter.max_binding_bytes;
    for (size_t i = 0; i < plan->count; i++) {
        const Dispatch *dispatch = &plan->dispatches[i];
        for (int k = 0; k < dispatch->binding_count; k++) {
            if (storage_bytes(dispatch->bindings[k]) <= limit) continue;
            error_set(error, PTERON_ERROR_UNSUPPORTED,
                      "a tensor takes %" PRIu64 " bytes, and this device binds at most %" PRIu64
                      "; use smaller inputs or another device",
                      storage_bytes(dispatch->bindings[k]), limit);
            graph_blame(graph, dispatch->origins, error);
            return false;
        }
    }
    return true;
}

static bool check_loops(const Plan *plan, const Graph *graph, int64_t most_turns, Error *error) {
    enum { SHORT_LOOPS = 8192 }; /* more than all those take whose length is fixed */
    for (size_t i = 0; most_turns && i < plan->count; i++) {
        if (plan->dispatches[i].turns <= most_turns - SHORT_LOOPS) continue;
        error_set(error, PTERON_ERROR_UNSUPPORTED,
                  "this adapter silently ends loops after %" PRId64
                  " turns, which is too few for these sizes; update its driver (Mesa 26 does not), "
                  "or use another adapter",
                  most_turns);
        graph_blame(graph, plan->dispatches[i].origins, error);
        return false;
    }
    return true;
}

static bool emit_all(Plan *plan, const PlanRequest *request, Emitter *e, Arena *scratch) {
    Workspace *workspace = request->workspace;
    TRY(e->is_assumed = ARENA_NEW(scratch, bool, e->symbols->entries.count));
    TRY(plan->status = e->status = emitter_storage(e, DTYPE_I32, 1));
    plan->status->buffer = workspace->results;
    plan->result_bytes = RECEIPTS_BYTES;

    Tasks tasks = {.e = e, .scratch = scratch};
    TRY(schedule(plan, request, &tasks));
    drop_idle_tasks(&tasks);
    choose_halves(&tasks, request->graph->is_in_half_precision);
    /* Each batch needs a pipeline of its own, which only the many steps of a model with state
     * repay. */
    bool joins_maps = request->graph->states.count > 0 && !request->weights_to_load;
    size_t at = 0;
    for (Batch batch; (batch = next_batch(&tasks, &at, joins_maps)).count;) {
        size_t first = e->dispatches.count;
        if (!(batch.count > 1 ? emit_maps(e, &batch) : emit_task(e, batch.tasks[0]))) {
            if (e->error->status == PTERON_ERROR_UNSUPPORTED)
                graph_blame(request->graph, batch.tasks[0]->origins, e->error);
            return false;
        }
        TRY(note_costs(e, &batch, first));
    }
    TRY(!error_is_set(e->error));
    plan->dispatches = e->dispatches.items;
    plan->count = e->dispatches.count;
    plan->assumptions = e->assumptions.items;
    plan->assumption_count = e->assumptions.count;
    plan->patches = e->patches.items;
    plan->patch_count = e->patches.count;
    plan->words = e->words.items;
    plan->word_count = e->words.count;

    return check_binding_sizes(plan, request->graph, e->gpu, e->error) &&
           check_loops(plan, request->graph, request->pipelines->most_turns, e->error) &&
           place_storages(plan, workspace, scratch);
}

/* All of a plan but its commands. */
static bool draft(Plan *plan, const PlanRequest *request, Error *error) {
    Arena scratch = {.limit = (uint64_t)MAX_PLAN_MEBIBYTES << 20};
    *plan = (Plan){.arena = scratch};
    Emitter e = {&plan->arena,     error,           gpu_info(request->workspace->gpu),
                 request->profile, request->tuning, &request->graph->symbols,
                 request->values};
    bool emitted = emit_all(plan, request, &e, &scratch);
    if (scratch.is_spent || plan->arena.is_spent) {
        error_clear(error);
        emitted = FAIL(error, UNSUPPORTED,
                       "the method needs more than %d MiB to plan; split it, or use smaller inputs",
                       MAX_PLAN_MEBIBYTES);
    }
    plan->arena.limit = 0;
    request->workspace->allocations += plan->arena.block_count + scratch.block_count;
    text_free(&e.fields);
    text_free(&e.body);
    arena_free(&scratch);
    return emitted;
}

bool plan_make(Plan *plan, const PlanRequest *request, Error *error) {
    TRY(draft(plan, request, error));
    TRY(plan->commands = ARENA_NEW(&plan->arena, GpuDispatch, plan->count));
    for (size_t i = 0; i < plan->count; i++)
        grid_fill(plan->dispatches[i].grid, plan->commands[i].grid);
    return pipelines_provide(request->pipelines, plan->dispatches, plan->commands, plan->count,
                             error);
}

bool plan_precompile(const PlanRequest *request, PendingPipelines *pending, Error *error) {
    Plan plan;
    bool started = draft(&plan, request, error) &&
                   pipelines_start(request->pipelines, plan.dispatches, plan.count, pending, error);
    plan_free(&plan, request->workspace->gpu);
    return started;
}

static void unbind(Plan *plan, Gpu *gpu) {
    for (size_t i = 0; plan->commands && i < plan->count; i++) {
        gpu_unbind(gpu, plan->commands[i].bindings);
        plan->commands[i].bindings = NULL;
    }
    for (size_t i = 0; i < COUNT_OF(plan->selections); i++)
        selection_forget(&plan->selections[i], gpu);
    plan->generation = 0;
}

void plan_leave_gpu(Plan *plan, Gpu *gpu) {
    unbind(plan, gpu);
    gpu_buffer_release(gpu, plan->parameters);
    plan->parameters = NULL;
}

void plan_free(Plan *plan, Gpu *gpu) {
    plan_leave_gpu(plan, gpu);
    arena_free(&plan->arena);
    *plan = (Plan){0};
}

bool plan_fits(const Plan *plan, const Number *values) {
    for (size_t i = 0; i < plan->assumption_count; i++)
        if (values[plan->assumptions[i].sym].integer != plan->assumptions[i].value) return false;
    return true;
}

static bool reserve(Plan *plan, Workspace *workspace, Error *error) {
    Gpu *gpu = workspace->gpu;
    if (plan->result_bytes > gpu_info(gpu)->max_buffer_bytes)
        return FAIL(error, UNSUPPORTED,
                    "the outputs take %" PRIu64
                    " bytes together, and this device's buffers hold %" PRIu64
                    "; use smaller inputs or another device",
                    plan->result_bytes, gpu_info(gpu)->max_buffer_bytes);
    TRY(workspace_reserve_results(workspace, plan->result_bytes, error));
    for (size_t i = 0; i < plan->storages.count; i++) {
        const Storage *storage = plan->storages.items[i];
        TRY(workspace_reserve(workspace, storage->buffer, storage->offset + storage_bytes(storage),
                              error));
    }
    if (plan->count && !plan->parameters) {
        TRY(plan->parameters = gpu_buffer_create(gpu, GPU_PARAMETERS, 4 * plan->word_count, error));
        gpu_buffer_write(gpu, plan->parameters, 0, plan->words, 4 * plan->word_count);
    }
    return true;
}

static bool bind(Plan *plan, Workspace *workspace, Error *error) {
    Gpu *gpu = workspace->gpu;
    unbind(plan, gpu);
    if (!reserve(plan, workspace, error))
        return error_add_need(error, "activations, at the least", plan->peak_live_bytes);
    for (size_t i = 0; i < plan->count; i++) {
        const Dispatch *dispatch = &plan->dispatches[i];
        GpuBinding bindings[1 + GPU_MAX_STORAGE_BINDINGS] = {{plan->parameters,
                                                              UINT64_C(4) * dispatch->first_word,
                                                              UINT64_C(4) * dispatch->word_count}};
        for (int k = 0; k < dispatch->binding_count; k++) {
            const Storage *storage = dispatch->bindings[k];
            bindings[1 + k] =
                (GpuBinding){storage->buffer->handle, storage->offset, storage_bytes(storage)};
        }
        plan->commands[i].bindings =
            gpu_bind(gpu, plan->commands[i].pipeline, bindings, 1 + dispatch->binding_count);
    }
    workspace->allocations += plan->count;
    TRY(gpu_check(gpu, error));
    plan->generation = workspace->generation;
    return true;
}

bool plan_prepare(Plan *plan, Workspace *workspace, const Number *values, Error *error) {
    if (plan->generation != workspace->generation) TRY(bind(plan, workspace, error));

    size_t first = SIZE_MAX;
    size_t end = 0;
    for (size_t i = 0; i < plan->patch_count; i++) {
        size_t at = plan->patches[i].word;
        uint32_t before = plan->words[at];
        patch_apply(&plan->patches[i], values, plan->words);
        if (plan->words[at] == before) continue;
        first = MIN(first, at);
        end = MAX(end, at + 1);
    }
    if (end)
        gpu_buffer_write(workspace->gpu, plan->parameters, 4 * first, &plan->words[first],
                         4 * (end - first));
    return true;
}
