#include "import/operators.h"

#include <string.h>

static const Operator *const TABLES[] = {
    ELEMENTWISE_OPERATORS,     SHAPE_OPERATORS,           CREATION_OPERATORS,
    INDEXING_OPERATORS,        PADDING_OPERATORS,         REDUCTION_OPERATORS,
    NORMALIZATION_OPERATORS,   LAYER_OPERATORS,           POOLING_OPERATORS,
    LANGUAGE_OPERATORS,        SCALAR_OPERATORS,          SCATTER_OPERATORS,
    SORTING_OPERATORS,         SAMPLING_OPERATORS,        DISTANCE_OPERATORS,
    RANDOM_OPERATORS,          TRAINING_OPERATORS,        COUNTING_OPERATORS,
    DETECTION_OPERATORS,       LINEAR_ALGEBRA_OPERATORS,  LOOP_OPERATORS,
    SPECIAL_OPERATORS,         COMPLEX_OPERATORS,         QUANTIZATION_OPERATORS,
    QUANTIZED_LAYER_OPERATORS, XNNPACK_ELEMENT_OPERATORS, XNNPACK_LAYER_OPERATORS,
    EXPERT_OPERATORS,          HADAMARD_OPERATORS,        RESIZING_OPERATORS,
};

enum { MAX_NAME = 128 };

const Operator *find_operator(const char *name) {
    char key[MAX_NAME];
    if (strlen(name) >= sizeof key) return NULL;
    memcpy(key, name, strlen(name) + 1);

    char *overload = strrchr(key, '.');
    if (overload) *overload = '\0';
    char *separator = strstr(key, "::");
    if (separator) {
        *separator = '.';
        memmove(separator + 1, separator + 2, strlen(separator + 2) + 1);
    }
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        for (const Operator *row = TABLES[i]; row->name; row++)
            if (strcmp(row->name, key) == 0) return row;
    return NULL;
}

const char *operator_name(size_t index) {
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        for (const Operator *row = TABLES[i]; row->name; row++)
            if (index-- == 0) return row->name;
    return NULL;
}

static Call make_call(Frame *frame, Indices arguments, bool has_out_arguments) {
    Call call = {.g = frame->g, .frame = frame, .first_node = (uint32_t)frame->g->nodes.count};
    if (arguments.count == 0) return call;
    const int32_t *last = &arguments.items[arguments.count - 1];
    const FileValue *result = &frame->values.items[*last];
    call.results = result->kind == FILE_REFERENCES ? result->references : (Indices){last, 1};
    call.arguments = (Indices){arguments.items, arguments.count - 1};

    /* An out variant lists its results once more, before the return value. */
    Indices *rest = &call.arguments;
    uint32_t count = call.results.count;
    if (has_out_arguments && count && rest->count > count &&
        memcmp(rest->items + rest->count - count, call.results.items, count * sizeof(int32_t)) == 0)
        rest->count -= count;
    return call;
}

/* Or a reader would take whatever lies at their addresses. */
static void withhold_unset_results(const Call *call) {
    for (uint32_t i = 1; i < call->results.count; i++)
        if (call->results.items[i] >= 0)
            call->frame->slots[call->results.items[i]].is_withheld = true;
}

static void list_results(const Call *call) {
    Graph *g = call->g;
    for (uint32_t i = 0; i < call->results.count && graph_ok(g); i++) {
        int32_t value = call->results.items[i];
        if (value < 0 || !call->frame->slots[value].node) continue;
        const FileTensor *declared = frame_declared(call->frame, value);
        OperatorResult result = {(uint32_t)g->origins.count - 1, i, call->frame->slots[value].node,
                                 declared->dtype, product_of(declared->sizes, declared->rank)};
        if (!LIST_PUSH(g->arena, &g->results, result)) error_set_out_of_memory(g->error);
    }
}

static const FileTensor *tensor_at(const Frame *frame, Indices values, uint32_t index) {
    int32_t value = index < values.count ? values.items[index] : -1;
    bool is_tensor = value >= 0 && frame->values.items[value].kind == FILE_TENSOR;
    return is_tensor ? frame->values.items[value].tensor : NULL;
}

static bool has_complex(const Frame *frame, Indices values) {
    for (uint32_t i = 0; i < values.count; i++)
        if (tensor_at(frame, values, i) && tensor_at(frame, values, i)->is_complex) return true;
    return false;
}

/* An operator computes in the type of its first result. One that makes no floats, such as a
 * comparison, takes its numbers in the precision of its tensors. */
static void choose_types(Call *c) {
    Graph *g = c->g;
    DType dtype = tensor_at(c->frame, c->results, 0) ? result_dtype(c) : DTYPE_BOOL;
    g->cursor.has_int64 = !dtype_is_float(dtype) && dtype_is_wide(dtype);
    bool has_float64 = dtype == DTYPE_F64;
    for (uint32_t i = 0; !dtype_is_float(dtype) && i < c->arguments.count; i++) {
        const FileTensor *argument = tensor_at(c->frame, c->arguments, i);
        has_float64 |= argument && argument->dtype == DTYPE_F64;
    }
    g->cursor.has_float64 = has_float64 && !g->narrows_float64;
}

static Node *lower_complex(Call *c) {
    for (const Operator *row = COMPLEX_OPERATORS; row->name; row++) {
        c->variant = row->variant;
        if (strcmp(row->name, c->row->name) == 0) return row->lower(c);
    }
    return graph_fail(c->g, PTERON_ERROR_UNSUPPORTED,
                      "it cannot take complex tensors; apply it to torch.view_as_real of them");
}

static const Operator *recall_operator(Frame *frame, const char *name) {
    size_t length = strlen(name);
    const Operator *row = table_get(&frame->operators, name, length);
    if (row) return row;
    row = find_operator(name);
    if (row && !table_put(frame->g->arena, &frame->operators, name, length, (void *)row))
        error_set_out_of_memory(frame->g->error);
    return row;
}

/* Many calls can share one long list, which the file then pays for only once. */
static uint64_t count_listed(const Frame *frame, Indices arguments) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < arguments.count; i++) {
        if (arguments.items[i] < 0) continue;
        const FileValue *value = &frame->values.items[arguments.items[i]];
        if (value->kind == FILE_LITERALS) count += value->literals.count;
        if (value->kind == FILE_REFERENCES) count += value->references.count;
    }
    return count;
}

bool import_operator(Frame *frame, Origin origin, Indices arguments) {
    Graph *g = frame->g;
    const Operator *row = recall_operator(frame, origin.name);
    if (!row) return FAIL(g->error, UNSUPPORTED, "%s is not supported", origin.name);
    graph_begin_operator(g, origin);
    TRY(graph_spend(g, count_listed(frame, arguments)));

    bool is_kernel = origin.node_id < 0 && strncmp(row->name, "executorch_prim.", 16) != 0;
    Call call = make_call(frame, arguments, is_kernel);
    call.variant = row->variant;
    call.row = row;
    bool is_complex = has_complex(frame, call.arguments) || has_complex(frame, call.results);
    choose_types(&call);
    Node *result = is_complex ? lower_complex(&call) : row->lower(&call);
    if (result) set_result(&call, 0, result);
    g->cursor.has_int64 = g->cursor.has_float64 = false;
    withhold_unset_results(&call);
    if (g->lists_results) list_results(&call);

    if (graph_ok(g)) return true;
    if (g->error->status == PTERON_ERROR_IO) return false;
    error_prepend(g->error, "%s: ", origin.name);
    g->error->blames_operator = true;
    g->error->culprit = origin_id(&origin);
    return false;
}
