/* Random numbers. The host gives each draw a new key for each run, and each turn of a loop. */
#include <math.h>

#include "graph/arithmetic.h"
#include "import/operators.h"

static Node *draw_uniform(Graph *g, Shape shape) {
    Sym key[] = {sym_random_key(&g->symbols, g->draws, SYM_ZERO, g->cursor.stage),
                 sym_random_key(&g->symbols, g->draws, SYM_ONE, g->cursor.stage)};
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
static Node *draw_normal(Graph *g, Shape shape) {
    Node *radius =
        build_unary(g, OP_SQRT, build_times(g, build_unary(g, OP_LOG, draw_uniform(g, shape)), -2));
    return build_mul(g, radius,
                     build_unary(g, OP_COS, build_times(g, draw_uniform(g, shape), 2 * M_PI)));
}

static Node *draw_exponential(Graph *g, Shape shape) {
    return build_neg(g, build_unary(g, OP_LOG, draw_uniform(g, shape)));
}

/* From 0 to 2^63 - 1. A uniform number holds only 23 bits. */
static Node *draw_bits(Graph *g, Shape shape) {
    Node *bits = build_fill(g, SYM_ZERO, DTYPE_I64, (Shape){0});
    for (int i = 0; i < 3; i++) {
        Node *more = build_promote(g, build_times(g, draw_uniform(g, shape), 0x1p21), DTYPE_I32);
        bits = build_or(g, build_binary(g, OP_SHIFT_LEFT, bits, build_integer(g, 21)), more);
    }
    return bits;
}

static Node *lower_randn(Call *c) {
    return draw_normal(c->g, arg_shape_or_like(c));
}

static Node *parameter(Call *c, int index) {
    return arg_operand(c, index, DTYPE_F32);
}

/* A number is checked on the host, and a constant one at load. NaN is in no order. */
static void require_at_most(Graph *g, Sym a, Sym b, const char *message) {
    graph_require(g, sym_or(g, sym_less(g, a, b), sym_equal(g, a, b)), message, SYM_ZERO, SYM_ZERO);
}

static Node *not_negative(Graph *g, Node *x) {
    if (node_is_fill(x)) {
        require_at_most(g, SYM_ZERO, number_of(x),
                        "a probability, a rate or a deviation is negative or NaN; pass 0 or more");
    } else {
        Node *is_wrong = build_not(g, build_binary(g, OP_GE, x, build_float(g, 0)));
        build_assertion(g, build_fault(g, is_wrong, FAULT_DISTRIBUTION));
    }
    return x;
}

static Node *probability(Graph *g, Node *x) {
    if (node_is_fill(not_negative(g, x)))
        require_at_most(g, number_of(x), SYM_ONE, "a probability is above 1; pass one from 0 to 1");
    else
        not_negative(g, build_sub(g, build_float(g, 1), x));
    return x;
}

/* One overload takes a tensor for its shape alone, before the mean and the deviation. */
static Node *lower_normal(Call *c) {
    Graph *g = c->g;
    int first = c->arguments.count > 3 && arg_is_tensor(c, 0);
    Node *mean = parameter(c, first);
    Node *deviation = not_negative(g, parameter(c, first + 1));
    Shape shape = first               ? arg_tensor(c, 0)->shape
                  : arg_is_list(c, 2) ? arg_shape(c, 2)
                                      : broadcast_shapes(g, mean->shape, deviation->shape);
    return build_fma(g, draw_normal(g, shape), deviation, mean);
}

static Node *lower_log_normal(Call *c) {
    return build_unary(c->g, OP_EXP, lower_normal(c));
}

static Node *lower_uniform(Call *c) {
    Graph *g = c->g;
    require_at_most(g, arg_number(c, 1), arg_number(c, 2),
                    "the range ends before it starts; pass the lower bound first");
    Node *low = parameter(c, 1);
    Node *x = build_fma(g, lower_rand(c), build_sub(g, parameter(c, 2), low), low);
    return build_where(g, build_less(g, x, parameter(c, 2)), x, low);
}

static Node *lower_exponential(Call *c) {
    Graph *g = c->g;
    return build_div(g, draw_exponential(g, arg_shape_or_like(c)),
                     not_negative(g, parameter(c, 1)));
}

static Node *lower_cauchy(Call *c) {
    Graph *g = c->g;
    Node *angle = build_times(g, build_plus(g, draw_uniform(g, arg_shape_or_like(c)), -0.5), M_PI);
    return build_fma(g, build_unary(g, OP_TAN, angle), not_negative(g, parameter(c, 2)),
                     parameter(c, 1));
}

static Node *lower_geometric(Call *c) {
    Graph *g = c->g;
    Node *rate =
        build_neg(g, build_unary(g, OP_LOG1P, build_neg(g, probability(g, parameter(c, 1)))));
    return build_unary(g, OP_CEIL, build_div(g, draw_exponential(g, arg_shape_or_like(c)), rate));
}

static Node *lower_bernoulli(Call *c) {
    Graph *g = c->g;
    Node *chances = probability(g, parameter(c, !arg_is_none(c, 1)));
    return build_less(g, draw_uniform(g, arg_shape_or_like(c)), chances);
}

/* The variant says whether a tensor gives the shape. The lower bound can be left out. */
static Node *lower_randint(Call *c) {
    Graph *g = c->g;
    int first = c->variant;
    bool has_low = !arg_is_none(c, first + 1) && !arg_is_list(c, first + 1);
    Node *low = has_low ? arg_operand(c, first, DTYPE_I64) : build_zero(g);
    Node *high = arg_operand(c, first + has_low, DTYPE_I64);
    Node *count = build_sub(g, high, low);
    if (node_is_fill(low) && node_is_fill(high))
        graph_require(g, sym_less(g, number_of(low), number_of(high)),
                      "the range has no numbers; pass an upper bound above the lower", SYM_ZERO,
                      SYM_ZERO);
    else
        build_assertion(g, build_fault(g, build_binary(g, OP_LE, high, low), FAULT_DISTRIBUTION));
    if (has_low && !arg_is_tensor(c, first) && !arg_is_tensor(c, first + 1)) {
        Sym span =
            sym_sub(g, sym_unary(g, SYM_TO_REAL, arg_number(c, first + 1)), arg_number(c, first));
        graph_require(
            g, sym_less(g, span, sym_real(g, 0x1p63)),
            "the range from %lld to %lld has 2^63 numbers or more; draw from a narrower one",
            arg_size(c, first), arg_size(c, first + 1));
    }
    Shape shape = c->variant ? arg_tensor(c, 0)->shape : arg_shape(c, has_low + 1);
    return build_add(g, low, build_binary(g, OP_REMAINDER, draw_bits(g, shape), count));
}

static Node *lower_randperm(Call *c) {
    return build_sort(c->g, draw_bits(c->g, SHAPE(arg_size(c, 0))), 0, false);
}

/* The running maximum keeps rounding from giving a share to what has no chance. */
static Node *draw_with_replacement(Graph *g, Node *chances, Sym count) {
    Node *ends =
        build_scan(g, build_only(g, chances, build_running_sum(g, chances, -1)), OP_MAXIMUM, -1);
    Node *total = build_at(g, ends, -1, sym_sub(g, size_of(g, ends, -1), SYM_ONE));
    Shape shape = total->shape;
    shape.dims[MAX(shape.rank - 1, 0)] = count;
    return build_search(g, ends, build_mul(g, draw_uniform(g, shape), total), false);
}

/* Without replacement, the draws are the winners of a race of exponential times. */
static Node *lower_multinomial(Call *c) {
    Graph *g = c->g;
    Node *chances = not_negative(g, arg_tensor(c, 0));
    Node *peak = build_along(g, OP_MAXIMUM, chances, -1);
    Node *has_none = build_or(g, build_not(g, peak), build_unary(g, OP_IS_INF, peak));
    build_assertion(g, build_fault(g, has_none, FAULT_DISTRIBUTION));
    Sym count = arg_size(c, 1);
    if (arg_flag(c, 2) || count == SYM_ONE)
        return draw_with_replacement(g, build_div(g, chances, peak), count);
    Node *speeds = build_sub(g, build_unary(g, OP_LOG, chances),
                             build_unary(g, OP_LOG, draw_exponential(g, chances->shape)));
    return build_first(g, build_sort(g, speeds, -1, true), -1, count);
}

/* Bisects for the least x at which `share(parameter, x)` passes a uniform number. */
static Node *invert(Graph *g, Node *(*share)(Graph *, Node *, Node *), Node *given, Node *low,
                    Node *width) {
    enum { HALVINGS = 32 };
    Node *goal = build_copy(g, draw_uniform(g, given->shape));
    Node *x = build_variable(g, build_expand(g, low, given->shape));
    Loop loop = loop_begin_counted(g, sym_int(g, HALVINGS));
    Sym part = sym_binary(g, SYM_POW, sym_real(g, 0.5), sym_add(g, loop.turn, SYM_ONE));
    Node *further = build_add(g, x, build_mul(g, width, build_number(g, part)));
    build_assignment(g, x,
                     build_where(g, build_less(g, share(g, given, further), goal), further, x));
    loop_end(g, loop);
    return x;
}

static Node *poisson_share(Graph *g, Node *rate, Node *count) {
    return build_binary(g, OP_IGAMMAC, build_unary(g, OP_FLOOR, count), rate);
}

static Node *lower_poisson(Call *c) {
    Graph *g = c->g;
    Node *rate = not_negative(g, arg_tensor(c, 0));
    Node *most = build_plus(g, build_times(g, rate, 2), 32);
    return build_unary(g, OP_FLOOR, invert(g, poisson_share, rate, build_float(g, 0), most));
}

static Node *gamma_share(Graph *g, Node *shape, Node *logarithm) {
    return build_binary(g, OP_IGAMMA, shape, build_unary(g, OP_EXP, logarithm));
}

/* The variant says whether the draws of each row are shares of their sum, as Dirichlet's are. */
static Node *lower_gamma(Call *c) {
    Graph *g = c->g;
    Node *shape = not_negative(g, arg_tensor(c, 0));
    Node *x = build_unary(g, OP_EXP,
                          invert(g, gamma_share, shape, build_float(g, -87), build_float(g, 174)));
    return c->variant ? build_div(g, x, build_along(g, OP_ADD, x, -1)) : x;
}

static Node *lower_dropout(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!arg_is_none(c, 2) && !arg_flag(c, 2)) {
        set_result(c, 1, build_fill(g, SYM_ONE, DTYPE_BOOL, x->shape));
        return x;
    }
    probability(g, parameter(c, 1));
    Sym kept = sym_sub(g, SYM_ONE, arg_number(c, 1));
    Sym scale = sym_select(g, kept, sym_binary(g, SYM_TRUE_DIV, SYM_ONE, kept), SYM_ZERO);
    Node *mask = build_binary(g, OP_LT, draw_uniform(g, x->shape), build_number(g, kept));
    set_result(c, 1, mask);
    return build_binary(g, OP_MUL, build_binary(g, OP_MUL, x, mask), build_number(g, scale));
}

const Operator RANDOM_OPERATORS[] = {
    {"aten._sample_dirichlet", lower_gamma, true},
    {"aten._standard_gamma", lower_gamma, false},
    {"aten.bernoulli", lower_bernoulli},
    {"aten.cauchy", lower_cauchy},
    {"aten.exponential", lower_exponential},
    {"aten.geometric", lower_geometric},
    {"aten.log_normal", lower_log_normal},
    {"aten.multinomial", lower_multinomial},
    {"aten.native_dropout", lower_dropout},
    {"aten.normal", lower_normal},
    {"aten.poisson", lower_poisson},
    {"aten.rand", lower_rand},
    {"aten.rand_like", lower_rand},
    {"aten.randint", lower_randint, false},
    {"aten.randint_like", lower_randint, true},
    {"aten.randn", lower_randn},
    {"aten.randn_like", lower_randn},
    {"aten.randperm", lower_randperm},
    {"aten.uniform", lower_uniform},
    {0},
};
