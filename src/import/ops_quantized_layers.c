/* Layers with integer weights or activations. Weights are multiplied as they are stored, and their
 * scales are applied to the sums. */
#include <string.h>

#include "import/layers.h"
#include "import/operators.h"
#include "import/quantization.h"

/* From a scale at `index`, and the zero point after it. */
static Grid arg_int8_grid(Call *c, int index) {
    return grid_of_type(c->g, DTYPE_I8, arg_operand(c, index, DTYPE_F32),
                        arg_operand(c, index + 1, DTYPE_F32));
}

/* As real numbers. An activation that comes as floats is rounded to its grid. */
static Node *arg_activation(Call *c, int index, int grid_index) {
    Grid grid = arg_int8_grid(c, grid_index);
    Node *x = arg_tensor(c, index);
    return dequantize(c->g, node_is_float(x) ? quantize(c->g, x, grid) : x, grid);
}

/* Lowers the call as the operator `name`, with the arguments at `positions` as its own. */
static Node *lower_as(const Call *c, const char *name, const int *positions, uint32_t count) {
    int32_t arguments[8];
    for (uint32_t i = 0; i < count; i++)
        arguments[i] =
            (uint32_t)positions[i] < c->arguments.count ? c->arguments.items[positions[i]] : -1;
    const Operator *row = find_operator(name);
    Call inner = {c->g,       c->frame,     {arguments, count},
                  c->results, row->variant, .first_node = c->first_node};
    return row->lower(&inner);
}

/* Float activations */

static Node *multiply_by_rows(Graph *g, Node *x, Node *weights) {
    return build_matmul(g, x, build_transpose(g, weights, 0, -1));
}

/* Spreads scales [N, groups] over the columns of weights [N, K]. */
static Node *by_column(Graph *g, Node *scales, Sym columns, Sym group_size) {
    Node *groups =
        build_binary(g, OP_DIV_TRUNC, build_iota(g, columns), build_number(g, group_size));
    return build_take(g, scales, groups, 1);
}

/* ExecuTorch's own kernels refuse zero points too. */
static Node *arg_symmetric_weights(Call *c) {
    if (arg_is_none(c, 3)) return arg_tensor(c, 1);
    return graph_fail(c->g, PTERON_ERROR_UNSUPPORTED,
                      "its weights have zero points; quantize them symmetrically");
}

static Node *lower_linear_8_bit(Call *c) {
    Graph *g = c->g;
    Node *weights = arg_symmetric_weights(c);
    Node *scales = arg_tensor(c, 2);
    Sym depth = size_of(g, weights, -1);
    Sym groups = scales->shape.rank < 2 ? SYM_ONE : size_of(g, scales, 1);
    Sym group_size = sym_div(g, sym_add(g, depth, sym_sub(g, groups, SYM_ONE)), groups);
    if (sym_mul(g, group_size, groups) == depth)
        return multiply_by_levels(g, arg_tensor(c, 0), (Matrices){weights, scales});
    weights = build_binary(g, OP_MUL, weights, by_column(g, scales, depth, group_size));
    return multiply_by_rows(g, arg_tensor(c, 0), weights);
}

/* The weights are [K, N], with a scale for each of K. */
static Node *lower_mixed_mm(Call *c) {
    Graph *g = c->g;
    return build_matmul(g, build_binary(g, OP_MUL, arg_tensor(c, 0), arg_tensor(c, 2)),
                        arg_symmetric_weights(c));
}

static Node *lower_linear_4_bit(Call *c) {
    return multiply_by_nibbles(c->g, arg_tensor(c, 0), arg_tensor(c, 1), true, arg_tensor(c, 2));
}

/* Activations are quantized as they come only to suit integer hardware, so here they are not. */
static Node *lower_dynamic_linear_4_bit(Call *c) {
    static const int WITHOUT_ACTIVATION_GRID[] = {0, 3, 5, 6, 7};
    Node *y = lower_as(c, "et_vk.linear_q4gsw.default", WITHOUT_ACTIVATION_GRID, 5);
    allow_half(c);
    return y;
}

/* Int8 activations. Layers start with the same arguments, and an int8 result adds its grid. */

enum { INPUT, INPUT_GRID, WEIGHTS = INPUT_GRID + 2, SCALES = WEIGHTS + 2, RESULT_GRID };
enum { HAS_INT8_RESULT = 1, IS_DEPTHWISE = 2, IS_TRANSPOSED = 4 };

static int bias_position(const Call *c) {
    return c->variant & HAS_INT8_RESULT ? RESULT_GRID + 2 : RESULT_GRID;
}

/* The exporter pads these vectors. */
static Node *arg_by_channel(Call *c, int index, const Node *sums, int axis) {
    Graph *g = c->g;
    Node *vector = build_slice(g, arg_tensor(c, index), 0, SYM_ZERO, size_of(g, sums, axis), 1);
    return build_along_axis(g, vector, axis, sums->shape.rank);
}

static Node *finish_layer(Call *c, Node *sums, int axis, int activation) {
    Graph *g = c->g;
    Node *y = build_binary(g, OP_MUL, sums, arg_by_channel(c, SCALES, sums, axis));
    if (!arg_is_none(c, bias_position(c)))
        y = build_binary(g, OP_ADD, y, arg_by_channel(c, bias_position(c), sums, axis));
    if (strcmp(arg_string(c, activation), "relu") == 0) y = build_unary(g, OP_RELU, y);
    return c->variant & HAS_INT8_RESULT ? quantize(g, y, arg_int8_grid(c, RESULT_GRID)) : y;
}

