/* Operators on complex tensors. */
#include <math.h>

#include "import/complex.h"
#include "import/operators.h"

Complex complex_parts(Graph *g, Node *pairs) {
    return (Complex){build_select(g, pairs, -1, SYM_ZERO), build_select(g, pairs, -1, SYM_ONE)};
}

static Complex from_real(Graph *g, Node *x) {
    return (Complex){x, build_fill(g, SYM_ZERO, DTYPE_F32, x->shape)};
}

Complex arg_complex(Call *c, int index) {
    Node *x = arg_operand(c, index, DTYPE_F32);
    bool is_complex = arg_is_tensor(c, index) && arg_declared(c, index)->is_complex;
    return is_complex ? complex_parts(c->g, x) : from_real(c->g, x);
}

Node *complex_result(Call *c, Complex z) {
    return result_declared(c, 0)->is_complex ? build_pairs(c->g, z.real, z.imaginary) : z.real;
}

/* Arithmetic */

static Complex conjugate(Graph *g, Complex z) {
    return (Complex){z.real, build_neg(g, z.imaginary)};
}

Complex complex_by_real(Graph *g, Op op, Complex z, Node *x) {
    return (Complex){build_binary(g, op, z.real, x), build_binary(g, op, z.imaginary, x)};
}

static Complex part_by_part(Graph *g, Op op, Complex a, Complex b) {
    return (Complex){build_binary(g, op, a.real, b.real),
                     build_binary(g, op, a.imaginary, b.imaginary)};
}

static Complex choose(Graph *g, Node *condition, Complex a, Complex b) {
    return (Complex){build_where(g, condition, a.real, b.real),
                     build_where(g, condition, a.imaginary, b.imaginary)};
}

static Node *multiply_elements(Graph *g, Node *a, Node *b) {
    return build_mul(g, a, b);
}

static Complex product(Graph *g, Node *(*times)(Graph *, Node *, Node *), Complex a, Complex b) {
    return (Complex){build_sub(g, times(g, a.real, b.real), times(g, a.imaginary, b.imaginary)),
                     build_add(g, times(g, a.real, b.imaginary), times(g, a.imaginary, b.real))};
}

static Complex multiply(Graph *g, Complex a, Complex b) {
    return product(g, multiply_elements, a, b);
}

Complex complex_matmul(Graph *g, Complex a, Complex b) {
    return product(g, build_matmul, a, b);
}

static Node *magnitude(Graph *g, Complex z) {
    return build_hypot(g, z.real, z.imaginary);
}

/* The divisor is scaled first, lest its squares leave the range of floats. */
static Complex divide(Graph *g, Complex a, Complex b) {
    Node *peak = build_binary(g, OP_MAXIMUM, build_abs(g, b.real), build_abs(g, b.imaginary));
    Node *scale = build_unary(g, OP_BINADE, peak);
    b = complex_by_real(g, OP_DIV, b, scale);
    Node *squares = build_add(g, build_square(g, b.real), build_square(g, b.imaginary));
    Complex inverse = choose(g, build_unary(g, OP_IS_INF, peak), from_real(g, build_float(g, 0)),
                             complex_by_real(g, OP_DIV, conjugate(g, b), squares));
    return complex_by_real(g, OP_DIV, multiply(g, a, inverse), scale);
}

static Complex one(Graph *g) {
    return from_real(g, build_float(g, 1));
}

static Complex scaled_by_argument(Call *c, Complex z, int index) {
    return arg_is_none(c, index) || arg_equals(c, index, 1)
               ? z
               : multiply(c->g, z, arg_complex(c, index));
}

static Node *lower_add(Call *c) {
    return complex_result(c, part_by_part(c->g, (Op)c->variant, arg_complex(c, 0),
                                          scaled_by_argument(c, arg_complex(c, 1), 2)));
}

