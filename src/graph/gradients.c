/* The gradients of a convolution, which are convolutions too. */
#include "graph/build.h"

/* A stride that does not divide evenly leaves more than was asked for. */
static Node *crop_image(Graph *g, Node *x, const Shape *shape) {
    for (int axis = 2; axis < shape->rank; axis++)
        x = build_slice(g, x, axis, SYM_ZERO, shape->dims[axis], 1);
    return x;
}

Node *build_input_gradient(Graph *g, Node *dy, Shape input, Node *weights,
                           Convolution convolution) {
    convolution.is_transposed = !convolution.is_transposed;
    for (int i = 0; i < SPATIAL_AXES; i++)
        convolution.output_padding[i] = sym_sub(g, convolution.window.stride[i], SYM_ONE);
    return crop_image(g, build_convolution(g, dy, weights, convolution), &input);
}

/* One of the two slides over the other, and the batch is summed over as channels usually are. */
Node *build_weight_gradient(Graph *g, Node *dy, Node *x, Shape weights, Convolution convolution) {
    Node *image = convolution.is_transposed ? dy : x;
    Node *kernel = convolution.is_transposed ? x : dy;
    Sym groups = sym_int(g, convolution.groups);
    Shape by_group = image->shape;
    by_group.dims[1] = weights.dims[1];
    Shape swapped = image->shape;
    swapped.dims[0] = weights.dims[1];
    swapped.dims[1] = sym_mul(g, groups, image->shape.dims[0]);
    image = build_reshape(g, image, shape_insert(g, by_group, 1, groups));
    image = build_reshape(g, build_transpose(g, image, 0, 2), swapped);

    Convolution sliding = {convolution.window, .groups = convolution.groups};
    for (int i = 0; i < SPATIAL_AXES; i++) {
        sliding.window.stride[i] = convolution.window.dilation[i];
        sliding.window.dilation[i] = convolution.window.stride[i];
    }
    Node *sums = build_convolution(g, image, build_transpose(g, kernel, 0, 1), sliding);
    return crop_image(g, build_transpose(g, sums, 0, 1), &weights);
}
