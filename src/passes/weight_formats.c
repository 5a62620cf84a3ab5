/* Products whose weights are dequantized or looked up first, as products that do so as they read.
 */
#include "passes/matching.h"

static Node *product_like(Graph *g, const Node *product, Matrices matrices) {
    Node *like = build_product(g, product->inputs[0], matrices);
    like->allows_half = product->allows_half;
    return like;
}

/* Of weights that are [N, K] or [N, groups, K / groups], as [groups, N]. NULL unless `x` is the
 * same throughout each group. */
static Node *by_group(Graph *g, Node *x, const Shape *weights) {
    Shape shape = *weights;
    shape.dims[shape.rank - 1] = SYM_ONE;
    bool is_one_number = x->shape.rank == 0;
    if (!is_one_number && !shape_equal(&x->shape, &shape)) return NULL;
    Sym groups = shape.rank > 2 ? shape.dims[1] : SYM_ONE;
    x = build_reshape(g, build_expand(g, x, shape), SHAPE(shape.dims[0], groups));
    x = build_transpose(g, x, 0, 1);
    return is_one_number ? build_copy(g, x) : x; /* which is stored, as a broadcast is not */
}

/* x @ ((bytes - zero_points) * scales).T */
Node *recover_quantized_product(Graph *g, Node *node) {
    Node *rows = input_of(node, PRIM_MATMUL) ? input_of(node->inputs[1], PRIM_PERMUTE) : NULL;
    Node *scaled = unreshaped(rows);
    Node *levels = argument_of(scaled, OP_MUL, 0);
    Node *zero_points = argument_of(levels, OP_SUB, 1);
    if (zero_points) levels = argument_of(levels, OP_SUB, 0);
    Node *bytes = unreshaped(argument_of(unreshaped(levels), OP_TO_FLOAT, 0));
    if (!bytes || bytes->primitive != PRIM_CONSTANT || dtype_bits(bytes->dtype) != 8 ||
        rows->shape.rank != 2 || node->format.scales)
        return NULL;
    const Shape *shape = &levels->shape;
    if (shape->rank < 2 || shape->rank > 3 || shape->dims[0] != rows->shape.dims[0] ||
        !shape_equal(shape, &scaled->shape) || element_count(g, bytes) != element_count(g, rows))
        return NULL;

    inherit_origins(g, scaled);
    bytes = build_constant(g, bytes->constant.range, bytes->constant.dtype, rows->shape);
    Matrices matrices = {build_transpose(g, bytes, 0, 1),
                         by_group(g, argument_of(scaled, OP_MUL, 1), shape),
                         zero_points ? by_group(g, zero_points, shape) : NULL};
    if (!matrices.scales || (zero_points && !matrices.zero_points)) return NULL;
    return product_like(g, node, matrices);
}

/* bmm(x, matrices[experts]), as a mixture of experts spells it, with or without a transpose. */
Node *recover_indexed_product(Graph *g, Node *node) {
    Node *right = input_of(node, PRIM_MATMUL) ? node->inputs[1] : NULL;
    Node *transposed = input_of(right, PRIM_PERMUTE);
    Node *chosen = transposed ? transposed : right;
    Node *all = input_of(chosen, PRIM_GATHER);
    if (!all || all->shape.rank != 3 || chosen->axis != 0 || chosen->uses != 1 ||
        (transposed && right->order[0] != 0) || !node_is_float(all))
        return NULL;
    Node *experts = chosen->inputs[1];
    if (!shape_equal(&experts->shape, &SHAPE(node->shape.dims[0], SYM_ONE, SYM_ONE))) return NULL;

    inherit_origins(g, chosen);
    Node *levels = transposed ? build_transpose(g, all, 1, 2) : all;
    return product_like(g, node, (Matrices){levels, .experts = experts});
}
