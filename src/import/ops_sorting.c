/* Operators that put elements in order, or place them in one. Equal ones keep theirs, and NaN is
 * the largest. */
#include "import/operators.h"

/* Sets the indices, and returns the elements at them. */
static Node *elements_at(Call *c, Node *x, Node *indices, int64_t axis) {
    set_result(c, 1, indices);
    return x->shape.rank ? build_gather(c->g, x, indices, axis) : x;
}

/* One overload has `stable` before the axis and the direction. */
static Node *lower_sort(Call *c) {
    Node *x = arg_tensor(c, 0);
    int last = (int)c->arguments.count - 1;
    int64_t axis = arg_int(c, last - 1);
    return elements_at(c, x, build_sort(c->g, x, axis, arg_flag(c, last)), axis);
}

static Node *lower_topk(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 2);
    Node *order = build_sort(g, x, axis, arg_flag(c, 3));
    if (x->shape.rank) order = build_slice(g, order, axis, SYM_ZERO, arg_size(c, 1), 1);
    return elements_at(c, x, order, axis);
}

/* The lower of two middles, unless there is a NaN: then it is the first of those. */
static Node *lower_median(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    bool has_axis = !arg_is_none(c, 1);
    if (!has_axis || x->shape.rank == 0) x = build_flatten(g, x);
    int axis = normalize_axis(g, has_axis ? arg_int(c, 1) : 0, x->shape.rank);
    Sym size = size_of(g, x, axis);
    Node *nans = build_reduce(g, build_unary(g, OP_IS_NAN, x), OP_ADD, 1U << axis);
    Node *middle = build_number(g, sym_div(g, sym_sub(g, size, SYM_ONE), sym_int(g, 2)));
    Node *turn = build_where(g, nans, build_binary(g, OP_SUB, build_number(g, size), nans), middle);
    Node *index = build_gather(g, build_sort(g, x, axis, false), turn, axis);

    unsigned dropped = result_declared(c, 0)->rank == x->shape.rank ? 0 : 1U << axis;
    if (has_axis) set_result(c, 1, build_drop_axes(g, index, dropped));
    return build_drop_axes(g, build_gather(g, x, index, axis), dropped);
}

static DType number_dtype(Call *c, int index) {
    return sym_entry(&c->g->symbols, arg_number(c, index))->is_real ? DTYPE_F32 : DTYPE_I64;
}

/* Both sides are first promoted as in PyTorch, which can round or wrap them. */
static Node *lower_bucketize(Call *c) {
    Graph *g = c->g;
    bool is_tensor = arg_is_tensor(c, 0);
    DType own = is_tensor ? arg_declared(c, 0)->dtype : number_dtype(c, 0);
    DType theirs = arg_declared(c, 1)->dtype;
    Node *x = arg_operand(c, 0, dtype_is_float(theirs) ? theirs : own);
    Node *boundaries = arg_tensor(c, 1);
    if (dtype_kind(own) > dtype_kind(theirs))
        boundaries = build_cast(g, boundaries, own);
    else if (dtype_kind(own) < dtype_kind(theirs) || x->shape.rank == 0)
        x = build_cast(g, x, theirs);
    return build_search(g, boundaries, x, arg_flag(c, 3));
}

const Operator SORTING_OPERATORS[] = {
    {"aten.bucketize", lower_bucketize},
    {"aten.median", lower_median},
    {"aten.sort", lower_sort},
    {"aten.topk", lower_topk},
    {0},
};
