#include "runtime/methods.h"

#include <inttypes.h>

#include "graph/identity.h"
#include "import/import.h"
#include "passes/passes.h"

/* Weights share buffers, because every buffer that a submit touches costs the host time. */
enum { SHARED_BUFFER_BYTES = 128 << 20 };

typedef struct Builder {
    pteron_model *model;
    PassOptions passes;
    const GraphEditor *editor;
    Arena *scratch;
    Weights *weights;
    Identities identities;
    Table places; /* by identity */
    Error *error;
    bool narrows_float64;
} Builder;

static uint64_t weight_bytes(const Graph *g, const Node *node) {
    return storage_bytes(
        &(Storage){weight_dtype(node), MIN(constant_count(g, node), MAX_ELEMENTS)});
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

/* Methods and tied layers share equal weights. */
static bool place_weight(Builder *b, Weight weight, uint32_t identity) {
    Place *place = &b->model->methods[weight.method].weights[weight.node->id];
    const Place *same = table_get(&b->places, &identity, sizeof identity);
    if (same) {
        *place = *same;
        return true;
    }
    TRY(make_room(b->model, weight.bytes, place, b->error));
    b->model->weight_bytes += weight.bytes;
    return LIST_PUSH(b->scratch, b->weights, weight) &&
           table_put(b->scratch, &b->places, &identity, sizeof identity, place);
}

static bool is_weight(const Graph *g, const Node *node) {
    return placement_of(g, node)->is_weight;
}

static bool place_weights(Builder *b, uint32_t index) {
    Method *method = &b->model->methods[index];
    const Graph *g = &method->graph;
    const uint32_t *identities = identify_nodes(&b->identities, g, is_weight);
    method->weights = ARENA_NEW(&b->model->arena, Place, g->nodes.count);
    TRY(identities && method->weights);
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (is_weight(g, node))
            TRY(place_weight(b, (Weight){index, node, weight_bytes(g, node)}, identities[i]));
    }
    return true;
}

static bool import_graph(Builder *b, uint32_t index) {
    const Pte *pte = &b->model->program->pte;
    Graph *g = &b->model->methods[index].graph;
    bool is_edited = b->editor && b->editor->method == index;
    TRY(graph_init(g, &b->model->arena, b->error));
    g->narrows_float64 = b->narrows_float64;
    g->lists_results = is_edited;
    TRY(import_method(pte, &pte->methods[index], g));
    return !is_edited || b->editor->edit(b->editor->context, g);
}

static bool build_graphs(Builder *b) {
    uint32_t count = b->model->program->pte.method_count;
    Graph **graphs = ARENA_NEW(b->scratch, Graph *, count);
    TRY(graphs);
    for (uint32_t i = 0; i < count; i++) {
        graphs[i] = &b->model->methods[i].graph;
        TRY(import_graph(b, i));
    }
    TRY(optimize_together(graphs, count, b->passes));
    for (uint32_t i = 0; i < count; i++)
        TRY(graph_seal(graphs[i]) && place_weights(b, i));
    return true;
}

bool build_methods(pteron_model *model, const pteron_model_options *options,
                   const GraphEditor *editor, Arena *scratch, Weights *out_weights, Error *error) {
    Gpu *gpu = model->device->gpu;
    PassOptions passes = {gpu_info(gpu)->adapter.max_binding_bytes,
                          options->half_cache || options->half_precision, options->half_precision};
    Builder b = {model,       passes,    editor,         scratch,
                 out_weights, {scratch}, .error = error, options->float64_as_float32};
    TRY(model->methods = ARENA_NEW(&model->arena, Method, model->program->pte.method_count));
    TRY(build_graphs(&b));
    for (size_t i = 0; i < model->weight_buffers.count; i++) {
        Buffer *buffer = model->weight_buffers.items[i];
        buffer->handle = gpu_buffer_create(gpu, GPU_STORAGE, buffer->size, error);
        if (!buffer->handle) return error_add_need(error, "the weights", model->weight_bytes);
    }
    return true;
}
