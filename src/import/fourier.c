/* The lowerings of torch.fft. */
#include <math.h>

#include "import/complex.h"

enum { UNSCALED, BY_ROOT_OF_SIZE, BY_SIZE };
/* Up to here one product with a matrix that is made at load beats the passes of the kernel. */
enum { MOST_POINTS_BY_MATRIX = 64 };

static Complex moved(Graph *g, Complex z, int64_t from, int64_t to) {
    return (Complex){build_move_axis(g, z.real, from, to),
                     build_move_axis(g, z.imaginary, from, to)};
}

static Complex by_matrix(Graph *g, Complex z, Sym size, bool is_inverse) {
    Node *steps = build_mul(g, build_unsqueeze(g, build_iota(g, size), 1), build_iota(g, size));
    Sym step = sym_binary(g, SYM_TRUE_DIV, sym_real(g, (is_inverse ? 2 : -2) * M_PI), size);
    Node *angles =
        build_mul(g, build_binary(g, OP_FMOD, steps, build_number(g, size)), build_number(g, step));
    return complex_matmul(
        g, z, (Complex){build_unary(g, OP_COS, angles), build_unary(g, OP_SIN, angles)});
}

static Complex by_kernel(Graph *g, Complex z, bool is_inverse) {
    Shape shape = z.real->shape;
    Node node = {PRIM_FOURIER, DTYPE_F32, shape_insert(g, shape, shape.rank, sym_int(g, 2)),
                 .is_inverse = is_inverse};
    return complex_parts(g, graph_add(g, node, (Node *[]){z.real, z.imaginary}, 2));
}

/* The kernel has no form in float64. */
static Complex transform(Call *c, Complex z, int64_t axis, bool is_inverse) {
    Graph *g = c->g;
    if (!require_rank(g, z.real, 1, MAX_RANK)) return z;
    Sym size = size_of(g, z.real, axis);
    z = moved(g, z, axis, -1);
    z = g->cursor.has_float64 || sym_at_most(g, size, sym_int(g, MOST_POINTS_BY_MATRIX)) == SYM_ONE
            ? by_matrix(g, z, size, is_inverse)
            : by_kernel(g, z, is_inverse);
    int64_t scaling = arg_int(c, 2);
    if (scaling == BY_SIZE) z = complex_by_real(g, OP_DIV, z, build_number(g, size));
    if (scaling == BY_ROOT_OF_SIZE)
        z = complex_by_real(g, OP_MUL, z, build_number(g, sym_unary(g, SYM_RSQRT, size)));
    return moved(g, z, -1, axis);
}

/* Along the first `count` of the call's axes. */
static Complex transform_each(Call *c, Complex z, int count, bool is_inverse) {
    for (int i = 0; i < count && graph_ok(c->g); i++)
        z = transform(c, z, list_int(c, 1, i), is_inverse);
    return z;
}

static Sym half_spectrum(Graph *g, Sym size) {
    return sym_add(g, sym_div(g, size, sym_int(g, 2)), SYM_ONE);
}

Node *lower_complex_to_complex(Call *c) {
    return complex_result(c,
                          transform_each(c, arg_complex(c, 0), list_length(c, 1), !arg_flag(c, 3)));
}

Node *lower_real_to_complex(Call *c) {
    Graph *g = c->g;
    int last = list_length(c, 1) - 1;
    int64_t axis = list_int(c, 1, last);
    Complex z = transform(c, arg_complex(c, 0), axis, false);
    Sym terms = half_spectrum(g, size_of(g, z.real, axis));
    if (arg_flag(c, 3))
        z = (Complex){build_first(g, z.real, axis, terms),
                      build_first(g, z.imaginary, axis, terms)};
    return complex_result(c, transform_each(c, z, last, false));
}

/* Each term that is not its own mirror image counts twice, and the other half is left as zeros. */
Node *lower_complex_to_real(Call *c) {
    Graph *g = c->g;
    int last = list_length(c, 1) - 1;
    int64_t axis = list_int(c, 1, last);
    Sym size = arg_size(c, 3);
    Sym terms = half_spectrum(g, size);
    Complex z = moved(g, transform_each(c, arg_complex(c, 0), last, true), axis, -1);
    Node *doubled = build_mul(g, build_iota(g, terms), build_integer(g, 2));
    Node *has_mirror = build_binary(g, OP_FMOD, doubled, build_number(g, size));
    Node *parts[] = {z.real, z.imaginary};
    for (int i = 0; i < 2; i++) {
        Node *part = build_first(g, parts[i], -1, terms);
        part = build_where(g, has_mirror, build_times(g, part, 2), i ? build_zero(g) : part);
        parts[i] = build_pad(g, part, -1, SYM_ZERO, sym_sub(g, size, terms), SYM_ZERO, DTYPE_F32);
    }
    return build_move_axis(g, transform(c, (Complex){parts[0], parts[1]}, -1, true).real, -1, axis);
}
