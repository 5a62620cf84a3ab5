/* torch.linalg. Each lowering flattens the batch, and gives it back to its results. */
#include "graph/matrices.h"
#include "import/operators.h"

enum { BATCH, ROWS, COLUMNS };

typedef struct Batched {
    Call *c;
    Shape batch;
} Batched;

static Shape batch_of(const Node *x, int own_axes) {
    Shape batch = x->shape;
    batch.rank = MAX(batch.rank - own_axes, 0);
    return batch;
}

static Shape with_axes(Graph *g, Shape batch, const Sym *sizes, int count) {
    for (int i = 0; i < count; i++)
        batch = shape_insert(g, batch, batch.rank, sizes[i]);
    return batch;
}

/* `x` has one or two axes of its own. A vector becomes a column. */
static Node *flattened(const Batched *b, Node *x, int own_axes) {
    Graph *g = b->c->g;
    if (!require_rank(g, x, own_axes, MAX_RANK)) return x;
    const Sym *own = x->shape.dims + x->shape.rank - own_axes;
    Shape flat = SHAPE(sym_product(g, b->batch.dims, b->batch.rank), own[0],
                       own_axes == 2 ? own[1] : SYM_ONE);
    return build_reshape(g, build_expand(g, x, with_axes(g, b->batch, own, own_axes)), flat);
}

static Node *arg_matrices(Batched *b, Call *c, int index) {
    *b = (Batched){c, batch_of(arg_tensor(c, index), 2)};
    return flattened(b, arg_tensor(c, index), 2);
}

static Node *arg_square(Batched *b, Call *c, int index) {
    Node *a = arg_matrices(b, c, index);
    graph_require_equal(c->g, size_of(c->g, a, -2), size_of(c->g, a, -1),
                        "a matrix is %lld by %lld; pass a square one");
    return a;
}

/* Two arguments whose batches broadcast. */
static void arg_system(Batched *b, Call *c, int first, int second, int second_axes, Node **out) {
    Node *x = arg_tensor(c, first);
    Node *y = arg_tensor(c, second);
    *b = (Batched){c, broadcast_shapes(c->g, batch_of(x, 2), batch_of(y, second_axes))};
    out[0] = flattened(b, x, 2);
    out[1] = flattened(b, y, second_axes);
}

/* Returns NULL, as a lowering that sets its results does. */
static Node *give(const Batched *b, int index, Node *x, int own_axes) {
    Graph *g = b->c->g;
    if (!require_rank(g, x, 3, 3)) return NULL;
    Sym own[] = {x->shape.dims[ROWS], x->shape.dims[COLUMNS]};
    if (own_axes == 1) own[0] = sym_mul(g, own[0], own[1]);
    set_result(b->c, index, build_reshape(g, x, with_axes(g, b->batch, own, own_axes)));
    return NULL;
}

static Node *transposed_if(Graph *g, Node *a, bool transposes) {
    return transposes ? build_transposed(g, a) : a;
}

/* LAPACK's `info`: 0, or one more than the first row of a column that is true. */
static void give_info(const Batched *b, int index, Node *has_failed, bool is_checked) {
    Graph *g = b->c->g;
    Sym count = size_of(g, has_failed, ROWS);
    Node *beyond = build_number(g, sym_add(g, count, SYM_ONE));
    Node *ordinals = build_add(g, build_row_numbers(g, count), build_one(g));
    Node *first = build_along(g, OP_MINIMUM, build_where(g, has_failed, ordinals, beyond), ROWS);
    give(b, index, build_only(g, build_less(g, first, beyond), first), 0);
    if (is_checked) build_assertion(g, build_fault(g, has_failed, FAULT_SINGULAR));
}

/* LU factors */

static void give_lu_info(const Batched *b, int index, LuFactors factors, bool is_checked) {
    give_info(b, index, build_not(b->c->g, build_diagonal(b->c->g, factors.lu)), is_checked);
}

/* Pivots count from 1, as in Fortran. */
static void give_lu(const Batched *b, int index, LuFactors factors) {
    give(b, index, factors.lu, 2);
    give(b, index + 1, build_add(b->c->g, factors.pivots, build_one(b->c->g)), 1);
}

static Node *arg_pivots(const Batched *b, int index) {
    return build_sub(b->c->g, flattened(b, arg_tensor(b->c, index), 1), build_one(b->c->g));
}

static Node *lower_lu_factor(Call *c) {
    Batched b;
    LuFactors factors = build_lu(c->g, arg_matrices(&b, c, 0), arg_flag(c, 1));
    give_lu(&b, 0, factors);
    give_lu_info(&b, 2, factors, arg_flag(c, 2));
    return NULL;
}

