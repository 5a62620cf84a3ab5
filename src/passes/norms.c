/* RMS and layer norms along the last axis, as models spell them out. */
#include "passes/matching.h"

/* The tensor of which `node` holds the mean of each row, with the axis kept. */
static Node *averaged(Graph *g, const Node *node) {
    const Node *count = argument_of(node, OP_DIV, 1);
    const Node *sum = input_of(argument_of(node, OP_DIV, 0), PRIM_RESHAPE);
    Node *x = input_of(sum, PRIM_REDUCE);
    if (!x || sum->reduce.op != OP_ADD || sum->reduce.axes != 1 || !is_number(count) ||
        number_of(count) != size_of(g, x, -1))
        return NULL;
    return is_per_row_of(node, x) ? x : NULL;
}

/* x, if `node` is x - mean(x). */
static Node *centered(Graph *g, const Node *node) {
    Node *x = argument_of(node, OP_SUB, 0);
    return x && same_tensor(x, averaged(g, argument_of(node, OP_SUB, 1))) ? x : NULL;
}

/* A model can subtract the mean once for the variance, and again for the result. */
static bool same_rows(Graph *g, const Node *a, const Node *b) {
    const Node *x = centered(g, a);
    return same_tensor(a, b) || (x && same_tensor(x, centered(g, b)));
}

/* `rows`, divided by `root` or multiplied by it: a root of mean(rows * rows) + epsilon. */
static Node *normalize(Graph *g, Node *rows, const Node *root, Op root_op) {
    const Node *sum = argument_of(root, root_op, 0);
    const Node *mean = argument_of(sum, OP_ADD, 0);
    const Node *epsilon = argument_of(sum, OP_ADD, 1);
    const Node *squares = averaged(g, mean);
    if (!squares || !is_number(epsilon) || root->uses != 1 ||
        !same_rows(g, rows, argument_of(squares, OP_MUL, 0)) ||
        !same_rows(g, rows, argument_of(squares, OP_MUL, 1)))
        return NULL;

    const Node *parts[] = {root, sum, mean, squares};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        inherit_origins(g, parts[i]);
    inherit_lead(g, unreshaped(argument_of(mean, OP_DIV, 0)));
    unsigned last = 1U << (rows->shape.rank - 1);
    Node *x = centered(g, rows);
    if (!x) return build_normalize(g, rows, NORMALIZE_RMS, last, number_of(epsilon));
    inherit_origins(g, rows);
    inherit_origins(g, argument_of(rows, OP_SUB, 1));
    return build_normalize(g, x, NORMALIZE_LAYER, last, number_of(epsilon));
}

Node *recover_norm(Graph *g, Node *node) {
    if (argument_of(node, OP_DIV, 0))
        return normalize(g, argument_of(node, OP_DIV, 0), argument_of(node, OP_DIV, 1), OP_SQRT);
    Node *first = argument_of(node, OP_MUL, 0);
    Node *second = argument_of(node, OP_MUL, 1);
    if (!first) return NULL;
    Node *norm = normalize(g, first, second, OP_RSQRT);
    return norm ? norm : normalize(g, second, first, OP_RSQRT);
}
