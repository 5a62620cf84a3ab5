#include "llm/language.h"

typedef struct Integers {
    LIST(int32_t) list;
} Integers;

static int32_t clamp_to_int32(int64_t value) {
    return (int32_t)MAX(INT32_MIN, MIN(value, INT32_MAX));
}

typedef struct Metadata {
    pteron_session *session;
    Arena *arena;
    Error *error;
} Metadata;

/* Appends the numbers, or the elements of the tensors, that a method returns if the file has it. */
static bool read_metadata(const Metadata *m, const char *name, Integers *integers) {
    const pteron_method_info *method;
    if (pteron_program_find_method(m->session->model->program, name, &method, NULL) != PTERON_OK)
        return true;
    pteron_tensor *outputs = ARENA_NEW(m->arena, pteron_tensor, method->output_count);
    pteron_run_options options = {sizeof options, name};
    TRY(outputs && pteron_session_run(m->session, &options, NULL, 0, outputs, method->output_count,
                                      m->error) == PTERON_OK);
    for (size_t i = 0; i < method->output_count; i++) {
        if (method->outputs[i].kind == PTERON_VALUE_STRING)
            return FAIL(m->error, FORMAT, "%s returns text; export it with integers", name);
        for (int64_t k = 0; k < count_of(&outputs[i]); k++) {
            double value = dtype_read_real((DType)outputs[i].dtype, outputs[i].data, (size_t)k);
            TRY(LIST_PUSH(m->arena, &integers->list, clamp_to_int32(number_real(value).integer)));
        }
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

bool host_reads_tokens(const Graph *g) {
    for (size_t i = 0; i < g->symbols.variables.count; i++) {
        const SymEntry *entry = sym_entry(&g->symbols, g->symbols.variables.items[i]);
        if (entry->op == SYM_INPUT_ITEM && constant_of(g, entry->operands[0]) == INPUT_TOKENS)
            return true;
    }
    return false;
}

bool describe_language_model(pteron_session *session, uint32_t *out_forward,
                             pteron_language_info *out_info, Arena *arena, Error *error) {
    const pteron_model *model = session->model;
    TRY(program_find_method(model->program, NULL, out_forward, error));
    const pteron_method_info *forward = &model->program->methods[*out_forward];
    const Graph *g = &model->methods[*out_forward].graph;
    const char *mismatch = find_mismatch(forward, g);
    if (mismatch)
        return FAIL(error, UNSUPPORTED,
                    "%s is not a language model that Pteron can generate with: %s; export one with "
                    "a KV cache and dynamic shapes",
                    model->program->pte.files[0].name, mismatch);

    Metadata metadata = {session, arena, error};
    Integers context = {0};
    Integers begin = {0};
    Integers stops = {0};
    TRY(read_metadata(&metadata, "get_max_context_len", &context) &&
        read_metadata(&metadata, "get_bos_id", &begin));
    TRY(read_metadata(&metadata, "get_eos_ids", &stops) &&
        read_metadata(&metadata, "get_eos_id", &stops));
    int64_t cached = cache_length(g);
    if (cached == INT32_MAX) TRY(read_metadata(&metadata, "get_max_seq_len", &context));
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