static Node *unpack_lu(const Batched *b, LuFactors factors, bool has_data, bool has_order) {
    Graph *g = b->c->g;
    Sym rows = size_of(g, factors.lu, ROWS);
    Sym inner = sym_min(g, rows, size_of(g, factors.lu, COLUMNS));
    if (has_order)
        give(b, 0,
             build_equal(g, build_row_numbers(g, rows),
                         build_transposed(g, build_row_order(g, factors.pivots, rows))),
             2);
    if (!has_data) return NULL;
    Node *below = build_triangle(g, build_first(g, factors.lu, COLUMNS, inner), OP_GT);
    give(b, 1, build_add(g, below, build_identity(g, SYM_ONE, rows, inner)), 2);
    return give(b, 2, build_triangle(g, build_first(g, factors.lu, ROWS, inner), OP_LE), 2);
}

static Node *lower_lu(Call *c) {
    Batched b;
    LuFactors factors = build_lu(c->g, arg_matrices(&b, c, 0), arg_flag(c, 1));
    return unpack_lu(&b, factors, true, arg_flag(c, 1));
}

static Node *lower_lu_unpack(Call *c) {
    Batched b;
    Node *lu = arg_matrices(&b, c, 0);
    LuFactors factors = {lu, arg_flag(c, 3) ? arg_pivots(&b, 1) : NULL};
    return unpack_lu(&b, factors, arg_flag(c, 2), factors.pivots != NULL);
}

/* The variant says whether it gives the sign and the logarithm. */
static Node *lower_determinant(Call *c) {
    Graph *g = c->g;
    Batched b;
    LuFactors factors = build_lu(g, arg_square(&b, c, 0), true);
    Node *stays =
        build_equal(g, factors.pivots, build_row_numbers(g, size_of(g, factors.lu, ROWS)));
    Node *diagonal = build_diagonal(g, factors.lu);
    Node *terms = build_where(g, stays, diagonal, build_neg(g, diagonal));
    give_lu(&b, 1 + c->variant, factors);
    if (!c->variant) return give(&b, 0, build_along(g, OP_MUL, terms, ROWS), 0);
    give(&b, 0, build_along(g, OP_MUL, build_unary(g, OP_SIGN, terms), ROWS), 0);
    return give(&b, 1, build_along(g, OP_ADD, build_unary(g, OP_LOG, build_abs(g, terms)), ROWS),
                0);
}

static Node *identity_like(Graph *g, const Node *a) {
    return build_identity(g, size_of(g, a, BATCH), size_of(g, a, ROWS), size_of(g, a, ROWS));
}

static Node *lower_inverse(Call *c) {
    Batched b;
    LuFactors factors = build_lu(c->g, arg_square(&b, c, 0), true);
    give_lu_info(&b, 1, factors, arg_flag(c, 1));
    return give(&b, 0, build_lu_solve(c->g, factors, identity_like(c->g, factors.lu), false), 2);
}

/* x a = b is the transpose of a' x' = b'. */
static Node *solve_by_lu(const Batched *b, LuFactors factors, Node *sides, bool is_left,
                         bool is_transposed) {
    Graph *g = b->c->g;
    Node *x =
        build_lu_solve(g, factors, transposed_if(g, sides, !is_left), is_transposed == is_left);
    return transposed_if(g, x, !is_left);
}

/* Whether PyTorch took the right sides as vectors shows in the result's rank. */
static int axes_of_sides(Call *c) {
    return arg_declared(c, 1)->rank == 1 || result_rank(c) < arg_declared(c, 0)->rank ? 1 : 2;
}

static Node *lower_solve(Call *c) {
    Graph *g = c->g;
    Batched own;
    LuFactors factors = build_lu(g, arg_square(&own, c, 0), true);
    give_lu(&own, 1, factors);
    give_lu_info(&own, 3, factors, arg_flag(c, 3));

    Batched b;
    Node *system[2];
    int axes = axes_of_sides(c);
    arg_system(&b, c, 0, 1, axes, system);
    Sym size = size_of(g, factors.lu, ROWS);
    Shape matrices = with_axes(g, own.batch, (Sym[]){size, size}, 2);
    factors.lu = flattened(&b, build_reshape(g, factors.lu, matrices), 2);
    factors.pivots = flattened(
        &b, build_reshape(g, factors.pivots, shape_remove(matrices, matrices.rank - 1)), 1);
    return give(&b, 0, solve_by_lu(&b, factors, system[1], arg_flag(c, 2), false), axes);
}

