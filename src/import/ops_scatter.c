/* Operators that send elements where a tensor says. */
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "import/layers.h"
#include "import/operators.h"

/* Variants: it adds, whatever its arguments; or its index has one axis, and places whole slices. */
enum { ADDS = 1, BY_SLICES };

/* Puts `values` into `x`, by the axis and index of the call. A lone value goes to every index. */
static Node *scatter(Call *c, Node *x, Node *values, Op op) {
    Graph *g = c->g;
    Node *index = build_at_least_1d(g, arg_tensor(c, 2));
    if (c->variant == BY_SLICES) {
        Shape shape = build_at_least_1d(g, arg_tensor(c, 3))->shape;
        index = build_expand(g, build_along_axis(g, index, arg_int(c, 1), shape.rank), shape);
    }
    if (element_count(g, index) == SYM_ZERO) return x;
    for (int axis = 0; axis < values->shape.rank; axis++)
        values = build_slice(g, values, axis, SYM_ZERO, size_of(g, index, axis), 1);
    values = build_expand(g, values, index->shape);
    Node *rows = build_at_least_1d(g, x);
    Node *y = op == SCATTER_REPLACE
                  ? build_cache_write(g, rows, index, index, values, arg_int(c, 1))
                  : build_scatter(g, rows, index, values, arg_int(c, 1), op);
    return build_reshape(g, y, x->shape);
}

static Op arg_reduction(Call *c, int index) {
    static const struct {
        const char *name;
        Op op;
    } REDUCTIONS[] = {
        {"", SCATTER_REPLACE}, {"add", OP_ADD},     {"sum", OP_ADD},      {"mean", OP_ADD},
        {"multiply", OP_MUL},  {"prod", OP_MUL},    {"amax", OP_MAXIMUM}, {"amin", OP_MINIMUM},
        {"max", OP_MAXIMUM},   {"min", OP_MINIMUM},
    };
    for (size_t i = 0; i < COUNT_OF(REDUCTIONS); i++)
        if (strcmp(arg_string(c, index), REDUCTIONS[i].name) == 0) return REDUCTIONS[i].op;
    GRAPH_INVALID(c->g, "its reduction is none that PyTorch has");
    return OP_ADD;
}

static Node *lower_scatter(Call *c) {
    Node *y = scatter(c, arg_tensor(c, 0), arg_operand(c, 3, result_dtype(c)),
                      c->variant == ADDS ? OP_ADD : arg_reduction(c, 4));
    return build_narrow(c->g, y, result_dtype(c));
}

/* What a reduction can start from. For an extreme, any of its elements serves. */
static Node *identity_of(Graph *g, Op op, Node *source) {
    return op == OP_MAXIMUM || op == OP_MINIMUM ? source : build_integer(g, op == OP_MUL);
}

static Node *lower_scatter_reduce(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Op op = arg_reduction(c, 4);
    bool includes_self = arg_flag(c, 5);
    if (!includes_self) x = scatter(c, x, identity_of(g, op, arg_tensor(c, 3)), SCATTER_REPLACE);
    x = scatter(c, x, arg_tensor(c, 3), op);
    if (strcmp(arg_string(c, 4), "mean") == 0) {
        Node *one = build_integer(g, 1);
        Node *counts = build_fill(g, sym_int(g, includes_self), DTYPE_I32, x->shape);
        counts = build_binary(g, OP_MAXIMUM, scatter(c, counts, one, OP_ADD), one);
        x = build_binary(g, node_is_float(x) ? OP_DIV : OP_DIV_FLOOR, x, counts);
    }
    return build_narrow(g, x, result_dtype(c));
}

