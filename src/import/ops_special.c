/* The elementwise functions of torch.special, and others that few models use. */
#include <math.h>

#include "base/limits.h"
#include "graph/arithmetic.h"
#include "import/operators.h"

static Node *lower_unary(Call *c) {
    return build_unary(c->g, (Op)c->variant, arg_promoted(c, 0));
}

static Node *lower_binary(Call *c) {
    return build_binary(c->g, (Op)c->variant, arg_promoted(c, 0), arg_promoted(c, 1));
}

static Node *lower_signbit(Call *c) {
    return build_unary(c->g, OP_SIGNBIT, arg_tensor(c, 0));
}

static Node *lower_nextafter(Call *c) {
    if (dtype_bits(result_dtype(c)) < 32)
        return graph_fail(c->g, PTERON_ERROR_UNSUPPORTED, "it takes no 16-bit floats; widen them");
    return build_binary(c->g, OP_NEXTAFTER, arg_promoted(c, 0), arg_promoted(c, 1));
}

static Node *lower_angle(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    return build_where(g, build_unary(g, OP_IS_NAN, x), x,
                       build_times(g, build_less(g, x, build_zero(g)), M_PI));
}

static Node *two_to_the(Graph *g, Node *power) {
    return build_binary(g, OP_POW, build_float(g, 2), power);
}

static Node *lower_exp2(Call *c) {
    return two_to_the(c->g, arg_promoted(c, 0));
}

/* In two steps, since the factor can be out of range where the result is not. */
static Node *times_two_to_the(Graph *g, Node *x, Node *power) {
    Node *half = build_unary(g, OP_TRUNC, build_times(g, power, 0.5));
    half = build_where(g, build_unary(g, OP_IS_INF, half), build_zero(g), half);
    return build_mul(g, build_mul(g, x, two_to_the(g, half)),
                     two_to_the(g, build_sub(g, power, half)));
}

static Node *lower_ldexp(Call *c) {
    return times_two_to_the(c->g, arg_promoted(c, 0), arg_promoted(c, 1));
}

static Node *lower_frexp(Call *c) {
    Graph *g = c->g;
    set_result(c, 1, build_unary(g, OP_EXPONENT, arg_promoted(c, 0)));
    return build_unary(g, OP_MANTISSA, arg_promoted(c, 0));
}

static Node *lower_hypot(Call *c) {
    return build_hypot(c->g, arg_promoted(c, 0), arg_promoted(c, 1));
}

static Node *lower_extreme_of_numbers(Call *c) {
    Graph *g = c->g;
    Node *a = arg_promoted(c, 0);
    Node *b = arg_promoted(c, 1);
    Node *both =
        build_where(g, build_unary(g, OP_IS_NAN, b), a, build_binary(g, (Op)c->variant, a, b));
    return build_where(g, build_unary(g, OP_IS_NAN, a), b, both);
}

static Node *lower_gcd(Call *c) {
    return build_narrow(c->g, build_binary(c->g, OP_GCD, arg_promoted(c, 0), arg_promoted(c, 1)),
                        result_dtype(c));
}

static Node *lower_lcm(Call *c) {
    Graph *g = c->g;
    Node *divisor = build_binary(g, OP_MAXIMUM, lower_gcd(c), build_one(g));
    Node *multiple = build_mul(g, build_binary(g, OP_DIV_TRUNC, arg_promoted(c, 0), divisor),
                               arg_promoted(c, 1));
    return build_narrow(g, build_abs(g, multiple), result_dtype(c));
}

static Node *lower_polygamma(Call *c) {
    Graph *g = c->g;
    double order = (double)arg_int(c, 0);
    if (order == 0) return build_unary(g, OP_DIGAMMA, arg_promoted(c, 1));
    double factorial = 1;
    for (int k = 2; k <= order && isfinite(factorial); k++)
        factorial *= k;
    return build_times(g, build_binary(g, OP_ZETA, build_float(g, order + 1), arg_promoted(c, 1)),
                       fmod(order, 2) == 0 ? -factorial : factorial);
}

