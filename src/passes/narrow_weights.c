/* A product's weights are repacked at load, which would otherwise widen them to 32 bits. */
#include "passes/matching.h"
#include "passes/passes.h"

static const Node *beneath_views(const Node *node) {
    while (node->primitive >= PRIM_RESHAPE && node->primitive <= PRIM_SLICE &&
           node->primitive != PRIM_EXPAND)
        node = node->inputs[0];
    return node;
}

DType width_in_file(const Node *node) {
    node = beneath_views(node);
    if (node->primitive == PRIM_CONSTANT) return node->dtype;
    DType dtype = dtype_computed(node->dtype);
    for (int i = 0; node->primitive == PRIM_CONCAT && i < node->input_count; i++) {
        const Node *part = beneath_views(node->inputs[i]);
        if (part->primitive != PRIM_CONSTANT || (i > 0 && part->dtype != dtype))
            return dtype_computed(node->dtype);
        dtype = part->dtype;
    }
    return dtype;
}

/* Rows must be whole quads, so that no two threads write parts of one word. */
static bool can_narrow(Graph *g, const Node *x, const bool *is_constant) {
    return x && is_constant[x->id] && beneath_views(x)->primitive != PRIM_EXPAND &&
           constant_of(g, size_of(g, x, -1)) % 4 == 0;
}

/* The store does the rounding. */
static Node *stored_as(Graph *g, Node *x, DType dtype) {
    Node *copy = build_copy(g, x);
    copy->dtype = dtype;
    return copy;
}

static Node *as_in_file(Graph *g, Node *x, const bool *is_constant) {
    if (!can_narrow(g, x, is_constant) || x->primitive == PRIM_CONSTANT) return x;
    DType dtype = width_in_file(x);
    bool is_narrow =
        dtype == DTYPE_F16 || dtype == DTYPE_BF16 || dtype == DTYPE_I8 || dtype == DTYPE_U8;
    return is_narrow ? stored_as(g, x, dtype) : x;
}

/* The shallowest products turn positions into angles, which halves cannot hold. */
static bool can_halve(Graph *g, const Node *product, Matrices matrices, const bool *is_constant) {
    Node *weights = matrices.levels;
    return !matrices.scales && can_narrow(g, weights, is_constant) &&
           width_in_file(weights) == DTYPE_F32 && element_count(g, weights) != SYM_ZERO &&
           (product->primitive == PRIM_CONV || constant_of(g, size_of(g, weights, -2)) > 4);
}

/* Each column is scaled by a power of two that puts its peak at the top of the range of halves. */
static Matrices halved(Graph *g, const Node *product, Matrices matrices) {
    Node *weights = matrices.levels;
    int last = weights->shape.rank - 1;
    int first_of_depth = product->primitive == PRIM_CONV ? 1 : last - 1;
    Node *peaks = build_reduce(g, build_unary(g, OP_ABS, weights), OP_MAXIMUM,
                               (1U << last) - (1U << first_of_depth));
    Node *units = build_binary(g, OP_MUL, peaks, build_number(g, sym_real(g, 0x1p-14)));
    matrices.scales = build_unary(g, OP_BINADE, units);
    matrices.levels = stored_as(g, build_binary(g, OP_DIV, weights, matrices.scales), DTYPE_F16);
    return matrices;
}

bool narrow_weights(Graph *g, bool halves_floats) {
    const bool *is_constant = find_constants(g);
    TRY(is_constant);
    for (size_t i = 0, count = g->nodes.count; i < count && graph_ok(g); i++) {
        Node *node = g->nodes.items[i];
        if (!node_is_product(node) || is_constant[i] || node->is_wide) continue;
        Matrices matrices = matrices_of(node);
        graph_move_cursor(g, matrices.levels);
        g->cursor.origins = node->origins;
        g->cursor.guard = SYM_ONE;
        if (halves_floats && can_halve(g, node, matrices, is_constant)) {
            matrices = halved(g, node, matrices);
        } else {
            matrices.levels = as_in_file(g, matrices.levels, is_constant);
            matrices.scales = as_in_file(g, matrices.scales, is_constant);
            matrices.zero_points = as_in_file(g, matrices.zero_points, is_constant);
        }
        set_matrices(g, node, matrices);
    }
    return graph_tidy(g);
}