/* The source gains a first element for the unmasked to read, so it can be empty. */
static Node *lower_masked_scatter(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *mask = arg_tensor(c, 1);
    Shape shape = broadcast_shapes(g, x->shape, mask->shape);
    Node *flags = build_flatten(g, build_expand(g, mask, shape));
    Node *turns = build_binary(g, OP_MUL, build_running_sum(g, flags, 0), flags);
    Node *parts[] = {build_fill(g, SYM_ZERO, x->dtype, SHAPE(SYM_ONE)),
                     build_flatten(g, arg_tensor(c, 2))};
    Node *taken = build_take(g, build_concat(g, parts, 2, 0), turns, 0);
    return build_where(g, mask, build_reshape(g, taken, shape), x);
}

/* Along their last axis. */
static void assert_lengths(Graph *g, Node *lengths, Sym total) {
    Node *sums = build_along(g, OP_ADD, lengths, -1);
    Node *is_wrong = build_or(g, build_less(g, lengths, build_zero(g)),
                              build_binary(g, OP_NE, sums, build_number(g, total)));
    build_assertion(g, build_fault(g, is_wrong, FAULT_LENGTHS));
}

static Node *lower_repeat_interleave(Call *c) {
    Graph *g = c->g;
    Node *repeats = build_flatten(g, arg_tensor(c, 0));
    Sym count = arg_is_none(c, 1) ? build_item(g, build_reduce(g, repeats, OP_ADD, 1), SYM_ZERO)
                                  : arg_size(c, 1);
    assert_lengths(g, repeats, count);
    return build_search(g, build_running_sum(g, repeats, 0), build_ordinals(g, count), false);
}

/* Elements outside every segment go to one more at each end, which are then dropped. */
static Node *lower_segment_reduce(Call *c) {
    enum { REDUCTION = 1, LENGTHS, OFFSETS = 4, AXIS, IS_UNSAFE, INITIAL };
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    int axis = normalize_axis(g, arg_int(c, AXIS), x->shape.rank);
    if (!arg_is_none(c, LENGTHS) && !arg_flag(c, IS_UNSAFE))
        assert_lengths(g, arg_tensor(c, LENGTHS), size_of(g, x, axis));
    Node *offsets = arg_is_none(c, LENGTHS)
                        ? arg_tensor(c, OFFSETS)
                        : build_pad(g, build_running_sum(g, arg_tensor(c, LENGTHS), -1), -1,
                                    SYM_ONE, SYM_ZERO, SYM_ZERO, DTYPE_I32);
    Shape outer = x->shape;
    outer.rank = axis + 1;
    Node *segments =
        build_search(g, offsets, build_expand(g, build_iota(g, size_of(g, x, axis)), outer), true);
    while (segments->shape.rank < x->shape.rank && graph_ok(g))
        segments = build_unsqueeze(g, segments, -1);

    Op op = arg_reduction(c, REDUCTION);
    Shape shape = x->shape;
    shape.dims[axis] = sym_add(g, size_of(g, offsets, -1), SYM_ONE);
    double identity = op == OP_MAXIMUM   ? -INFINITY
                      : op == OP_MINIMUM ? INFINITY
                                         : (double)(op == OP_MUL);
    Sym initial = arg_is_none(c, INITIAL) ? sym_real(g, identity) : arg_number(c, INITIAL);
    Node *y = build_scatter(g, build_fill(g, initial, DTYPE_F32, shape), segments, x, axis, op);
    if (strcmp(arg_string(c, REDUCTION), "mean") == 0) {
        Node *counts = build_scatter(g, build_fill(g, SYM_ZERO, DTYPE_I32, shape), segments,
                                     build_expand(g, build_one(g), x->shape), axis, OP_ADD);
        y = build_where(g, counts, build_div(g, y, counts),
                        arg_is_none(c, INITIAL) ? build_float(g, NAN) : y);
    }
    return build_slice(g, y, axis, SYM_ONE, sym_sub(g, size_of(g, offsets, -1), SYM_ONE), 1);
}