static Node *lower_mul(Call *c) {
    return complex_result(c, multiply(c->g, arg_complex(c, 0), arg_complex(c, 1)));
}

static Node *lower_div(Call *c) {
    return complex_result(c, divide(c->g, arg_complex(c, 0), arg_complex(c, 1)));
}

static Node *lower_matmul(Call *c) {
    return complex_result(c, complex_matmul(c->g, arg_complex(c, 0), arg_complex(c, 1)));
}

static Node *lower_addmm(Call *c) {
    Complex sum =
        scaled_by_argument(c, complex_matmul(c->g, arg_complex(c, 1), arg_complex(c, 2)), 4);
    if (!arg_equals(c, 3, 0))
        sum = part_by_part(c->g, OP_ADD, sum, scaled_by_argument(c, arg_complex(c, 0), 3));
    return complex_result(c, sum);
}

/* Functions */

static Node *angle(Graph *g, Complex z) {
    return build_binary(g, OP_ATAN2, z.imaginary, z.real);
}

static Complex polar(Graph *g, Node *length, Node *turn) {
    return complex_by_real(
        g, OP_MUL, (Complex){build_unary(g, OP_COS, turn), build_unary(g, OP_SIN, turn)}, length);
}

/* For a function that is real on the real axis, though it overflows there. */
static Complex real_where(Graph *g, Complex argument, Complex result) {
    return (Complex){result.real, build_only(g, argument.imaginary, result.imaginary)};
}

static Complex exponential(Graph *g, Complex z) {
    return real_where(g, z, polar(g, build_unary(g, OP_EXP, z.real), z.imaginary));
}

static Complex logarithm(Graph *g, Complex z) {
    return (Complex){build_unary(g, OP_LOG, magnitude(g, z)), angle(g, z)};
}

/* The larger part comes from a sum with no cancellation, and the smaller from that. */
static Complex square_root(Graph *g, Complex z) {
    Node *sum = build_add(g, build_times(g, magnitude(g, z), 0.5),
                          build_times(g, build_abs(g, z.real), 0.5));
    Node *larger = build_unary(g, OP_SQRT, sum);
    Node *smaller =
        build_only(g, larger, build_div(g, build_abs(g, z.imaginary), build_times(g, larger, 2)));
    Complex root = choose(g, build_less(g, z.real, build_zero(g)), (Complex){smaller, larger},
                          (Complex){larger, smaller});
    return (Complex){root.real, build_binary(g, OP_COPYSIGN, root.imaginary, z.imaginary)};
}

static Complex hyperbolic(Graph *g, Complex z, bool is_sine) {
    Complex result = {build_mul(g, build_unary(g, is_sine ? OP_SINH : OP_COSH, z.real),
                                build_unary(g, OP_COS, z.imaginary)),
                      build_mul(g, build_unary(g, is_sine ? OP_COSH : OP_SINH, z.real),
                                build_unary(g, OP_SIN, z.imaginary))};
    return real_where(g, z, result);
}

static Complex hyperbolic_tangent(Graph *g, Complex z) {
    Node *a = build_unary(g, OP_TANH, z.real);
    Node *b = build_unary(g, OP_TAN, z.imaginary);
    return divide(g, (Complex){a, b}, (Complex){build_float(g, 1), build_mul(g, a, b)});
}

/* i times the conjugate, which takes sinh and tanh to sin and tan, and back. */
static Complex swapped(Complex z) {
    return (Complex){z.imaginary, z.real};
}

