#include "runtime/loader.h"

#include <stdlib.h>

#include "runtime/initial_values.h"
#include "runtime/precompile.h"
#include "runtime/stream.h"

enum { BATCH_WEIGHTS = 1024 };

/* Staging memory is slow to pin, but each batch repeats the work that it shares with another. */
static uint64_t batch_bytes(const pteron_model *model) {
    return MIN(MAX(model->weight_bytes / 16, 7 << 20), 48 << 20);
}

static bool add_initial_values(Loader *loader, Method *method) {
    const Graph *g = &method->graph;
    TRY(method->initial_values = ARENA_NEW(&loader->model->arena, InitialValue, g->states.count));
    for (size_t i = 0; i < g->states.count; i++) {
        const State *state = &g->states.items[i];
        Upload upload = {{state->initial, state->initial_dtype, weight_dtype(state->before)},
                         .initial = &method->initial_values[i]};
        TRY(LIST_PUSH(&loader->arena, &loader->uploads, upload));
    }
    return true;
}

bool loader_begin(Loader *loader, pteron_device *device, pteron_program *program,
                  const pteron_model_options *options, const GraphEditor *editor, Error *error) {
    *loader = (Loader){calloc(1, sizeof(pteron_model)), *options};
    pteron_model *model = loader->model;
    TRY(model);
    model->references = 1;
    model->device = device;
    model->program = program;
    device->references++;
    program->references++;
    TRY(workspace_init(&loader->workspace, device->gpu) &&
        build_methods(model, options, editor, &loader->arena, &loader->weights, error));
    for (uint32_t i = 0; i < program->pte.method_count; i++)
        TRY(add_initial_values(loader, &model->methods[i]));
    precompile_first_run(model, &loader->precompiled);
    return true;
}

static bool add_constant(Loader *loader, const Node *node, Place place) {
    Upload upload = {{node->constant.range, node->constant.dtype, weight_dtype(node)}, place};
    return LIST_PUSH(&loader->arena, &loader->uploads, upload);
}

static bool confirm(const Loader *loader, Error *error) {
    return gpu_confirm(loader->workspace.gpu, error) ||
           error_add_need(error, "the weights", loader->model->weight_bytes);
}

static bool upload_piece(Loader *loader, Upload *upload, Error *error) {
    pteron_model *model = loader->model;
    Piece piece;
    TRY(confirm(loader, error) && convert_next_piece(&model->program->pte, &upload->conversion,
                                                     &loader->scratch, &piece, error));
    if (upload->initial) return keep_initial_piece(upload->initial, piece, &model->arena);
    gpu_buffer_write(loader->workspace.gpu, upload->place.buffer->handle,
                     upload->place.offset + piece.offset, piece.bytes, piece.size);
    return true;
}

static bool upload_all(Loader *loader, Error *error) {
    for (; loader->uploaded < loader->uploads.count; loader->uploaded++) {
        Upload *upload = &loader->uploads.items[loader->uploaded];
        while (!conversion_is_done(&upload->conversion))
            TRY(upload_piece(loader, upload, error));
    }
    loader->uploaded = loader->uploads.count = 0;
    return true;
}

/* Computes weights with the kernels that runs use, which is all the repacking that there is. */
static bool plan_weights(Loader *loader, const Method *method, const Node **nodes, size_t count,
                         Error *error) {
    Workspace *workspace = &loader->workspace;
    Plan *plan = &loader->plan;
    Number *values = ARENA_NEW(&loader->arena, Number, method->graph.symbols.entries.count);
    TRY(values);
    symbols_fill_constants(&method->graph.symbols, values);
    PlanRequest request = {&method->graph,
                           values,
                           .weights_to_load = nodes,
                           .weight_count = count,
                           .weights = method->weights,
                           .workspace = workspace,
                           .pipelines = &loader->model->device->pipelines,
                           .profile = &loader->model->device->profile};
    TRY(plan_make(plan, &request, error) && plan_prepare(plan, workspace, values, error));
    for (size_t i = 0; i < plan->uploads.count; i++) {
        Transfer upload = plan->uploads.items[i];
        TRY(add_constant(loader, upload.node, (Place){upload.storage->buffer, 0}));
    }
    loader->graph = &method->graph;
    return true;
}

static bool plan_batch(Loader *loader, Error *error) {
    uint32_t index = loader->weights.items[loader->next].method;
    const Method *method = &loader->model->methods[index];
    const Node *computed[BATCH_WEIGHTS];
    size_t count = 0;
    uint64_t room = batch_bytes(loader->model);
    for (uint64_t bytes = 0; loader->next < loader->weights.count && count < BATCH_WEIGHTS;
         loader->next++) {
        Weight weight = loader->weights.items[loader->next];
        if (weight.method != index || (bytes && bytes + weight.bytes > room)) break;
        bytes += weight.bytes;
        loader->bytes_done += weight.bytes;
        if (weight.node->primitive == PRIM_CONSTANT)
            TRY(add_constant(loader, weight.node, method->weights[weight.node->id]));
        else
            computed[count++] = weight.node;
    }
    return plan_weights(loader, method, computed, count, error);
}

static bool submit_batch(Loader *loader, Error *error) {
    TRY(confirm(loader, error));
    Workspace *workspace = &loader->workspace;
    const Selection *all = plan_select(&loader->plan, loader->graph, workspace->gpu, (Discard){0});
    Stream stream = {loader->model->device, workspace, loader->graph, &(pteron_run_report){0},
                     .follows_other_work = true};
    GpuCopy receipt = copy_to_readback(workspace, 0, sizeof(Receipt));
    TRY(all && stream_dispatch(&stream, &loader->plan, all, error) &&
        stream_finish(&stream, (GpuCopies){&receipt, 1}, error));
    loader->graph = NULL;
    loader->tally = receipt_close(workspace);
    gpu_read_start(workspace->gpu, receipt.to, sizeof(Receipt), &loader->read);
    return true;
}

static bool finish_batch(Loader *loader, Error *error) {
    Gpu *gpu = loader->workspace.gpu;
    TRY(gpu_await(gpu, &loader->read, error) && receipts_collect(&loader->workspace, error));
    bool ok = receipt_check_read(&loader->tally, gpu, &loader->read, error);
    plan_free(&loader->plan, gpu);
    return ok;
}

bool loader_run(Loader *loader, Error *error) {
    const pteron_model_options *options = &loader->options;
    for (;;) {
        TRY(upload_all(loader, error));
        if (loader->graph) TRY(submit_batch(loader, error));
        if (loader->read.buffer) TRY(finish_batch(loader, error));
        if (options->on_progress)
            options->on_progress(options->context, loader->bytes_done, loader->model->weight_bytes);
        if (loader->next == loader->weights.count) return true;
        TRY(device_goes_on(loader->model->device, error) && plan_batch(loader, error));
    }
}

pteron_model *loader_end(Loader *loader, bool is_loaded, Error *error) {
    pteron_model *model = loader->model;
    if (!model) return NULL;
    gpu_read_end(model->device->gpu, &loader->read);
    plan_free(&loader->plan, model->device->gpu);
    workspace_free(&loader->workspace);
    arena_free(&loader->arena);
    free(loader->scratch.data);
    if (pipelines_finish(&model->device->pipelines, &loader->precompiled, error) && is_loaded)
        return model;
    pteron_model_release(model);
    return NULL;
}
