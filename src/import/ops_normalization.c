/* Softmax, and the norms of layers, groups and batches. */
#include "import/operators.h"

static Node *lower_softmax(Call *c) {
    Node *x = arg_tensor(c, 0);
    return build_normalize(c->g, x, (NormalizeMode)c->variant, arg_axes(c, 1, x->shape.rank),
                           SYM_ZERO);
}

static unsigned last_axes(const Node *x, int count) {
    int rank = x->shape.rank;
    return (1U << rank) - (1U << (rank - MIN(count, rank)));
}

static Node *inverse_deviation(Graph *g, Node *spread, Sym epsilon) {
    return build_unary(g, OP_RSQRT, build_binary(g, OP_ADD, spread, build_number(g, epsilon)));
}

static Node *scale_and_shift(Graph *g, Node *x, Node *weight, Node *bias) {
    if (weight) x = build_binary(g, OP_MUL, x, weight);
    return bias ? build_binary(g, OP_ADD, x, bias) : x;
}

/* The mean and inverse deviation that norms also return. Unless something reads them, they go. */
static void set_statistics(Call *c, Node *x, unsigned axes, Sym epsilon, const Shape *shape) {
    Graph *g = c->g;
    Node *mean = build_mean(g, x, axes);
    Node *inverse = inverse_deviation(g, build_variance(g, x, mean, axes, SYM_ZERO), epsilon);
    set_result(c, 1, shape ? build_reshape(g, mean, *shape) : mean);
    set_result(c, 2, shape ? build_reshape(g, inverse, *shape) : inverse);
}

static Node *lower_layer_norm(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Shape normalized = arg_shape(c, 1);
    for (int i = 0; i < normalized.rank; i++)
        graph_require_equal(g, size_of(g, x, i - normalized.rank), normalized.dims[i],
                            "the input has size %lld where the layer has %lld; pass that size");
    unsigned axes = last_axes(x, normalized.rank);
    Sym epsilon = arg_number(c, 4);
    set_statistics(c, x, axes, epsilon, NULL);
    return scale_and_shift(g, build_normalize(g, x, NORMALIZE_LAYER, axes, epsilon),
                           arg_optional_tensor(c, 2), arg_optional_tensor(c, 3));
}

static Node *lower_rms_norm(Call *c) {
    Node *x = arg_tensor(c, 0);
    Node *normalized = build_normalize(c->g, x, NORMALIZE_RMS, last_axes(x, 1), arg_number(c, 2));
    return scale_and_shift(c->g, normalized, arg_optional_tensor(c, 1), NULL);
}

/* An optional vector with an element for each channel of `x`, shaped to broadcast over it. */
static Node *arg_per_channel(Call *c, int index, const Node *x) {
    if (arg_is_none(c, index) || !require_rank(c->g, x, 2, MAX_RANK)) return NULL;
    Node *vector = arg_tensor(c, index);
    graph_require_equal(c->g, x->shape.dims[1], element_count(c->g, vector),
                        "the input has %lld channels and the layer takes %lld; pass that many");
    return build_along_axis(c->g, vector, 1, x->shape.rank);
}

static Node *lower_group_norm(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Shape statistics = SHAPE(size_of(g, x, 0), arg_size(c, 6));
    if (!require_rank(g, x, 2, MAX_RANK)) return x;
    Sym pixels = sym_product(g, x->shape.dims + 2, x->shape.rank - 2);
    Sym channels = sym_div(g, size_of(g, x, 1), statistics.dims[1]);
    /* Channels go last, as convolutions leave them. */
    Node *groups =
        build_reshape(g, x, SHAPE(statistics.dims[0], statistics.dims[1], channels, pixels));
    groups = build_transpose(g, groups, 2, 3);
    Sym epsilon = arg_number(c, 7);
    set_statistics(c, groups, last_axes(groups, 2), epsilon, &statistics);
    Node *normalized = build_normalize(g, groups, NORMALIZE_LAYER, last_axes(groups, 2), epsilon);
    return scale_and_shift(g, build_reshape(g, build_transpose(g, normalized, 2, 3), x->shape),
                           arg_per_channel(c, 1, x), arg_per_channel(c, 2, x));
}

/* With running statistics, the scale and shift are constants, which are worked out at load. */
static Node *lower_batch_norm(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *mean = arg_per_channel(c, 3, x);
    Node *spread = arg_per_channel(c, 4, x);
    if (!mean || !spread) return GRAPH_INVALID(g, "it has no running statistics");
    Sym epsilon = arg_number(c, (int)c->arguments.count - 1);
    Node *scale =
        scale_and_shift(g, inverse_deviation(g, spread, epsilon), arg_per_channel(c, 1, x), NULL);
    Node *shift = scale_and_shift(g, build_unary(g, OP_NEG, mean), scale, arg_per_channel(c, 2, x));
    return scale_and_shift(g, x, scale, shift);
}

static Node *lower_batch_norm_of_batch(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (arg_is_tensor(c, 3) && !arg_flag(c, 5)) return lower_batch_norm(c);
    if (arg_is_tensor(c, 3))
        return graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                          "it updates running statistics; call eval() before exporting");
    unsigned axes = last_axes(x, MAX_RANK) & ~2U;
    Sym epsilon = arg_number(c, 5);
    set_statistics(c, x, axes, epsilon, &SHAPE(size_of(g, x, 1)));
    return scale_and_shift(g, build_normalize(g, x, NORMALIZE_LAYER, axes, epsilon),
                           arg_per_channel(c, 1, x), arg_per_channel(c, 2, x));
}

const Operator NORMALIZATION_OPERATORS[] = {
    {"aten._log_softmax", lower_softmax, NORMALIZE_LOG_SOFTMAX},
    {"aten._native_batch_norm_legit", lower_batch_norm_of_batch},
    {"aten._native_batch_norm_legit_no_training", lower_batch_norm},
    {"aten._softmax", lower_softmax, NORMALIZE_SOFTMAX},
    {"aten.native_group_norm", lower_group_norm},
    {"aten.native_layer_norm", lower_layer_norm},
    {"et_vk.rms_norm", lower_rms_norm},
    {0},
};
