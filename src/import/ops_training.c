/* Losses, gradients and optimizer steps. */
#include "import/layers.h"
#include "import/operators.h"
#include "import/quantization.h"

static Node *lower_convolution_backward(Call *c) {
    Graph *g = c->g;
    Node *dy = arg_tensor(c, 0);
    Node *x = arg_tensor(c, 1);
    Node *weights = arg_tensor(c, 2);
    int rank = x->shape.rank;
    if (!require_rank(g, x, 3, 2 + SPATIAL_AXES) || !require_rank(g, dy, rank, rank) ||
        !require_rank(g, weights, rank, rank))
        return x;
    Convolution convolution = arg_convolution(c, 4, rank - 2);
    unsigned all_but_channels = (1U << rank) - 1 - 2;
    Node *gradients[] = {
        build_input_gradient(g, dy, x->shape, weights, convolution),
        build_weight_gradient(g, dy, x, weights->shape, convolution),
        build_drop_axes(g, build_reduce(g, dy, OP_ADD, all_but_channels), all_but_channels),
    };
    for (int i = 0; i < (int)COUNT_OF(gradients); i++)
        if (list_int(c, 10, i)) set_result(c, i, gradients[i]);
    return NULL;
}

static Node *merge_last_two_axes(Graph *g, Node *x) {
    if (!require_rank(g, x, 2, MAX_RANK)) return x;
    Shape shape = shape_remove(x->shape, x->shape.rank - 1);
    shape.dims[shape.rank - 1] = sym_mul(g, size_of(g, x, -2), size_of(g, x, -1));
    return build_reshape(g, x, shape);
}

static Node *lower_max_pool_backward(Call *c) {
    Graph *g = c->g;
    Shape shape = arg_tensor(c, 1)->shape;
    Node *dx = merge_last_two_axes(g, build_fill(g, SYM_ZERO, DTYPE_F32, shape));
    dx = build_scatter(g, dx, merge_last_two_axes(g, arg_tensor(c, 7)),
                       merge_last_two_axes(g, arg_tensor(c, 0)), -1, OP_ADD);
    return build_reshape(g, dx, shape);
}

/* The mean loss and its gradient. Rows with a negative label count for nothing. */
static Node *lower_cross_entropy(Call *c) {
    Graph *g = c->g;
    Node *logits = arg_tensor(c, 0);
    if (!require_rank(g, logits, 2, 2)) return logits;
    Node *labels = build_unsqueeze(g, arg_tensor(c, 1), 1);
    Node *zero = build_float(g, 0);
    Node *counts = build_binary(g, OP_GE, labels, build_integer(g, 0));
    Node *valid = arg_operand(c, 2, DTYPE_F32);
    Node *logs = build_normalize(g, logits, NORMALIZE_LOG_SOFTMAX, 1U << 1, SYM_ZERO);

    Node *is_label = build_binary(g, OP_EQ, build_iota(g, size_of(g, logits, 1)), labels);
    Node *excess = build_binary(g, OP_SUB, build_unary(g, OP_EXP, logs), is_label);
    set_result(c, 1, build_where(g, counts, build_binary(g, OP_DIV, excess, valid), zero));

    Node *picked = build_gather(g, logs, build_unary(g, OP_RELU, labels), 1);
    Node *losses = build_binary(g, OP_DIV, build_unary(g, OP_NEG, picked), valid);
    Node *loss = build_reduce(g, build_where(g, counts, losses, zero), OP_ADD, ~0U);
    return build_reshape(g, loss, (Shape){0});
}

static Node *as_rows(Graph *g, Node *x) {
    Sym rows = sym_product(g, x->shape.dims, x->shape.rank - 1);
    return build_reshape(g, x, SHAPE(rows, size_of(g, x, -1)));
}

static Node *lower_linear_weight_gradient(Call *c) {
    Graph *g = c->g;
    return build_matmul(g, build_transpose(g, as_rows(g, arg_tensor(c, 0)), 0, 1),
                        as_rows(g, arg_tensor(c, 1)));
}

/* Scales of [groups, rows], as [rows, groups, 1]. Exporters can pad them. */
static Node *scales_by_row(Graph *g, Node *scales, Sym rows, Sym groups) {
    scales = build_slice(g, build_slice(g, scales, 0, SYM_ZERO, groups, 1), 1, SYM_ZERO, rows, 1);
    return build_unsqueeze(g, build_transpose(g, scales, 0, 1), 2);
}

