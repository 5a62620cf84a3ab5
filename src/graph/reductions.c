#include "graph/build.h"

/* An order that puts some axes last. */
typedef struct Regrouping {
    int order[MAX_RANK];
    int moved;
} Regrouping;

static Regrouping put_last(unsigned axes, int rank) {
    Regrouping regrouping = {0};
    int next = 0;
    for (unsigned is_last = 0; is_last < 2; is_last++)
        for (int axis = 0; axis < rank; axis++) {
            if ((axes >> axis & 1U) != is_last) continue;
            regrouping.order[next++] = axis;
            regrouping.moved += (int)is_last;
        }
    return regrouping;
}

Sym reduced_count(Graph *g, const Node *x, unsigned axes) {
    Sym count = SYM_ONE;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1U) count = sym_mul(g, count, x->shape.dims[axis]);
    return count;
}

Node *build_reduce(Graph *g, Node *x, Op op, unsigned axes) {
    if (reduced_count(g, x, axes) == SYM_ONE) return x;
    Regrouping regrouping = put_last(axes, x->shape.rank);
    Node *rows = build_permute(g, x, regrouping.order);
    if (!graph_ok(g)) return rows;
    Node node = {PRIM_REDUCE, dtype_computed(x->dtype), rows->shape,
                 .reduce = {regrouping.moved, op}};
    node.shape.rank -= regrouping.moved;

    Shape kept = x->shape;
    for (int axis = 0; axis < kept.rank; axis++)
        if (axes >> axis & 1U) kept.dims[axis] = SYM_ONE;
    return build_reshape(g, graph_add(g, node, &rows, 1), kept);
}

Node *build_mean(Graph *g, Node *x, unsigned axes) {
    Node *sum = build_reduce(g, build_promote(g, x, DTYPE_F32), OP_ADD, axes);
    return build_binary(g, OP_DIV, sum,
                        build_fill(g, reduced_count(g, x, axes), DTYPE_F32, (Shape){0}));
}

Node *build_variance(Graph *g, Node *x, Node *mean, unsigned axes, Sym correction) {
    Node *deviation = build_binary(g, OP_SUB, x, mean);
    Node *sum = build_reduce(g, build_binary(g, OP_MUL, deviation, deviation), OP_ADD, axes);
    Sym freedom = sym_max(g, sym_sub(g, reduced_count(g, x, axes), correction), SYM_ZERO);
    return build_binary(g, OP_DIV, sum, build_number(g, freedom));
}

Node *build_drop_axes(Graph *g, Node *x, unsigned axes) {
    Shape shape = x->shape;
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (axes >> axis & 1U) shape = shape_remove(shape, axis);
    return build_reshape(g, x, shape);
}

/* Adds a primitive that works along its last axes, as one that works along those regrouped. */
static Node *add_along(Graph *g, Node *x, Node node, const Regrouping *regrouping) {
    Node *rows = build_permute(g, x, regrouping->order);
    node.dtype = dtype_computed(x->dtype);
    node.shape = rows->shape;
    return build_unpermute(g, graph_add(g, node, &rows, 1), regrouping->order);
}

/* The kernel has no 64-bit form. */
static Node *spell_normalize(Graph *g, Node *x, NormalizeMode mode, unsigned axes, Sym epsilon) {
    if (mode >= NORMALIZE_SOFTMAX) {
        x = build_binary(g, OP_SUB, x, build_reduce(g, x, OP_MAXIMUM, axes));
        Node *powers = build_unary(g, OP_EXP, x);
        Node *total = build_reduce(g, powers, OP_ADD, axes);
        if (mode != NORMALIZE_LOG_SOFTMAX) return build_binary(g, OP_DIV, powers, total);
        return build_binary(g, OP_SUB, x, build_unary(g, OP_LOG, total));
    }
    if (mode == NORMALIZE_LAYER) x = build_binary(g, OP_SUB, x, build_mean(g, x, axes));
    Node *spread = build_mean(g, build_binary(g, OP_MUL, x, x), axes);
    spread = build_binary(g, OP_ADD, spread, build_number(g, epsilon));
    return build_binary(g, OP_DIV, x, build_unary(g, OP_SQRT, spread));
}

Node *build_normalize(Graph *g, Node *x, NormalizeMode mode, unsigned axes, Sym epsilon) {
    x = build_promote(g, x, DTYPE_F32);
    if (x->is_wide || g->cursor.has_float64) return spell_normalize(g, x, mode, axes, epsilon);
    Regrouping regrouping = put_last(axes, x->shape.rank);
    Node node = {PRIM_NORMALIZE, .normalize = {regrouping.moved, mode, epsilon}};
    return add_along(g, x, node, &regrouping);
}

Node *build_scan(Graph *g, Node *x, Op op, int64_t axis) {
    if (x->shape.rank == 0) return x;
    Regrouping regrouping = put_last(1U << normalize_axis(g, axis, x->shape.rank), x->shape.rank);
    return add_along(g, x, (Node){PRIM_SCAN, .scan_op = op}, &regrouping);
}

Node *build_running_sum(Graph *g, Node *x, int64_t axis) {
    return build_scan(g, x, OP_ADD, axis);
}

Node *build_cutoff(Graph *g, Node *x, Node *weights, Sym goal) {
    Node *inputs[] = {build_promote(g, x, DTYPE_F32),
                      build_expand(g, build_promote(g, weights, DTYPE_I32), x->shape)};
    return graph_add(g, (Node){PRIM_CUTOFF, DTYPE_F32, .goal = goal}, inputs, 2);
}

Node *build_is_best(Graph *g, Node *x, Node *best) {
    return build_binary(g, OP_OR, build_binary(g, OP_EQ, x, best), build_unary(g, OP_IS_NAN, x));
}

Node *build_position_of(Graph *g, Node *x, Node *best, unsigned axes) {
    Shape spread = x->shape;
    for (int axis = 0; axis < spread.rank; axis++)
        if (!(axes >> axis & 1U)) spread.dims[axis] = SYM_ONE;
    Node *positions = build_reshape(g, build_iota(g, reduced_count(g, x, axes)), spread);
    Node *beyond = build_number(g, reduced_count(g, x, axes));
    return build_reduce(g, build_where(g, build_is_best(g, x, best), positions, beyond), OP_MINIMUM,
                        axes);
}

Node *build_label_of(Graph *g, Node *x, Node *best, Node *labels, unsigned axes) {
    Node *is_best = build_is_best(g, x, best);
    return build_reduce(g, build_where(g, is_best, labels, build_integer(g, INT32_MAX)), OP_MINIMUM,
                        axes);
}
