/* What a map computes for each element: a short list of steps, of which the last is the result. */
#pragma once

#include "graph/symbols.h"

typedef enum OpType {
    OP_TYPE_SAME,      /* floats or integers in, the same out */
    OP_TYPE_FLOAT,     /* integers are made floats first */
    OP_TYPE_INTEGER,   /* integers and bools only */
    OP_TYPE_PREDICATE, /* either in, a bool out */
    OP_TYPE_TO_INTEGER,
    OP_TYPE_TO_FLOAT,
} OpType;

/* Each is the WGSL function `name_f` on floats and `name_i` on integers, and in 64 bits `name_d`
 * and `name_l`. Those from FIRST_SPECIAL on have no 64-bit form. */
/* clang-format off */
#define ELEMENTWISE_OPS(X)                      \
    X(ADD, add, 2, SAME)                        \
    X(SUB, sub, 2, SAME)                        \
    X(MUL, mul, 2, SAME)                        \
    X(DIV, div, 2, FLOAT)                       \
    X(DIV_FLOOR, div_floor, 2, SAME)            \
    X(DIV_TRUNC, div_trunc, 2, SAME)            \
    X(FMOD, fmod, 2, SAME)                      \
    X(REMAINDER, remainder, 2, SAME)            \
    X(POW, pow, 2, SAME)                        \
    X(MAXIMUM, maximum, 2, SAME)                \
    X(MINIMUM, minimum, 2, SAME)                \
    X(ATAN2, atan2, 2, FLOAT)                   \
    X(EQ, eq, 2, PREDICATE)                     \
    X(NE, ne, 2, PREDICATE)                     \
    X(LT, lt, 2, PREDICATE)                     \
    X(LE, le, 2, PREDICATE)                     \
    X(GT, gt, 2, PREDICATE)                     \
    X(GE, ge, 2, PREDICATE)                     \
    X(AND, and, 2, INTEGER)                     \
    X(OR, or, 2, INTEGER)                       \
    X(XOR, xor, 2, INTEGER)                     \
    X(SHIFT_LEFT, shift_left, 2, INTEGER)       \
    X(SHIFT_RIGHT, shift_right, 2, INTEGER)     \
    X(WHERE, where, 3, SAME)                    \
    X(FMA, fma, 3, FLOAT)                       \
    X(NEG, neg, 1, SAME)                        \
    X(ABS, abs, 1, SAME)                        \
    X(SIGN, sign, 1, SAME)                      \
    X(RELU, relu, 1, SAME)                      \
    X(FLOOR, floor, 1, SAME)                    \
    X(CEIL, ceil, 1, SAME)                      \
    X(ROUND, round, 1, SAME)                    \
    X(TRUNC, trunc, 1, SAME)                    \
    X(RECIPROCAL, reciprocal, 1, FLOAT)         \
    X(SQRT, sqrt, 1, FLOAT)                     \
    X(RSQRT, rsqrt, 1, FLOAT)                   \
    X(EXP, exp, 1, FLOAT)                       \
    X(EXPM1, expm1, 1, FLOAT)                   \
    X(LOG, log, 1, FLOAT)                       \
    X(LOG2, log2, 1, FLOAT)                     \
    X(LOG10, log10, 1, FLOAT)                   \
    X(LOG1P, log1p, 1, FLOAT)                   \
    X(SIN, sin, 1, FLOAT)                       \
    X(COS, cos, 1, FLOAT)                       \
    X(TAN, tan, 1, FLOAT)                       \
    X(ASIN, asin, 1, FLOAT)                     \
    X(ACOS, acos, 1, FLOAT)                     \
    X(ATAN, atan, 1, FLOAT)                     \
    X(SINH, sinh, 1, FLOAT)                     \
    X(COSH, cosh, 1, FLOAT)                     \
    X(TANH, tanh, 1, FLOAT)                     \
    X(ASINH, asinh, 1, FLOAT)                   \
    X(ACOSH, acosh, 1, FLOAT)                   \
    X(ATANH, atanh, 1, FLOAT)                   \
    X(ERF, erf, 1, FLOAT)                       \
    X(SIGMOID, sigmoid, 1, FLOAT)               \
    X(SILU, silu, 1, FLOAT)                     \
    X(GELU, gelu, 1, FLOAT)                     \
    X(GELU_TANH, gelu_tanh, 1, FLOAT)           \
    X(HARDSWISH, hardswish, 1, FLOAT)           \
    X(IS_NAN, is_nan, 1, PREDICATE)             \
    X(IS_INF, is_inf, 1, PREDICATE)             \
    X(IS_ZERO, is_zero, 1, PREDICATE)           \
    X(TO_BOOL, to_bool, 1, PREDICATE)           \
    X(TO_INTEGER, to_integer, 1, TO_INTEGER)    \
    X(TO_FLOAT, to_float, 1, TO_FLOAT)          \
    X(TO_HALF, to_half, 1, FLOAT)               \
    X(TO_BFLOAT, to_bfloat, 1, FLOAT)           \
    X(BINADE, binade, 1, FLOAT)                 \
    X(UNIFORM, uniform, 3, TO_FLOAT)            \
    X(WRAP_SIGNED, wrap_signed, 2, INTEGER)     \
    X(NARROW, narrow, 1, SAME)                  \
    X(COPYSIGN, copysign, 2, FLOAT)             \
    X(SIGNBIT, signbit, 1, PREDICATE)           \
    X(NEXTAFTER, nextafter, 2, FLOAT)           \
    X(EXPONENT, exponent, 1, TO_INTEGER)        \
    X(MANTISSA, mantissa, 1, FLOAT) \
    X(GCD, gcd, 2, INTEGER)                     \
    X(FAIL_WITH, fail_with, 2, INTEGER)         \
    X(LGAMMA, lgamma, 1, FLOAT)                 \
    X(DIGAMMA, digamma, 1, FLOAT)               \
    X(ZETA, zeta, 2, FLOAT)                     \
    X(IGAMMA, igamma, 2, FLOAT)                 \
    X(IGAMMAC, igammac, 2, FLOAT)               \
    X(ERFC, erfc, 1, FLOAT)                     \
    X(ERFCX, erfcx, 1, FLOAT)                   \
    X(ERFINV, erfinv, 1, FLOAT)                 \
    X(NDTRI, ndtri, 1, FLOAT)                   \
    X(BESSEL_J, bessel_j, 2, FLOAT)             \
    X(BESSEL_Y, bessel_y, 2, FLOAT)             \
    X(SCALED_BESSEL_I, scaled_bessel_i, 2, FLOAT) \
    X(SCALED_BESSEL_K, scaled_bessel_k, 2, FLOAT) \
    X(LOGADDEXP, logaddexp, 2, FLOAT) \
    X(AIRY, airy, 1, FLOAT)
