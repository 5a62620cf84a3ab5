/* 4-bit products that read the same input, such as Q, K and V, or gate and up, become one product
 * with their weights side by side. */
#include "passes/passes.h"

enum { MAX_SIBLINGS = 8 };

typedef struct Siblings {
    Node *items[MAX_SIBLINGS];
    int count;
    int64_t words;
} Siblings;

static int64_t word_count(Graph *g, const Node *product) {
    Sym count = element_count(g, product->inputs[1]);
    return sym_entry(&g->symbols, count)->constant.integer;
}

/* A product that only ends up in an output stays apart, so that a caller can skip it. */
static bool *find_tails(const Graph *g) {
    bool *is_tail = ARENA_NEW(g->arena, bool, g->nodes.count);
    for (size_t i = 0; is_tail && i < g->outputs.count; i++)
        if (g->outputs.items[i].node) is_tail[g->outputs.items[i].node->id] = true;
    for (size_t i = g->nodes.count; is_tail && i-- > 0;) {
        const Node *node = g->nodes.items[i];
        bool is_light = primitive_is_view(node->primitive) || node->primitive == PRIM_MAP ||
                        node->primitive == PRIM_CONCAT;
        for (int k = 0; is_tail[i] && is_light && k < node->input_count; k++)
            is_tail[node->inputs[k]->id] = true;
    }
    return is_tail;
}

static bool can_join(const Siblings *siblings, const Node *product) {
    const Node *first = siblings->items[0];
    return siblings->count < MAX_SIBLINGS && first->stage == product->stage &&
           first->guard == product->guard &&
           first->inputs[1]->shape.dims[0] == product->inputs[1]->shape.dims[0] &&
           first->inputs[2]->shape.dims[0] == product->inputs[2]->shape.dims[0];
}

static void merge(Graph *g, const Siblings *siblings) {
    Node *words[MAX_SIBLINGS];
    Node *scales[MAX_SIBLINGS];
    graph_move_cursor(g, siblings->items[0]);
    for (int i = 0; i < siblings->count; i++) {
        words[i] = siblings->items[i]->inputs[1];
        scales[i] = siblings->items[i]->inputs[2];
        g->cursor.origins = origins_union(g->cursor.origins, siblings->items[i]->origins, g->arena);
    }
    Node *all = build_matmul_q4(g, siblings->items[0]->inputs[0],
                                build_concat(g, words, siblings->count, 1),
                                build_concat(g, scales, siblings->count, 1));
    Sym start = SYM_ZERO;
    for (int i = 0; i < siblings->count; i++) {
        Node *product = siblings->items[i];
        graph_move_cursor(g, product);
        product->replacement = build_slice(g, all, -1, start, size_of(g, product, -1), 1);
        start = sym_add(g, start, size_of(g, product, -1));
    }
}

bool merge_sibling_products(Graph *g, uint64_t max_bytes) {
    size_t count = g->nodes.count;
    Siblings **by_input = ARENA_NEW(g->arena, Siblings *, count);
    const bool *is_tail = find_tails(g);
    TRY(by_input && is_tail);
    for (size_t i = 0; i < count; i++) {
        Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_MATMUL_Q4 || is_tail[i] || node->guard != SYM_ONE ||
            !node->inputs[1]->is_constant || !node->inputs[2]->is_constant)
            continue;
        Siblings **siblings = &by_input[node->inputs[0]->id];
        if (!*siblings) TRY(*siblings = ARENA_NEW(g->arena, Siblings, 1));
        int64_t words = (*siblings)->words + word_count(g, node);
        if (((*siblings)->count && !can_join(*siblings, node)) ||
            dtype_bytes(DTYPE_I32, words) > max_bytes)
            continue;
        (*siblings)->items[(*siblings)->count++] = node;
        (*siblings)->words = words;
    }
    for (size_t i = 0; i < count; i++)
        if (by_input[i] && by_input[i]->count > 1) merge(g, by_input[i]);
    return graph_tidy(g);
}
