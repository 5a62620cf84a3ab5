/* An image whose pixels were doubled has only 2 x 2 different ones under a window of 3 x 3. So each
 * of the four places in a doubled pixel is a 2 x 2 convolution of the image as it was. */
#include <string.h>

#include "graph/build.h"

enum { BATCH, CHANNELS, HEIGHT, WIDTH };

static Shape with_repeats(const Shape *image, Sym repeats) {
    const Sym *dims = image->dims;
    return SHAPE(dims[BATCH], dims[CHANNELS], dims[HEIGHT], repeats, dims[WIDTH], repeats);
}

Node *build_repeated_pixels(Graph *g, Node *x, int64_t repeats) {
    Shape larger = x->shape;
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        larger.dims[axis] = sym_mul(g, larger.dims[axis], sym_int(g, repeats));
    Node *spaced = build_reshape(g, x, with_repeats(&x->shape, SYM_ONE));
    return build_reshape(g, build_expand(g, spaced, with_repeats(&x->shape, sym_int(g, repeats))),
                         larger);
}

static Node *before_doubling(Graph *g, const Node *x) {
    const Node *repeated = x->primitive == PRIM_RESHAPE ? x->inputs[0] : x;
    if (repeated->primitive != PRIM_EXPAND || repeated->shape.rank != 6) return NULL;
    Node *spaced = repeated->inputs[0];
    const Sym *dims = repeated->shape.dims;
    Sym two = sym_int(g, 2);
    Shape image = SHAPE(x->shape.dims[BATCH], x->shape.dims[CHANNELS], dims[2], dims[4]);
    Shape once = with_repeats(&image, SYM_ONE);
    Shape twice = with_repeats(&image, two);
    bool is_doubled = shape_equal(&spaced->shape, &once) && shape_equal(&repeated->shape, &twice) &&
                      x->shape.dims[WIDTH] == sym_mul(g, dims[4], two);
    return is_doubled ? build_reshape(g, spaced, image) : NULL;
}

/* Sums of narrower weights would not fit their type. */
static bool suits(Graph *g, const Node *x, const Node *weights, const Convolution *convolution) {
    Window wanted = window_identity();
    wanted.padding[1] = wanted.padding[2] = SYM_ONE;
    Sym three = sym_int(g, 3);
    memcpy(wanted.kernel, convolution->window.kernel, sizeof wanted.kernel);
    return x->shape.rank == 4 && convolution->groups == 1 && !convolution->is_transposed &&
           memcmp(&wanted, &convolution->window, sizeof wanted) == 0 &&
           weights->dtype == DTYPE_F32 && weights->shape.dims[HEIGHT] == three &&
           weights->shape.dims[WIDTH] == three;
}

/* Two taps for the first place in a doubled pixel, and two for the second. */
static Node *taps_by_place(Graph *g, Node *weights, int axis) {
    Node *taps[3];
    for (int i = 0; i < 3; i++)
        taps[i] = build_slice(g, weights, axis, sym_int(g, i), SYM_ONE, 1);
    Node *parts[] = {taps[0], build_binary(g, OP_ADD, taps[1], taps[2]),
                     build_binary(g, OP_ADD, taps[0], taps[1]), taps[2]};
    return build_concat(g, parts, 4, axis);
}

/* `sums` are [B, H + 1, W + 1, 2, 2, N]. A second place has its window one pixel further on. */
static Node *interleave(Graph *g, Node *sums, const Shape *image, Sym outputs) {
    const Sym *dims = image->dims;
    Sym two = sym_int(g, 2);
    Sym pixel = sym_mul(g, outputs, sym_int(g, 4));
    Sym line = sym_mul(g, pixel, sym_add(g, dims[WIDTH], SYM_ONE));
    Sym strides[] = {sym_mul(g, line, sym_add(g, dims[HEIGHT], SYM_ONE)),
                     line,
                     sym_add(g, line, sym_mul(g, outputs, two)),
                     pixel,
                     sym_add(g, pixel, outputs),
                     SYM_ONE};
    Shape places = SHAPE(dims[BATCH], dims[HEIGHT], two, dims[WIDTH], two, outputs);
    Shape doubled =
        SHAPE(dims[BATCH], sym_mul(g, dims[HEIGHT], two), sym_mul(g, dims[WIDTH], two), outputs);
    return build_reshape(g, build_restride(g, sums, places, strides, SYM_ZERO), doubled);
}

Node *build_subpixel_convolution(Graph *g, Node *x, Node *weights, Convolution convolution) {
    Node *image = suits(g, x, weights, &convolution) ? before_doubling(g, x) : NULL;
    if (!image) return NULL;
    Sym two = sym_int(g, 2);
    Sym outputs = weights->shape.dims[0];
    Sym inputs = weights->shape.dims[1];
    Node *taps = taps_by_place(g, taps_by_place(g, weights, HEIGHT), WIDTH);
    taps = build_permute(g, build_reshape(g, taps, SHAPE(outputs, inputs, two, two, two, two)),
                         ORDER(2, 4, 0, 1, 3, 5));
    taps = build_reshape(g, taps, SHAPE(sym_mul(g, outputs, sym_int(g, 4)), inputs, two, two));
    Node *sums = build_move_axis(g, build_convolution(g, image, taps, convolution), 1, -1);
    return build_move_axis(g, interleave(g, sums, &image->shape, outputs), -1, 1);
}
