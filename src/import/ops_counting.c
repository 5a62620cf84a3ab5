/* Operators that group equal elements, or count those in bins. All of them sort. */
#include "graph/arithmetic.h"
#include "import/operators.h"

/* Sets of elements or rows */

/* Stable sorts by each column, from the last, leave rows in the order of a dictionary. */
static Node *sort_rows(Graph *g, Node *rows) {
    Sym width = size_of(g, rows, 1);
    if (width == SYM_ONE) return build_sort(g, build_flatten(g, rows), 0, false);
    Node *order = build_variable(g, build_iota(g, size_of(g, rows, 0)));
    Loop loop = loop_begin_counted(g, width);
    Node *column = build_select(g, build_flip(g, rows, 1), 1, loop.turn);
    Node *again = build_sort(g, build_take(g, column, order, 0), 0, false);
    build_assignment(g, order, build_take(g, order, again, 0));
    loop_end(g, loop);
    return order;
}

typedef struct Uniqueness {
    bool sorts;
    int axis_index; /* of the argument, which can be None */
} Uniqueness;

static Node *unique(Call *c, Uniqueness how) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    bool has_axis = !arg_is_none(c, how.axis_index);
    int64_t axis = has_axis ? arg_int(c, how.axis_index) : 0;
    Node *items = has_axis ? build_move_axis(g, x, axis, 0) : build_flatten(g, x);
    if (!require_rank(g, items, 1, MAX_RANK)) return x;
    Sym length = size_of(g, items, 0);
    Node *rows = build_reshape(
        g, items, SHAPE(length, sym_product(g, items->shape.dims + 1, items->shape.rank - 1)));
    Node *places = build_iota(g, length);
    Node *order = how.sorts ? sort_rows(g, rows) : places;
    rows = build_take(g, rows, order, 0);

    Node *before =
        build_take(g, rows, build_unary(g, OP_RELU, build_sub(g, places, build_one(g))), 0);
    Node *differences =
        build_flatten(g, build_along(g, OP_ADD, build_binary(g, OP_NE, rows, before), 1));
    Node *is_first = build_or(g, build_not(g, places), build_unary(g, OP_TO_BOOL, differences));
    Node *ranks = build_running_sum(g, is_first, 0);
    Node *ordinals = build_ordinals(g, build_item(g, build_overall(g, OP_ADD, is_first), SYM_ZERO));
    Node *starts = build_search(g, ranks, ordinals, false);

    Node *inverse = build_sub(g, ranks, build_one(g));
    if (how.sorts) inverse = build_take(g, inverse, build_sort(g, order, 0, false), 0);
    if (!result_is_empty(c, 1))
        set_result(c, 1, has_axis ? inverse : build_reshape(g, inverse, x->shape));
    if (!result_is_empty(c, 2))
        set_result(c, 2, build_sub(g, build_search(g, ranks, ordinals, true), starts));
    return build_move_axis(g, build_take(g, items, build_take(g, order, starts, 0), 0), 0, axis);
}

/* The variant says whether it has an axis. */
static Node *lower_unique(Call *c) {
    return unique(c, (Uniqueness){true, c->variant ? 1 : -1});
}

static Node *lower_unique_consecutive(Call *c) {
    return unique(c, (Uniqueness){false, 3});
}

/* Histograms */

/* What is in no bin has the index `count`. `weights` can be NULL. */
static Node *fill_bins(Graph *g, Node *indices, Node *weights, Sym count, DType dtype) {
    if (weights) {
        Node *empty = build_fill(g, SYM_ZERO, dtype, SHAPE(sym_add(g, count, SYM_ONE)));
        return build_first(
            g, build_scatter(g, empty, indices, build_flatten(g, weights), 0, OP_ADD), 0, count);
    }
    Node *sorted = build_take(g, indices, build_sort(g, indices, 0, false), 0);
    Node *bins = build_iota(g, count);
    return build_sub(g, build_search(g, sorted, bins, true), build_search(g, sorted, bins, false));
}

static Node *lower_bincount(Call *c) {
    Graph *g = c->g;
    Node *x = build_flatten(g, arg_tensor(c, 0));
    build_assertion(g, build_fault(g, build_less(g, x, build_zero(g)), FAULT_INDEX));
    Node *padded = build_pad(g, x, 0, SYM_ZERO, SYM_ONE, sym_int(g, -1), DTYPE_I32);
    Sym last = build_item(g, build_overall(g, OP_MAXIMUM, padded), SYM_ZERO);
    Sym count = sym_max(g, sym_add(g, last, SYM_ONE), arg_size_or(c, 2, SYM_ZERO));
    return fill_bins(g, x, arg_optional_tensor(c, 1), count, result_dtype(c));
}

