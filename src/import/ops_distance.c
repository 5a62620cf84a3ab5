/* Operators that say how far apart tensors are. */
#include <math.h>

#include "import/layers.h"
#include "import/operators.h"

Node *arg_norm(Call *c, Node *x, int index) {
    Graph *g = c->g;
    Node *gap = build_unary(g, OP_ABS, x);
    if (!require_rank(g, gap, 1, MAX_RANK)) return gap;
    unsigned last = 1U << (gap->shape.rank - 1);
    Node *norm;
    if (arg_equals(c, index, 0)) {
        norm = build_reduce(g, build_unary(g, OP_TO_BOOL, gap), OP_ADD, last);
    } else if (arg_equals(c, index, INFINITY)) {
        norm = build_unary(g, OP_RELU, build_reduce(g, gap, OP_MAXIMUM, last));
    } else if (arg_equals(c, index, -INFINITY)) {
        norm = build_reduce(g, gap, OP_MINIMUM, last);
    } else {
        Node *order = arg_operand(c, index, DTYPE_F32);
        Node *sum = build_reduce(g, build_binary(g, OP_POW, gap, order), OP_ADD, last);
        norm = arg_equals(c, index, 2)
                   ? build_unary(g, OP_SQRT, sum)
                   : build_binary(g, OP_POW, sum, build_unary(g, OP_RECIPROCAL, order));
    }
    return build_drop_axes(g, norm, last);
}

static Node *distance(Call *c, Node *a, Node *b, int index) {
    return arg_norm(c, build_binary(c->g, OP_SUB, a, b), index);
}

static Node *lower_dist(Call *c) {
    return arg_norm(
        c, build_flatten(c->g, build_binary(c->g, OP_SUB, arg_tensor(c, 0), arg_tensor(c, 1))), 2);
}

static Node *lower_cdist(Call *c) {
    return distance(c, build_unsqueeze(c->g, arg_tensor(c, 0), -2),
                    build_unsqueeze(c->g, arg_tensor(c, 1), -3), 2);
}

/* Row i is paired with each later one, and its pairs end at `ends[i]`. */
static Node *lower_pdist(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Sym rows = size_of(g, x, 0);
    Sym last_row = sym_sub(g, rows, SYM_ONE);
    Node *last = build_number(g, last_row);
    Node *ends = build_running_sum(g, build_binary(g, OP_SUB, last, build_iota(g, rows)), 0);
    Node *pairs = build_ordinals(g, sym_div(g, sym_mul(g, rows, last_row), sym_int(g, 2)));
    Node *first = build_search(g, ends, pairs, false);
    Node *remaining = build_binary(g, OP_SUB, build_take(g, ends, first, 0), pairs);
    Node *second = build_binary(g, OP_SUB, last, remaining);
    return distance(c, build_take(g, x, first, 0), build_take(g, x, second, 0), 1);
}

static Node *lower_allclose(Call *c) {
    enum { RELATIVE = 2, ABSOLUTE, EQUAL_NAN };
    Graph *g = c->g;
    Node *a = arg_tensor(c, 0);
    Node *b = arg_tensor(c, 1);
    Node *gap = build_unary(g, OP_ABS, build_binary(g, OP_SUB, build_promote(g, a, DTYPE_F32), b));
    Node *allowed = build_binary(g, OP_MUL, b, arg_operand(c, RELATIVE, DTYPE_F32));
    allowed = build_binary(g, OP_ADD, build_unary(g, OP_ABS, allowed),
                           arg_operand(c, ABSOLUTE, DTYPE_F32));
    Node *is_close = build_where(g, build_unary(g, OP_IS_INF, b), build_binary(g, OP_EQ, a, b),
                                 build_binary(g, OP_LE, gap, allowed));
    if (arg_flag(c, EQUAL_NAN))
        is_close =
            build_where(g, build_unary(g, OP_IS_NAN, a), build_unary(g, OP_IS_NAN, b), is_close);
    Node *misses = build_reduce(g, build_unary(g, OP_IS_ZERO, is_close), OP_ADD, ~0U);
    return build_reshape(g, build_unary(g, OP_IS_ZERO, misses),
                         declared_shape(g, result_declared(c, 0)));
}

const Operator DISTANCE_OPERATORS[] = {
    {"aten._cdist_forward", lower_cdist},
    {"aten._pdist_forward", lower_pdist},
    {"aten.allclose", lower_allclose},
    {"aten.dist", lower_dist},
    {0},
};