static Node *lower_embedding_renorm(Call *c) {
    Graph *g = c->g;
    Node *table = arg_tensor(c, 0);
    Node *ids = build_flatten(g, arg_tensor(c, 1));
    Node *rows = build_take(g, table, ids, 0);
    Node *norms = build_unsqueeze(g, arg_norm(c, rows, 3), -1);
    Node *most = arg_operand(c, 2, DTYPE_F32);
    rows = build_where(g, build_less(g, most, norms),
                       build_mul(g, rows, build_div(g, most, build_plus(g, norms, 1e-7))), rows);
    return build_scatter(g, table, build_unsqueeze(g, ids, 1), rows, 0, SCATTER_REPLACE);
}

enum { BAG_SUM, BAG_MEAN, BAG_MAX };

/* Ids that are left out go to one more bag, which is then dropped. As in PyTorch, those after a
 * last offset are left out of sums, and yet count towards the last bag's size and maximum. */
static Node *lower_embedding_bag(Call *c) {
    Graph *g = c->g;
    Node *table = arg_tensor(c, 0);
    Node *ids = arg_tensor(c, 1);
    Node *offsets = arg_tensor(c, 2);
    if (!require_rank(g, table, 2, 2) || !require_rank(g, ids, 1, 1)) return table;
    int64_t mode = arg_int(c, 4);
    Sym bags = sym_sub(g, size_of(g, offsets, 0), sym_int(g, arg_flag(c, 7)));
    Node *one = build_integer(g, 1);
    Node *extra = build_number(g, bags);
    Node *is_padding =
        build_binary(g, OP_EQ, build_unsqueeze(g, ids, 1), arg_operand(c, 8, DTYPE_I32));
    Node *begun = build_unsqueeze(
        g, build_search(g, offsets, build_ordinals(g, size_of(g, ids, 0)), false), 1);
    Node *summed_in = build_where(g, is_padding, extra, build_binary(g, OP_SUB, begun, one));
    Node *bag_of = build_binary(g, OP_SUB, build_binary(g, OP_MINIMUM, begun, extra), one);
    bag_of = build_where(g, is_padding, extra, bag_of);

    Node *rows = build_take(g, table, ids, 0);
    if (!arg_is_none(c, 6))
        rows = build_binary(g, OP_MUL, rows, build_unsqueeze(g, arg_tensor(c, 6), 1));
    Shape shape = SHAPE(sym_add(g, bags, SYM_ONE), table->shape.dims[1]);
    Node *y = build_fill(g, sym_real(g, 0), DTYPE_F32, shape);
    if (mode == BAG_MAX) y = build_scatter(g, y, bag_of, rows, 0, SCATTER_REPLACE);
    y = mode == BAG_MAX ? build_scatter(g, y, bag_of, rows, 0, OP_MAXIMUM)
                        : build_scatter(g, y, summed_in, rows, 0, OP_ADD);

    Node *sizes = build_fill(g, SYM_ZERO, DTYPE_I32, SHAPE(shape.dims[0], SYM_ONE));
    sizes = build_scatter(g, sizes, bag_of, build_expand(g, one, bag_of->shape), 0, OP_ADD);
    if (mode == BAG_MEAN) y = build_binary(g, OP_DIV, y, build_binary(g, OP_MAXIMUM, sizes, one));
    return build_slice(g, y, 0, SYM_ZERO, bags, 1); /* the other results serve only gradients */
}

const Operator SCATTER_OPERATORS[] = {
    {"aten._embedding_bag", lower_embedding_bag},
    {"aten._embedding_bag_forward_only", lower_embedding_bag},
    {"aten.embedding_renorm", lower_embedding_renorm},
    {"aten.index_reduce", lower_scatter_reduce, BY_SLICES},
    {"aten.masked_scatter", lower_masked_scatter},
    {"aten.repeat_interleave", lower_repeat_interleave},
    {"aten.scatter", lower_scatter},
    {"aten.scatter_add", lower_scatter, ADDS},
    {"aten.scatter_reduce", lower_scatter_reduce},
    {"aten.segment_reduce", lower_segment_reduce},
    {0},
};