static Node *lower_lu_solve(Call *c) {
    Batched b;
    Node *system[2];
    arg_system(&b, c, 0, 2, 2, system);
    LuFactors factors = {system[0], arg_pivots(&b, 1)};
    return give(&b, 0, solve_by_lu(&b, factors, system[1], arg_flag(c, 3), arg_flag(c, 4)), 2);
}

/* Triangles */

static Node *lower_solve_triangular(Call *c) {
    Graph *g = c->g;
    Batched b;
    Node *system[2];
    arg_system(&b, c, 0, 1, 2, system);
    bool is_right = !arg_flag(c, 3);
    Node *x = build_triangular_solve(g, transposed_if(g, system[0], is_right),
                                     transposed_if(g, system[1], is_right),
                                     arg_flag(c, 2) != is_right, arg_flag(c, 4));
    return give(&b, 0, transposed_if(g, x, is_right), 2);
}

static Node *lower_triangular_solve(Call *c) {
    Graph *g = c->g;
    Batched b;
    Node *system[2];
    arg_system(&b, c, 1, 0, 2, system);
    give(&b, 1, system[0], 2);
    return give(&b, 0,
                build_triangular_solve(g, transposed_if(g, system[0], arg_flag(c, 3)), system[1],
                                       arg_flag(c, 2) != arg_flag(c, 3), arg_flag(c, 4)),
                2);
}

static Node *lower_cholesky(Call *c) {
    Graph *g = c->g;
    Batched b;
    Node *l = build_cholesky(g, transposed_if(g, arg_square(&b, c, 0), arg_flag(c, 1)));
    give_info(&b, 1, build_not(g, build_less(g, build_zero(g), build_diagonal(g, l))),
              arg_flag(c, 2));
    return give(&b, 0, transposed_if(g, l, arg_flag(c, 1)), 2);
}

static Node *solve_by_cholesky(Graph *g, Node *factor, Node *sides, bool is_upper) {
    Node *l = transposed_if(g, factor, is_upper);
    sides = build_triangular_solve(g, l, sides, false, false);
    return build_triangular_solve(g, build_transposed(g, l), sides, true, false);
}

static Node *lower_cholesky_solve(Call *c) {
    Batched b;
    Node *system[2];
    arg_system(&b, c, 1, 0, 2, system);
    return give(&b, 0, solve_by_cholesky(c->g, system[0], system[1], arg_flag(c, 2)), 2);
}

static Node *lower_cholesky_inverse(Call *c) {
    Graph *g = c->g;
    Batched b;
    Node *factor = arg_square(&b, c, 0);
    build_assertion(g, build_fault(g, build_not(g, build_diagonal(g, factor)), FAULT_SINGULAR));
    return give(&b, 0, solve_by_cholesky(g, factor, identity_like(g, factor), arg_flag(c, 1)), 2);
}

/* Reflections */

static Node *first_columns(Graph *g, Reflectors q, Sym count) {
    Node *a = q.vectors;
    return build_reflection(
        g, q, build_identity(g, size_of(g, a, BATCH), size_of(g, a, ROWS), count), false);
}

static Node *lower_geqrf(Call *c) {
    Batched b;
    Reflectors q = build_qr(c->g, arg_matrices(&b, c, 0));
    give(&b, 1, q.scales, 1);
    return give(&b, 0, q.vectors, 2);
}

static Node *lower_qr(Call *c) {
    Graph *g = c->g;
    Batched b;
    Reflectors q = build_qr(g, arg_matrices(&b, c, 0));
    const char *mode = arg_string(c, 1);
    Sym inner = size_of(g, *mode == 'c' ? q.vectors : q.scales, ROWS); /* complete, reduced or r */
    if (mode[0] && mode[1]) give(&b, 0, first_columns(g, q, inner), 2);
    return give(&b, 1, build_triangle(g, build_first(g, q.vectors, ROWS, inner), OP_LE), 2);
}

static Reflectors arg_reflectors(Batched *b, Call *c) {
    Node *vectors = arg_matrices(b, c, 0);
    return (Reflectors){vectors, flattened(b, arg_tensor(c, 1), 1)};
}

static Node *lower_householder_product(Call *c) {
    Batched b;
    Reflectors q = arg_reflectors(&b, c);
    return give(&b, 0, first_columns(c->g, q, size_of(c->g, q.vectors, COLUMNS)), 2);
}

static Node *lower_ormqr(Call *c) {
    Graph *g = c->g;
    Batched b;
    Reflectors q = arg_reflectors(&b, c);
    bool is_right = !arg_flag(c, 3);
    Node *other = transposed_if(g, flattened(&b, arg_tensor(c, 2), 2), is_right);
    return give(
        &b, 0,
        transposed_if(g, build_reflection(g, q, other, arg_flag(c, 4) != is_right), is_right), 2);
}

