#include <math.h>

#include "graph/build.h"

/* Much code looks through views, so a copy now and then keeps its work linear. The copy runs only
 * if `x` does, which is if `condition` is true. */
static Node *end_long_chain(Graph *g, Node *x, Sym condition) {
    enum { MAX_VIEWS_IN_A_ROW = 64 };
    const Node *seen = x;
    for (int views = 0; views < MAX_VIEWS_IN_A_ROW; views++, seen = seen->inputs[0])
        if (!primitive_is_view(seen->primitive)) return x;
    Sym guard = g->cursor.guard;
    g->cursor.guard = sym_and(g, guard, condition);
    x = build_copy(g, x);
    g->cursor.guard = guard;
    return x;
}

static Node *add_view(Graph *g, Node *x, Node view) {
    x = end_long_chain(g, x, SYM_ONE);
    view.dtype = x->dtype;
    return graph_add(g, view, &x, 1);
}

static uint32_t add_port(Graph *g, Port port) {
    uint32_t index = (uint32_t)g->inputs.count;
    if (!LIST_PUSH(g->arena, &g->inputs, port)) graph_fail_for_memory(g);
    return index;
}

Node *build_input(Graph *g, const pteron_tensor *like) {
    Port port = {{PTERON_VALUE_TENSOR, like->dtype, like->rank}};
    Node node = {PRIM_INPUT, (DType)like->dtype, {(int)like->rank}};
    for (uint32_t axis = 0; axis < like->rank; axis++) {
        port.info.shape[axis] = like->shape[axis];
        node.shape.dims[axis] = sym_int(g, like->shape[axis]);
    }
    node.index = add_port(g, port);
    return graph_add(g, node, NULL, 0);
}

Sym build_number_input(Graph *g) {
    uint32_t index = add_port(g, (Port){{PTERON_VALUE_NUMBER, PTERON_FLOAT64}});
    return sym_leaf(&g->symbols, SYM_INPUT_ITEM, index, SYM_ZERO, true);
}

Node *build_constant(Graph *g, FileRange range, DType dtype, Shape shape) {
    Node node = {PRIM_CONSTANT, dtype_stored(dtype), shape, graph_holds_wide(g, dtype),
                 .constant = {range, dtype, ldexp(1, dtype_bits(dtype))}};
    return graph_add(g, node, NULL, 0);
}

Node *build_iota(Graph *g, Sym count) {
    Node node = {PRIM_IOTA, DTYPE_I32, .shape = SHAPE(count)};
    require_sizes(g, &node.shape);
    return graph_add(g, node, NULL, 0);
}

Node *build_ordinals(Graph *g, Sym count) {
    return build_binary(g, OP_ADD, build_iota(g, count), build_integer(g, 1));
}

/* Sizes that both shapes have cancel first, so that the rest stays constant if it can. */
static Sym infer_size(Graph *g, Shape from, Shape others) {
    for (int i = 0; i < others.rank; i++)
        for (int k = 0; k < from.rank; k++)
            if (from.dims[k] == others.dims[i]) from.dims[k] = others.dims[i] = SYM_ONE;
    return sym_div(g, sym_product(g, from.dims, from.rank),
                   sym_product(g, others.dims, others.rank));
}

Node *build_reshape(Graph *g, Node *x, Shape shape) {
    Sym unknown = sym_int(g, -1);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] == unknown)
            shape.dims[i] = infer_size(g, x->shape, shape_remove(shape, i));
    require_sizes(g, &shape);
    graph_require_equal(
        g, element_count(g, x), sym_product(g, shape.dims, shape.rank),
        "%lld elements cannot be viewed as %lld; pass sizes that the export allows");
    if (x->primitive == PRIM_RESHAPE) x = x->inputs[0];
    if (shape_equal(&x->shape, &shape)) return x;
    return add_view(g, x, (Node){PRIM_RESHAPE, .shape = shape});
}

Node *build_unsqueeze(Graph *g, Node *x, int64_t axis) {
    int at = normalize_axis(g, axis, x->shape.rank + 1);
    return build_reshape(g, x, shape_insert(g, x->shape, at, SYM_ONE));
}

Node *build_flatten(Graph *g, Node *x) {
    return build_reshape(g, x, SHAPE(element_count(g, x)));
}

Node *build_at_least_1d(Graph *g, Node *x) {
    return x->shape.rank ? x : build_flatten(g, x);
}

Node *build_along_axis(Graph *g, Node *vector, int64_t axis, int rank) {
    if (vector->shape.rank == 0) return vector;
    Shape shape = SHAPE(element_count(g, vector));
    for (int after = normalize_axis(g, axis, rank) + 1; after < rank; after++)
        shape = shape_insert(g, shape, 1, SYM_ONE);
    return build_reshape(g, vector, shape);
}

