/* Operators that pick out parts of a tensor, or put them in. */
#include "import/operators.h"

typedef struct Range {
    Sym start;
    Sym length;
    int64_t step;
} Range;

static Sym clamp_bound(Graph *g, Sym bound, Sym size) {
    if (bound == SYM_ZERO) return SYM_ZERO;
    if (bound == size || constant_of(g, bound) >= INT32_MAX) return size;
    return sym_min(g, sym_max(g, wrap_index(g, bound, size), SYM_ZERO), size);
}

/* A Python slice, from the start, end and step at `index` and after. */
static Range arg_range(Call *c, int index, Sym size) {
    Graph *g = c->g;
    Range range = {.step = arg_is_none(c, index + 2) ? 1 : arg_int(c, index + 2)};
    if (range.step < 1) GRAPH_INVALID(g, "the step of a slice must be positive");
    range.step = MAX(1, MIN(range.step, MAX_ELEMENTS));
    range.start = clamp_bound(g, arg_size_or(c, index, SYM_ZERO), size);
    Sym span = sym_sub(g, clamp_bound(g, arg_size_or(c, index + 1, size), size), range.start);
    if (range.start != SYM_ZERO) span = sym_max(g, span, SYM_ZERO);
    range.length = sym_div(g, sym_add(g, span, sym_int(g, range.step - 1)), sym_int(g, range.step));
    return range;
}

static Node *lower_slice(Call *c) {
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 1);
    Range range = arg_range(c, 2, size_of(c->g, x, axis));
    return build_slice(c->g, x, axis, range.start, range.length, range.step);
}

static Node *lower_slice_scatter(Call *c) {
    Node *x = arg_tensor(c, 0);
    Node *part = arg_tensor(c, 1);
    int64_t axis = arg_int(c, 2);
    Range range = arg_range(c, 3, size_of(c->g, x, axis));
    graph_require_equal(c->g, size_of(c->g, part, axis), range.length,
                        "%lld elements do not fit a slice of %lld; keep within the tensor");
    return build_update(c->g, x, part, axis, range.start, range.step);
}

static Sym arg_position(Call *c, int index, Node *x, int64_t axis) {
    return wrap_index(c->g, arg_size(c, index), size_of(c->g, x, axis));
}

static Node *lower_narrow(Call *c) {
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 1);
    return build_slice(c->g, x, axis, arg_position(c, 2, x, axis), arg_size(c, 3), 1);
}

static Node *lower_select(Call *c) {
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 1);
    return build_select(c->g, x, axis, arg_position(c, 2, x, axis));
}

static Node *lower_select_item(Call *c) {
    return set_number_result(c, build_item(c->g, lower_select(c), SYM_ZERO));
}

static Node *lower_select_scatter(Call *c) {
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 2);
    Node *part = build_unsqueeze(c->g, arg_tensor(c, 1), axis);
    return build_update(c->g, x, part, axis, arg_position(c, 3, x, axis), 1);
}

static Node *lower_split(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    int64_t axis = arg_int(c, 2);
    Sym size = size_of(g, x, axis);
    Sym start = SYM_ZERO;
    for (int i = 0; i < (int)c->results.count; i++) {
        Sym length = arg_is_list(c, 1) ? list_size(c, 1, i)
                                       : sym_min(g, arg_size(c, 1), sym_sub(g, size, start));
        set_result(c, i, build_slice(g, x, axis, start, length, 1));
        start = sym_add(g, start, length);
    }
    graph_require_equal(g, size, start,
                        "a size of %lld cannot be split into parts that add up to %lld");
    return NULL;
}

static Node *lower_unbind(Call *c) {
    Node *x = arg_tensor(c, 0);
    for (int i = 0; i < (int)c->results.count; i++)
        set_result(c, i, build_select(c->g, x, arg_int(c, 1), sym_int(c->g, i)));
    return NULL;
}

static Node *lower_index_select(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *taken = build_take(g, build_at_least_1d(g, x), build_at_least_1d(g, arg_tensor(c, 2)),
                             arg_int(c, 1));
    return x->shape.rank ? taken : build_reshape(g, taken, x->shape);
}

static Node *lower_embedding(Call *c) {
    return build_take(c->g, arg_tensor(c, 0), arg_tensor(c, 1), 0);
}

static Node *lower_gather(Call *c) {
    Graph *g = c->g;
    Node *x = build_at_least_1d(g, arg_tensor(c, 0));
    Node *index = arg_tensor(c, 2);
    if (element_count(g, index) == SYM_ZERO) return index; /* which can have any rank */
    int axis = normalize_axis(g, arg_int(c, 1), x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis) x = build_slice(g, x, i, SYM_ZERO, size_of(g, index, i), 1);
    return build_reshape(g, build_gather(g, x, build_at_least_1d(g, index), axis), index->shape);
}