typedef struct Range {
    Node *low;
    Node *high;
} Range;

/* Equal ends are moved `margin` apart each, or as far as it takes not to round back. */
static Range range_of(Graph *g, Node *x, Sym low, Sym high, bool is_given, double margin) {
    Range range = {build_fill(g, low, DTYPE_F32, (Shape){0}),
                   build_fill(g, high, DTYPE_F32, (Shape){0})};
    if (!is_given) {
        Node *has_any = build_number(g, sym_less(g, SYM_ZERO, element_count(g, x)));
        range = (Range){build_where(g, has_any, build_overall(g, OP_MINIMUM, x), range.low),
                        build_where(g, has_any, build_overall(g, OP_MAXIMUM, x), range.high)};
        build_assert_finite(g, build_sub(g, range.high, range.low));
    }
    Node *ulp = build_times(g, build_abs(g, range.low), g->cursor.has_float64 ? 0x1p-52 : 0x1p-23);
    Node *moved = build_only(g, build_equal(g, range.low, range.high),
                             build_binary(g, OP_MAXIMUM, ulp, build_float(g, margin)));
    return (Range){build_sub(g, range.low, moved), build_add(g, range.high, moved)};
}

/* The last bin holds its upper edge too. */
static Node *within(Graph *g, Node *x, Range range, Node *index, Sym count) {
    Node *is_inside =
        build_and(g, build_binary(g, OP_LE, range.low, x), build_binary(g, OP_LE, x, range.high));
    index = build_binary(g, OP_MINIMUM, index, build_number(g, sym_sub(g, count, SYM_ONE)));
    return build_where(g, is_inside, index, build_number(g, count));
}

static Node *lower_histc(Call *c) {
    Graph *g = c->g;
    Node *x = build_promote(g, build_flatten(g, arg_tensor(c, 0)), DTYPE_F32);
    Sym count = arg_size(c, 1);
    Sym low = arg_number(c, 2);
    Sym high = arg_number(c, 3);
    Range range = range_of(g, x, low, high, sym_equal(g, low, high) != SYM_ONE, 1);
    Node *place = build_div(g, build_mul(g, build_sub(g, x, range.low), build_number(g, count)),
                            build_sub(g, range.high, range.low));
    return fill_bins(g, within(g, x, range, build_promote(g, place, DTYPE_I32), count), NULL, count,
                     DTYPE_F32);
}

/* As torch.linspace, which counts the second half back from the end. */
static Node *arg_even_edges(Call *c, Node *x) {
    Graph *g = c->g;
    bool is_given = !arg_is_none(c, 2);
    Range range = range_of(g, x, is_given ? list_number(c, 2, 0) : SYM_ZERO,
                           is_given ? list_number(c, 2, 1) : SYM_ONE, is_given, 0.5);
    Sym count = sym_add(g, arg_size(c, 1), SYM_ONE);
    Node *step = build_div(g, build_sub(g, range.high, range.low), build_number(g, arg_size(c, 1)));
    Node *from_start = build_promote(g, build_iota(g, count), DTYPE_F32);
    return build_where(g,
                       build_less(g, from_start, build_number(g, sym_div(g, count, sym_int(g, 2)))),
                       build_fma(g, step, from_start, range.low),
                       build_fma(g, build_neg(g, step), build_flip(g, from_start, 0), range.high));
}

static Node *lower_histogram(Call *c) {
    Graph *g = c->g;
    Node *x = build_flatten(g, arg_tensor(c, 0));
    int last = (int)c->arguments.count - 1;
    Node *edges = arg_is_tensor(c, 1) ? arg_tensor(c, 1) : arg_even_edges(c, x);
    Sym count = sym_sub(g, size_of(g, edges, 0), SYM_ONE);
    Range range = {build_at(g, edges, 0, SYM_ZERO), build_at(g, edges, 0, count)};
    Node *index =
        within(g, x, range, build_sub(g, build_search(g, edges, x, true), build_one(g)), count);
    Node *totals = fill_bins(g, index, arg_optional_tensor(c, last - 1), count, result_dtype(c));
    set_result(c, 1, edges);
    if (!arg_flag(c, last)) return totals;
    Node *widths =
        build_sub(g, build_slice(g, edges, 0, SYM_ONE, count, 1), build_first(g, edges, 0, count));
    return build_div(g, build_div(g, totals, build_overall(g, OP_ADD, totals)), widths);
}

const Operator COUNTING_OPERATORS[] = {
    {"aten._unique2", lower_unique, false},
    {"aten.bincount", lower_bincount},
    {"aten.histc", lower_histc},
    {"aten.histogram", lower_histogram},
    {"aten.unique_consecutive", lower_unique_consecutive},
    {"aten.unique_dim", lower_unique, true},
    {0},
};