static Node *lower_spherical_bessel(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    Node *ratio = build_where(g, x, build_div(g, build_unary(g, OP_SIN, x), x), build_one(g));
    return build_where(g, build_unary(g, OP_IS_INF, x), build_zero(g), ratio);
}

/* A Bessel function's variant is its Op, with these added. */
enum { ORDER_ONE = 1 << 8, UNSCALED = 1 << 9 };

static Node *lower_bessel(Call *c) {
    Graph *g = c->g;
    Op op = (Op)(c->variant % ORDER_ONE);
    Node *x = arg_promoted(c, 0);
    Node *y = build_binary(g, op, build_float(g, (c->variant & ORDER_ONE) != 0), x);
    if (!(c->variant & UNSCALED)) return y;
    return build_mul(
        g, y, build_unary(g, OP_EXP, op == OP_SCALED_BESSEL_I ? build_abs(g, x) : build_neg(g, x)));
}

/* Orthogonal polynomials */

enum {
    CHEBYSHEV_T,
    CHEBYSHEV_U,
    CHEBYSHEV_V,
    CHEBYSHEV_W,
    HERMITE_H,
    HERMITE_HE,
    LAGUERRE,
    LEGENDRE
};
enum { SHIFTED = 8 };

static Node *first_polynomial(Graph *g, int family, Node *x) {
    static const double SLOPES[] = {1, 2, 2, 2, 2, 1, -1, 1};
    static const double OFFSETS[] = {0, 0, -1, 1, 0, 0, 1, 0};
    return build_plus(g, build_times(g, x, SLOPES[family]), OFFSETS[family]);
}

/* From those of degrees k and k - 1. */
static Node *next_polynomial(Graph *g, int family, Node *x, Node *k, Node *last, Node *before) {
    Node *odd = build_plus(g, build_times(g, k, 2), 1);
    Node *factor = family == LAGUERRE   ? build_sub(g, odd, x)
                   : family == LEGENDRE ? build_mul(g, odd, x)
                   : family < HERMITE_H ? build_times(g, x, 2)
                                        : x;
    Node *next = build_sub(g, build_mul(g, factor, last),
                           family < HERMITE_H ? before : build_mul(g, k, before));
    if (family == HERMITE_H) return build_times(g, next, 2);
    return family >= LAGUERRE ? build_div(g, next, build_plus(g, k, 1)) : next;
}

static Node *lower_polynomial(Call *c) {
    Graph *g = c->g;
    int family = c->variant % SHIFTED;
    Node *degree = build_unary(g, OP_TRUNC, arg_promoted(c, 1));
    Node *x = arg_promoted(c, 0);
    x = build_expand(g, c->variant & SHIFTED ? build_plus(g, build_times(g, x, 2), -1) : x,
                     broadcast_shapes(g, x->shape, degree->shape));
    Node *before = build_variable(g, build_fill(g, SYM_ONE, DTYPE_F32, x->shape));
    Node *last = build_variable(g, first_polynomial(g, family, x));
    Sym most = sym_as_integer(g, build_item(g, build_overall(g, OP_MAXIMUM, degree), SYM_ZERO));
    graph_require(g, sym_at_most(g, most, sym_int(g, MAX_TURNS_OF_WHILE)),
                  "a polynomial has degree %lld; keep it within %lld", most,
                  sym_int(g, MAX_TURNS_OF_WHILE));

    Loop loop = loop_begin_counted(g, most);
    Node *k = build_fill(g, sym_add(g, loop.turn, SYM_ONE), DTYPE_F32, (Shape){0});
    Node *goes_on = build_binary(g, OP_LE, k, degree);
    build_assignment(g, last,
                     build_where(g, goes_on, next_polynomial(g, family, x, k, last, before), last));
    build_assignment(g, before, build_where(g, goes_on, last, before));
    loop_end(g, loop);
    return build_only(g, build_binary(g, OP_GE, degree, build_zero(g)), before);
}

