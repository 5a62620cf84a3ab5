#include "runtime/loader.h"

#include "runtime/upload.h"

enum { BATCH_BYTES = 48 << 20, BATCH_WEIGHTS = 1024 };

bool loader_begin(Loader *loader, pteron_model *model, const pteron_model_options *options,
                  const GraphEditor *editor, Error *error) {
    *loader = (Loader){.model = model};
    return workspace_init(&loader->workspace, model->device->gpu) &&
           build_methods(model, options, editor, &loader->arena, &loader->weights, error);
}

static bool upload_node(const Loader *loader, const Node *node, Place place, Error *error) {
    Upload upload = {node->constant.range, node->constant.dtype, node->dtype, place.buffer->handle,
                     place.offset};
    return upload_constant(loader->model, &upload, error);
}

/* Computes weights with the kernels that runs use, which is all the repacking that there is. */
static bool compute(Loader *loader, const Method *method, const Node **nodes, size_t count,
                    Error *error) {
    Workspace *workspace = &loader->workspace;
    Plan *plan = &loader->plan;
    loader->graph = &method->graph;
    Number *values = ARENA_NEW(&loader->arena, Number, method->graph.symbols.entries.count);
    TRY(values);
    symbols_fill_constants(&method->graph.symbols, values);
    PlanRequest request = {&method->graph,
                           values,
                           .weights_to_load = nodes,
                           .weight_count = count,
                           .weights = method->weights,
                           .workspace = workspace,
                           .pipelines = &loader->model->device->pipelines};
    TRY(plan_make(plan, &request, error) && plan_prepare(plan, workspace, values, error));
    for (size_t i = 0; i < plan->uploads.count; i++) {
        Transfer upload = plan->uploads.items[i];
        TRY(upload_node(loader, upload.node, (Place){upload.storage->buffer, 0}, error));
    }
    GpuCopy status = {workspace->results->handle, workspace->readback.handle,
                      .size = plan->result_bytes};
    GpuCommands commands = {.dispatches = plan->commands, plan->count, {&status, 1}};
    TRY(gpu_submit(workspace->gpu, &commands, error));
    gpu_read_start(workspace->gpu, status.to, (size_t)status.size, &loader->read);
    return true;
}

static bool start_batch(Loader *loader, Error *error) {
    uint32_t index = loader->weights.items[loader->next].method;
    const Method *method = &loader->model->methods[index];
    const Node *computed[BATCH_WEIGHTS];
    size_t count = 0;
    for (uint64_t bytes = 0; loader->next < loader->weights.count && count < BATCH_WEIGHTS;
         loader->next++) {
        Weight weight = loader->weights.items[loader->next];
        if (weight.method != index || (bytes && bytes + weight.bytes > BATCH_BYTES)) break;
        bytes += weight.bytes;
        loader->bytes_done += weight.bytes;
        if (weight.node->primitive == PRIM_CONSTANT)
            TRY(upload_node(loader, weight.node, method->weights[weight.node->id], error));
        else
            computed[count++] = weight.node;
    }
    return compute(loader, method, computed, count, error);
}

static bool finish_batch(Loader *loader, Error *error) {
    Gpu *gpu = loader->workspace.gpu;
    const uint8_t *results = gpu_read_bytes(gpu, &loader->read, error);
    bool is_sound = results && plan_check_status(&loader->plan, loader->graph, results, error);
    gpu_read_end(gpu, &loader->read);
    plan_free(&loader->plan, gpu);
    return is_sound;
}

bool loader_step(Loader *loader, bool *out_is_done, Error *error) {
    if (loader->read.buffer) TRY(finish_batch(loader, error));
    *out_is_done = loader->next == loader->weights.count;
    return *out_is_done || start_batch(loader, error);
}

void loader_end(Loader *loader) {
    plan_free(&loader->plan, loader->workspace.gpu);
    workspace_free(&loader->workspace);
    arena_free(&loader->arena);
}
