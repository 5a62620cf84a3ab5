/* The direct methods. A turn masks what it has no use for, so that its shapes never change. */
#include "graph/matrices.h"

#include <float.h>

enum { BATCH, ROWS, COLUMNS };

double epsilon_of(const Graph *g, const Node *x) {
    return x->is_wide || g->cursor.has_float64 ? DBL_EPSILON : FLT_EPSILON;
}

Node *build_row_numbers(Graph *g, Sym count) {
    return build_reshape(g, build_iota(g, count), SHAPE(SYM_ONE, count, SYM_ONE));
}

Node *build_column_numbers(Graph *g, Sym count) {
    return build_reshape(g, build_iota(g, count), SHAPE(SYM_ONE, SYM_ONE, count));
}

Node *build_identity(Graph *g, Sym batch, Sym rows, Sym columns) {
    Node *is_diagonal =
        build_equal(g, build_row_numbers(g, rows), build_column_numbers(g, columns));
    return build_expand(g, build_promote(g, is_diagonal, DTYPE_F32), SHAPE(batch, rows, columns));
}

Node *build_transposed(Graph *g, Node *a) {
    return build_transpose(g, a, ROWS, COLUMNS);
}

Node *build_triangle(Graph *g, Node *a, Op keeps) {
    Node *is_kept = build_binary(g, keeps, build_row_numbers(g, size_of(g, a, ROWS)),
                                 build_column_numbers(g, size_of(g, a, COLUMNS)));
    return build_only(g, is_kept, a);
}

static Sym shorter_side(Graph *g, const Node *a) {
    return sym_min(g, size_of(g, a, ROWS), size_of(g, a, COLUMNS));
}

Node *build_diagonal(Graph *g, Node *a) {
    Sym width = size_of(g, a, COLUMNS);
    Sym strides[] = {sym_mul(g, size_of(g, a, ROWS), width), sym_add(g, width, SYM_ONE), SYM_ONE};
    return build_restride(g, a, SHAPE(size_of(g, a, BATCH), shorter_side(g, a), SYM_ONE), strides,
                          SYM_ZERO);
}

/* Where the rows and columns of a matrix stand to those of the turn. */
typedef struct Turn {
    Sym index;
    Node *number;
    Node *rows;
    Node *is_row, *is_below;
    Node *is_column, *is_right;
} Turn;

static Turn turn_at(Graph *g, const Node *a, Sym index) {
    Node *k = build_number(g, index);
    Node *rows = build_row_numbers(g, size_of(g, a, ROWS));
    Node *columns = build_column_numbers(g, size_of(g, a, COLUMNS));
    return (Turn){index,
                  k,
                  rows,
                  build_equal(g, rows, k),
                  build_less(g, k, rows),
                  build_equal(g, columns, k),
                  build_less(g, k, columns)};
}

/* A second slice at the turn's index would need a plan for each turn. */
static Node *head_of(Graph *g, const Turn *t, Node *column) {
    return build_along(g, OP_ADD, build_only(g, t->is_row, column), ROWS);
}

static Node *swap_rows(Graph *g, const Turn *t, Node *a, Node *other) {
    Node *sources = build_where(g, build_equal(g, t->rows, other), t->number, t->rows);
    return build_gather(g, a, build_where(g, t->is_row, other, sources), ROWS);
}

static Node *blank_column(Graph *g, const Node *a, DType dtype) {
    return build_variable(g, build_fill(g, SYM_ZERO, dtype,
                                        SHAPE(size_of(g, a, BATCH), shorter_side(g, a), SYM_ONE)));
}

static void note_in_column(Graph *g, Node *column, const Turn *t, Node *value) {
    Node *is_own = build_equal(g, build_row_numbers(g, size_of(g, column, ROWS)), t->number);
    build_assignment(g, column, build_where(g, is_own, value, column));
}

LuFactors build_lu(Graph *g, Node *a, bool pivots) {
    LuFactors factors = {build_variable(g, a), blank_column(g, a, DTYPE_I32)};
    Loop loop = loop_begin_counted(g, shorter_side(g, a));
    Turn t = turn_at(g, a, loop.turn);
    Node *other = t.number;
    a = factors.lu;
    if (pivots) {
        Node *sizes =
            build_where(g, build_or(g, t.is_row, t.is_below),
                        build_abs(g, build_at(g, a, COLUMNS, t.index)), build_float(g, -1));
        other = build_position_of(g, sizes, build_along(g, OP_MAXIMUM, sizes, ROWS), 1U << ROWS);
        a = swap_rows(g, &t, a, other);
    }
    Node *column = build_at(g, a, COLUMNS, t.index);
    Node *pivot = head_of(g, &t, column);
    Node *ratios = build_where(g, pivot, build_div(g, column, pivot), column);
    Node *reduced = build_sub(g, a, build_mul(g, ratios, build_at(g, a, ROWS, t.index)));
    reduced = build_where(g, t.is_column, ratios, build_where(g, t.is_right, reduced, a));
    build_assignment(g, factors.lu, build_where(g, t.is_below, reduced, a));
    note_in_column(g, factors.pivots, &t, other);
    loop_end(g, loop);
    return factors;
}