/* Spectra */

static Node *symmetric(Graph *g, Node *a, bool from_upper) {
    a = transposed_if(g, a, from_upper);
    return build_add(g, build_triangle(g, a, OP_GE),
                     build_transposed(g, build_triangle(g, a, OP_GT)));
}

static Node *lower_eigh(Call *c) {
    Graph *g = c->g;
    Batched b;
    bool is_upper = *arg_string(c, 1) == 'U' || *arg_string(c, 1) == 'u';
    Spectrum s =
        build_eigen(g, build_assert_finite(g, symmetric(g, arg_square(&b, c, 0), is_upper)));
    if (arg_flag(c, 2)) give(&b, 1, s.right, 2);
    return give(&b, 0, s.values, 1);
}

static Node *lower_svd(Call *c) {
    Graph *g = c->g;
    Batched b;
    Spectrum s = build_svd(g, build_assert_finite(g, arg_matrices(&b, c, 0)), arg_flag(c, 2),
                           arg_flag(c, 1));
    give(&b, 1, s.values, 1);
    if (!arg_flag(c, 2)) return NULL;
    give(&b, 0, s.left, 2);
    return give(&b, 2, build_transposed(g, s.right), 2);
}

static Node *arg_tolerance(const Batched *b, int index) {
    if (arg_is_none(b->c, index)) return NULL;
    Graph *g = b->c->g;
    Node *x = build_held_as(g, arg_operand(b->c, index, DTYPE_F32), result_dtype(b->c));
    return flattened(b, build_unsqueeze(g, x, -1), 1);
}

static Node *lower_pseudoinverse(Call *c) {
    Graph *g = c->g;
    Batched b;
    Node *a = arg_matrices(&b, c, 0);
    int last = (int)c->arguments.count - 1;
    if (arg_flag(c, last)) a = symmetric(g, a, false);
    Node *absolute = last == 3 ? arg_tolerance(&b, 1) : NULL;
    Node *relative = arg_tolerance(&b, last - 1);
    if (!absolute) absolute = build_float(g, 0);
    if (!relative) {
        Sym side = sym_max(g, size_of(g, a, ROWS), size_of(g, a, COLUMNS));
        relative = build_where(g, absolute, build_zero(g),
                               build_times(g, build_number(g, side), epsilon_of(g, a)));
    }
    Spectrum s = build_svd(g, build_assert_finite(g, a), true, false);
    Node *least = build_mul(g, relative, build_along(g, OP_MAXIMUM, s.values, COLUMNS));
    Node *is_kept = build_less(g, build_binary(g, OP_MAXIMUM, least, absolute), s.values);
    Node *scaled = build_only(g, is_kept, build_div(g, s.right, s.values));
    return give(&b, 0, build_matmul(g, scaled, build_transposed(g, s.left)), 2);
}

static Node *lower_matrix_exp(Call *c) {
    Batched b;
    Node *a = arg_square(&b, c, 0);
    return give(&b, 0, build_matrix_exp(c->g, a), 2);
}

const Operator LINEAR_ALGEBRA_OPERATORS[] = {
    {"aten._linalg_det", lower_determinant, false},
    {"aten._linalg_eigh", lower_eigh},
    {"aten._linalg_slogdet", lower_determinant, true},
    {"aten._linalg_solve_ex", lower_solve},
    {"aten._linalg_svd", lower_svd},
    {"aten.cholesky_inverse", lower_cholesky_inverse},
    {"aten.cholesky_solve", lower_cholesky_solve},
    {"aten.geqrf", lower_geqrf},
    {"aten.linalg_cholesky_ex", lower_cholesky},
    {"aten.linalg_householder_product", lower_householder_product},
    {"aten.linalg_inv_ex", lower_inverse},
    {"aten.linalg_lu", lower_lu},
    {"aten.linalg_lu_factor_ex", lower_lu_factor},
    {"aten.linalg_lu_solve", lower_lu_solve},
    {"aten.linalg_matrix_exp", lower_matrix_exp},
    {"aten.linalg_pinv", lower_pseudoinverse},
    {"aten.linalg_qr", lower_qr},
    {"aten.linalg_solve_triangular", lower_solve_triangular},
    {"aten.lu_unpack", lower_lu_unpack},
    {"aten.ormqr", lower_ormqr},
    {"aten.triangular_solve", lower_triangular_solve},
    {0},
};
