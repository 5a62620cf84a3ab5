#include "graph/progressions.h"

/* PyTorch lets a tensor of shape [0] join tensors of any rank. */
static bool is_legacy_empty(const Node *part) {
    return part->shape.rank == 1 && part->shape.dims[0] == SYM_ZERO;
}

Node *build_concat(Graph *g, Node *const *parts, int count, int64_t axis) {
    if (count == 0) return GRAPH_INVALID(g, "there is nothing to join");
    Node **kept = ARENA_NEW(g->arena, Node *, (size_t)count);
    if (!kept) return graph_fail_for_memory(g);
    Node node = {PRIM_CONCAT, DTYPE_I32, .shape = parts[0]->shape};
    for (int i = 0; i < count; i++) {
        if (parts[i]->shape.rank > node.shape.rank) node.shape = parts[i]->shape;
        if (node_is_float(parts[i])) node.dtype = DTYPE_F32;
    }
    node.axis = normalize_axis(g, axis, node.shape.rank);
    node.shape.dims[node.axis] = SYM_ZERO;

    int kept_count = 0;
    for (int i = 0; i < count; i++) {
        if (is_legacy_empty(parts[i])) continue;
        if (!require_rank(g, parts[i], MAX(node.shape.rank, 1), node.shape.rank)) return parts[i];
        for (int at = 0; at < node.shape.rank; at++) {
            Sym *size = &node.shape.dims[at];
            *size = at == node.axis
                        ? sym_add(g, *size, parts[i]->shape.dims[at])
                        : graph_require_equal(g, *size, parts[i]->shape.dims[at],
                                              "sizes %lld and %lld cannot be joined; make the "
                                              "inputs agree on every other axis");
        }
        if (parts[i]->shape.dims[node.axis] != SYM_ZERO)
            kept[kept_count++] = build_promote(g, parts[i], node.dtype);
    }
    if (kept_count == 0) return build_fill(g, SYM_ZERO, node.dtype, node.shape);
    return kept_count == 1 ? kept[0] : graph_add(g, node, kept, kept_count);
}

Node *build_pairs(Graph *g, Node *first, Node *second) {
    Shape shape = broadcast_shapes(g, first->shape, second->shape);
    Node *parts[] = {build_unsqueeze(g, build_expand(g, first, shape), -1),
                     build_unsqueeze(g, build_expand(g, second, shape), -1)};
    return build_concat(g, parts, 2, -1);
}

Node *build_pad(Graph *g, Node *x, int64_t axis, Sym before, Sym after, Sym value, DType dtype) {
    if (before == SYM_ZERO && after == SYM_ZERO) return x;
    /* Padding to a length is uneven. */
    graph_note_clue(g, CLUE_POSITION, size_of(g, x, axis), sym_sub(g, after, before));
    Sym cut_before = sym_max(g, sym_sub(g, SYM_ZERO, before), SYM_ZERO);
    Sym cut_after = sym_max(g, sym_sub(g, SYM_ZERO, after), SYM_ZERO);
    Sym length = sym_sub(g, size_of(g, x, axis), sym_add(g, cut_before, cut_after));
    Node *parts[3] = {NULL, build_slice(g, x, axis, cut_before, length, 1), NULL};
    for (int side = 0; side < 3; side += 2) {
        Shape shape = x->shape;
        shape.dims[normalize_axis(g, axis, shape.rank)] =
            sym_max(g, side ? after : before, SYM_ZERO);
        parts[side] = build_fill(g, value, dtype, shape);
    }
    return build_concat(g, parts, 3, axis);
}

Node *build_update(Graph *g, Node *x, Node *part, int64_t axis, Sym start, int64_t step) {
    if (!require_rank(g, x, 1, MAX_RANK) || !require_rank(g, part, x->shape.rank, x->shape.rank))
        return x;
    int at = normalize_axis(g, axis, x->shape.rank);
    Shape window = x->shape;
    window.dims[at] = part->shape.dims[at];
    require_within(g, start, window.dims[at], step, x->shape.dims[at]);
    part = build_expand(g, build_promote(g, part, x->dtype), window);
    Node node = {PRIM_UPDATE, dtype_computed(x->dtype), x->shape, .slice = {at, start, step}};
    return graph_add(g, node, (Node *[]){x, part}, 2);
}