Node *build_permute(Graph *g, Node *x, const int *order) {
    Node view = {PRIM_PERMUTE, .shape.rank = x->shape.rank};
    bool follows_permute = x->primitive == PRIM_PERMUTE;
    bool is_identity = true;
    unsigned seen = 0;
    for (int i = 0; i < x->shape.rank; i++) {
        int axis = normalize_axis(g, order[i], x->shape.rank);
        if (seen >> axis & 1U) return GRAPH_INVALID(g, "a permutation repeats axis %d", axis);
        seen |= 1U << axis;
        view.shape.dims[i] = x->shape.dims[axis];
        view.order[i] = follows_permute ? x->order[axis] : axis;
        is_identity &= view.order[i] == i;
    }
    if (follows_permute) x = x->inputs[0];
    return is_identity ? x : add_view(g, x, view);
}

Node *build_unpermute(Graph *g, Node *x, const int *order) {
    int inverse[MAX_RANK] = {0};
    for (int i = 0; i < x->shape.rank; i++)
        inverse[order[i]] = i;
    return build_permute(g, x, inverse);
}

Node *build_move_axis(Graph *g, Node *x, int64_t from, int64_t to) {
    int source = normalize_axis(g, from, x->shape.rank);
    int target = normalize_axis(g, to, x->shape.rank);
    int order[MAX_RANK] = {0};
    for (int i = 0, next = 0; i < x->shape.rank; i++) {
        next += next == source;
        order[i] = i == target ? source : next++;
    }
    return build_permute(g, x, order);
}

Node *build_transpose(Graph *g, Node *x, int64_t first, int64_t second) {
    int order[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    int a = normalize_axis(g, first, x->shape.rank);
    int b = normalize_axis(g, second, x->shape.rank);
    order[a] = b;
    order[b] = a;
    return build_permute(g, x, order);
}

Node *build_expand(Graph *g, Node *x, Shape shape) {
    if (shape_equal(&x->shape, &shape) || !require_rank(g, x, 0, shape.rank)) return x;
    require_sizes(g, &shape);
    for (int i = 0; i < x->shape.rank; i++) {
        Sym from = x->shape.dims[i];
        Sym to = shape.dims[shape.rank - x->shape.rank + i];
        if (from != to && from != SYM_ONE)
            graph_require(g, sym_or(g, sym_equal(g, from, to), sym_equal(g, from, SYM_ONE)),
                          "size %lld does not broadcast to %lld; make it that, or 1", from, to);
    }
    return add_view(g, x, (Node){PRIM_EXPAND, .shape = shape});
}

Node *build_slice(Graph *g, Node *x, int64_t axis, Sym start, Sym length, int64_t step) {
    if (!require_rank(g, x, 1, MAX_RANK)) return x;
    int at = normalize_axis(g, axis, x->shape.rank);
    if (start == SYM_ZERO && step == 1 && length == x->shape.dims[at]) return x;
    require_within(g, start, length, step, x->shape.dims[at]);
    Node view = {PRIM_SLICE, .shape = x->shape, .slice = {at, start, step}};
    view.shape.dims[at] = length;
    return add_view(g, x, view);
}

Node *build_select(Graph *g, Node *x, int64_t axis, Sym index) {
    int at = normalize_axis(g, axis, x->shape.rank);
    Node *slice = build_slice(g, x, at, index, SYM_ONE, 1);
    return build_reshape(g, slice, shape_remove(slice->shape, at));
}

Node *build_flip(Graph *g, Node *x, int64_t axis) {
    Sym size = size_of(g, x, axis);
    return size == SYM_ONE ? x : build_slice(g, x, axis, sym_sub(g, size, SYM_ONE), size, -1);
}

Node *build_restride(Graph *g, Node *x, Shape shape, const Sym *strides, Sym offset) {
    Node view = {PRIM_RESTRIDE, .shape = shape, .restride.offset = offset};
    require_sizes(g, &shape);
    Sym span = SYM_ONE;
    for (int i = 0; i < shape.rank; i++) {
        view.restride.strides[i] = strides[i];
        graph_require(g, sym_at_most(g, SYM_ZERO, strides[i]), "stride %lld is negative",
                      strides[i], SYM_ZERO);
        span = sym_add(g, span, sym_mul(g, sym_sub(g, shape.dims[i], SYM_ONE), strides[i]));
    }
    Sym is_empty = sym_not(g, sym_product(g, shape.dims, shape.rank));
    require_within(g, offset, sym_select(g, is_empty, SYM_ZERO, span), 1, element_count(g, x));
    return add_view(g, build_flatten(g, x), view);
}

Node *build_choose(Graph *g, Sym condition, Node *if_true, Node *if_false) {
    if (if_true == if_false) return if_true;
    if (if_true->shape.rank != if_false->shape.rank ||
        node_is_float(if_true) != node_is_float(if_false))
        return GRAPH_INVALID(g, "the results of two branches differ in rank or type");
    Node node = {PRIM_CHOOSE, dtype_computed(if_true->dtype), if_true->shape,
                 .condition = condition};
    for (int i = 0; i < node.shape.rank; i++)
        node.shape.dims[i] = sym_select(g, condition, node.shape.dims[i], if_false->shape.dims[i]);
    return graph_add(g, node, (Node *[]){end_long_chain(g, if_true, condition), if_false}, 2);
}
