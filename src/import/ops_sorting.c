/* Operators that put elements in order, or place them in one. Equal ones keep theirs, and NaN is
 * the largest. */
#include "graph/arithmetic.h"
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

/* Of a reduction along `axis` to the element at each `turn` in the order. */
static Node *element_in_turn(Call *c, Node *x, Node *order, Node *turn, int axis) {
    Graph *g = c->g;
    Node *index = build_gather(g, order, turn, axis);
    unsigned dropped = result_rank(c) == x->shape.rank ? 0 : 1U << axis;
    if (c->results.count > 1) set_result(c, 1, build_drop_axes(g, index, dropped));
    return build_drop_axes(g, build_gather(g, x, index, axis), dropped);
}

/* The lower of two middles. The variant says whether NaNs are left out, or else the first wins. */
static Node *lower_median(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    bool has_axis = !arg_is_none(c, 1);
    if (!has_axis || x->shape.rank == 0) x = build_flatten(g, x);
    int axis = normalize_axis(g, has_axis ? arg_int(c, 1) : 0, x->shape.rank);
    Node *nans = build_along(g, OP_ADD, build_unary(g, OP_IS_NAN, x), axis);
    Node *numbers = build_sub(g, build_number(g, size_of(g, x, axis)), nans);
    Node *turn =
        build_binary(g, OP_DIV_TRUNC, build_sub(g, numbers, build_one(g)), build_integer(g, 2));
    if (!c->variant) turn = build_where(g, nans, numbers, turn);
    return element_in_turn(c, x, build_sort(g, x, axis, false), turn, axis);
}

static Node *lower_kthvalue(Call *c) {
    Graph *g = c->g;
    Node *x = build_at_least_1d(g, arg_tensor(c, 0));
    int axis = normalize_axis(g, arg_int(c, 2), x->shape.rank);
    Shape one = x->shape;
    one.dims[axis] = SYM_ONE;
    Node *turn = build_fill(g, sym_sub(g, arg_size(c, 1), SYM_ONE), DTYPE_I32, one);
    return element_in_turn(c, x, build_sort(g, x, axis, false), turn, axis);
}

/* The last of the longest run, and of equal runs the one with the least value. */
static Node *lower_mode(Call *c) {
    Graph *g = c->g;
    Node *x = build_at_least_1d(g, arg_tensor(c, 0));
    int axis = normalize_axis(g, arg_int(c, 1), x->shape.rank);
    Node *order = build_sort(g, x, axis, false);
    Node *sorted = build_gather(g, x, order, axis);
    Node *places = build_along_axis(g, build_iota(g, size_of(g, x, axis)), axis, x->shape.rank);
    Node *before = build_take(
        g, sorted, build_unary(g, OP_RELU, build_sub(g, build_flatten(g, places), build_one(g))),
        axis);
    Node *starts = build_only(g, build_binary(g, OP_NE, sorted, before), places);
    Node *lengths = build_sub(g, places, build_scan(g, starts, OP_MAXIMUM, axis));
    Node *turn =
        build_position_of(g, lengths, build_along(g, OP_MAXIMUM, lengths, axis), 1U << axis);
    return element_in_turn(c, x, order, turn, axis);
}

static DType number_dtype(Call *c, int index) {
    return sym_entry(&c->g->symbols, arg_number(c, index))->is_real ? DTYPE_F32 : DTYPE_I64;
}

/* Both sides are first promoted as in PyTorch, which can round or wrap them. */
static Node *search(Call *c, int sorted_index, Node *sorted, bool counts_equal) {
    Graph *g = c->g;
    int index = 1 - sorted_index;
    DType own = arg_is_tensor(c, index) ? arg_declared(c, index)->dtype : number_dtype(c, index);
    DType theirs = arg_declared(c, sorted_index)->dtype;
    Node *x = arg_operand(c, index, dtype_is_float(theirs) ? theirs : own);
    if (dtype_kind(own) > dtype_kind(theirs))
        sorted = build_cast(g, sorted, own);
    else if (dtype_kind(own) < dtype_kind(theirs) || x->shape.rank == 0)
        x = build_cast(g, x, theirs);
    return build_search(g, sorted, x, counts_equal);
}

static Node *lower_bucketize(Call *c) {
    return search(c, 1, arg_tensor(c, 1), arg_flag(c, 3));
}

static Node *lower_searchsorted(Call *c) {
    Node *sorted = arg_tensor(c, 0);
    if (!arg_is_none(c, 5)) sorted = build_gather(c->g, sorted, arg_tensor(c, 5), -1);
    return search(c, 0, sorted, arg_flag(c, 3) || *arg_string(c, 4) == 'r');
}

const Operator SORTING_OPERATORS[] = {
    {"aten.bucketize", lower_bucketize},
    {"aten.kthvalue", lower_kthvalue},
    {"aten.median", lower_median, false},
    {"aten.mode", lower_mode},
    {"aten.nanmedian", lower_median, true},
    {"aten.searchsorted", lower_searchsorted},
    {"aten.sort", lower_sort},
    {"aten.topk", lower_topk},
    {0},
};
