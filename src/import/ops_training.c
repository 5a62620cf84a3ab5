/* Losses, gradients and optimizer steps. */
#include "import/operators.h"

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
    {"aten.max_pool2d_with_indices_backward", lower_max_pool_backward},
    {"et_vk.adamw_step", lower_adamw_step},
    {"et_vk.fused_ce", lower_cross_entropy},
    {"et_vk.linear_dW", lower_linear_weight_gradient},
    {0},
};
