/* The XNNPACK nodes that map elements or move them. */
#include "import/operators.h"
#include "import/xnnpack_values.h"

static Node *lower_unary(Call *c) {
    return finish_node(c, build_unary(c->g, (Op)c->variant, arg_real(c, 0)));
}

static Node *lower_binary(Call *c) {
    Node *a = arg_real_operand(c, 0);
    return finish_node(c, build_binary(c->g, (Op)c->variant, a, arg_real_operand(c, 1)));
}

static Node *lower_square(Call *c) {
    Node *x = arg_real(c, 0);
    return finish_node(c, build_binary(c->g, OP_MUL, x, x));
}

static Node *lower_clamp(Call *c) {
    return finish_node(c, arg_real(c, 0));
}

static Node *lower_convert(Call *c) {
    return finish_node(c, build_cast(c->g, arg_real(c, 0), result_dtype(c)));
}

static Node *unless_positive(Call *c, Node *x, Node *factor, Node *other_factor) {
    Graph *g = c->g;
    Node *is_positive = build_binary(g, OP_GT, x, build_integer(g, 0));
    Node *product = build_binary(g, OP_MUL, factor, other_factor);
    return finish_node(c, build_where(g, is_positive, x, product));
}

static Node *lower_leaky_relu(Call *c) {
    Node *x = arg_real(c, 1);
    return unless_positive(c, x, x, arg_operand(c, 0, DTYPE_F32));
}

static Node *lower_prelu(Call *c) {
    Node *x = arg_real(c, 0);
    return unless_positive(c, x, x, arg_real_operand(c, 1));
}

static Node *lower_elu(Call *c) {
    Node *x = arg_real(c, 1);
    return unless_positive(c, x, build_unary(c->g, OP_EXPM1, x), arg_operand(c, 0, DTYPE_F32));
}

static Node *lower_softmax(Call *c) {
    Node *x = arg_real(c, 0);
    unsigned last = 1U << normalize_axis(c->g, -1, x->shape.rank);
    return finish_node(c, build_normalize(c->g, x, NORMALIZE_SOFTMAX, last, SYM_ZERO));
}

/* What is only moved keeps its scale and zero point, so it needs no rounding and stays a view. */

static Node *lower_copy(Call *c) {
    return arg_real(c, 0);
}

static Node *lower_transpose(Call *c) {
    Node *x = arg_real(c, 1);
    int order[MAX_RANK] = {0};
    for (int i = 0; i < x->shape.rank && x->shape.rank > 1; i++)
        order[i] = normalize_axis(c->g, list_int(c, 0, i), x->shape.rank);
    return build_permute(c->g, x, order);
}

static Node *lower_reshape(Call *c) {
    Shape shape = arg_shape(c, 0);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] == SYM_ZERO) shape.dims[i] = sym_int(c->g, -1);
    return build_at_least_1d(c->g, build_reshape(c->g, arg_real(c, 1), shape));
}

static Node *lower_slice(Call *c) {
    Node *x = arg_real(c, 2);
    for (int axis = 0; axis < x->shape.rank; axis++)
        x = build_slice(c->g, x, axis, list_size(c, 0, axis), list_size(c, 1, axis), 1);
    return x;
}

/* The variant is the number of parts. */
static Node *lower_concatenate(Call *c) {
    Node *parts[5];
    for (int i = 0; i < c->variant; i++)
        parts[i] = arg_real(c, 1 + i);
    return build_concat(c->g, parts, c->variant, arg_int(c, 0));
}

static Node *lower_pad(Call *c) {
    Node *x = arg_real(c, 3);
    for (int axis = x->shape.rank - 1; axis >= 0; axis--)
        x = build_pad(c->g, x, axis, list_size(c, 0, axis), list_size(c, 1, axis), arg_number(c, 2),
                      DTYPE_F32);
    return arg_equals(c, 2, 0) ? x : finish_node(c, x); /* every grid holds 0 */
}

const Operator XNNPACK_ELEMENT_OPERATORS[] = {
    {"xnnpack.abs", lower_unary, OP_ABS},
    {"xnnpack.add", lower_binary, OP_ADD},
    {"xnnpack.approximate_gelu", lower_unary, OP_GELU_TANH},
    {"xnnpack.ceiling", lower_unary, OP_CEIL},
    {"xnnpack.clamp", lower_clamp},
    {"xnnpack.concatenate2", lower_concatenate, 2},
    {"xnnpack.concatenate3", lower_concatenate, 3},
    {"xnnpack.concatenate4", lower_concatenate, 4},
    {"xnnpack.concatenate5", lower_concatenate, 5},
    {"xnnpack.constant_pad", lower_pad},
    {"xnnpack.convert", lower_convert},
    {"xnnpack.copy", lower_copy},
    {"xnnpack.cos", lower_unary, OP_COS},
    {"xnnpack.divide", lower_binary, OP_DIV},
    {"xnnpack.elu", lower_elu},
    {"xnnpack.exp", lower_unary, OP_EXP},
    {"xnnpack.floor", lower_unary, OP_FLOOR},
    {"xnnpack.gelu", lower_unary, OP_GELU},
    {"xnnpack.hardswish", lower_unary, OP_HARDSWISH},
    {"xnnpack.leaky_relu", lower_leaky_relu},
    {"xnnpack.log", lower_unary, OP_LOG},
    {"xnnpack.maximum", lower_binary, OP_MAXIMUM},
    {"xnnpack.minimum", lower_binary, OP_MINIMUM},
    {"xnnpack.multiply", lower_binary, OP_MUL},
    {"xnnpack.negate", lower_unary, OP_NEG},
    {"xnnpack.prelu", lower_prelu},
    {"xnnpack.reciprocal_square_root", lower_unary, OP_RSQRT},
    {"xnnpack.reshape", lower_reshape},
    {"xnnpack.sigmoid", lower_unary, OP_SIGMOID},
    {"xnnpack.sin", lower_unary, OP_SIN},
    {"xnnpack.slice", lower_slice},
    {"xnnpack.softmax", lower_softmax},
    {"xnnpack.square", lower_square},
    {"xnnpack.square_root", lower_unary, OP_SQRT},
    {"xnnpack.subtract", lower_binary, OP_SUB},
    {"xnnpack.tanh", lower_unary, OP_TANH},
    {"xnnpack.transpose", lower_transpose},
    {0},
};