/* With a column for each axis of `shape`. */
static Node *coordinates_of(Graph *g, Node *positions, Shape shape) {
    positions = build_unsqueeze(g, positions, 1);
    if (shape.rank == 0) return build_slice(g, positions, 1, SYM_ZERO, SYM_ZERO, 1);
    Node *coordinates[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        Sym stride = sym_product(g, shape.dims + axis + 1, shape.rank - axis - 1);
        Node *steps = build_binary(g, OP_DIV_TRUNC, positions, build_number(g, stride));
        coordinates[axis] = build_binary(g, OP_FMOD, steps, build_number(g, shape.dims[axis]));
    }
    return build_concat(g, coordinates, shape.rank, 1);
}

static Node *lower_nonzero(Call *c) {
    Node *x = arg_tensor(c, 0);
    return coordinates_of(c->g, build_nonzero_positions(c->g, x), x->shape);
}

static Node *lower_nonzero_static(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *ranks = build_running_sum(g, build_flatten(g, build_unary(g, OP_TO_BOOL, x)), 0);
    Node *positions = build_search(g, ranks, build_ordinals(g, arg_size(c, 1)), false);
    Node *is_found = build_binary(g, OP_LT, positions, build_number(g, element_count(g, x)));
    return build_where(g, build_unsqueeze(g, is_found, 1), coordinates_of(g, positions, x->shape),
                       arg_operand(c, 2, DTYPE_I64));
}

/* Whether each element of a matrix is on the right side of a diagonal. */
static Node *triangle_mask(Call *c, Sym rows, Sym columns, Op op, int offset_index) {
    Graph *g = c->g;
    Node *diagonals =
        build_binary(g, OP_SUB, build_iota(g, columns), build_unsqueeze(g, build_iota(g, rows), 1));
    return build_binary(g, op, diagonals, arg_operand(c, offset_index, DTYPE_I64));
}

static Node *lower_triangle_indices(Call *c) {
    Graph *g = c->g;
    Node *mask = triangle_mask(c, arg_size(c, 0), arg_size(c, 1), (Op)c->variant, 2);
    return build_transpose(g, coordinates_of(g, build_nonzero_positions(g, mask), mask->shape), 0,
                           1);
}

static Node *lower_masked_select(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *mask = arg_tensor(c, 1);
    Shape shape = broadcast_shapes(g, x->shape, mask->shape);
    x = build_flatten(g, build_expand(g, x, shape));
    return build_take(g, x, build_nonzero_positions(g, build_expand(g, mask, shape)), 0);
}

/* Appends an index over `size` elements to a row-major `position`. Either being out of range makes
 * the result negative, which fails the gather. */
static Node *extend_position(Graph *g, Node *position, Node *index, Sym size) {
    Node *count = build_number(g, size);
    Node *zero = build_integer(g, 0);
    index = build_where(g, build_binary(g, OP_LT, index, zero),
                        build_binary(g, OP_ADD, index, count), index);
    Node *is_outside = build_binary(g, OP_OR, build_binary(g, OP_LT, index, zero),
                                    build_binary(g, OP_GE, index, count));
    if (position) index = build_binary(g, OP_ADD, build_binary(g, OP_MUL, position, count), index);
    return build_where(g, is_outside, build_integer(g, -1), index);
}

/* NumPy's advanced indexing: the indexed axes are brought together and made one. */
typedef struct Selection {
    Node *merged;
    int axis;
    Node *position;      /* along that axis; NULL if nothing is indexed, or on failure */
    Node *lone_index;    /* as it was given, if there is no other; or NULL */
    Shape unmerged;      /* with the indexed axes together, but still several */
    int order[MAX_RANK]; /* that brought them together */
} Selection;