static Node *lower_linear(Call *c) {
    Node *sums =
        multiply_by_rows(c->g, arg_activation(c, INPUT, INPUT_GRID), arg_tensor(c, WEIGHTS));
    return finish_layer(c, sums, -1, bias_position(c) + 1);
}

/* As [outputs, H, W, inputs of a group]. */
static Node *arg_filter(Call *c, const Convolution *convolution) {
    Graph *g = c->g;
    Node *weights = arg_tensor(c, WEIGHTS);
    if (c->variant & IS_DEPTHWISE)
        return build_unsqueeze(g, build_move_axis(g, weights, -1, 0), -1);
    const Sym *kernel = convolution->window.kernel;
    Sym channels = sym_int(g, arg_declared(c, INPUT)->sizes[1]);
    Shape shape = SHAPE(size_of(g, weights, 0), kernel[1], kernel[2],
                        sym_div(g, channels, sym_int(g, convolution->groups)));
    Sym unpadded = sym_product(g, shape.dims + 1, 3);
    return build_reshape(g, build_slice(g, weights, 1, SYM_ZERO, unpadded, 1), shape);
}

static Node *lower_convolution(Call *c) {
    Convolution convolution = {window_identity(), .is_transposed = c->variant & IS_TRANSPOSED};
    int next = bias_position(c) + 1;
    read_spatial(c, next++, 2, convolution.window.kernel);
    read_spatial(c, next++, 2, convolution.window.stride);
    read_spatial(c, next++, 2, convolution.window.padding);
    if (convolution.is_transposed) read_spatial(c, next++, 2, convolution.output_padding);
    read_spatial(c, next++, 2, convolution.window.dilation);
    convolution.groups = arg_int(c, next++);

    Node *x = arg_activation(c, INPUT, INPUT_GRID);
    Node *sums = convolve_by_pixels(c->g, x, arg_filter(c, &convolution), convolution);
    return finish_layer(c, sums, 1, next);
}

static Node *lower_add(Call *c) {
    Graph *g = c->g;
    Node *a = arg_activation(c, 0, 2);
    Node *b = build_binary(g, OP_MUL, arg_activation(c, 1, 4), arg_operand(c, 8, DTYPE_F32));
    return quantize(g, build_binary(g, OP_ADD, a, b), arg_int8_grid(c, 6));
}

/* Each tensor is followed by its grid, bounds included, and the result's comes last. */
static Node *lower_portable_add(Call *c) {
    Graph *g = c->g;
    Node *a = arg_activation(c, 0, 1);
    Node *sum = build_binary(g, OP_ADD, a, arg_activation(c, 5, 6));
    Grid grid = arg_int8_grid(c, 10);
    grid.lowest = arg_operand(c, 12, DTYPE_F32);
    grid.highest = arg_operand(c, 13, DTYPE_F32);
    return quantize(g, sum, grid);
}

static Node *lower_relu(Call *c) {
    return quantize(c->g, build_unary(c->g, OP_RELU, arg_activation(c, 0, 1)), arg_int8_grid(c, 3));
}

static Node *lower_pixel_shuffle(Call *c) {
    static const int INPUT_AND_FACTOR[] = {0, 5};
    Graph *g = c->g;
    Node *shuffled = lower_as(c, "aten.pixel_shuffle.default", INPUT_AND_FACTOR, 2);
    Grid grid = arg_int8_grid(c, 3);
    grid.scale = build_binary(g, OP_DIV, build_float(g, 1), grid.scale); /* it comes inverted */
    return quantize(g, dequantize(g, shuffled, arg_int8_grid(c, 1)), grid);
}

const Operator QUANTIZED_LAYER_OPERATORS[] = {
    {"aten._weight_int8pack_mm", lower_linear_8_bit},
    {"et_vk.add_q8ta_q8ta_q8to", lower_add},
    {"et_vk.conv2d_q8ta_q8csw", lower_convolution},
    {"et_vk.conv2d_q8ta_q8csw_q8to", lower_convolution, HAS_INT8_RESULT},
    {"et_vk.conv2d_q8ta_q8csw_q8to_dw", lower_convolution, HAS_INT8_RESULT | IS_DEPTHWISE},
    {"et_vk.linear_dq8ca_q4gsw", lower_dynamic_linear_4_bit},
    {"et_vk.linear_q8ta_q8csw", lower_linear},
    {"et_vk.linear_qcs4w", lower_linear_4_bit},
    {"et_vk.q8ta_add", lower_add},
    {"et_vk.q8ta_conv2d", lower_convolution, HAS_INT8_RESULT},
    {"et_vk.q8ta_conv2d_dw", lower_convolution, HAS_INT8_RESULT | IS_DEPTHWISE},
    {"et_vk.q8ta_conv2d_pw", lower_convolution, HAS_INT8_RESULT},
    {"et_vk.q8ta_conv2d_transposed", lower_convolution, HAS_INT8_RESULT | IS_TRANSPOSED},
    {"et_vk.q8ta_linear", lower_linear, HAS_INT8_RESULT},
    {"et_vk.q8ta_linear_gemv", lower_linear, HAS_INT8_RESULT},
    {"et_vk.q8ta_pixel_shuffle", lower_pixel_shuffle},
    {"et_vk.q8ta_relu", lower_relu},
    {"quantized_decomposed.add", lower_portable_add},
    {"quantized_decomposed.mixed_linear", lower_linear_8_bit},
    {"quantized_decomposed.mixed_mm", lower_mixed_mm},
    {0},
};
