/* The iterative methods: Jacobi's for singular values and eigenvalues, and the exponential. */
#include "graph/matrices.h"

enum { BATCH, ROWS, COLUMNS };
enum { MOST_SWEEPS = 40 }; /* they converge quadratically, in ten or so */

static Node *column_products(Graph *g, Node *a, Node *b) {
    return build_along(g, OP_ADD, build_mul(g, a, b), ROWS);
}

static Node *matrix_peak(Graph *g, Node *a) {
    return build_reduce(g, build_abs(g, a), OP_MAXIMUM, 1U << ROWS | 1U << COLUMNS);
}

/* The column that moves to each place, so that the pairs (i, half + i) go through all there are,
 * and are then as they began. The first stays, and the others go round. */
static Node *next_round(Graph *g, Sym half) {
    Node *place = build_column_numbers(g, sym_add(g, half, half));
    Node *middle = build_number(g, half);
    Node *after = build_add(g, place, build_one(g));
    Node *upper = build_where(g, build_equal(g, place, build_one(g)), middle,
                              build_unary(g, OP_RELU, build_sub(g, place, build_one(g))));
    Node *last = build_number(g, sym_max(g, sym_sub(g, half, SYM_ONE), SYM_ONE));
    Node *lower = build_where(g, build_equal(g, after, build_add(g, middle, middle)), last, after);
    return build_where(g, build_less(g, place, middle), upper, lower);
}

/* Turns each pair of columns until their first `rows` are orthogonal. It counts in `turned`. */
static void rotate_pairs(Graph *g, Node *work, Node *turned, Sym rows, Sym half, Node *moves) {
    Node *p = build_first(g, work, COLUMNS, half);
    Node *q = build_slice(g, work, COLUMNS, half, half, 1);
    Node *tops[] = {build_first(g, p, ROWS, rows), build_first(g, q, ROWS, rows)};
    Node *pp = column_products(g, tops[0], tops[0]);
    Node *qq = column_products(g, tops[1], tops[1]);
    Node *pq = column_products(g, tops[0], tops[1]);
    double epsilon = epsilon_of(g, work);
    Node *noise = build_mul(g, build_unary(g, OP_SQRT, pp), build_unary(g, OP_SQRT, qq));
    noise = build_plus(g, build_times(g, noise, epsilon), epsilon * epsilon * epsilon * epsilon);
    Node *turns = build_less(g, noise, build_abs(g, pq));

    Node *slope = build_div(g, build_sub(g, qq, pp), build_times(g, pq, 2));
    Node *tangent =
        build_div(g, build_binary(g, OP_COPYSIGN, build_float(g, 1), slope),
                  build_add(g, build_abs(g, slope), build_hypot(g, slope, build_float(g, 1))));
    tangent = build_only(g, turns, tangent);
    Node *cosine = build_div(g, build_float(g, 1),
                             build_unary(g, OP_SQRT, build_plus(g, build_square(g, tangent), 1)));
    Node *halves[] = {build_mul(g, cosine, build_sub(g, p, build_mul(g, tangent, q))),
                      build_mul(g, cosine, build_add(g, q, build_mul(g, tangent, p)))};
    build_assignment(g, work, build_gather(g, build_concat(g, halves, 2, COLUMNS), moves, COLUMNS));
    Node *is_large = build_less(g, build_times(g, noise, 16), build_abs(g, pq));
    build_assignment(g, turned, build_or(g, turned, is_large));
}

/* The orthogonal V for which the columns of a V are orthogonal. Its elements must be near 1. */
static Node *find_rotation(Graph *g, Node *a) {
    Sym batch = size_of(g, a, BATCH);
    Sym rows = size_of(g, a, ROWS);
    Sym columns = size_of(g, a, COLUMNS);
    Sym half = sym_div(g, sym_add(g, columns, SYM_ONE), sym_int(g, 2));
    Sym even = sym_add(g, half, half);
    Node *stacked =
        build_concat(g, (Node *[]){a, build_identity(g, batch, columns, columns)}, 2, ROWS);
    Node *work = build_variable(g, build_pad(g, stacked, COLUMNS, SYM_ZERO,
                                             sym_sub(g, even, columns), SYM_ZERO, DTYPE_F32));
    Shape pairs = SHAPE(batch, SYM_ONE, half);
    Node *turned = build_variable(g, build_fill(g, SYM_ONE, DTYPE_I32, pairs));
    Node *moves = next_round(g, half);

    Loop sweeps = loop_begin(g);
    Sym has_turned = build_item(g, build_overall(g, OP_ADD, turned), SYM_ZERO);
    loop_test(g, &sweeps,
              sym_and(g, sym_less(g, SYM_ZERO, has_turned),
                      sym_less(g, sweeps.turn, sym_int(g, MOST_SWEEPS))));
    build_assignment(g, turned, build_fill(g, SYM_ZERO, DTYPE_I32, pairs));
    Loop rounds = loop_begin_counted(g, sym_sub(g, even, SYM_ONE));
    rotate_pairs(g, work, turned, rows, half, moves);
    loop_end(g, rounds);
    loop_end(g, sweeps);
    Node *rotation = build_first(g, build_slice(g, work, ROWS, rows, columns, 1), COLUMNS, columns);
    return build_div(g, rotation, build_unary(g, OP_SQRT, column_products(g, rotation, rotation)));
}

