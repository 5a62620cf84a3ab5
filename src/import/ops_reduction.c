/* Operators that sum up axes. */
#include "import/operators.h"

/* The rank that the file gives a result says whether keepdim was set. */
static Node *keep_or_drop(Call *c, Node *x, unsigned axes) {
    return result_rank(c) == x->shape.rank ? x : build_drop_axes(c->g, x, axes);
}

/* The overloads that reduce everything have a dtype in place of the axes, and no keepdim. */
static unsigned reduced_axes(Call *c, const Node *x) {
    bool has_axes = c->arguments.count > 2;
    return arg_axes(c, has_axes ? 1 : -1, x->shape.rank);
}

/* A dtype applies to each term, and not only to the total. */
static Node *arg_terms(Call *c) {
    Node *x = arg_tensor(c, 0);
    DType dtype = result_dtype(c);
    return arg_declared(c, 0)->dtype == dtype ? x : build_cast(c->g, x, dtype);
}

static Node *lower_accumulation(Call *c) {
    Node *x = arg_terms(c);
    unsigned axes = reduced_axes(c, x);
    Node *total = build_reduce(c->g, x, (Op)c->variant, axes);
    return keep_or_drop(c, build_narrow(c->g, total, result_dtype(c)), axes);
}

static Node *lower_mean(Call *c) {
    Node *x = arg_tensor(c, 0);
    unsigned axes = reduced_axes(c, x);
    return keep_or_drop(c, build_mean(c->g, x, axes), axes);
}

static Node *extreme(Graph *g, Node *x, Op op, unsigned axes) {
    graph_require(g, sym_less(g, SYM_ZERO, reduced_count(g, x, axes)),
                  "an empty axis has no largest or least element; pass an input with elements",
                  SYM_ZERO, SYM_ZERO);
    return build_reduce(g, x, op, axes);
}

static Node *lower_extreme(Call *c) {
    Node *x = arg_tensor(c, 0);
    unsigned axes = reduced_axes(c, x);
    return keep_or_drop(c, extreme(c->g, x, (Op)c->variant, axes), axes);
}

static Node *lower_any(Call *c) {
    Graph *g = c->g;
    Node *flags = build_unary(g, OP_TO_BOOL, arg_tensor(c, 0));
    if (arg_is_list(c, 1) && list_length(c, 1) == 0) return flags;
    unsigned axes = reduced_axes(c, flags);
    return keep_or_drop(c, build_unary(g, OP_TO_BOOL, build_reduce(g, flags, OP_ADD, axes)), axes);
}

static Node *lower_position_of_extreme(Call *c) {
    Node *x = arg_tensor(c, 0);
    unsigned axes = reduced_axes(c, x);
    return keep_or_drop(c, build_position_of(c->g, x, extreme(c->g, x, (Op)c->variant, axes), axes),
                        axes);
}

static Node *lower_extreme_and_position(Call *c) {
    if (c->results.count > 1) set_result(c, 1, lower_position_of_extreme(c));
    return lower_extreme(c);
}

static Node *lower_variance(Call *c) {
    Node *x = arg_tensor(c, 0);
    unsigned axes = reduced_axes(c, x);
    Node *mean = build_mean(c->g, x, axes);
    if (c->results.count > 1) set_result(c, 1, keep_or_drop(c, mean, axes));
    Sym correction = arg_is_none(c, 2) ? SYM_ONE : arg_number(c, 2);
    return keep_or_drop(c, build_variance(c->g, x, mean, axes, correction), axes);
}

static Node *lower_running_total(Call *c) {
    Node *x = arg_terms(c);
    return build_narrow(c->g, build_scan(c->g, x, (Op)c->variant, arg_int(c, 1)), result_dtype(c));
}

/* Of equal extremes the latest counts, and so does the latest NaN. */
static Node *lower_running_extreme(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    int axis = normalize_axis(g, arg_int(c, 1), x->shape.rank);
    Node *best = build_scan(g, x, (Op)c->variant, axis);
    Node *first = build_integer(g, 0);
    Node *positions = x->shape.rank ? build_iota(g, size_of(g, x, axis)) : first;
    positions = build_where(g, build_is_best(g, x, best),
                            build_along_axis(g, positions, axis, x->shape.rank), first);
    set_result(c, 1, build_scan(g, positions, OP_MAXIMUM, axis));
    return best;
}

const Operator REDUCTION_OPERATORS[] = {
    {"aten.amax", lower_extreme, OP_MAXIMUM},
    {"aten.amin", lower_extreme, OP_MINIMUM},
    {"aten.any", lower_any},
    {"aten.argmax", lower_position_of_extreme, OP_MAXIMUM},
    {"aten.argmin", lower_position_of_extreme, OP_MINIMUM},
    {"aten.cummax", lower_running_extreme, OP_MAXIMUM},
    {"aten.cummin", lower_running_extreme, OP_MINIMUM},
    {"aten.cumprod", lower_running_total, OP_MUL},
    {"aten.cumsum", lower_running_total, OP_ADD},
    {"aten.logcumsumexp", lower_running_total, OP_LOGADDEXP},
    {"aten.max", lower_extreme_and_position, OP_MAXIMUM},
    {"aten.mean", lower_mean},
    {"aten.min", lower_extreme_and_position, OP_MINIMUM},
    {"aten.prod", lower_accumulation, OP_MUL},
    {"aten.sum", lower_accumulation, OP_ADD},
    {"aten.var", lower_variance},
    {"aten.var_mean", lower_variance},
    {0},
};
