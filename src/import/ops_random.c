/* Random numbers. The host gives each draw a new key for each run. */
#include <math.h>

#include "import/operators.h"

static Node *draw_uniform(Graph *g, Shape shape) {
    Sym key[] = {sym_leaf(&g->symbols, SYM_RANDOM_KEY, g->draws, SYM_ZERO, false),
                 sym_leaf(&g->symbols, SYM_RANDOM_KEY, g->draws, SYM_ONE, false)};
    g->draws++;
    return build_uniform(g, key, shape);
}

static Shape arg_shape_or_like(Call *c) {
    return arg_is_tensor(c, 0) ? arg_tensor(c, 0)->shape : arg_shape(c, 0);
}

/* A 16-bit float gets only the steps that it holds exactly, since rounding could reach 1. */
static Node *lower_rand(Call *c) {
    Graph *g = c->g;
    Node *x = draw_uniform(g, arg_shape_or_like(c));
    if (dtype_bits(result_dtype(c)) >= 32) return x;
    Node *steps = build_float(g, result_dtype(c) == DTYPE_F16 ? 0x1p11 : 0x1p8);
    return build_binary(g, OP_DIV, build_unary(g, OP_FLOOR, build_binary(g, OP_MUL, x, steps)),
                        steps);
}

/* By the method of Box and Muller. */
static Node *lower_randn(Call *c) {
    Graph *g = c->g;
    Shape shape = arg_shape_or_like(c);
    Node *logs = build_unary(g, OP_LOG, draw_uniform(g, shape));
    Node *radius = build_unary(g, OP_SQRT, build_binary(g, OP_MUL, logs, build_float(g, -2)));
    Node *angle = build_binary(g, OP_MUL, draw_uniform(g, shape), build_float(g, 2 * M_PI));
    return build_binary(g, OP_MUL, radius, build_unary(g, OP_COS, angle));
}

static Node *lower_dropout(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!arg_is_none(c, 2) && !arg_flag(c, 2)) {
        set_result(c, 1, build_fill(g, SYM_ONE, DTYPE_BOOL, x->shape));
        return x;
    }
    Sym kept = sym_sub(g, SYM_ONE, arg_number(c, 1));
    Sym scale = sym_select(g, kept, sym_binary(g, SYM_TRUE_DIV, SYM_ONE, kept), SYM_ZERO);
    Node *mask = build_binary(g, OP_LT, draw_uniform(g, x->shape), build_number(g, kept));
    set_result(c, 1, mask);
    return build_binary(g, OP_MUL, build_binary(g, OP_MUL, x, mask), build_number(g, scale));
}

const Operator RANDOM_OPERATORS[] = {
    {"aten.native_dropout", lower_dropout}, {"aten.rand", lower_rand},
    {"aten.rand_like", lower_rand},         {"aten.randn", lower_randn},
    {"aten.randn_like", lower_randn},       {0},
};