/* Indices that the caller passes are checked on the host, before anything has run. */
static void require_input_indices(Graph *g, const Node *index, Sym size) {
    while (index->primitive == PRIM_RESHAPE)
        index = index->inputs[0];
    if (index->primitive != PRIM_INPUT) return;
    Sym lowest = sym_leaf(&g->symbols, SYM_INPUT_MIN, index->index, SYM_ZERO, false);
    Sym highest = sym_leaf(&g->symbols, SYM_INPUT_MAX, index->index, SYM_ZERO, false);
    const char *message = "index %lld is out of range; pass indices from 0 to %lld";
    Sym last = sym_sub(g, size, SYM_ONE);
    graph_require(g, sym_at_most(g, SYM_ZERO, lowest), message, lowest, last);
    graph_require(g, sym_less(g, highest, size), message, highest, last);
}

/* For `count` reads or writes along an axis of size `size`. */
static void require_indices(Graph *g, const Node *index, Sym size, Sym count) {
    if (node_is_float(index)) GRAPH_INVALID(g, "indices must be integers");
    require_input_indices(g, index, size);
    graph_require(g, sym_or(g, sym_less(g, SYM_ZERO, size), sym_not(g, count)),
                  "an empty axis has no index; pass an input with elements", SYM_ZERO, SYM_ZERO);
}

Node *build_gather(Graph *g, Node *x, Node *index, int64_t axis) {
    if (!require_rank(g, x, 1, MAX_RANK) || !require_rank(g, index, x->shape.rank, x->shape.rank))
        return x;
    int at = normalize_axis(g, axis, x->shape.rank);

    Shape source = x->shape;
    source.dims[at] = SYM_ONE;
    Node node = {PRIM_GATHER, dtype_computed(x->dtype), broadcast_shapes(g, source, index->shape),
                 .axis = at};
    require_indices(g, index, x->shape.dims[at], element_count(g, &node));
    return graph_add(g, node, (Node *[]){x, index}, 2);
}

Node *build_take(Graph *g, Node *x, Node *index, int64_t axis) {
    if (!require_rank(g, x, 1, MAX_RANK)) return x;
    int at = normalize_axis(g, axis, x->shape.rank);
    Shape spread = x->shape;
    for (int i = 0; i < spread.rank; i++)
        spread.dims[i] = i == at ? element_count(g, index) : SYM_ONE;
    Shape result = shape_remove(x->shape, at);
    for (int i = 0; i < index->shape.rank; i++)
        result = shape_insert(g, result, at + i, index->shape.dims[i]);
    return build_reshape(g, build_gather(g, x, build_reshape(g, index, spread), at), result);
}

Node *build_search(Graph *g, Node *sorted, Node *values, bool counts_equal) {
    if (!require_rank(g, sorted, 1, MAX_RANK)) return values;
    if (sorted->shape.rank > 1 && !require_rank(g, values, sorted->shape.rank, sorted->shape.rank))
        return values;
    for (int i = 0; i + 1 < sorted->shape.rank; i++)
        graph_require_equal(g, sorted->shape.dims[i], values->shape.dims[i],
                            "%lld sequences cannot take %lld rows of values; pass one for each");
    values = build_promote(g, values, sorted->dtype);
    Node node = {PRIM_SEARCH, DTYPE_I32, values->shape, .counts_equal = counts_equal};
    return graph_add(g, node, (Node *[]){sorted, values}, 2);
}

Node *build_nonzero_positions(Graph *g, Node *x) {
    Node *flags = build_flatten(g, build_unary(g, OP_TO_BOOL, x));
    Sym count = build_item(g, build_reduce(g, flags, OP_ADD, 1), SYM_ZERO);
    return build_search(g, build_running_sum(g, flags, 0), build_ordinals(g, count), false);
}