static Node *lower_q4_input_gradient(Call *c) {
    Graph *g = c->g;
    Node *dy = arg_tensor(c, 0);
    Sym rows = size_of(g, dy, -1);
    Sym depth = declared_width(g, result_declared(c, 0));
    Sym group = arg_size(c, 3);
    Sym groups = sym_div(g, depth, group);
    Node *bytes = build_slice(g, arg_tensor(c, 1), 0, SYM_ZERO, rows, 1);
    bytes = build_slice(g, bytes, 1, SYM_ZERO, sym_div(g, depth, sym_int(g, 2)), 1);
    Node *weights = unpack_fields(g, bytes, 2, 4, false);
    weights = build_binary(g, OP_MUL, build_reshape(g, weights, SHAPE(rows, groups, group)),
                           scales_by_row(g, arg_tensor(c, 2), rows, groups));
    return build_matmul(g, dy, build_reshape(g, weights, SHAPE(rows, depth)));
}

static Node *lower_q4_requantize(Call *c) {
    Graph *g = c->g;
    Node *latent = arg_tensor(c, 0);
    Sym rows = size_of(g, latent, 0);
    Sym depth = size_of(g, latent, 1);
    Sym group = arg_size(c, 2);
    Sym groups = sym_div(g, depth, group);
    Node *scales = scales_by_row(g, arg_tensor(c, 1), rows, groups);
    Node *steps =
        build_binary(g, OP_DIV, build_reshape(g, latent, SHAPE(rows, groups, group)), scales);
    steps = build_where(g, scales, build_unary(g, OP_ROUND, steps), build_float(g, 0));
    steps = build_unary(g, OP_RELU, build_binary(g, OP_ADD, steps, build_float(g, 8)));
    steps = build_promote(g, build_binary(g, OP_MINIMUM, steps, build_float(g, 15)), DTYPE_I32);

    Sym two = sym_int(g, 2);
    Node *pairs = build_reshape(g, steps, SHAPE(rows, sym_div(g, depth, two), two));
    Node *shifts = build_binary(g, OP_MUL, build_iota(g, two), build_integer(g, 4));
    pairs = build_binary(g, OP_SHIFT_LEFT, pairs, shifts);
    return build_drop_axes(g, build_reduce(g, pairs, OP_ADD, 1U << 2), 1U << 2);
}

static Node *scaled(Graph *g, Node *x, Sym factor) {
    return build_binary(g, OP_MUL, x, build_fill(g, factor, DTYPE_F32, (Shape){0}));
}

static Node *moving_average(Graph *g, Node *average, Node *sample, Sym kept) {
    return build_binary(g, OP_ADD, scaled(g, average, kept),
                        scaled(g, sample, sym_sub(g, SYM_ONE, kept)));
}

static Node *lower_adamw_step(Call *c) {
    enum { WEIGHTS, MEAN, SQUARE, GRADIENT, RATE, BETA1, BETA2, EPSILON, DECAY, BIAS1, BIAS2 };
    Graph *g = c->g;
    Node *gradient = arg_tensor(c, GRADIENT);
    Node *mean = moving_average(g, arg_mutable_tensor(c, MEAN), gradient, arg_number(c, BETA1));
    Node *square =
        moving_average(g, arg_mutable_tensor(c, SQUARE),
                       build_binary(g, OP_MUL, gradient, gradient), arg_number(c, BETA2));
    Node *spread = build_binary(g, OP_DIV, square, arg_operand(c, BIAS2, DTYPE_F32));
    spread = build_binary(g, OP_ADD, build_unary(g, OP_SQRT, spread),
                          arg_operand(c, EPSILON, DTYPE_F32));

    Sym rate = arg_number(c, RATE);
    Node *step = scaled(g, build_binary(g, OP_DIV, mean, spread),
                        sym_binary(g, SYM_TRUE_DIV, rate, arg_number(c, BIAS1)));
    Node *decayed = scaled(g, arg_mutable_tensor(c, WEIGHTS),
                           sym_sub(g, SYM_ONE, sym_mul(g, rate, arg_number(c, DECAY))));
    Node *updated[] = {build_binary(g, OP_SUB, decayed, step), mean, square};
    for (int i = WEIGHTS; i <= SQUARE; i++) {
        arg_store(c, i, updated[i]);
        set_result(c, i, updated[i]);
    }
    return NULL;
}

const Operator TRAINING_OPERATORS[] = {
    {"aten.convolution_backward", lower_convolution_backward},
    {"aten.max_pool2d_with_indices_backward", lower_max_pool_backward},
    {"et_vk.adamw_step", lower_adamw_step},
    {"et_vk.fused_ce", lower_cross_entropy},
    {"et_vk.linear_dW", lower_linear_weight_gradient},
    {"et_vk.linear_q4gsw_backward", lower_q4_input_gradient},
    {"et_vk.q4gsw_requant", lower_q4_requantize},
    {0},
};
