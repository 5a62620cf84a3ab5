/* 4-bit products that read the same input, such as Q, K and V, or gate and up, become one product
 * with their weights side by side. Gate and up take their activation and their product along. */
#include "passes/matching.h"
#include "passes/passes.h"

enum { MAX_SIBLINGS = 8 };

typedef struct Siblings {
    Node *items[MAX_SIBLINGS];
    int count;
    int64_t words;
} Siblings;

static int64_t word_count(Graph *g, const Node *product) {
    Sym count = element_count(g, product->inputs[1]);
    return constant_of(g, count);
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

           first->inputs[1]->shape.dims[0] == product->inputs[1]->shape.dims[0] &&
           first->inputs[2]->shape.dims[0] == product->inputs[2]->shape.dims[0];
}

static Node *join(Graph *g, const Siblings *siblings) {
    Node *words[MAX_SIBLINGS];
    Node *scales[MAX_SIBLINGS];
    graph_move_cursor(g, siblings->items[0]);
    for (int i = 0; i < siblings->count; i++) {
        words[i] = siblings->items[i]->inputs[1];
        scales[i] = siblings->items[i]->inputs[2];
        graph_add_origins(g, &g->cursor.origins, siblings->items[i]);
    }
    return build_matmul_q4(g, siblings->items[0]->inputs[0],
                           build_concat(g, words, siblings->count, 1),
                           build_concat(g, scales, siblings->count, 1));
}

/* If `node` is an activation of a value that nothing else reads, that value. */
static Node *activated(const Node *node, Op *out_activation) {
    static const Op WHOLE[] = {OP_GELU, OP_GELU_TANH, OP_RELU};
    if (!node || node->uses != 1) return NULL;
    for (size_t i = 0; i < COUNT_OF(WHOLE); i++) {
        Node *x = argument_of(node, *out_activation = WHOLE[i], 0);
        if (x) return x->uses == 1 ? x : NULL;
    }
    *out_activation = OP_SILU;
    for (int side = 0; side < 2; side++) {
        Node *x = argument_of(node, OP_MUL, side);
        const Node *sigmoid = argument_of(node, OP_MUL, !side);
        if (x && x == argument_of(sigmoid, OP_SIGMOID, 0) && x->uses == 2 && sigmoid->uses == 1)
            return x;
    }
    return NULL;
}

static bool are_the_pair(const Siblings *pair, const Node *a, const Node *b) {
    TRY(pair && pair->count == 2);
    return (pair->items[0] == a && pair->items[1] == b) ||
           (pair->items[0] == b && pair->items[1] == a);
}

/* Kernels take four columns at a time, so the second half must start at a multiple of that. */
static bool can_gate(Graph *g, const Node *gate, Node *up) {
    return up->uses == 1 && shape_equal(&gate->shape, &up->shape) &&
           constant_of(g, size_of(g, up, -1)) % 4 == 0;
}

/* Replaces `node` with one gated product if it is activation(gate) * up, of two siblings. */
static void merge_gated(Graph *g, Node *node, Siblings *const *by_input) {
    for (int side = 0; side < 2; side++) {
        Op activation;
        const Node *gated = argument_of(node, OP_MUL, side);
        Node *gate = activated(gated, &activation);
        Node *up = argument_of(node, OP_MUL, !side);
        Siblings *pair = input_of(gate, PRIM_MATMUL_Q4) ? by_input[gate->inputs[0]->id] : NULL;
        if (!are_the_pair(pair, gate, up) || !can_gate(g, gate, up)) continue;

        Node *both = join(g, &(Siblings){{gate, up}, 2});
        inherit_origins(g, node);
        inherit_origins(g, gated);
        for (int i = 0; i < gated->input_count; i++)
            inherit_origins(g, gated->inputs[i]);
        both->origins = g->cursor.origins;
        both->shape = up->shape;
        both->product.is_gated = true;
        both->product.activation = activation;
        node->replacement = both;
        pair->count = 0;
        return;
    }
}

static void merge(Graph *g, const Siblings *siblings) {
    Node *all = join(g, siblings);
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
    for (size_t i = 0; i < count && graph_ok(g); i++)
        merge_gated(g, g->nodes.items[i], by_input);
    for (size_t i = 0; i < count; i++)
        if (by_input[i] && by_input[i]->count > 1) merge(g, by_input[i]);
    return graph_tidy(g);
}
