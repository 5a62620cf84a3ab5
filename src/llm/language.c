#include "llm/language.h"

typedef struct Integers {
    LIST(int32_t) list;
} Integers;

static int32_t clamp_to_int32(int64_t value) {
    return (int32_t)MAX(INT32_MIN, MIN(value, INT32_MAX));
}

/* Appends what a metadata method returns, if the file has it. */
static bool read_metadata(const pteron_model *model, const char *name, Arena *arena,
                          Integers *integers) {
    Error absent = {0};
    uint32_t index;
    if (!program_find_method(model->program, name, &index, &absent)) return true;
    const Graph *g = &model->methods[index].graph;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const Port *port = &g->outputs.items[i];
        if (port->info.kind == PTERON_VALUE_NUMBER && sym_is_constant(&g->symbols, port->number))
            TRY(LIST_PUSH(arena, &integers->list, clamp_to_int32(constant_of(g, port->number))));
    }
    return true;
}

static int64_t first_or(const Integers *integers, int64_t fallback) {
    return integers->list.count ? integers->list.items[0] : fallback;
}

/* The shortest cache that attention reads, or INT32_MAX. */
static int64_t cache_length(const Graph *g) {
    int64_t length = INT32_MAX;
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_ATTENTION || !node->attention.is_causal) continue;
        const SymEntry *keys = sym_entry(&g->symbols, node->inputs[1]->shape.dims[1]);
        if (keys->op == SYM_CONSTANT) length = MIN(length, keys->constant.integer);
    }
    return length;
}

static bool is_integer(const pteron_value_info *value) {
    return dtype_kind((DType)value->dtype) == KIND_INTEGER && value->kind <= PTERON_VALUE_NUMBER;
}

static const char *find_mismatch(const pteron_method_info *forward, const Graph *g) {
    if (forward->input_count != LANGUAGE_INPUTS)
        return "it does not take token ids and a start position";
    const pteron_value_info *tokens = &forward->inputs[INPUT_TOKENS];
    const pteron_value_info *position = &forward->inputs[INPUT_POSITION];
    if (!is_integer(tokens) || tokens->rank != 2 || tokens->shape[0] != 1 || tokens->shape[1] < 1)
        return "its first input is not token ids of shape [1, T]";
    if (!tokens->dynamic && tokens->shape[1] > 1)
        return "it takes a fixed number of tokens at a time";
    if (!is_integer(position) || position->rank > 1) return "its second input is not a position";
    if (forward->output_count != 1 || !dtype_is_float((DType)forward->outputs[0].dtype) ||
        forward->outputs[0].rank < 2 || forward->outputs[0].shape[forward->outputs[0].rank - 1] < 1)
        return "its result is not logits";
    return g->states.count ? NULL : "it keeps no KV cache";
}

bool describe_language_model(const pteron_model *model, uint32_t *out_forward,
                             pteron_language_info *out_info, Arena *arena, Error *error) {
    TRY(program_find_method(model->program, NULL, out_forward, error));
    const pteron_method_info *forward = &model->program->methods[*out_forward];
    const Graph *g = &model->methods[*out_forward].graph;
    const char *mismatch = find_mismatch(forward, g);
    if (mismatch)
        return FAIL(error, UNSUPPORTED,
                    "%s is not a language model that Pteron can generate with: %s; export one with "
                    "a KV cache and dynamic shapes",
                    model->program->pte.files[0].name, mismatch);

    Integers context = {0};
    Integers begin = {0};
    Integers stops = {0};
    TRY(read_metadata(model, "get_max_context_len", arena, &context) &&
        read_metadata(model, "get_bos_id", arena, &begin));
    TRY(read_metadata(model, "get_eos_ids", arena, &stops) &&
        read_metadata(model, "get_eos_id", arena, &stops));
    int64_t cached = cache_length(g);
    if (cached == INT32_MAX) TRY(read_metadata(model, "get_max_seq_len", arena, &context));
    *out_info = (pteron_language_info){
        .context_length = MIN(first_or(&context, cached), cached),
        .chunk_length = forward->inputs[INPUT_TOKENS].shape[1],
        .vocabulary_size = forward->outputs[0].shape[forward->outputs[0].rank - 1],
        .begin_token = first_or(&begin, -1),
        .stop_tokens = stops.list.items,
        .stop_token_count = stops.list.count,
    };
    return (out_info->context_length > 0 && out_info->context_length < INT32_MAX) ||
           FAIL(error, UNSUPPORTED,
                "%s does not say how long its context is; export it with get_max_context_len",
                model->program->pte.files[0].name);
}
