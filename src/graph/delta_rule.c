#include "graph/build.h"

enum { BATCH, HEADS, TIME, WIDTH, RANK };

static void require_shape(Graph *g, const Node *x, Shape shape) {
    for (int axis = 0; axis < RANK; axis++)
        graph_require_equal(g, x->shape.dims[axis], shape.dims[axis],
                            "sizes %lld and %lld of the delta rule's inputs must be equal");
}

Recurrence build_delta_rule(Graph *g, Node *const given[DELTA_INPUTS]) {
    Node *inputs[DELTA_INPUTS];
    for (int i = 0; i < DELTA_INPUTS; i++) {
        if (!require_rank(g, given[i], RANK, RANK)) return (Recurrence){given[i], given[i]};
        inputs[i] = build_promote(g, given[i], DTYPE_F32);
    }
    Shape keys = inputs[DELTA_KEYS]->shape;
    Sym batch = keys.dims[BATCH];
    Sym shared = keys.dims[HEADS];
    Sym length = keys.dims[TIME];
    Sym depth = keys.dims[WIDTH];
    Sym heads = size_of(g, inputs[DELTA_QUERIES], HEADS);
    Sym width = size_of(g, inputs[DELTA_VALUES], WIDTH);
    Sym sharers = sym_div(g, heads, shared);
    graph_require(g, sym_equal(g, sym_mul(g, sharers, shared), heads),
                  "%lld heads cannot share %lld heads of keys", heads, shared);
    Sym widest = sym_int(g, MAX_HEAD_WIDTH);
    graph_require(g, sym_and(g, sym_less(g, SYM_ZERO, depth), sym_at_most(g, depth, widest)),
                  "keys have %lld channels; export with heads of 1 to %lld", depth, widest);
    require_shape(g, inputs[DELTA_QUERIES], SHAPE(batch, heads, length, depth));
    require_shape(g, inputs[DELTA_VALUES], SHAPE(batch, shared, length, width));
    require_shape(g, inputs[DELTA_RATES], SHAPE(batch, shared, length, SYM_ONE));
    require_shape(g, inputs[DELTA_STATE], SHAPE(batch, shared, depth, width));
    inputs[DELTA_DECAYS] = build_expand(g, inputs[DELTA_DECAYS], keys);

    Sym rows = sym_mul(g, sharers, length);
    Node node = {PRIM_DELTA_RULE, DTYPE_F32,
                 .shape = SHAPE(batch, shared, sym_add(g, rows, depth), width)};
    Node *both = graph_add(g, node, inputs, DELTA_INPUTS);
    Node *outputs = build_slice(g, both, TIME, SYM_ZERO, rows, 1);
    return (Recurrence){build_reshape(g, outputs, SHAPE(batch, heads, length, width)),
                        build_slice(g, both, TIME, rows, depth, 1)};
}