static void sort_spectrum(Graph *g, Spectrum *s, bool is_descending) {
    Node *order = build_sort(g, s->values, COLUMNS, is_descending);
    s->values = build_gather(g, s->values, order, COLUMNS);
    s->right = build_gather(g, s->right, order, COLUMNS);
}

/* A shift makes the matrix positive definite, and so its singular vectors its eigenvectors. */
Spectrum build_eigen(Graph *g, Node *a) {
    Sym size = size_of(g, a, ROWS);
    Node *scaled = build_div(g, a, build_unary(g, OP_BINADE, matrix_peak(g, a)));
    Node *squares = build_reduce(g, build_square(g, scaled), OP_ADD, 1U << ROWS | 1U << COLUMNS);
    Node *shift = build_times(g, build_unary(g, OP_SQRT, squares), 1.25);
    Node *shifted =
        build_add(g, scaled, build_mul(g, shift, build_identity(g, SYM_ONE, size, size)));
    Spectrum s = {.right = find_rotation(g, shifted)};
    s.values = column_products(g, s.right, build_matmul(g, a, s.right));
    sort_spectrum(g, &s, false);
    return s;
}

/* Reflections make the left vectors, which are then orthogonal even where a value is 0. */
static Spectrum svd_of_tall(Graph *g, Node *a, bool has_vectors, bool is_full) {
    Node *unit = build_unary(g, OP_BINADE, matrix_peak(g, a));
    a = build_div(g, a, unit);
    Spectrum s = {.right = find_rotation(g, a)};
    Node *image = build_matmul(g, a, s.right);
    s.values = build_mul(g, build_unary(g, OP_SQRT, column_products(g, image, image)), unit);
    sort_spectrum(g, &s, true);
    if (!has_vectors) return s;

    Sym rows = size_of(g, a, ROWS);
    Sym count = is_full ? rows : sym_min(g, rows, size_of(g, a, COLUMNS));
    Reflectors q = build_qr(g, build_matmul(g, a, s.right));
    Node *signs = build_binary(g, OP_COPYSIGN, build_float(g, 1), build_diagonal(g, q.vectors));
    signs = build_pad(g, signs, ROWS, SYM_ZERO, sym_sub(g, count, size_of(g, signs, ROWS)), SYM_ONE,
                      DTYPE_F32);
    s.left = build_reflection(g, q, build_identity(g, size_of(g, a, BATCH), rows, count), false);
    s.left = build_mul(g, s.left, build_transposed(g, signs));
    return s;
}

/* A wide matrix would work as it is, and only takes longer. */
Spectrum build_svd(Graph *g, Node *a, bool has_vectors, bool is_full) {
    Sym rows = size_of(g, a, ROWS);
    Sym columns = size_of(g, a, COLUMNS);
    if (sym_less(g, rows, columns) == SYM_ONE) {
        Spectrum s = svd_of_tall(g, build_transposed(g, a), has_vectors, is_full);
        return (Spectrum){s.values, s.right, s.left};
    }
    Spectrum s = svd_of_tall(g, a, has_vectors, is_full);
    s.values = build_first(g, s.values, COLUMNS, sym_min(g, rows, columns));
    if (!is_full) s.right = build_first(g, s.right, COLUMNS, sym_min(g, rows, columns));
    return s;
}

/* Taylor's series of a / 2^n, which is then squared n times. */
Node *build_matrix_exp(Graph *g, Node *a) {
    enum { TERMS_OF_FLOATS = 11, TERMS_OF_DOUBLES = 19, MOST_SQUARINGS = 1024 };
    Sym size = size_of(g, a, ROWS);
    Node *norm = build_along(g, OP_MAXIMUM, build_along(g, OP_ADD, build_abs(g, a), ROWS), COLUMNS);
    Node *squarings = build_unary(g, OP_RELU, build_unary(g, OP_EXPONENT, norm));
    a = build_mul(g, a, build_binary(g, OP_POW, build_float(g, 0.5), squarings));
    Node *identity = build_identity(g, size_of(g, a, BATCH), size, size);
    Node *sum = identity;
    for (int k = epsilon_of(g, a) < 1e-10 ? TERMS_OF_DOUBLES : TERMS_OF_FLOATS; k > 0; k--)
        sum = build_add(g, identity, build_times(g, build_matmul(g, a, sum), 1.0 / k));

    Node *power = build_variable(g, sum);
    Sym most = build_item(g, build_overall(g, OP_MAXIMUM, squarings), SYM_ZERO);
    Loop loop = loop_begin_counted(g, sym_min(g, most, sym_int(g, MOST_SQUARINGS)));
    build_assignment(g, power,
                     build_where(g, build_less(g, build_number(g, loop.turn), squarings),
                                 build_matmul(g, power, power), power));
    loop_end(g, loop);
    return power;
}
