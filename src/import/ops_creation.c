/* Operators that make tensors out of numbers. */
#include "import/operators.h"

static Node *fill(Call *c, Sym value, Shape shape) {
    DType dtype = result_dtype(c);
    Node *filled = build_fill(c->g, value, dtype, shape);
    return dtype_bits(dtype) < 32 && dtype != DTYPE_BOOL ? build_cast(c->g, filled, dtype) : filled;
}

/* The variant is the value, unless the call gives one. */
enum { FILL_GIVEN = -1 };

static Sym fill_value(Call *c) {
    return c->variant == FILL_GIVEN ? arg_number(c, 1) : sym_int(c->g, c->variant);
}

static Node *lower_full(Call *c) {
    return fill(c, fill_value(c), arg_shape(c, 0));
}

static Node *lower_full_like(Call *c) {
    return fill(c, fill_value(c), arg_tensor(c, 0)->shape);
}

static Node *lower_new_empty(Call *c) {
    return fill(c, SYM_ZERO, arg_shape(c, 1));
}

static Node *lower_fill(Call *c) {
    if (!arg_is_tensor(c, 1)) return lower_full_like(c);
    Node *value = build_cast(c->g, arg_tensor(c, 1), result_dtype(c));
    return build_expand(c->g, value, arg_tensor(c, 0)->shape);
}

static Node *lower_scalar_tensor(Call *c) {
    return fill(c, arg_number(c, 0), (Shape){0});
}

static Node *lower_arange(Call *c) {
    Graph *g = c->g;
    bool has_start = !arg_is_none(c, 1);
    Sym start = has_start ? arg_number(c, 0) : SYM_ZERO;
    Sym step = has_start ? arg_number(c, 2) : SYM_ONE;
    Sym span = sym_sub(g, arg_number(c, has_start), start);
    bool counts_by_one = step == SYM_ONE && !sym_entry(&g->symbols, span)->is_real;
    Sym count =
        counts_by_one ? span : sym_unary(g, SYM_CEIL, sym_binary(g, SYM_TRUE_DIV, span, step));

    DType dtype = dtype_computed(result_dtype(c));
    Node *x = build_iota(g, count);
    if (step != SYM_ONE) x = build_binary(g, OP_MUL, x, build_fill(g, step, dtype, (Shape){0}));
    if (start != SYM_ZERO) x = build_binary(g, OP_ADD, x, build_fill(g, start, dtype, (Shape){0}));
    return build_cast(g, x, result_dtype(c));
}

const Operator CREATION_OPERATORS[] = {
    {"aten.arange", lower_arange},
    {"aten.empty", lower_full, 0},
    {"aten.empty_permuted", lower_full, 0},
    {"aten.empty_strided", lower_full, 0},
    {"aten.fill", lower_fill, FILL_GIVEN},
    {"aten.full", lower_full, FILL_GIVEN},
    {"aten.full_like", lower_full_like, FILL_GIVEN},
    {"aten.new_empty_strided", lower_new_empty},
    {"aten.ones", lower_full, 1},
    {"aten.ones_like", lower_full_like, 1},
    {"aten.scalar_tensor", lower_scalar_tensor},
    {"aten.zeros", lower_full, 0},
    {"aten.zeros_like", lower_full_like, 0},
    {"dim_order_ops._empty_dim_order", lower_full, 0},
    {0},
};