static Selection arg_selection(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    unsigned indexed_axes = 0;
    Node *position = NULL;
    Node *lone_index = NULL;
    int first = 0;
    int indexed = 0;
    for (int item = 0, axis = 0; item < list_length(c, 1); item++) {
        Node *index = list_tensor(c, 1, item);
        DType dtype = index ? list_declared(c, 1, item)->dtype : DTYPE_I32;
        bool is_mask = dtype == DTYPE_BOOL || dtype == DTYPE_U8;
        int covered = is_mask ? index->shape.rank : 1;
        if (!require_rank(g, x, axis + covered, MAX_RANK)) return (Selection){x};
        if (index) {
            Sym size = sym_product(g, x->shape.dims + axis, covered);
            for (int i = 0; i < covered && is_mask; i++)
                graph_require_equal(g, index->shape.dims[i], x->shape.dims[axis + i],
                                    "a mask of size %lld cannot index an axis of size %lld");
            lone_index = position || is_mask ? NULL : index;
            position = extend_position(g, position,
                                       is_mask ? build_nonzero_positions(g, index) : index, size);

            /* Indices that are not adjacent put their axes first. */
            if (indexed == 0) first = axis;
            if (first + indexed != axis) first = 0;
            for (int i = 0; i < covered; i++, indexed++)
                indexed_axes |= 1U << (axis + i);
        }
        axis += covered;
    }

    Selection selection = {.axis = first, .position = position, .lone_index = lone_index};
    for (int axis = 0, taken = 0; axis < x->shape.rank; axis++) {
        int others = axis - taken;
        int place = others < first ? others : others + indexed;
        if (indexed_axes >> axis & 1U) place = first + taken++;
        selection.order[place] = axis;
    }
    x = build_permute(g, x, selection.order);
    if (!position || !graph_ok(g)) return (Selection){x};
    Shape merged = selection.unmerged = x->shape;
    for (int i = 0; i < indexed; i++)
        merged = shape_remove(merged, first);
    merged = shape_insert(g, merged, first, sym_product(g, x->shape.dims + first, indexed));
    selection.merged = build_reshape(g, x, merged);
    return selection;
}

static Node *lower_index(Call *c) {
    Selection s = arg_selection(c);
    return s.position ? build_take(c->g, s.merged, s.position, s.axis) : s.merged;
}

/* A value that is assigned can have more axes than its place, if those have size 1. */
static Node *expand_assigned(Graph *g, Node *values, Shape shape) {
    int extra = MAX(values->shape.rank - shape.rank, 0);
    return build_expand(g, build_drop_axes(g, values, (1U << extra) - 1), shape);
}

static Node *lower_index_put(Call *c) {
    Graph *g = c->g;
    Selection s = arg_selection(c);
    if (!s.position || !graph_ok(g)) return GRAPH_INVALID(g, "it has no index");
    Shape picked = shape_remove(s.merged->shape, s.axis);
    for (int i = 0; i < s.position->shape.rank; i++)
        picked = shape_insert(g, picked, s.axis + i, s.position->shape.dims[i]);
    Shape listed = s.merged->shape;
    listed.dims[s.axis] = element_count(g, s.position);
    Node *values = build_reshape(g, expand_assigned(g, arg_tensor(c, 2), picked), listed);

    for (int i = 0; i < listed.rank; i++)
        if (i != s.axis) listed.dims[i] = SYM_ONE;
    bool accumulates = arg_flag(c, 3);
    Node *position = build_reshape(g, s.position, listed);
    Node *y = s.lone_index && !accumulates
                  ? build_cache_write(g, s.merged, build_reshape(g, s.lone_index, listed), position,
                                      values, s.axis)
                  : build_scatter(g, s.merged, position, values, s.axis,
                                  accumulates ? OP_ADD : SCATTER_REPLACE);
    y = build_unpermute(g, build_reshape(g, y, s.unmerged), s.order);
    return accumulates ? build_narrow(g, y, result_dtype(c)) : y;
}

static Node *lower_put(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *positions =
        extend_position(g, NULL, build_flatten(g, arg_tensor(c, 1)), element_count(g, x));
    Node *y = build_scatter(g, build_flatten(g, x), positions, build_flatten(g, arg_tensor(c, 2)),
                            0, arg_flag(c, 3) ? OP_ADD : SCATTER_REPLACE);
    return build_narrow(g, build_reshape(g, y, x->shape), result_dtype(c));
}

static Node *lower_tril(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *is_kept = triangle_mask(c, size_of(g, x, -2), size_of(g, x, -1), OP_LE, 1);
    return build_where(g, is_kept, x, build_integer(g, 0));
}

const Operator INDEXING_OPERATORS[] = {
    {"aten.embedding", lower_embedding},
    {"aten.gather", lower_gather},
    {"aten.index", lower_index},
    {"aten.index_put", lower_index_put},
    {"aten.index_put_", lower_index_put},
    {"aten.index_select", lower_index_select},
    {"aten.masked_select", lower_masked_select},
    {"aten.narrow_copy", lower_narrow},
    {"aten.nonzero", lower_nonzero},
    {"aten.nonzero_static", lower_nonzero_static},
    {"aten.put", lower_put},
    {"aten.select_copy", lower_select},
    {"aten.select_scatter", lower_select_scatter},
    {"aten.slice_copy", lower_slice},
    {"aten.slice_scatter", lower_slice_scatter},
    {"aten.split_copy", lower_split},
    {"aten.split_with_sizes_copy", lower_split},
    {"aten.tril", lower_tril},
    {"aten.tril_indices", lower_triangle_indices, OP_LE},
    {"aten.triu_indices", lower_triangle_indices, OP_GE},
    {"aten.unbind_copy", lower_unbind},
    {"et_vk.select_as_symint", lower_select_item},
    {0},
};