Node *build_sort(Graph *g, Node *x, int64_t axis, bool is_descending) {
    if (size_of(g, x, axis) == SYM_ONE)
        return build_expand(g, build_reshape(g, build_iota(g, SYM_ONE), (Shape){0}), x->shape);
    Node *rows = build_move_axis(g, x, axis, -1);
    Node node = {PRIM_SORT, DTYPE_I32, rows->shape, .is_descending = is_descending};
    return build_move_axis(g, graph_add(g, node, &rows, 1), -1, axis);
}

Node *build_scatter(Graph *g, Node *x, Node *index, Node *values, int64_t axis, Op op) {
    int rank = x->shape.rank;
    if (!require_rank(g, x, 1, MAX_RANK) || !require_rank(g, index, rank, rank) ||
        !require_rank(g, values, rank, rank))
        return x;
    int at = normalize_axis(g, axis, rank);

    for (int i = 0; i < rank; i++) {
        Sym count = values->shape.dims[i];
        if (i == at || index->shape.dims[i] != SYM_ONE)
            graph_require_equal(g, index->shape.dims[i], count,
                                "%lld indices cannot place %lld values; pass one for each");
        if (i != at && count != x->shape.dims[i])
            graph_require(g, sym_at_most(g, count, x->shape.dims[i]),
                          "%lld values do not fit an axis of size %lld; pass no more than that",
                          count, x->shape.dims[i]);
    }
    require_indices(g, index, x->shape.dims[at], element_count(g, values));

    Node node = {PRIM_SCATTER, dtype_computed(x->dtype), x->shape, .scatter = {at, op}};
    Node *inputs[] = {x, build_promote(g, values, x->dtype), index,
                      build_sort(g, index, at, false)};
    return graph_add(g, node, inputs, 4);
}

static bool covers_other_axes(const Node *x, const Node *values, int axis) {
    for (int i = 0; i < x->shape.rank; i++)
        ONLY_IF(i == axis || values->shape.dims[i] == x->shape.dims[i]);
    return true;
}

Node *build_cache_write(Graph *g, Node *x, Node *index, Node *checked, Node *values, int64_t axis) {
    Node *scatter = build_scatter(g, x, checked, values, axis, SCATTER_REPLACE);
    int at = scatter->scatter.axis;
    Sym row;
    if (!graph_ok(g) || x->primitive != PRIM_STATE || !covers_other_axes(x, values, at) ||
        !find_first(g, index, &row))
        return scatter;

    Sym size = x->shape.dims[at];
    if (checked != index)
        row = sym_select(g, sym_less(g, row, SYM_ZERO), sym_add(g, row, size), row);
    if (counts_along(index, at)) return build_update(g, x, values, at, row, 1);
    Sym is_inside = sym_and(g, sym_at_most(g, SYM_ZERO, row), sym_less(g, row, size));
    scatter->scatter.is_one_row =
        sym_and(g, sym_equal(g, element_count(g, index), SYM_ONE), is_inside);
    scatter->scatter.row = row;
    return scatter;
}

Sym build_item(Graph *g, Node *x, Sym position) {
    require_within(g, position, SYM_ONE, 1, element_count(g, x));

    /* The host has its inputs, so an element of one needs no readback. */
    Node *source = x;
    Sym at = position;
    for (;; source = source->inputs[0]) {
        if (source->primitive == PRIM_SLICE && source->shape.rank == 1)
            at = sym_add(g, source->slice.start, sym_mul(g, at, sym_int(g, source->slice.step)));
        else if (source->primitive != PRIM_RESHAPE)
            break;
    }
    if (source->primitive == PRIM_INPUT)
        return sym_leaf(&g->symbols, SYM_INPUT_ITEM, source->index, at, node_is_float(x));

    Node *element = build_select(g, build_flatten(g, x), 0, position);
    graph_add(g, (Node){PRIM_READ, dtype_computed(x->dtype), .index = g->last_stage}, &element, 1);
    return graph_next_stage(g, node_is_float(x));
}
