#include <stdio.h>

#include "graph/build.h"

Sym sym_as_integer(Graph *g, Sym number) {
    return sym_entry(&g->symbols, number)->is_real ? sym_unary(g, SYM_TRUNC, number) : number;
}

Sym sym_product(Graph *g, const Sym *factors, int count) {
    Sym product = SYM_ONE;
    for (int i = 0; i < count; i++)
        product = sym_mul(g, product, factors[i]);
    return product;
}

Sym size_of(Graph *g, const Node *x, int64_t axis) {
    int at = normalize_axis(g, axis, x->shape.rank);
    return x->shape.rank ? x->shape.dims[at] : SYM_ONE;
}

Sym element_count(Graph *g, const Node *x) {
    return sym_product(g, x->shape.dims, x->shape.rank);
}

int normalize_axis(Graph *g, int64_t axis, int rank) {
    int count = MAX(rank, 1);
    if (axis >= -count && axis < count) return (int)(axis < 0 ? axis + count : axis);
    GRAPH_INVALID(g, "axis %lld is not one of a tensor of rank %d", (long long)axis, rank);
    return 0;
}

bool require_rank(Graph *g, const Node *x, int lowest, int highest) {
    if (x->shape.rank < lowest || x->shape.rank > highest)
        GRAPH_INVALID(g, "it cannot take a tensor of rank %d", x->shape.rank);
    return graph_ok(g);
}

void require_sizes(Graph *g, const Shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        graph_require(g, sym_at_most(g, SYM_ZERO, shape->dims[i]),
                      "a size comes to %lld; pass larger inputs", shape->dims[i], SYM_ZERO);
}

const char *name_axis(Graph *g, Sym size) {
    const Sym *operands = sym_entry(&g->symbols, size)->operands;
    char name[48];
    (void)snprintf(name, sizeof name, "axis %d of input %d", (int)constant_of(g, operands[1]),
                   (int)constant_of(g, operands[0]));
    const char *kept = arena_string(g->arena, name);
    if (!kept) graph_fail_for_memory(g);
    return kept;
}

void require_within(Graph *g, Sym start, Sym length, int64_t step, Sym size) {
    Sym last = sym_add(g, start, sym_mul(g, sym_sub(g, length, SYM_ONE), sym_int(g, step)));
    Sym lowest = step < 0 ? last : start;
    Sym highest = step < 0 ? start : last;
    Sym is_empty = sym_equal(g, length, SYM_ZERO);
    const char *message = "position %lld is outside an axis of size %lld; keep within it";
    graph_require(g, sym_at_most(g, SYM_ZERO, length), "a slice has length %lld", length, SYM_ZERO);
    graph_require(g, sym_or(g, is_empty, sym_at_most(g, SYM_ZERO, lowest)), message, lowest, size);
    graph_require(g, sym_or(g, is_empty, sym_less(g, highest, size)), message, highest, size);
}

Shape shape_insert(Graph *g, Shape shape, int axis, Sym size) {
    if (shape.rank == MAX_RANK) {
        graph_fail(g, PTERON_ERROR_UNSUPPORTED, "it needs more than %d axes; merge some", MAX_RANK);
        return shape;
    }
    for (int i = shape.rank++; i > axis; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = size;
    return shape;
}

Shape shape_remove(Shape shape, int axis) {
    if (axis >= shape.rank) return shape;
    shape.rank--;
    for (int i = axis; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    return shape;
}

static Sym broadcast_sizes(Graph *g, Sym a, Sym b) {
    if (a == b || b == SYM_ONE) return a;
    if (a == SYM_ONE) return b;
    Sym a_stretches = sym_equal(g, a, SYM_ONE);
    Sym either_stretches = sym_or(g, a_stretches, sym_equal(g, b, SYM_ONE));
    graph_require(g, sym_or(g, sym_equal(g, a, b), either_stretches),
                  "sizes %lld and %lld do not broadcast; make them equal, or one of them 1", a, b);
    return sym_is_constant(&g->symbols, b) ? b : sym_select(g, a_stretches, b, a);
}

Shape broadcast_shapes(Graph *g, Shape a, Shape b) {
    Shape longer = a.rank >= b.rank ? a : b;
    for (int back = MIN(a.rank, b.rank); back > 0; back--)
        longer.dims[longer.rank - back] =
            broadcast_sizes(g, a.dims[a.rank - back], b.dims[b.rank - back]);
    return longer;
}
