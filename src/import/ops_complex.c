/* Complex tensors, which are held as floats with one more axis: the real part, then the imaginary.
 */
#include <math.h>

#include "import/operators.h"

typedef struct Complex {
    Node *real;
    Node *imaginary;
} Complex;

static Complex arg_complex(Call *c, int index) {
    Graph *g = c->g;
    Node *x = arg_operand(c, index, DTYPE_F32);
    if (!arg_is_tensor(c, index) || !arg_declared(c, index)->is_complex)
        return (Complex){x, build_fill(g, SYM_ZERO, DTYPE_F32, x->shape)};
    return (Complex){build_select(g, x, -1, SYM_ZERO), build_select(g, x, -1, SYM_ONE)};
}

static Node *as_result(Call *c, Complex z) {
    Graph *g = c->g;
    if (!result_declared(c, 0)->is_complex) return z.real;
    Node *parts[] = {build_unsqueeze(g, z.real, -1), build_unsqueeze(g, z.imaginary, -1)};
    return build_concat(g, parts, 2, -1);
}

static Complex conjugate(Graph *g, Complex z) {
    return (Complex){z.real, build_unary(g, OP_NEG, z.imaginary)};
}

static Complex by_real(Graph *g, Op op, Complex z, Node *x) {
    return (Complex){build_binary(g, op, z.real, x), build_binary(g, op, z.imaginary, x)};
}

static Node *multiply_elements(Graph *g, Node *a, Node *b) {
    return build_binary(g, OP_MUL, a, b);
}

static Complex product(Graph *g, Node *(*times)(Graph *, Node *, Node *), Complex a, Complex b) {
    return (Complex){
        build_binary(g, OP_SUB, times(g, a.real, b.real), times(g, a.imaginary, b.imaginary)),
        build_binary(g, OP_ADD, times(g, a.real, b.imaginary), times(g, a.imaginary, b.real)),
    };
}

static Node *squared_magnitude(Graph *g, Complex z) {
    return product(g, multiply_elements, z, conjugate(g, z)).real;
}

/* What to divide by before squaring, lest the squares leave the range of floats. The bounds keep 0
 * and infinity as they are, and the divisor where a GPU divides accurately. */
static Node *scale_of(Graph *g, Complex z) {
    Node *larger = build_binary(g, OP_MAXIMUM, build_unary(g, OP_ABS, z.real),
                                build_unary(g, OP_ABS, z.imaginary));
    larger = build_binary(g, OP_MAXIMUM, larger, build_float(g, 0x1p-100));
    return build_binary(g, OP_MINIMUM, larger, build_float(g, 0x1p100));
}

/* Arithmetic */

static Node *lower_add(Call *c) {
    Graph *g = c->g;
    Complex a = arg_complex(c, 0);
    Complex b = by_real(g, OP_MUL, arg_complex(c, 1), arg_operand(c, 2, DTYPE_F32));
    return as_result(c, (Complex){build_binary(g, (Op)c->variant, a.real, b.real),
                                  build_binary(g, (Op)c->variant, a.imaginary, b.imaginary)});
}

static Node *lower_mul(Call *c) {
    return as_result(c, product(c->g, multiply_elements, arg_complex(c, 0), arg_complex(c, 1)));
}

static Node *lower_matmul(Call *c) {
    return as_result(c, product(c->g, build_matmul, arg_complex(c, 0), arg_complex(c, 1)));
}

static Node *lower_div(Call *c) {
    Graph *g = c->g;
    Complex divisor = arg_complex(c, 1);
    Node *scale = scale_of(g, divisor);
    divisor = by_real(g, OP_DIV, divisor, scale);
    Complex inverse = by_real(g, OP_DIV, conjugate(g, divisor), squared_magnitude(g, divisor));
    Complex z = product(g, multiply_elements, arg_complex(c, 0), inverse);
    return as_result(c, by_real(g, OP_DIV, z, scale));
}

