#include "runtime/loader.h"

#include <inttypes.h>
#include <string.h>

#include "import/import.h"
#include "passes/passes.h"
#include "runtime/upload.h"

/* Weights share buffers, because every buffer that a submit touches costs the host time. */
enum { SHARED_BUFFER_BYTES = 128 << 20, BATCH_BYTES = 48 << 20, BATCH_WEIGHTS = 1024 };

static uint64_t weight_bytes(const Graph *g, const Node *node) {
    return storage_bytes(
        &(Storage){weight_dtype(node), MIN(constant_count(g, node), MAX_ELEMENTS)});
}

/* Names a weight that only rearranges a constant, so that methods and tied layers share it. The
 * name is empty for any other. */
static void name_weight(const Graph *g, const Node *node, Text *name) {
    for (;; node = node->inputs[0]) {
        text_printf(name, ";%d", node->primitive);
        for (int i = 0; i < node->shape.rank; i++)
            text_printf(name, " %" PRId64 ":%d", constant_of(g, node->shape.dims[i]),
                        node->primitive == PRIM_PERMUTE ? node->order[i] : 0);
        if (node->primitive == PRIM_SLICE)
            text_printf(name, " %d %" PRId64 " %" PRId64, node->slice.axis,
                        constant_of(g, node->slice.start), node->slice.step);
        else if (node->primitive != PRIM_PERMUTE && node->primitive != PRIM_RESHAPE &&
                 !(node->only_rounds && node->input_count == 1))
            break;
    }
    if (node->primitive == PRIM_CONSTANT)
        text_printf(name, " %d %" PRIu64 " %" PRIu64, node->constant.dtype,
                    node->constant.range.file, node->constant.range.offset);
    else
        name->length = 0;
}

static bool make_room(pteron_model *model, uint64_t bytes, Place *out_place, Error *error) {
    uint64_t limit = gpu_info(model->device->gpu)->adapter.max_binding_bytes;
    if (bytes > limit)
        return FAIL(error, UNSUPPORTED,
                    "a weight takes %" PRIu64 " bytes, and this device binds at most %" PRIu64
                    "; use another device",
                    bytes, limit);
    size_t count = model->weight_buffers.count;
    Buffer *buffer = count ? model->weight_buffers.items[count - 1] : NULL;
    if (!buffer || buffer->size + GPU_BINDING_ALIGNMENT + bytes > SHARED_BUFFER_BYTES) {
        TRY(buffer = ARENA_NEW(&model->arena, Buffer, 1));
        TRY(LIST_PUSH(&model->arena, &model->weight_buffers, buffer));
    }
    *out_place = (Place){buffer, round_up(buffer->size, GPU_BINDING_ALIGNMENT)};
    buffer->size = out_place->offset + bytes;
    return true;
}

static bool place_weight(Loader *loader, Weight weight, const Text *name, Table *named,
                         Error *error) {
    Place *place = &loader->model->methods[weight.method].weights[weight.node->id];
    const Place *same = name->length ? table_get(named, name->chars, name->length) : NULL;
    if (same) {
        *place = *same;
        return true;
    }
    TRY(make_room(loader->model, weight.bytes, place, error));
    loader->model->weight_bytes += weight.bytes;
    TRY(LIST_PUSH(&loader->arena, &loader->weights, weight));
    return !name->length || table_put(&loader->arena, named, name->chars, name->length, place);
}

static bool build_method(Loader *loader, uint32_t index, Table *named, Error *error) {
    pteron_model *model = loader->model;
    const Pte *pte = &model->program->pte;
    Method *method = &model->methods[index];
    Graph *g = &method->graph;
    TRY(graph_init(g, &model->arena, error));
    const GraphEditor *editor =
        model->editor && model->editor->method == index ? model->editor : NULL;
    g->lists_results = editor;
    TRY(import_method(pte, &pte->methods[index], g));
    if (editor) TRY(editor->edit(editor->context, g));
    TRY(optimize(g, (PassOptions){gpu_info(model->device->gpu)->adapter.max_binding_bytes,
                                  model->has_half_cache, model->has_half_weights}));
    graph_seal(g);
    TRY(method->weights = ARENA_NEW(&model->arena, Place, g->nodes.count));

    Text name = {0};
    bool placed = true;
    for (size_t i = 0; placed && i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (!node->is_weight) continue;
        name.length = 0;
        name_weight(g, node, &name);
        placed = !name.failed && place_weight(loader, (Weight){index, node, weight_bytes(g, node)},
                                              &name, named, error);
    }
    text_free(&name);
    return placed;
}

bool loader_begin(Loader *loader, pteron_model *model, Error *error) {
    *loader = (Loader){.model = model};
    Gpu *gpu = model->device->gpu;
    TRY(workspace_init(&loader->workspace, gpu));
    TRY(model->methods = ARENA_NEW(&model->arena, Method, model->program->pte.method_count));
    Table named = {0};
    for (uint32_t i = 0; i < model->program->pte.method_count; i++)
        TRY(build_method(loader, i, &named, error));
    for (size_t i = 0; i < model->weight_buffers.count; i++) {
        Buffer *buffer = model->weight_buffers.items[i];
        buffer->handle = gpu_buffer_create(gpu, GPU_STORAGE, buffer->size, error);
        if (!buffer->handle) return error_add_need(error, "the weights", model->weight_bytes);
    }
    return true;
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