static Complex apply(Graph *g, Op op, Complex z) {
    switch (op) {
    case OP_ABS: return from_real(g, magnitude(g, z));
    case OP_ATAN2: return from_real(g, angle(g, z));
    case OP_EXP: return exponential(g, z);
    case OP_LOG: return logarithm(g, z);
    case OP_SQRT: return square_root(g, z);
    case OP_RSQRT: return divide(g, one(g), square_root(g, z));
    case OP_RECIPROCAL: return divide(g, one(g), z);
    case OP_SINH:
    case OP_COSH: return hyperbolic(g, z, op == OP_SINH);
    case OP_TANH: return hyperbolic_tangent(g, z);
    case OP_SIN: return swapped(hyperbolic(g, swapped(z), true));
    case OP_COS: return conjugate(g, hyperbolic(g, swapped(z), false));
    case OP_TAN: return swapped(hyperbolic_tangent(g, swapped(z)));
    default: return conjugate(g, z);
    }
}

static Node *lower_function(Call *c) {
    return complex_result(c, apply(c->g, (Op)c->variant, arg_complex(c, 0)));
}

static Node *is_nonzero(Graph *g, Complex z) {
    return build_or(g, build_unary(g, OP_TO_BOOL, z.real), build_unary(g, OP_TO_BOOL, z.imaginary));
}

static Node *lower_pow(Call *c) {
    Graph *g = c->g;
    Complex base = arg_complex(c, 0);
    if (arg_equals(c, 1, 2)) return complex_result(c, multiply(g, base, base));
    Complex power = arg_complex(c, 1);
    Complex of_zero = from_real(g, build_binary(g, OP_POW, build_float(g, 0), power.real));
    return complex_result(c,
                          choose(g, is_nonzero(g, base),
                                 exponential(g, multiply(g, power, logarithm(g, base))), of_zero));
}

static Node *lower_polar(Call *c) {
    return complex_result(c, polar(c->g, arg_tensor(c, 0), arg_tensor(c, 1)));
}

static Node *lower_from_parts(Call *c) {
    return complex_result(c, (Complex){arg_tensor(c, 0), arg_tensor(c, 1)});
}

static Node *lower_comparison(Call *c) {
    Complex same = part_by_part(c->g, (Op)c->variant, arg_complex(c, 0), arg_complex(c, 1));
    return build_binary(c->g, c->variant == OP_EQ ? OP_AND : OP_OR, same.real, same.imaginary);
}

static Node *lower_predicate(Call *c) {
    Graph *g = c->g;
    Complex z = arg_complex(c, 0);
    return build_or(g, build_unary(g, (Op)c->variant, z.real),
                    build_unary(g, (Op)c->variant, z.imaginary));
}

/* Types and shapes */

static Node *lower_cast(Call *c) {
    Complex z = arg_complex(c, 0);
    if (result_dtype(c) == DTYPE_BOOL) return is_nonzero(c->g, z);
    return build_cast(c->g, complex_result(c, z), result_dtype(c));
}

static Node *lower_same_floats(Call *c) {
    return arg_tensor(c, 0);
}

static Node *lower_size(Call *c) {
    return set_number_result(c, size_of(c->g, arg_complex(c, 0).real, arg_int(c, 1)));
}

/* The operator's ordinary lowering runs once for each part, and set_result joins the two. */
static Node *lower_each_part(Call *c) {
    c->real_parts = ARENA_NEW(c->g->arena, Node *, c->results.count);
    if (!c->real_parts) return graph_fail_for_memory(c->g);
    c->variant = c->row->variant;
    for (c->part = PART_REAL; c->part <= PART_IMAGINARY; c->part++) {
        Node *result = c->row->lower(c);
        if (result) set_result(c, 0, result);
    }
    return NULL;
}