static Node *lower_abs(Call *c) {
    Graph *g = c->g;
    Complex z = arg_complex(c, 0);
    Node *scale = scale_of(g, z);
    Node *root = build_unary(g, OP_SQRT, squared_magnitude(g, by_real(g, OP_DIV, z, scale)));
    return build_binary(g, OP_MUL, root, scale);
}

static Node *lower_polar(Call *c) {
    Graph *g = c->g;
    Node *angle = arg_tensor(c, 1);
    Complex turn = {build_unary(g, OP_COS, angle), build_unary(g, OP_SIN, angle)};
    return as_result(c, by_real(g, OP_MUL, turn, arg_tensor(c, 0)));
}

static Node *lower_conjugate(Call *c) {
    return as_result(c, conjugate(c->g, arg_complex(c, 0)));
}

static Node *lower_cast(Call *c) {
    if (!dtype_is_float(result_dtype(c)))
        return graph_fail(c->g, PTERON_ERROR_UNSUPPORTED,
                          "complex numbers convert only to floats; take their real part first");
    return as_result(c, arg_complex(c, 0));
}

static Node *lower_same_floats(Call *c) {
    return arg_tensor(c, 0);
}

static Node *lower_size(Call *c) {
    return set_number_result(c, size_of(c->g, arg_complex(c, 0).real, arg_int(c, 1)));
}

static Node *lower_squeeze(Call *c) {
    Node *x = arg_tensor(c, 0);
    if (!require_rank(c->g, x, 1, MAX_RANK)) return x;
    return build_drop_axes(c->g, x, arg_unit_axes(c, 1, x->shape.rank - 1));
}

/* Fourier transforms, as products with a matrix. It is made at load if the sizes are fixed. */

enum { FORWARD = -1, INVERSE = 1 };
enum { UNSCALED, BY_ROOT_OF_SIZE, BY_SIZE };

/* The first `count` terms of a transform of `size` points, of which `z` can lack the last. */
static Complex transform(Call *c, Complex z, int64_t axis, Sym size, Sym count, int direction) {
    Graph *g = c->g;
    Node *rows = build_unsqueeze(g, build_iota(g, size_of(g, z.real, axis)), 1);
    Node *steps = build_binary(g, OP_MUL, rows, build_iota(g, count));
    Sym step = sym_binary(g, SYM_TRUE_DIV, sym_real(g, direction * 2 * M_PI), size);
    Node *angles = build_binary(g, OP_MUL, build_binary(g, OP_FMOD, steps, build_number(g, size)),
                                build_number(g, step));
    Complex turns = {build_unary(g, OP_COS, angles), build_unary(g, OP_SIN, angles)};
    int64_t scaling = arg_int(c, 2);
    if (scaling == BY_SIZE) turns = by_real(g, OP_DIV, turns, build_number(g, size));
    if (scaling == BY_ROOT_OF_SIZE)
        turns = by_real(g, OP_MUL, turns, build_number(g, sym_unary(g, SYM_RSQRT, size)));

    z = (Complex){build_move_axis(g, z.real, axis, -1), build_move_axis(g, z.imaginary, axis, -1)};
    z = product(g, build_matmul, z, turns);
    return (Complex){build_move_axis(g, z.real, -1, axis),
                     build_move_axis(g, z.imaginary, -1, axis)};
}

/* Along the first `count` of the call's axes. */
static Complex transform_whole(Call *c, Complex z, int count, int direction) {
    for (int i = 0; i < count && graph_ok(c->g); i++) {
        int64_t axis = list_int(c, 1, i);
        Sym size = size_of(c->g, z.real, axis);
        z = transform(c, z, axis, size, size, direction);
    }
    return z;
}

static Sym half_spectrum(Graph *g, Sym size) {
    return sym_add(g, sym_div(g, size, sym_int(g, 2)), SYM_ONE);
}

