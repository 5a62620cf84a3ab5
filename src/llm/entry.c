#include "llm/entry.h"

#include <string.h>

/* Every position's logits have room made for them, on the GPU and on the host, though only the
 * last are wanted. */
enum { MAX_RESULT_BYTES = 256 << 20 };

static bool is_integer(const pteron_value_info *value) {
    return dtype_kind((DType)value->dtype) == KIND_INTEGER && value->kind <= PTERON_VALUE_NUMBER;
}

static bool is_float(const pteron_value_info *value) {
    return dtype_is_float((DType)value->dtype) && value->kind == PTERON_VALUE_TENSOR;
}

static bool is_row(const pteron_value_info *value, uint32_t rank) {
    return value->rank == rank && value->shape[0] == 1 && value->shape[1] > 0;
}

static bool holds_tokens(const pteron_value_info *value, EntryKind kind) {
    return kind == EMBEDDINGS_TO_LOGITS ? is_float(value) && is_row(value, 3)
                                        : is_integer(value) && is_row(value, 2);
}

/* The first position, or each token's. */
static bool holds_position(const pteron_value_info *value) {
    return is_integer(value) && (value->rank < 2 || is_row(value, 2));
}

static bool find_inputs(Entry *entry, EntryKind kind) {
    const Graph *g = entry->graph;
    if (g->inputs.count > MAX_ENTRY_INPUTS) return false;
    for (int i = 0; i < (int)g->inputs.count; i++) {
        const pteron_value_info *input = &g->inputs.items[i].info;
        if (entry->tokens == NO_INPUT && holds_tokens(input, kind))
            entry->tokens = i;
        else if (entry->position == NO_INPUT && holds_position(input))
            entry->position = i;
        else if (entry->encoded == NO_INPUT && kind == IDS_TO_LOGITS_AFTER_ENCODER &&
                 is_float(input))
            entry->encoded = i;
        else if (input->kind != PTERON_VALUE_NONE)
            return false;
    }
    return entry->tokens != NO_INPUT &&
           (entry->position == NO_INPUT) == (kind == IDS_TO_EMBEDDINGS);
}

bool entry_reads_tokens(const Entry *entry) {
    return symbols_have_leaf(&entry->graph->symbols, SYM_INPUT_ITEM, entry->tokens);
}

const char *entry_open(Entry *entry, const pteron_model *model, uint32_t method, EntryKind kind) {
    static const char *const WRONG_INPUTS[] = {
        [IDS_TO_LOGITS] = "does not take token ids [1, T] and a position",
        [IDS_TO_EMBEDDINGS] = "does not take token ids [1, T] alone",
        [EMBEDDINGS_TO_LOGITS] = "does not take embeddings [1, T, width] and a position",
        [IDS_TO_LOGITS_AFTER_ENCODER] = "does not take token ids [1, T] and a position",
    };
    const Graph *g = &model->methods[method].graph;
    *entry = (Entry){method, g, NO_INPUT, NO_INPUT, NO_INPUT};
    if (!find_inputs(entry, kind)) return WRONG_INPUTS[kind];
    bool gives_rows = g->outputs.count == 1 && is_float(entry_result(entry)) &&
                      entry_result(entry)->rank >= 2 && entry_width(entry) > 0;
    if (kind == IDS_TO_EMBEDDINGS) return gives_rows ? NULL : "does not return embeddings";
    if (!gives_rows) return "does not return logits";
    if (kind == EMBEDDINGS_TO_LOGITS && entry_reads_tokens(entry))
        return "reads its embeddings on the host";
    return g->states.count ? NULL : "keeps no KV cache";
}

static pteron_tensor tensor_like(const pteron_value_info *declared) {
    pteron_tensor tensor = {is_float(declared) ? PTERON_FLOAT32 : PTERON_INT32, declared->rank};
    memcpy(tensor.shape, declared->shape, sizeof tensor.shape);
    return tensor;
}

void entry_shape_inputs(const Entry *entry, int64_t count, pteron_tensor *out_inputs) {
    for (int i = 0; i < (int)entry->graph->inputs.count; i++) {
        pteron_tensor *input = &out_inputs[i];
        *input = (pteron_tensor){0};
        if (i != entry->tokens && i != entry->position && i != entry->encoded) continue;
        *input = tensor_like(&entry->graph->inputs.items[i].info);
        if (i == entry->tokens)
            input->shape[1] = count;
        else if (i == entry->position && count_of(input) > 1)
            input->shape[input->rank - 1] = count;
        input->size = (size_t)count_of(input) * sizeof(int32_t);
    }
}

typedef struct Trial {
    const Entry *entry;
    int64_t position;
    pteron_tensor inputs[MAX_ENTRY_INPUTS];
} Trial;

static Number read_trial(void *context, SymOp op, int64_t index, int64_t where) {
    const Trial *trial = context;
    if (op == SYM_INPUT_SIZE) return number_integer(trial->inputs[index].shape[where]);
    if (op > SYM_INPUT_MAX || index != trial->entry->position) return number_integer(0);
    if (op == SYM_INPUT_MAX) where = count_of(&trial->inputs[index]) - 1;
    return number_integer(saturating_add(trial->position, where));
}

static const Number *evaluate(const Entry *entry, pteron_session *session, int64_t position,
                              int64_t count) {
    Trial trial = {entry, position};
    entry_shape_inputs(entry, count, trial.inputs);
    Number *values = session->held[entry->method].values;
    symbols_evaluate(&entry->graph->symbols, 0, read_trial, &trial, values);
    return values;
}

bool entry_accepts(const Entry *entry, pteron_session *session, int64_t position, int64_t count) {
    return (entry_tokens(entry)->dynamic || count == entry_tokens(entry)->shape[1]) &&
           graph_verify(entry->graph, 0, evaluate(entry, session, position, count), &(Error){0});
}

/* 0 for a tensor that is no larger for more tokens. */
static uint64_t varying_bytes(const Graph *g, const Node *node, const Number *values) {
    int64_t bytes = sizeof(float);
    bool varies = false;
    for (int i = 0; i < node->shape.rank; i++) {
        bytes = saturating_mul(bytes, MAX(values[node->shape.dims[i]].integer, 0));
        varies |= !sym_is_constant(&g->symbols, node->shape.dims[i]);
    }
    return varies ? (uint64_t)bytes : 0;
}

static bool fits(const Graph *g, const Number *values, uint64_t limit) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (!primitive_is_view(node->primitive) && varying_bytes(g, node, values) > limit)
            return false;
    }
    return varying_bytes(g, g->outputs.items[0].node, values) <= MIN(limit, MAX_RESULT_BYTES);
}

int64_t entry_longest_chunk(const Entry *entry, pteron_session *session, int64_t context,
                            int64_t most) {
    uint64_t limit = gpu_info(session->workspace.gpu)->adapter.max_binding_bytes;
    int64_t count = MAX(MIN(MIN(most, context), entry_tokens(entry)->shape[1]), 1);
    /* Powers of two fill the tiles of products. */
    while (count > 1 &&
           !fits(entry->graph, evaluate(entry, session, context - count, count), limit))
        count = power_of_two_at_least(count, 1 << 30) / 2;
    return count;
}
