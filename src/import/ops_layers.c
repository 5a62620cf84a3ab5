/* Matrix products and convolutions. */
#include <float.h>

#include "import/layers.h"
#include "import/operators.h"

static Node *lower_matmul(Call *c) {
    return build_narrow(c->g, build_matmul(c->g, arg_tensor(c, 0), arg_tensor(c, 1)),
                        result_dtype(c));
}

static Node *scaled_by_argument(Call *c, Node *x, int index) {
    if (arg_equals(c, index, 1)) return x;
    return build_binary(c->g, OP_MUL, x, arg_operand(c, index, x->dtype));
}

/* The variant is the rank of the last operand: a batch is summed, and a vector is a column. */
static Node *lower_addmm(Call *c) {
    Graph *g = c->g;
    Node *right = c->variant == 1 ? build_unsqueeze(g, arg_tensor(c, 2), 1) : arg_tensor(c, 2);
    Node *sum = build_matmul(g, arg_tensor(c, 1), right);
    if (c->variant == 1) sum = build_flatten(g, sum);
    if (c->variant == 3) sum = build_drop_axes(g, build_reduce(g, sum, OP_ADD, 1), 1);
    sum = scaled_by_argument(c, sum, 4);
    /* With a beta of 0, not even the NaNs of the first argument count. */
    if (!arg_equals(c, 3, 0))
        sum = build_binary(g, OP_ADD, sum, scaled_by_argument(c, arg_tensor(c, 0), 3));
    return build_narrow(g, sum, result_dtype(c));
}

static Node *lower_linear(Call *c) {
    Graph *g = c->g;
    Node *y = build_matmul(g, arg_tensor(c, 0), build_transpose(g, arg_tensor(c, 1), 0, -1));
    if (!arg_is_none(c, 2)) y = build_binary(g, OP_ADD, y, arg_tensor(c, 2));
    return build_narrow(g, y, result_dtype(c));
}

/* [B, M], [O, M, N] and [B, N] to [B, O], which is all that nn.Bilinear asks of it. */
static Node *lower_bilinear(Call *c) {
    Graph *g = c->g;
    Node *weights = arg_tensor(c, 1);
    if (weights->shape.rank != 3 || arg_axes(c, 3, 4) != 0xaU || arg_axes(c, 4, 4) != 0x1U ||
        arg_axes(c, 5, 4) != 0x6U || arg_axes(c, 6, 4) != 0xcU)
        return graph_fail(g, PTERON_ERROR_UNSUPPORTED, "it is no bilinear layer; use torch.einsum");
    const Sym *w = weights->shape.dims;
    Node *rows = build_reshape(g, weights, SHAPE(sym_mul(g, w[0], w[1]), w[2]));
    Node *half = build_matmul(g, arg_tensor(c, 2), build_transpose(g, rows, 0, 1));
    half = build_reshape(g, half, SHAPE(size_of(g, half, 0), w[0], w[1]));
    Node *terms = build_binary(g, OP_MUL, half, build_unsqueeze(g, arg_tensor(c, 0), 1));
    return build_drop_axes(g, build_reduce(g, terms, OP_ADD, 1U << 2), 1U << 2);
}

/* A layer of an LSTM, GRU or RNN, once `pteron.export` has taken out the product with its inputs.
 * It gives the hidden state after each step, and an LSTM's last cell. */
static Node *lower_recurrence(Call *c) {
    static const int GATES[] = {[CELL_LSTM] = 4, [CELL_GRU] = 3, [CELL_TANH] = 1, [CELL_RELU] = 1};
    Graph *g = c->g;
    int64_t cell = arg_int(c, 4);
    if (cell < 0 || cell >= (int64_t)COUNT_OF(GATES))
        return GRAPH_INVALID(g, "its cell is unknown");
    Node *inputs[RECURRENT_BIAS + 1];
    for (int i = 0; i <= RECURRENT_BIAS; i++)
        inputs[i] = build_promote(g, arg_tensor(c, i), DTYPE_F32);
    Sym length = size_of(g, inputs[RECURRENT_INPUTS], 0);
    Sym batch = size_of(g, inputs[RECURRENT_INPUTS], 1);
    Sym width = size_of(g, inputs[RECURRENT_WEIGHTS], 1);
    Sym gates = sym_mul(g, width, sym_int(g, GATES[cell]));
    Shape shapes[] = {SHAPE(length, batch, gates), SHAPE(gates, width),
                      SHAPE(sym_int(g, 1 + (cell == CELL_LSTM)), batch, width), SHAPE(width)};
    for (int i = 0; i <= RECURRENT_BIAS; i++)
        inputs[i] = build_expand(g, inputs[i], shapes[i]);
    graph_require(g, sym_less(g, SYM_ZERO, length), "a sequence is empty; pass at least one step",
                  SYM_ZERO, SYM_ZERO);

    Sym rows = sym_add(g, length, sym_int(g, cell == CELL_LSTM));
    Node node = {PRIM_RECURRENCE, DTYPE_F32, SHAPE(rows, batch, width), .cell = (Cell)cell};
    Node *history = graph_add(g, node, inputs, RECURRENT_BIAS + (cell == CELL_GRU));
    set_result(c, 1, build_select(g, history, 0, sym_sub(g, rows, SYM_ONE)));
    return build_slice(g, history, 0, SYM_ZERO, length, 1);
}

