/* Shorter spellings of the commonest maps, for lowerings that are formulas. */
#pragma once

#include "graph/build.h"

#define build_add(g, a, b) build_binary(g, OP_ADD, a, b)
#define build_sub(g, a, b) build_binary(g, OP_SUB, a, b)
#define build_mul(g, a, b) build_binary(g, OP_MUL, a, b)
#define build_div(g, a, b) build_binary(g, OP_DIV, a, b)
#define build_and(g, a, b) build_binary(g, OP_AND, a, b)
#define build_or(g, a, b) build_binary(g, OP_OR, a, b)
#define build_equal(g, a, b) build_binary(g, OP_EQ, a, b)
#define build_less(g, a, b) build_binary(g, OP_LT, a, b)
#define build_not(g, x) build_unary(g, OP_IS_ZERO, x)
#define build_neg(g, x) build_unary(g, OP_NEG, x)
#define build_abs(g, x) build_unary(g, OP_ABS, x)
#define build_zero(g) build_integer(g, 0)
#define build_one(g) build_integer(g, 1)

static inline Node *build_plus(Graph *g, Node *x, double addend) {
    return build_add(g, x, build_float(g, addend));
}

static inline Node *build_times(Graph *g, Node *x, double factor) {
    return build_mul(g, x, build_float(g, factor));
}

static inline Node *build_square(Graph *g, Node *x) {
    return build_mul(g, x, x);
}

/* `x` where `condition` holds, and elsewhere 0. */
static inline Node *build_only(Graph *g, Node *condition, Node *x) {
    return build_where(g, condition, x, build_zero(g));
}

/* Returns `x`. A run fails if it holds NaN or an infinity. */
static inline Node *build_assert_finite(Graph *g, Node *x) {
    Node *is_special = build_or(g, build_unary(g, OP_IS_NAN, x), build_unary(g, OP_IS_INF, x));
    build_assertion(g, build_fault(g, is_special, FAULT_NOT_FINITE));
    return x;
}

/* The squares are taken at a scale at which they stay in range. */
static inline Node *build_hypot(Graph *g, Node *a, Node *b) {
    Node *larger = build_binary(g, OP_MAXIMUM, build_abs(g, a), build_abs(g, b));
    Node *scale = build_unary(g, OP_BINADE, larger);
    Node *sum = build_add(g, build_square(g, build_div(g, a, scale)),
                          build_square(g, build_div(g, b, scale)));
    Node *length = build_mul(g, build_unary(g, OP_SQRT, sum), scale);
    length = build_where(g, build_unary(g, OP_IS_INF, b), build_abs(g, b), length);
    return build_where(g, build_unary(g, OP_IS_INF, a), build_abs(g, a), length);
}

/* Along one axis, which is kept. */
static inline Node *build_along(Graph *g, Op op, Node *x, int64_t axis) {
    return build_reduce(g, x, op, 1U << normalize_axis(g, axis, x->shape.rank));
}

/* Over all of `x`, to a tensor of no axes. */
static inline Node *build_overall(Graph *g, Op op, Node *x) {
    return build_reshape(g, build_reduce(g, build_flatten(g, x), op, 1), (Shape){0});
}

/* The one index of an axis, which is kept. */
static inline Node *build_at(Graph *g, Node *x, int64_t axis, Sym index) {
    return build_slice(g, x, axis, index, SYM_ONE, 1);
}

static inline Node *build_first(Graph *g, Node *x, int64_t axis, Sym count) {
    return build_slice(g, x, axis, SYM_ZERO, count, 1);
}