static Node *lower_complex_to_complex(Call *c) {
    return as_result(c, transform_whole(c, arg_complex(c, 0), list_length(c, 1),
                                        arg_flag(c, 3) ? FORWARD : INVERSE));
}

static Node *lower_real_to_complex(Call *c) {
    int last = list_length(c, 1) - 1;
    int64_t axis = list_int(c, 1, last);
    Complex z = arg_complex(c, 0);
    Sym size = size_of(c->g, z.real, axis);
    z = transform(c, z, axis, size, arg_flag(c, 3) ? half_spectrum(c->g, size) : size, FORWARD);
    return as_result(c, transform_whole(c, z, last, FORWARD));
}

/* Each term that is not its own mirror image counts twice. */
static Node *lower_complex_to_real(Call *c) {
    Graph *g = c->g;
    int last = list_length(c, 1) - 1;
    int64_t axis = list_int(c, 1, last);
    Sym size = arg_size(c, 3);
    Sym terms = half_spectrum(g, size);
    Complex z = transform_whole(c, arg_complex(c, 0), last, INVERSE);
    z = (Complex){
        build_slice(g, build_move_axis(g, z.real, axis, -1), -1, SYM_ZERO, terms, 1),
        build_slice(g, build_move_axis(g, z.imaginary, axis, -1), -1, SYM_ZERO, terms, 1)};
    Node *doubled = build_binary(g, OP_MUL, build_iota(g, terms), build_integer(g, 2));
    Node *has_mirror = build_binary(g, OP_FMOD, doubled, build_number(g, size));
    z = by_real(g, OP_MUL, z, build_where(g, has_mirror, build_float(g, 2), build_float(g, 1)));
    return build_move_axis(g, transform(c, z, -1, size, size, INVERSE).real, -1, axis);
}

/* The operator's ordinary lowering runs once for each part. */
static Node *lower_each_part(Call *c) {
    Lowering lower = c->row->lower;
    Node *parts[2];
    c->variant = c->row->variant;
    for (int i = 0; i < 2; i++) {
        c->part = i ? PART_IMAGINARY : PART_REAL;
        parts[i] = lower(c);
    }
    return as_result(c, (Complex){parts[0], parts[1]});
}

const Operator COMPLEX_OPERATORS[] = {
    {"aten._conj_physical", lower_conjugate},
    {"aten._fft_c2c", lower_complex_to_complex},
    {"aten._fft_c2r", lower_complex_to_real},
    {"aten._fft_r2c", lower_real_to_complex},
    {"aten._to_copy", lower_cast},
    {"aten.abs", lower_abs},
    {"aten.add", lower_add, OP_ADD},
    {"aten.alias_copy", lower_same_floats},
    {"aten.bmm", lower_matmul},
    {"aten.cat", lower_each_part},
    {"aten.clone", lower_same_floats},
    {"aten.div", lower_div},
    {"aten.expand_copy", lower_each_part},
    {"aten.index", lower_each_part},
    {"aten.index_select", lower_each_part},
    {"aten.mm", lower_matmul},
    {"aten.mul", lower_mul},
    {"aten.neg", lower_each_part},
    {"aten.permute_copy", lower_each_part},
    {"aten.polar", lower_polar},
    {"aten.select_copy", lower_each_part},
    {"aten.slice_copy", lower_each_part},
    {"aten.squeeze_copy", lower_squeeze},
    {"aten.sub", lower_add, OP_SUB},
    {"aten.sym_size", lower_size},
    {"aten.unsqueeze_copy", lower_each_part},
    {"aten.view_as_complex_copy", lower_same_floats},
    {"aten.view_as_real_copy", lower_same_floats},
    {"aten.view_copy", lower_each_part},
    {"dim_order_ops._clone_dim_order", lower_same_floats},
    {"dim_order_ops._to_dim_order_copy", lower_cast},
    {"executorch_prim.et_view", lower_each_part},
    {0},
};
