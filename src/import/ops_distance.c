/* Operators that say how far apart tensors are. */
#include <math.h>

#include "import/operators.h"

/* The norm of a - b along the last axis. Its order is the argument at `index`. */
static Node *distance(Call *c, Node *a, Node *b, int index) {
    Graph *g = c->g;
    Node *gap = build_unary(g, OP_ABS, build_binary(g, OP_SUB, a, b));
    if (!require_rank(g, gap, 1, MAX_RANK)) return gap;
    unsigned last = 1U << (gap->shape.rank - 1);
    Node *norm;
    if (arg_equals(c, index, 0)) {
        norm = build_reduce(g, build_unary(g, OP_TO_BOOL, gap), OP_ADD, last);
    } else if (arg_equals(c, index, INFINITY)) {
        norm = build_unary(g, OP_RELU, build_reduce(g, gap, OP_MAXIMUM, last));
    } else {
        Node *order = arg_operand(c, index, DTYPE_F32);
        Node *sum = build_reduce(g, build_binary(g, OP_POW, gap, order), OP_ADD, last);
        norm = arg_equals(c, index, 2)
                   ? build_unary(g, OP_SQRT, sum)
                   : build_binary(g, OP_POW, sum, build_unary(g, OP_RECIPROCAL, order));
    }
    return build_drop_axes(g, norm, last);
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
    Node *first = build_search(g, ends, pairs);
    Node *remaining = build_binary(g, OP_SUB, build_take(g, ends, first, 0), pairs);
    Node *second = build_binary(g, OP_SUB, last, remaining);
    return distance(c, build_take(g, x, first, 0), build_take(g, x, second, 0), 1);
}

const Operator DISTANCE_OPERATORS[] = {
    {"aten._cdist_forward", lower_cdist},
    {"aten._pdist_forward", lower_pdist},
    {0},
};