Node *build_row_order(Graph *g, Node *pivots, Sym rows) {
    Node *order = build_variable(g, build_expand(g, build_row_numbers(g, rows),
                                                 SHAPE(size_of(g, pivots, BATCH), rows, SYM_ONE)));
    Loop loop = loop_begin_counted(g, size_of(g, pivots, ROWS));
    Turn t = turn_at(g, order, loop.turn);
    build_assignment(g, order, swap_rows(g, &t, order, build_at(g, pivots, ROWS, t.index)));
    loop_end(g, loop);
    return order;
}

Node *build_triangular_solve(Graph *g, Node *a, Node *b, bool is_upper, bool has_unit_diagonal) {
    Sym count =
        graph_require_equal(g, size_of(g, a, ROWS), size_of(g, b, ROWS),
                            "a system of %lld equations has %lld right sides; make them equal");
    Node *diagonal = build_copy(g, build_diagonal(g, a));
    Node *x = build_variable(g, b);
    Loop loop = loop_begin_counted(g, count);
    Turn t =
        turn_at(g, b, is_upper ? sym_sub(g, sym_sub(g, count, SYM_ONE), loop.turn) : loop.turn);
    Node *known = build_at(g, x, ROWS, t.index);
    if (!has_unit_diagonal) known = build_div(g, known, build_at(g, diagonal, ROWS, t.index));
    Node *reduced = build_sub(g, x, build_mul(g, build_at(g, a, COLUMNS, t.index), known));
    reduced =
        is_upper ? build_where(g, t.is_below, x, reduced) : build_where(g, t.is_below, reduced, x);
    build_assignment(g, x, build_where(g, t.is_row, known, reduced));
    loop_end(g, loop);
    return x;
}

Node *build_lu_solve(Graph *g, LuFactors factors, Node *b, bool is_transposed) {
    Node *order = build_row_order(g, factors.pivots, size_of(g, factors.lu, ROWS));
    Node *lu = is_transposed ? build_transposed(g, factors.lu) : factors.lu;
    if (!is_transposed) b = build_gather(g, b, order, ROWS);
    b = build_triangular_solve(g, lu, b, false, !is_transposed);
    b = build_triangular_solve(g, lu, b, true, is_transposed);
    return is_transposed ? build_gather(g, b, build_sort(g, order, ROWS, false), ROWS) : b;
}

Node *build_cholesky(Graph *g, Node *a) {
    Node *l = build_variable(g, a);
    Loop loop = loop_begin_counted(g, shorter_side(g, a));
    Turn t = turn_at(g, a, loop.turn);
    Node *column = build_at(g, l, COLUMNS, t.index);
    Node *root = build_unary(g, OP_SQRT, head_of(g, &t, column));
    column = build_where(g, t.is_row, root, build_div(g, column, root));
    Node *reduced = build_sub(g, l, build_mul(g, column, build_transposed(g, column)));
    build_assignment(g, l,
                     build_where(g, t.is_column, column, build_where(g, t.is_right, reduced, l)));
    loop_end(g, loop);
    return build_triangle(g, l, OP_GE);
}

static Node *reflect(Graph *g, const Turn *t, Node *column, Node *scale, Node *b) {
    Node *vector = build_where(g, t->is_below, column, t->is_row);
    Node *shadows = build_along(g, OP_ADD, build_mul(g, vector, b), ROWS);
    return build_sub(g, b, build_mul(g, vector, build_mul(g, scale, shadows)));
}

static Node *length_of(Graph *g, Node *column) {
    Node *unit = build_unary(g, OP_BINADE, build_along(g, OP_MAXIMUM, build_abs(g, column), ROWS));
    Node *sum = build_along(g, OP_ADD, build_square(g, build_div(g, column, unit)), ROWS);
    return build_mul(g, build_unary(g, OP_SQRT, sum), unit);
}

Reflectors build_qr(Graph *g, Node *a) {
    Reflectors q = {build_variable(g, a), blank_column(g, a, DTYPE_F32)};
    Loop loop = loop_begin_counted(g, shorter_side(g, a));
    Turn t = turn_at(g, a, loop.turn);
    Node *column = build_at(g, q.vectors, COLUMNS, t.index);
    Node *head = head_of(g, &t, column);
    Node *tail = length_of(g, build_only(g, t.is_below, column));
    Node *image = build_binary(g, OP_COPYSIGN, build_hypot(g, head, tail), build_neg(g, head));
    Node *gap = build_sub(g, head, image);
    Node *scale = build_only(g, tail, build_neg(g, build_div(g, gap, image)));
    Node *reflected = build_where(g, t.is_below, build_div(g, column, gap),
                                  build_where(g, t.is_row, image, column));
    column = build_where(g, tail, reflected, column);
    Node *rest = build_where(g, t.is_right, reflect(g, &t, column, scale, q.vectors), q.vectors);
    build_assignment(g, q.vectors, build_where(g, t.is_column, column, rest));
    note_in_column(g, q.scales, &t, scale);
    loop_end(g, loop);
    return q;
}

Node *build_reflection(Graph *g, Reflectors q, Node *b, bool is_transposed) {
    Sym count = size_of(g, q.scales, ROWS);
    Node *x = build_variable(g, b);
    Loop loop = loop_begin_counted(g, count);
    Turn t = turn_at(g, b,
                     is_transposed ? loop.turn : sym_sub(g, sym_sub(g, count, SYM_ONE), loop.turn));
    build_assignment(g, x,
                     reflect(g, &t, build_at(g, q.vectors, COLUMNS, t.index),
                             build_at(g, q.scales, ROWS, t.index), x));
    loop_end(g, loop);
    return x;
}
