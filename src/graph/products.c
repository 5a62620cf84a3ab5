#include "graph/build.h"

static const char *const INNER_SIZES_DIFFER =
    "rows of size %lld cannot be multiplied by columns of size %lld; pass the exported width";

Node *build_matmul(Graph *g, Node *a, Node *b) {
    bool is_batched = b->shape.rank > 2;
    if (!require_rank(g, b, 2, MAX_RANK) ||
        !require_rank(g, a, is_batched ? b->shape.rank : 1, is_batched ? b->shape.rank : MAX_RANK))
        return a;
    Node node = {PRIM_MATMUL, node_is_float(a) || node_is_float(b) ? DTYPE_F32 : DTYPE_I32,
                 .shape = a->shape};
    for (int i = 0; i < b->shape.rank - 2; i++)
        node.shape.dims[i] =
            graph_require_equal(g, a->shape.dims[i], b->shape.dims[i],
                                "batches of %lld and %lld differ; make them equal");
    graph_require_equal(g, size_of(g, a, -1), size_of(g, b, -2), INNER_SIZES_DIFFER);
    node.shape.dims[node.shape.rank - 1] = size_of(g, b, -1);
    Node *inputs[] = {build_promote(g, a, node.dtype), build_promote_weights(g, b, node.dtype)};
    return graph_add(g, node, inputs, 2);
}

Node *build_matmul_q4(Graph *g, Node *x, Node *words, Node *scales) {
    if (!require_rank(g, x, 1, MAX_RANK) || !require_rank(g, words, 2, 2) ||
        !require_rank(g, scales, 2, 2))
        return x;
    Sym depth = size_of(g, x, -1);
    Sym groups = size_of(g, scales, 0);
    graph_require(g, sym_at_most(g, depth, sym_mul(g, size_of(g, words, 0), sym_int(g, 8))),
                  "rows of size %lld are longer than the weights", depth, SYM_ZERO);
    graph_require_equal(g, size_of(g, scales, 1), size_of(g, words, 1),
                        "there are scales for %lld columns of weights, not %lld");
    graph_require(g,
                  sym_and(g, sym_less(g, SYM_ZERO, depth),
                          sym_equal(g, sym_mul(g, sym_div(g, depth, groups), groups), depth)),
                  "%lld weights do not make %lld equal groups", depth, groups);

    Node node = {PRIM_MATMUL_Q4, DTYPE_F32, .shape = x->shape};
    node.shape.dims[node.shape.rank - 1] = size_of(g, words, 1);
    Node *inputs[] = {build_promote(g, x, DTYPE_F32), words, build_promote(g, scales, DTYPE_F32)};
    return graph_add(g, node, inputs, 3);
}

Node *build_attention(Graph *g, Node *q, Node *k, Node *v, Node *mask, Sym scale,
                      const Sym *position) {
    enum { BATCH, TIME, HEADS, WIDTH, RANK };
    Node *inputs[] = {q, k, v, mask};
    for (int i = 0; i < 3; i++) {
        if (!require_rank(g, inputs[i], RANK, RANK)) return q;
        inputs[i] = build_promote(g, inputs[i], DTYPE_F32);
    }
    const char *differ = "sizes %lld and %lld of queries, keys and values must be equal";
    graph_require_equal(g, q->shape.dims[BATCH], k->shape.dims[BATCH], differ);
    graph_require_equal(g, q->shape.dims[WIDTH], k->shape.dims[WIDTH], differ);
    for (int axis = BATCH; axis < WIDTH; axis++)
        graph_require_equal(g, k->shape.dims[axis], v->shape.dims[axis], differ);
    Sym heads = q->shape.dims[HEADS];
    Sym shared = k->shape.dims[HEADS];
    graph_require(g, sym_equal(g, sym_mul(g, sym_div(g, heads, shared), shared), heads),
                  "%lld heads cannot share %lld heads of keys", heads, shared);
    if (mask)
        inputs[3] = build_expand(
            g, build_promote(g, mask, DTYPE_F32),
            SHAPE(q->shape.dims[BATCH], heads, q->shape.dims[TIME], k->shape.dims[TIME]));

    Node node = {PRIM_ATTENTION, DTYPE_F32, q->shape,
                 .attention = {scale, position ? *position : SYM_ZERO, position != NULL}};
    graph_require(g, sym_at_most(g, SYM_ZERO, node.attention.position),
                  "position %lld is negative; count from 0", node.attention.position, SYM_ZERO);
    node.shape.dims[WIDTH] = v->shape.dims[WIDTH];
    return graph_add(g, node, inputs, mask ? 4 : 3);
}
