#include <math.h>

#include "passes/passes.h"

/* Until maps are fused, each is one operation. NULL unless `node` is that one. */
static Node *argument_of(const Node *node, Op op, int index) {
    if (!node || node->primitive != PRIM_MAP) return NULL;
    const Step *last = &node->expression.steps[node->expression.count - 1];
    return last->op == op ? node->inputs[last->arguments[index]] : NULL;
}

static Node *input_of(const Node *node, Primitive primitive) {
    return node && node->primitive == primitive ? node->inputs[0] : NULL;
}

static bool is_filled_with(const Graph *g, const Node *node, double value) {
    if (!node || node->primitive != PRIM_MAP || node->input_count || node->expression.count != 1)
        return false;
    const SymEntry *entry = sym_entry(&g->symbols, node->expression.steps[0].scalar);
    return entry->op == SYM_CONSTANT && entry->constant.real == value;
}

static Node *skip_to_bool(Node *node) {
    Node *inner = argument_of(node, OP_TO_BOOL, 0);
    return inner ? inner : node;
}

/* where(not any(not (x == -inf)), 0, softmax(x)), as scaled_dot_product_attention decomposes. */
static Node *recover_safe_softmax(Graph *g, Node *node) {
    Node *softmax = argument_of(node, OP_WHERE, 2);
    Node *x = input_of(softmax, PRIM_NORMALIZE);
    if (!x || softmax->normalize.mode != NORMALIZE_SOFTMAX || softmax->normalize.axes != 1 ||
        !is_filled_with(g, argument_of(node, OP_WHERE, 1), 0))
        return NULL;

    Node *any = skip_to_bool(argument_of(argument_of(node, OP_WHERE, 0), OP_IS_ZERO, 0));
    Node *count = input_of(any, PRIM_RESHAPE);
    Node *is_masked = argument_of(skip_to_bool(input_of(count, PRIM_REDUCE)), OP_IS_ZERO, 0);
    if (argument_of(is_masked, OP_EQ, 0) != x ||
        !is_filled_with(g, argument_of(is_masked, OP_EQ, 1), -INFINITY))
        return NULL;
    Shape per_row = x->shape;
    per_row.dims[per_row.rank - 1] = SYM_ONE;
    if (count->reduce.op != OP_ADD || count->reduce.axes != 1 ||
        !shape_equal(&any->shape, &per_row) || !shape_equal(&node->shape, &x->shape))
        return NULL;

    g->cursor.origins = origins_union(softmax->origins, node->origins, g->arena);
    return build_normalize(g, x, NORMALIZE_SAFE_SOFTMAX, 1U << (x->shape.rank - 1), SYM_ZERO);
}

static bool rewrite(Graph *g, Node *(*recover)(Graph *g, Node *node)) {
    for (size_t i = 0, count = g->nodes.count; i < count; i++) {
        Node *node = g->nodes.items[i];
        graph_move_cursor(g, node);
        node->replacement = recover(g, node);
    }
    return graph_tidy(g);
}

bool recover_patterns(Graph *g) {
    return rewrite(g, recover_safe_softmax);
}
