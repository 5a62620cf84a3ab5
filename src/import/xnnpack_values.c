#include "import/xnnpack_values.h"

#include <math.h>

#include "import/quantization.h"

Node *scales_of(Frame *frame, const Quantization *quantization) {
    if (frame->values.items[quantization->scale].kind == FILE_TENSOR)
        return frame_tensor(frame, quantization->scale);
    return build_number(frame->g, frame_number(frame, quantization->scale));
}

static Grid grid_of(Frame *frame, const FileTensor *tensor) {
    Graph *g = frame->g;
    const Quantization *quantization = tensor->quantization;
    Node *scales = scales_of(frame, quantization);
    if (quantization->is_4_bit || scales->shape.rank > 1)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                   "only a linear layer can have 4-bit weights; quantize the rest to 8 bits");
    Grid grid = grid_of_type(g, quantization->dtype,
                             build_along_axis(g, scales, quantization->axis, tensor->rank), NULL);
    if (quantization->zero_point) grid.zero_point = build_integer(g, quantization->zero_point);
    return grid;
}

Node *real_value(Frame *frame, int32_t value) {
    Node *x = frame_tensor(frame, value);
    const FileTensor *tensor = frame_declared(frame, value);
    if (!tensor->quantization || node_is_float(x)) return x;
    return dequantize(frame->g, x, grid_of(frame, tensor));
}

Node *stored_value(Frame *frame, int32_t value) {
    Node *x = frame_tensor(frame, value);
    const FileTensor *tensor = frame_declared(frame, value);
    if (!tensor->quantization || !node_is_float(x)) return x;
    return quantize(frame->g, x, grid_of(frame, tensor));
}

Node *arg_real_operand(Call *c, int index) {
    bool is_given = (uint32_t)index < c->arguments.count;
    Node *x = real_value(c->frame, is_given ? c->arguments.items[index] : -1);
    bool was_given_an_axis =
        x->primitive == PRIM_RESHAPE && x->shape.rank == 1 && x->inputs[0]->shape.rank == 0;
    return was_given_an_axis ? x->inputs[0] : x;
}

Node *arg_real(Call *c, int index) {
    return build_at_least_1d(c->g, arg_real_operand(c, index));
}

Node *finish_node(Call *c, Node *result) {
    Graph *g = c->g;
    int lower = (int)c->arguments.count - 2;
    int upper = lower + 1;
    if (arg_equals(c, lower, 0))
        result = build_unary(g, OP_RELU, result);
    else if (!arg_is_none(c, lower) && !arg_equals(c, lower, -INFINITY))
        result = build_binary(g, OP_MAXIMUM, result, arg_operand(c, lower, DTYPE_F32));
    if (!arg_is_none(c, upper) && !arg_equals(c, upper, INFINITY))
        result = build_binary(g, OP_MINIMUM, result, arg_operand(c, upper, DTYPE_F32));

    const FileTensor *declared = result_declared(c, 0);
    if (declared->quantization) {
        Grid grid = grid_of(c->frame, declared);
        result = dequantize(g, quantize(g, result, grid), grid);
    }
    return build_at_least_1d(g, result);
}
