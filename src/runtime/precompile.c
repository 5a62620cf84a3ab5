#include "runtime/precompile.h"

static bool has_static_inputs(const Graph *g) {
    for (size_t i = 0; i < g->inputs.count; i++)
        if (g->inputs.items[i].info.dynamic) return false;
    return true;
}

static Number read_zeros(void *context, SymOp op, int64_t index, int64_t where) {
    const Graph *g = context;
    return number_integer(op == SYM_INPUT_SIZE ? g->inputs.items[index].info.shape[where] : 0);
}

static bool precompile(const pteron_model *model, Method *method, Workspace *workspace,
                       PendingPipelines *pending, Error *error) {
    Graph *g = &method->graph;
    Number *values = ARENA_NEW(&workspace->arena, Number, g->symbols.entries.count);
    Buffer **carried = ARENA_NEW(&workspace->arena, Buffer *, g->nodes.count);
    Buffer **states = ARENA_NEW(&workspace->arena, Buffer *, g->states.count);
    TRY(values && carried && states);
    for (size_t i = 0; i < g->states.count; i++)
        TRY(states[i] = workspace_add_buffer(workspace));
    symbols_fill_constants(&g->symbols, values);
    symbols_evaluate(&g->symbols, 0, read_zeros, g, values);
    PlanRequest request = {g,
                           values,
                           .weights = method->weights,
                           .carried = carried,
                           .states = states,
                           .workspace = workspace,
                           .pipelines = &model->device->pipelines,
                           .profile = &model->device->profile};
    return graph_verify(g, 0, values, error) && plan_precompile(&request, pending, error);
}

void precompile_first_run(const pteron_model *model, PendingPipelines *pending) {
    Error ignored = {0};
    uint32_t index;
    if (!program_find_method(model->program, NULL, &index, &ignored) ||
        !has_static_inputs(&model->methods[index].graph))
        return;
    Workspace workspace;
    if (workspace_init(&workspace, model->device->gpu))
        precompile(model, &model->methods[index], &workspace, pending, &ignored);
    workspace_free(&workspace);
}
