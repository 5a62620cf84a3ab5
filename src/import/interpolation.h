/* The weights of linear and cubic interpolation, by distance. */
#pragma once

#include "graph/arithmetic.h"

/* 1 at a distance of 0, falling to 0 at a distance of 1. */
static inline Node *triangle(Graph *g, Node *distance) {
    Node *falling = build_binary(g, OP_SUB, build_float(g, 1), build_unary(g, OP_ABS, distance));
    return build_unary(g, OP_RELU, falling);
}

/* Keys' cubic, for distances of up to 2, with a slope of `a` at 1. */
static inline Node *cubic(Graph *g, Node *distance, double a) {
    Node *t = build_unary(g, OP_ABS, distance);
    Node *square = build_binary(g, OP_MUL, t, t);
    Node *near = build_plus(
        g, build_binary(g, OP_MUL, build_plus(g, build_times(g, t, a + 2), -a - 3), square), 1);
    Node *rest = build_plus(g, t, -2);
    Node *far = build_binary(g, OP_MUL, build_binary(g, OP_MUL, rest, rest), build_plus(g, t, -1));
    return build_where(g, build_binary(g, OP_LE, t, build_float(g, 1)), near,
                       build_times(g, far, a));
}
