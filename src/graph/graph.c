#include "graph/graph.h"

#include <string.h>

#include "base/limits.h"

enum { MAX_UNITED_ORIGINS = 1024 };

bool graph_init(Graph *g, Arena *arena, Error *error) {
    *g = (Graph){.arena = arena, .error = error, .cursor.guard = SYM_ONE};
    return symbols_init(&g->symbols, arena, error);
}

bool graph_seal(Graph *g) {
    TRY(graph_ok(g));
    g->error = g->symbols.error = NULL;
    return true;
}

bool graph_ok(Graph *g) {
    return !error_is_set(g->error);
}

Node *graph_fail(Graph *g, pteron_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(g->error, status, format, arguments);
    va_end(arguments);
    g->placeholder = (Node){.primitive = PRIM_IOTA};
    return &g->placeholder;
}

Node *graph_fail_for_memory(Graph *g) {
    error_set_out_of_memory(g->error);
    return &g->placeholder;
}

bool graph_spend(Graph *g, uint64_t work) {
    g->work += work;
    if (g->work > MAX_IMPORT_WORK)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                   "the program has more than %d instructions and arguments; split it",
                   MAX_IMPORT_WORK);
    return graph_ok(g);
}

bool graph_holds_wide(const Graph *g, DType dtype) {
    return dtype_is_wide(dtype) && !(dtype_is_float(dtype) && g->narrows_float64);
}

int node_value_inputs(const Node *node) {
    switch (node->primitive) {
    case PRIM_SORT:
    case PRIM_SEARCH:
    case PRIM_SPANS:
    case PRIM_SUPPRESS:
    case PRIM_ASSIGN:
    case PRIM_ASSERT: return 0;
    case PRIM_GATHER: return 1;
    case PRIM_SCATTER: return 2;
    default: return node->input_count;
    }
}

/* Leaves and maps come with their widths. */
static Sym infer_width(const Graph *g, const Node *node) {
    if (node->primitive == PRIM_MAP || node_value_inputs(node) == 0) return node->is_wide;
    bool is_float = node_is_float(node);
    bool computes = !primitive_is_view(node->primitive) && !primitive_is_root(node->primitive);
    bool is_wide =
        node->is_wide || (computes && (is_float ? g->cursor.has_float64 : g->cursor.has_int64));
    for (int i = 0; i < node_value_inputs(node); i++)
        is_wide |= node->inputs[i]->is_wide && node_is_float(node->inputs[i]) == is_float;
    return is_wide;
}

Node *graph_add(Graph *g, Node node, Node *const *inputs, int input_count) {
    if (!graph_ok(g)) return &g->placeholder;
    if (g->nodes.count == MAX_NODES)
        return graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                          "the method needs more than %d primitives; split it", MAX_NODES);
    node.inputs = arena_copy(g->arena, (const void *)inputs, (size_t)input_count * sizeof(Node *));
    node.input_count = input_count;
    node.id = (uint32_t)g->nodes.count;
    node.stage = g->cursor.stage;
    node.guard = g->cursor.guard;
    node.origins = g->cursor.origins;

    if (!node.inputs) return graph_fail_for_memory(g);
    node.is_wide = infer_width(g, &node);

    Node *added = arena_copy(g->arena, &node, sizeof node);
    if (!added || !LIST_PUSH(g->arena, &g->nodes, added)) return graph_fail_for_memory(g);
    return added;
}

void graph_begin_operator(Graph *g, Origin origin) {
    uint32_t index = (uint32_t)g->origins.count;
    if (index == MAX_OPERATORS)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED, "the method has more than %d operators; split it",
                   MAX_OPERATORS);
    const uint32_t *items = arena_copy(g->arena, &index, sizeof index);
    if (items && LIST_PUSH(g->arena, &g->origins, origin))
        g->cursor.origins = (Origins){items, 1};
    else
        graph_fail_for_memory(g);
}

void graph_note_clue(Graph *g, ClueKind kind, Sym size, Sym value) {
    if (!g->lists_clues || !sym_is_constant(&g->symbols, value)) return;
    Clue clue = {kind, size, sym_entry(&g->symbols, value)->constant.real};
    if (!LIST_PUSH(g->arena, &g->clues, clue)) graph_fail_for_memory(g);
}

void graph_move_cursor(Graph *g, const Node *node) {
    g->cursor.stage = node->stage;
    g->cursor.guard = node->guard;
    g->cursor.origins = node->origins;
}

bool origins_add(Origins *to, Origins more, Arena *arena) {
    Origins a = *to;
    Origins b = more;
    if (a.items == b.items || b.count == 0 || a.count >= MAX_UNITED_ORIGINS) return true;
    if (a.count == 0 || b.count >= MAX_UNITED_ORIGINS) {
        *to = b;
        return true;
    }
    uint32_t *items = ARENA_NEW(arena, uint32_t, (size_t)a.count + b.count);
    TRY(items);
    uint32_t count = 0;
    for (uint32_t i = 0, k = 0; i < a.count || k < b.count; count++) {
        items[count] =
            MIN(i < a.count ? a.items[i] : UINT32_MAX, k < b.count ? b.items[k] : UINT32_MAX);
        i += i < a.count && a.items[i] == items[count];
        k += k < b.count && b.items[k] == items[count];
    }
    *to = (Origins){items, count, a.lead ? a.lead : b.lead};
    return true;
}

void graph_add_origins(Graph *g, Origins *to, const Node *from) {
    if (!origins_add(to, from->origins, g->arena)) graph_fail_for_memory(g);
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(Sym)) == 0;
}

Node *node_beneath(Node *node) {
    while ((node->primitive == PRIM_RESHAPE || node->primitive == PRIM_PERMUTE) &&
           node->inputs[0]->input_count)
        node = node->inputs[0];
    return node;
}
