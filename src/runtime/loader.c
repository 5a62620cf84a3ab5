#include "runtime/loader.h"

#include "runtime/stream.h"

enum { BATCH_WEIGHTS = 1024 };

/* Staging memory is slow to pin, but each batch repeats the work that it shares with another. */
static uint64_t batch_bytes(const pteron_model *model) {
    return MIN(MAX(model->weight_bytes / 16, 7 << 20), 48 << 20);
}

bool loader_begin(Loader *loader, pteron_model *model, const pteron_model_options *options,
                  const GraphEditor *editor, Error *error) {
    *loader = (Loader){.model = model};
    return workspace_init(&loader->workspace, model->device->gpu) &&
           build_methods(model, options, editor, &loader->arena, &loader->weights, error);
}

typedef struct Destination {
    Gpu *gpu;
    Place place;
} Destination;

static bool upload_piece(void *context, Piece piece) {
    const Destination *to = context;
    gpu_buffer_write(to->gpu, to->place.buffer->handle, to->place.offset + piece.offset,
                     piece.bytes, piece.size);
    return true;
}

static bool upload_node(const Loader *loader, const Node *node, Place place, Error *error) {
    Conversion conversion = {node->constant.range, node->constant.dtype, node->dtype, upload_piece,
                             &(Destination){loader->workspace.gpu, place}};
    return convert_constant(&loader->model->program->pte, &conversion, error);
}

static bool submit_plan(Loader *loader, const Graph *g, Error *error) {
    Workspace *workspace = &loader->workspace;
    const Selection *all = plan_select(&loader->plan, g, workspace->gpu, (Discard){0});
    Stream stream = {loader->model->device, workspace, g, &(pteron_run_report){0},
                     .follows_other_work = true};
    GpuCopy receipt = copy_to_readback(workspace, 0, sizeof(Receipt));
    TRY(all && stream_dispatch(&stream, &loader->plan, all, error) &&
        stream_finish(&stream, (GpuCopies){&receipt, 1}, error));
    loader->tally = receipt_close(workspace);
    gpu_read_start(workspace->gpu, receipt.to, sizeof(Receipt), &loader->read);
    return true;
}

/* Computes weights with the kernels that runs use, which is all the repacking that there is. */
static bool compute(Loader *loader, const Method *method, const Node **nodes, size_t count,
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
        TRY(upload_node(loader, upload.node, (Place){upload.storage->buffer, 0}, error));
    }
    return submit_plan(loader, &method->graph, error);
}

static bool start_batch(Loader *loader, Error *error) {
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
            TRY(upload_node(loader, weight.node, method->weights[weight.node->id], error));
        else
            computed[count++] = weight.node;
    }
    return compute(loader, method, computed, count, error);
}

static bool finish_batch(Loader *loader, Error *error) {
    Gpu *gpu = loader->workspace.gpu;
    const uint8_t *results = gpu_read_bytes(gpu, &loader->read, error);
    bool is_sound = results && receipt_check(&loader->tally, results, error);
    gpu_read_end(gpu, &loader->read);
    plan_free(&loader->plan, gpu);
    return is_sound;
}

bool loader_step(Loader *loader, bool *out_is_done, Error *error) {
    if (loader->read.buffer) TRY(finish_batch(loader, error));
    *out_is_done = loader->next == loader->weights.count;
    return *out_is_done ||
           (device_goes_on(loader->model->device, error) && start_batch(loader, error));
}

void loader_end(Loader *loader) {
    plan_free(&loader->plan, loader->workspace.gpu);
    workspace_free(&loader->workspace);
    arena_free(&loader->arena);
}