const Operator SPECIAL_OPERATORS[] = {
    {"aten.angle", lower_angle},
    {"aten.copysign", lower_binary, OP_COPYSIGN},
    {"aten.digamma", lower_unary, OP_DIGAMMA},
    {"aten.erfc", lower_unary, OP_ERFC},
    {"aten.erfinv", lower_unary, OP_ERFINV},
    {"aten.exp2", lower_exp2},
    {"aten.fmax", lower_extreme_of_numbers, OP_MAXIMUM},
    {"aten.fmin", lower_extreme_of_numbers, OP_MINIMUM},
    {"aten.frexp", lower_frexp},
    {"aten.gcd", lower_gcd},
    {"aten.hypot", lower_hypot},
    {"aten.i0", lower_bessel, OP_SCALED_BESSEL_I | UNSCALED},
    {"aten.igamma", lower_binary, OP_IGAMMA},
    {"aten.igammac", lower_binary, OP_IGAMMAC},
    {"aten.lcm", lower_lcm},
    {"aten.ldexp", lower_ldexp},
    {"aten.lgamma", lower_unary, OP_LGAMMA},
    {"aten.nextafter", lower_nextafter},
    {"aten.polygamma", lower_polygamma},
    {"aten.signbit", lower_signbit},
    {"aten.special_airy_ai", lower_unary, OP_AIRY},
    {"aten.special_bessel_j0", lower_bessel, OP_BESSEL_J},
    {"aten.special_bessel_j1", lower_bessel, OP_BESSEL_J | ORDER_ONE},
    {"aten.special_bessel_y0", lower_bessel, OP_BESSEL_Y},
    {"aten.special_bessel_y1", lower_bessel, OP_BESSEL_Y | ORDER_ONE},
    {"aten.special_chebyshev_polynomial_t", lower_polynomial, CHEBYSHEV_T},
    {"aten.special_chebyshev_polynomial_u", lower_polynomial, CHEBYSHEV_U},
    {"aten.special_chebyshev_polynomial_v", lower_polynomial, CHEBYSHEV_V},
    {"aten.special_chebyshev_polynomial_w", lower_polynomial, CHEBYSHEV_W},
    {"aten.special_erfcx", lower_unary, OP_ERFCX},
    {"aten.special_hermite_polynomial_h", lower_polynomial, HERMITE_H},
    {"aten.special_hermite_polynomial_he", lower_polynomial, HERMITE_HE},
    {"aten.special_i0e", lower_bessel, OP_SCALED_BESSEL_I},
    {"aten.special_i1", lower_bessel, OP_SCALED_BESSEL_I | ORDER_ONE | UNSCALED},
    {"aten.special_i1e", lower_bessel, OP_SCALED_BESSEL_I | ORDER_ONE},
    {"aten.special_laguerre_polynomial_l", lower_polynomial, LAGUERRE},
    {"aten.special_legendre_polynomial_p", lower_polynomial, LEGENDRE},
    {"aten.special_modified_bessel_i0", lower_bessel, OP_SCALED_BESSEL_I | UNSCALED},
    {"aten.special_modified_bessel_i1", lower_bessel, OP_SCALED_BESSEL_I | ORDER_ONE | UNSCALED},
    {"aten.special_modified_bessel_k0", lower_bessel, OP_SCALED_BESSEL_K | UNSCALED},
    {"aten.special_modified_bessel_k1", lower_bessel, OP_SCALED_BESSEL_K | ORDER_ONE | UNSCALED},
    {"aten.special_ndtri", lower_unary, OP_NDTRI},
    {"aten.special_scaled_modified_bessel_k0", lower_bessel, OP_SCALED_BESSEL_K},
    {"aten.special_scaled_modified_bessel_k1", lower_bessel, OP_SCALED_BESSEL_K | ORDER_ONE},
    {"aten.special_shifted_chebyshev_polynomial_t", lower_polynomial, CHEBYSHEV_T | SHIFTED},
    {"aten.special_shifted_chebyshev_polynomial_u", lower_polynomial, CHEBYSHEV_U | SHIFTED},
    {"aten.special_shifted_chebyshev_polynomial_v", lower_polynomial, CHEBYSHEV_V | SHIFTED},
    {"aten.special_shifted_chebyshev_polynomial_w", lower_polynomial, CHEBYSHEV_W | SHIFTED},
    {"aten.special_spherical_bessel_j0", lower_spherical_bessel},
    {"aten.special_zeta", lower_binary, OP_ZETA},
    {0},
};