void read_spatial(Call *c, int index, int axes, Sym field[SPATIAL_AXES]) {
    int length = list_length(c, index);
    for (int axis = 0, item = 0; axis < SPATIAL_AXES && length; axis++)
        if (axis >= SPATIAL_AXES - axes) field[axis] = list_size(c, index, length > 1 ? item++ : 0);
}

Convolution arg_convolution(Call *c, int index, int axes) {
    Convolution convolution = {window_identity(), .groups = arg_int(c, index + 5),
                               .is_transposed = arg_flag(c, index + 3)};
    read_spatial(c, index, axes, convolution.window.stride);
    read_spatial(c, index + 1, axes, convolution.window.padding);
    read_spatial(c, index + 2, axes, convolution.window.dilation);
    read_spatial(c, index + 4, axes, convolution.output_padding);
    return convolution;
}

Node *convolve_by_pixels(Graph *g, Node *x, Node *weights, Convolution convolution) {
    if (!require_rank(g, weights, 4, 4)) return x;
    if (!convolution.is_transposed)
        return build_convolution(g, x, build_move_axis(g, weights, -1, 1), convolution);
    const Sym *w = weights->shape.dims;
    Sym groups = sym_int(g, convolution.groups);
    Sym outputs = sym_div(g, w[0], groups);
    weights = build_reshape(g, weights, SHAPE(groups, outputs, w[1], w[2], w[3]));
    weights = build_reshape(g, build_move_axis(g, weights, -1, 1),
                            SHAPE(sym_mul(g, groups, w[3]), outputs, w[1], w[2]));
    return build_convolution(g, x, weights, convolution);
}

static Node *lower_convolution(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, 3, 2 + SPATIAL_AXES)) return x;
    int axes = x->shape.rank - 2;
    Node *y = build_convolution(g, x, arg_tensor(c, 1), arg_convolution(c, 3, axes));
    if (!arg_is_none(c, 2))
        y = build_binary(g, OP_ADD, y, build_along_axis(g, arg_tensor(c, 2), 1, x->shape.rank));
    return build_narrow(g, y, result_dtype(c));
}

static Node *lower_clamped_convolution(Call *c) {
    Graph *g = c->g;
    Node *y = lower_convolution(c);
    if (!arg_is_none(c, 9)) y = build_binary(g, OP_MAXIMUM, y, arg_operand(c, 9, DTYPE_F32));
    if (!arg_is_none(c, 10) && !arg_equals(c, 10, DBL_MAX))
        y = build_binary(g, OP_MINIMUM, y, arg_operand(c, 10, DTYPE_F32));
    return y;
}

static Node *lower_joined_convolution(Call *c) {
    return build_binary(c->g, (Op)c->variant, lower_convolution(c), arg_tensor(c, 9));
}

const Operator LAYER_OPERATORS[] = {
    {"aten._trilinear", lower_bilinear},
    {"aten.addbmm", lower_addmm, 3},
    {"aten.addmm", lower_addmm, 2},
    {"aten.addmv", lower_addmm, 1},
    {"aten.bmm", lower_matmul},
    {"aten.convolution", lower_convolution},
    {"aten.linear", lower_linear},
    {"aten.mm", lower_matmul},
    {"et_vk.conv_with_binary_add", lower_joined_convolution, OP_ADD},
    {"et_vk.conv_with_binary_div", lower_joined_convolution, OP_DIV},
    {"et_vk.conv_with_binary_mul", lower_joined_convolution, OP_MUL},
    {"et_vk.conv_with_binary_sub", lower_joined_convolution, OP_SUB},
    {"et_vk.conv_with_clamp", lower_clamped_convolution},
    {"pteron.recurrence", lower_recurrence},
    {0},
};
