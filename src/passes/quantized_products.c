/* x @ (bytes * scales).T is (x @ bytes.T) * scales, whose weights stay bytes on the GPU. */
#include "passes/matching.h"

Node *recover_quantized_product(Graph *g, Node *node) {
    Node *x = input_of(node, PRIM_MATMUL);
    Node *weights = x ? input_of(node->inputs[1], PRIM_PERMUTE) : NULL;
    Node *bytes = argument_of(argument_of(weights, OP_MUL, 0), OP_TO_FLOAT, 0);
    if (!bytes || bytes->primitive != PRIM_CONSTANT || dtype_bits(bytes->dtype) != 8 ||
        bytes->shape.rank != 2 || !shape_equal(&bytes->shape, &weights->shape))
        return NULL;

    Node *scales = argument_of(weights, OP_MUL, 1);
    Sym rows = bytes->shape.dims[0];
    bool is_per_row = shape_equal(&scales->shape, &SHAPE(rows, SYM_ONE));
    if (!is_per_row && !is_number(scales)) return NULL;
    inherit_origins(g, weights);
    if (is_per_row) scales = build_reshape(g, scales, SHAPE(rows));
    return build_binary(g, OP_MUL, build_matmul(g, x, build_transpose(g, bytes, 0, 1)), scales);
}