const Operator COMPLEX_OPERATORS[] = {
    {"aten._conj_copy", lower_function, OP_NEG},
    {"aten._conj_physical", lower_function, OP_NEG},
    {"aten._fft_c2c", lower_complex_to_complex},
    {"aten._fft_c2r", lower_complex_to_real},
    {"aten._fft_r2c", lower_real_to_complex},
    {"aten._to_copy", lower_cast},
    {"aten.abs", lower_function, OP_ABS},
    {"aten.add", lower_add, OP_ADD},
    {"aten.addmm", lower_addmm},
    {"aten.alias_copy", lower_same_floats},
    {"aten.angle", lower_function, OP_ATAN2},
    {"aten.as_strided_copy", lower_each_part},
    {"aten.bmm", lower_matmul},
    {"aten.cat", lower_each_part},
    {"aten.clone", lower_same_floats},
    {"aten.complex", lower_from_parts},
    {"aten.constant_pad_nd", lower_each_part},
    {"aten.copy", lower_each_part},
    {"aten.cos", lower_function, OP_COS},
    {"aten.cosh", lower_function, OP_COSH},
    {"aten.cumsum", lower_each_part},
    {"aten.detach_copy", lower_same_floats},
    {"aten.diagonal_copy", lower_each_part},
    {"aten.div", lower_div},
    {"aten.eq", lower_comparison, OP_EQ},
    {"aten.exp", lower_function, OP_EXP},
    {"aten.expand_copy", lower_each_part},
    {"aten.flip", lower_each_part},
    {"aten.full", lower_each_part},
    {"aten.full_like", lower_each_part},
    {"aten.gather", lower_each_part},
    {"aten.index", lower_each_part},
    {"aten.index_put", lower_each_part},
    {"aten.index_select", lower_each_part},
    {"aten.isinf", lower_predicate, OP_IS_INF},
    {"aten.isnan", lower_predicate, OP_IS_NAN},
    {"aten.lift_fresh_copy", lower_same_floats},
    {"aten.log", lower_function, OP_LOG},
    {"aten.masked_select", lower_each_part},
    {"aten.mean", lower_each_part},
    {"aten.mm", lower_matmul},
    {"aten.mul", lower_mul},
    {"aten.narrow_copy", lower_each_part},
    {"aten.ne", lower_comparison, OP_NE},
    {"aten.neg", lower_each_part},
    {"aten.permute_copy", lower_each_part},
    {"aten.polar", lower_polar},
    {"aten.pow", lower_pow},
    {"aten.reciprocal", lower_function, OP_RECIPROCAL},
    {"aten.repeat", lower_each_part},
    {"aten.roll", lower_each_part},
    {"aten.rsqrt", lower_function, OP_RSQRT},
    {"aten.scalar_tensor", lower_each_part},
    {"aten.scatter_add", lower_each_part},
    {"aten.select_copy", lower_each_part},
    {"aten.select_scatter", lower_each_part},
    {"aten.sin", lower_function, OP_SIN},
    {"aten.sinh", lower_function, OP_SINH},
    {"aten.slice_copy", lower_each_part},
    {"aten.slice_scatter", lower_each_part},
    {"aten.split_copy", lower_each_part},
    {"aten.split_with_sizes_copy", lower_each_part},
    {"aten.sqrt", lower_function, OP_SQRT},
    {"aten.squeeze_copy", lower_each_part},
    {"aten.stack", lower_each_part},
    {"aten.sub", lower_add, OP_SUB},
    {"aten.sum", lower_each_part},
    {"aten.sym_size", lower_size},
    {"aten.t_copy", lower_each_part},
    {"aten.tan", lower_function, OP_TAN},
    {"aten.tanh", lower_function, OP_TANH},
    {"aten.transpose_copy", lower_each_part},
    {"aten.tril", lower_each_part},
    {"aten.unbind_copy", lower_each_part},
    {"aten.unfold_copy", lower_each_part},
    {"aten.unsqueeze_copy", lower_each_part},
    {"aten.view_as_complex_copy", lower_same_floats},
    {"aten.view_as_real_copy", lower_same_floats},
    {"aten.view_copy", lower_each_part},
    {"aten.where", lower_each_part},
    {"dim_order_ops._clone_dim_order", lower_same_floats},
    {"dim_order_ops._empty_dim_order", lower_each_part},
    {"dim_order_ops._to_dim_order_copy", lower_cast},
    {"executorch_prim.et_view", lower_each_part},
    {0},
};
