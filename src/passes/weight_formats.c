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
    ONLY_IF(split->rank == rows->rank || split->rank == rows->rank + 1);
    for (int i = 0; i < rows->rank - 1; i++)
        ONLY_IF(split->dims[i] == rows->dims[i]);
    return true;
}

/* The matrix, or the stack of experts, whose transpose a product takes; or NULL. */
static Node *transposed_weights(const Node *node) {
    Node *rows = input_of(node, PRIM_MATMUL) ? input_of(node->inputs[1], PRIM_PERMUTE) : NULL;
    if (!rows || node->format.scales) return NULL;
    bool is_stack = node->format.experts && node->inputs[1]->order[0] == 0;
    return rows->shape.rank == 2 + is_stack ? rows : NULL;
}

/* The constant that `x` is a view of, if it holds bytes. */
static Node *constant_bytes(Node *x) {
    x = unreshaped(x);
    return x && x->primitive == PRIM_CONSTANT && dtype_bits(x->dtype) == 8 ? x : NULL;
}

/* Through the masks that keep a result of bytes within a byte. */
static Node *unwrapped(const Graph *g, Node *x) {
    x = unreshaped(x);
    return filling_of(g, argument_of(x, OP_AND, 1)) == UINT8_MAX ? argument_of(x, OP_AND, 0) : x;
}

/* The bytes of stack([bytes & 15, bytes >> 4], -1), if their rows are whole words. */
static Node *packed_bytes(Graph *g, const Node *pairs, const Shape *rows) {
    if (!pairs || pairs->primitive != PRIM_CONCAT || pairs->input_count != 2 ||
        pairs->axis != pairs->shape.rank - 1 || size_of(g, pairs->inputs[0], -1) != SYM_ONE ||
        size_of(g, pairs->inputs[1], -1) != SYM_ONE)
        return NULL;
    const Node *low = unwrapped(g, pairs->inputs[0]);
    const Node *high = unwrapped(g, pairs->inputs[1]);
    Node *bytes = constant_bytes(argument_of(low, OP_AND, 0));
    Sym depth = rows->dims[rows->rank - 1];
    bool is_packed = bytes && bytes->dtype == DTYPE_U8 &&
                     bytes == constant_bytes(argument_of(high, OP_SHIFT_RIGHT, 0)) &&
                     filling_of(g, argument_of(low, OP_AND, 1)) == 15 &&
                     filling_of(g, argument_of(high, OP_SHIFT_RIGHT, 1)) == 4 &&
                     element_count(g, bytes) == element_count(g, pairs->inputs[0]) &&
                     sym_is_constant(&g->symbols, depth) && constant_of(g, depth) % 8 == 0;
    return is_packed ? bytes : NULL;
}

/* Its levels are NULL unless `integers` are a constant's bytes or nibbles. */
static Matrices stored_levels(Graph *g, Node *integers, Shape rows) {
    Node *bytes = constant_bytes(integers);
    Node *packed = packed_bytes(g, integers, &rows);
    if (!bytes && !packed) return (Matrices){0};
    if (element_count(g, integers) != sym_product(g, rows.dims, rows.rank)) return (Matrices){0};
    if (packed) rows.dims[rows.rank - 1] = sym_div(g, rows.dims[rows.rank - 1], sym_int(g, 8));
    Node *levels = packed ? build_constant(g, packed->constant.range, DTYPE_I32, rows)
                          : build_constant(g, bytes->constant.range, bytes->constant.dtype, rows);
    return (Matrices){build_transpose(g, levels, -2, -1), .is_packed = packed != NULL};
}

/* A product counts nibbles from this. */
enum { NIBBLE_ZERO = 8 };

/* x @ ((integers - zero_points) * scales).T */
Node *recover_quantized_product(Graph *g, Node *node) {
    Node *rows = transposed_weights(node);
    Node *scaled = unreshaped(rows);
    Node *levels = argument_of(scaled, OP_MUL, 0);
    Node *zero_points = argument_of(levels, OP_SUB, 1);
    if (zero_points) levels = argument_of(levels, OP_SUB, 0);
    Node *integers = unreshaped(argument_of(unreshaped(levels), OP_TO_FLOAT, 0));
    if (!integers) return NULL;
    const Shape *shape = &levels->shape;
    if (!splits_rows(shape, &rows->shape) || !shape_equal(shape, &scaled->shape)) return NULL;
    Matrices matrices = stored_levels(g, integers, rows->shape);
    if (!matrices.levels || (matrices.is_packed && filling_of(g, zero_points) != NIBBLE_ZERO))
        return NULL;

    inherit_origins(g, scaled);
    if (matrices.is_packed) zero_points = NULL;
    matrices.scales = by_group(g, argument_of(scaled, OP_MUL, 1), shape, rows->shape);
    matrices.zero_points = zero_points ? by_group(g, zero_points, shape, rows->shape) : NULL;
    matrices.experts = matrices_of(node).experts;
    if (!matrices.scales || (zero_points && !matrices.zero_points)) return NULL;
    return product_like(g, node, matrices);
}
