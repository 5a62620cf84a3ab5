#include "graph/build.h"

static const char *const INNER_SIZES_DIFFER =
    "rows of size %lld cannot be multiplied by columns of size %lld; pass the exported width";

Matrices matrices_of(const Node *product) {
    WeightFormat format = product->format;
    Node *const *inputs = product->inputs;
    return (Matrices){inputs[1], format.scales ? inputs[format.scales] : NULL,
                      format.zero_points ? inputs[format.zero_points] : NULL,
                      format.experts ? inputs[format.experts] : NULL, format.is_packed};
}

static uint8_t add_input(Node *node, Node *input) {
    if (!input) return 0;
    node->inputs[node->input_count] = input;
    return (uint8_t)node->input_count++;
}

void set_matrices(Graph *g, Node *product, Matrices matrices) {
    Node *inputs[5] = {product->inputs[0], matrices.levels};
    Node whole = {.inputs = inputs, .input_count = 2};
    WeightFormat format = {matrices.is_packed};
    format.scales = add_input(&whole, matrices.scales);
    format.zero_points = add_input(&whole, matrices.zero_points);
    format.experts = add_input(&whole, matrices.experts);
    Node **kept =
        arena_copy(g->arena, (const void *)inputs, (size_t)whole.input_count * sizeof(Node *));
    if (!kept) {
        graph_fail_for_memory(g);
        return;
    }
    product->inputs = kept;
    product->input_count = whole.input_count;
    product->format = format;
}

static void require_groups(Graph *g, Sym depth, const Node *levels, const Node *by_group) {
    if (!by_group || !require_rank(g, by_group, levels->shape.rank, levels->shape.rank)) return;
    Sym groups = size_of(g, by_group, -2);
    graph_require_equal(g, size_of(g, by_group, -1), size_of(g, levels, -1),
                        "there are scales for %lld columns of weights, not %lld");
    graph_require(g,
                  sym_and(g, sym_less(g, SYM_ZERO, depth),
                          sym_equal(g, sym_mul(g, sym_div(g, depth, groups), groups), depth)),
                  "%lld weights do not make %lld equal groups", depth, groups);
}

static void require_depth(Graph *g, Sym depth, const Matrices *matrices) {
    Sym rows = size_of(g, matrices->levels, -2);
    if (matrices->is_packed)
        graph_require(g, sym_at_most(g, depth, sym_mul(g, rows, sym_int(g, 8))),
                      "rows of size %lld are longer than the weights", depth, SYM_ZERO);
    else
        graph_require_equal(g, depth, rows, INNER_SIZES_DIFFER);
    require_groups(g, depth, matrices->levels, matrices->scales);
    require_groups(g, depth, matrices->levels, matrices->zero_points);
}

Node *build_product(Graph *g, Node *x, Matrices matrices) {
    const Node *levels = matrices.levels;
    int rank = levels->shape.rank;
    if (!require_rank(g, levels, 2, MAX_RANK) ||
        !require_rank(g, x, rank > 2 ? rank : 1, rank > 2 ? rank : MAX_RANK))
        return x;
    bool is_float = node_is_float(x) || node_is_float(levels) || matrices.scales;
    Node node = {PRIM_MATMUL, is_float ? DTYPE_F32 : DTYPE_I32, x->shape,
                 levels->is_wide && node_is_float(levels) == is_float};
    for (int i = 0; i < rank - 2 && !matrices.experts; i++)
        node.shape.dims[i] =
            graph_require_equal(g, x->shape.dims[i], levels->shape.dims[i],
                                "batches of %lld and %lld differ; make them equal");
    require_depth(g, size_of(g, x, -1), &matrices);
    node.shape.dims[node.shape.rank - 1] = size_of(g, levels, -1);

    if (matrices.scales)
        matrices.scales = build_promote(g, matrices.scales, DTYPE_F32);
    else
        matrices.levels = build_promote_weights(g, matrices.levels, node.dtype);
    x = build_promote(g, x, node.dtype);
    Node *product = graph_add(g, node, &x, 1);
    if (graph_ok(g)) set_matrices(g, product, matrices);
    return product;
}

/* PyTorch spells a linear layer as a batch of products if its input is not contiguous. */
static Node *one_for_all(Graph *g, const Node *a, Node *b) {
    if (b->primitive != PRIM_EXPAND || b->shape.rank != 3 || a->shape.rank != 3 ||
        a->shape.dims[0] != b->shape.dims[0])
        return b;
    Shape matrix = shape_remove(b->shape, 0);
    const Shape *given = &b->inputs[0]->shape;
    bool is_one = shape_equal(given, &matrix) ||
                  shape_equal(given, &SHAPE(SYM_ONE, matrix.dims[0], matrix.dims[1]));
    return is_one ? build_reshape(g, b->inputs[0], matrix) : b;
}

Node *build_matmul(Graph *g, Node *a, Node *b) {
    return build_product(g, a, (Matrices){one_for_all(g, a, b)});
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
                 .attention = {scale, SYM_ZERO, position ? *position : SYM_ZERO, position != NULL}};
    graph_require(g, sym_at_most(g, SYM_ZERO, node.attention.position),
                  "position %lld is negative; count from 0", node.attention.position, SYM_ZERO);
    node.shape.dims[WIDTH] = v->shape.dims[WIDTH];
    return graph_add(g, node, inputs, mask ? 4 : 3);
}

Node *build_spans(Graph *g, Node *mask) {
    Node node = {PRIM_SPANS, DTYPE_I32, .shape = mask->shape};
    node.shape.dims[node.shape.rank - 1] = sym_int(g, 4);
    return graph_add(g, node, &mask, 1);
}