/* clang-format on */

typedef enum Op {
    OP_OPERAND, /* an element of one of the map's inputs */
    OP_SCALAR,  /* a number from the host */
#define X(NAME, name, arity, type) OP_##NAME,
    ELEMENTWISE_OPS(X)
#undef X
        OP_COUNT,
    FIRST_SPECIAL = OP_LGAMMA,
} Op;

typedef struct OpInfo {
    const char *name;
    int arity;
    OpType type;
} OpInfo;

const OpInfo *op_info(Op op);

typedef struct Step {
    Op op;
    bool is_float;        /* the type of its result */
    uint8_t arguments[3]; /* earlier steps; for OP_OPERAND, the first is the input's index */
    Sym scalar;
    Sym is_wide; /* as a node's. An operand is as wide as its tensor. */
} Step;

typedef struct Expression {
    Step *steps;
    int count;
} Expression;

/* A dispatch has eight bindings, and its result takes one. */
enum { MAX_OPERANDS = 7, MAX_STEPS = 96 };

bool expression_has(Expression expression, Op op);

static inline bool expression_can_fail(Expression expression) {
    return expression_has(expression, OP_FAIL_WITH);
}

/* `outer` with its operand `replaced` computed by `inner`. The two maps renumber the operands that
 * remain. The counts of steps must add up to at most MAX_STEPS. */
bool expression_inline(Expression outer, const uint8_t *outer_map, int replaced, Expression inner,
                       const uint8_t *inner_map, Arena *arena, Expression *out_expression);
/* The first operand, as it is. */
Expression expression_copy(bool is_float);
