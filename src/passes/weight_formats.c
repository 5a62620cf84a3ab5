/* Products whose weights are dequantized first, as products that do so as they read. */
#include "passes/matching.h"

static Node *product_like(Graph *g, const Node *product, Matrices matrices) {
    Node *like = build_product(g, product->inputs[0], matrices);
    like->allows_half = product->allows_half;
    return like;
}

/* Of `rows` [..., N, K] that are split as `weights`, which is the same or [..., N, groups, K /
 * groups]. It is [..., groups, N], or NULL unless `x` is the same throughout each group. */
static Node *by_group(Graph *g, Node *x, const Shape *weights, Shape rows) {
    Shape shape = *weights;
    shape.dims[shape.rank - 1] = SYM_ONE;
    bool is_one_number = x->shape.rank == 0;
    if (!is_one_number && !shape_equal(&x->shape, &shape)) return NULL;
    rows.dims[rows.rank - 1] = shape.dims[rows.rank - 1];
    x = build_transpose(g, build_reshape(g, build_expand(g, x, shape), rows), -2, -1);
    return is_one_number ? build_copy(g, x) : x; /* which is stored, as a broadcast is not */
}

static bool splits_rows(const Shape *split, const Shape *rows) {
    TRY(split->rank == rows->rank || split->rank == rows->rank + 1);
    for (int i = 0; i < rows->rank - 1; i++)
        TRY(split->dims[i] == rows->dims[i]);
    return true;
}

/* The matrix, or the stack of experts, whose transpose a product takes; or NULL. */
static Node *transposed_weights(const Node *node) {
    Node *rows = input_of(node, PRIM_MATMUL) ? input_of(node->inputs[1], PRIM_PERMUTE) : NULL;
    if (!rows || node->format.scales) return NULL;
    bool is_stack = node->format.experts && node->inputs[1]->order[0] == 0;
    return rows->shape.rank == 2 + is_stack ? rows : NULL;
}

/* x @ ((bytes - zero_points) * scales).T */
Node *recover_quantized_product(Graph *g, Node *node) {
    Node *rows = transposed_weights(node);
    Node *scaled = unreshaped(rows);
    Node *levels = argument_of(scaled, OP_MUL, 0);
    Node *zero_points = argument_of(levels, OP_SUB, 1);
    if (zero_points) levels = argument_of(levels, OP_SUB, 0);
    Node *bytes = unreshaped(argument_of(unreshaped(levels), OP_TO_FLOAT, 0));
    if (!bytes || bytes->primitive != PRIM_CONSTANT || dtype_bits(bytes->dtype) != 8) return NULL;
    const Shape *shape = &levels->shape;
    if (!splits_rows(shape, &rows->shape) || !shape_equal(shape, &scaled->shape) ||
        element_count(g, bytes) != element_count(g, rows))
        return NULL;

    inherit_origins(g, scaled);
    bytes = build_constant(g, bytes->constant.range, bytes->constant.dtype, rows->shape);
    Matrices matrices = {build_transpose(g, bytes, -2, -1),
                         by_group(g, argument_of(scaled, OP_MUL, 1), shape, rows->shape),
                         zero_points ? by_group(g, zero_points, shape, rows->shape) : NULL,
                         matrices_of(node).experts};
    if (!matrices.scales || (zero_points && !matrices.zero_points)) return NULL;
    return product_like(g, node, matrices);
}
