#include <math.h>

#include "passes/matching.h"
#include "passes/passes.h"

static Node *skip_to_bool(Node *node) {
    Node *inner = argument_of(node, OP_TO_BOOL, 0);
    return inner ? inner : node;
}

/* where(not any(not (x == -inf)), 0, softmax(x)), as scaled_dot_product_attention decomposes. */
static Node *recover_safe_softmax(Graph *g, Node *node) {
    Node *softmax = argument_of(node, OP_WHERE, 2);
    Node *x = input_of(softmax, PRIM_NORMALIZE);
    if (!x || softmax->normalize.mode != NORMALIZE_SOFTMAX || softmax->normalize.axes != 1 ||
        filling_of(g, argument_of(node, OP_WHERE, 1)) != 0)
        return NULL;

    Node *any = skip_to_bool(argument_of(argument_of(node, OP_WHERE, 0), OP_IS_ZERO, 0));
    Node *count = input_of(any, PRIM_RESHAPE);
    Node *is_masked = argument_of(skip_to_bool(input_of(count, PRIM_REDUCE)), OP_IS_ZERO, 0);
    if (!same_tensor(x, argument_of(is_masked, OP_EQ, 0)) ||
        filling_of(g, argument_of(is_masked, OP_EQ, 1)) != -INFINITY)
        return NULL;
    if (count->reduce.op != OP_ADD || count->reduce.axes != 1 || !is_per_row_of(any, x) ||
        !shape_equal(&node->shape, &x->shape))
        return NULL;

    inherit_lead(g, softmax);
    return build_normalize(g, x, NORMALIZE_SAFE_SOFTMAX, 1U << (x->shape.rank - 1), SYM_ZERO);
}

static bool rewrite(Graph *g, Node *(*recover)(Graph *g, Node *node)) {
    for (size_t i = 0, count = g->nodes.count; i < count; i++) {
        Node *node = g->nodes.items[i];
        if (node->is_wide) continue; /* Their kernels have 32 bits. */
        graph_move_cursor(g, node);
        inherit_lead(g, node);
        node->replacement = recover(g, node);
    }
    return graph_tidy(g);
}

bool recover_patterns(Graph *g) {
    return rewrite(g, recover_safe_softmax) && rewrite(g, recover_attention) &&
           rewrite(g, recover_causality) && rewrite(g, recover_rotation) &&
           rewrite(g, recover_slice) && rewrite(g, recover_indexed_product) &&
           rewrite(g, recover_norm) && rewrite(g, recover_quantized_product);
}
