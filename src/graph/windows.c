#include "graph/build.h"

enum { IMAGE_RANK = 2 + SPATIAL_AXES, MAX_WINDOW_SIZE = 1 << 24 };

Window window_identity(void) {
    Window window = {0};
    for (int i = 0; i < SPATIAL_AXES; i++)
        window.kernel[i] = window.stride[i] = window.dilation[i] = SYM_ONE;
    return window;
}

static void require_between(Graph *g, Sym value, Sym lowest) {
    Sym fits = sym_and(g, sym_at_most(g, lowest, value),
                       sym_at_most(g, value, sym_int(g, MAX_WINDOW_SIZE)));
    graph_require(g, fits, "a kernel, stride, padding or dilation of %lld is out of range", value,
                  SYM_ZERO);
}

/* How many elements a window spans along an axis. */
static Sym window_span(Graph *g, const Window *window, int axis) {
    require_between(g, window->kernel[axis], SYM_ONE);
    require_between(g, window->stride[axis], SYM_ONE);
    require_between(g, window->padding[axis], SYM_ZERO);
    require_between(g, window->dilation[axis], SYM_ONE);
    Sym gaps = sym_sub(g, window->kernel[axis], SYM_ONE);
    return sym_add(g, sym_mul(g, gaps, window->dilation[axis]), SYM_ONE);
}

static Sym require_output(Graph *g, Sym output, Sym input) {
    graph_require(g, sym_less(g, SYM_ZERO, output),
                  "a size of %lld is too small for its window; pass a larger input", input,
                  SYM_ZERO);
    return output;
}

static Sym window_count(Graph *g, Sym size, const Window *window, int axis, bool rounds_up) {
    Sym stride = window->stride[axis];
    Sym padding = window->padding[axis];
    Sym slack = sym_sub(g, sym_add(g, padding, padding), window_span(g, window, axis));
    if (rounds_up) slack = sym_add(g, slack, sym_sub(g, stride, SYM_ONE));
    Sym count = sym_div(g, sym_add(g, size, sym_add(g, slack, stride)), stride);
    if (rounds_up) { /* the last window must start before the padding after the input */
        Sym last_start = sym_mul(g, sym_sub(g, count, SYM_ONE), stride);
        count = sym_sub(g, count, sym_at_most(g, sym_add(g, size, padding), last_start));
    }
    return require_output(g, count, size);
}

static Sym transposed_count(Graph *g, Sym size, const Convolution *convolution, int axis) {
    const Window *window = &convolution->window;
    Sym span = sym_add(g, window_span(g, window, axis), convolution->output_padding[axis]);
    Sym trimmed = sym_sub(g, span, sym_add(g, window->padding[axis], window->padding[axis]));
    Sym last_start = sym_mul(g, sym_sub(g, size, SYM_ONE), window->stride[axis]);
    return require_output(g, sym_add(g, last_start, trimmed), size);
}

/* [A, B, ...] with its spatial axes made three. */
static Node *to_volume(Graph *g, Node *x) {
    Shape shape = x->shape;
    while (shape.rank < IMAGE_RANK)
        shape = shape_insert(g, shape, 2, SYM_ONE);
    return build_reshape(g, x, shape);
}

static Node *from_channels_last(Graph *g, Node *volume, int rank) {
    Shape shape = volume->shape;
    while (shape.rank > rank)
        shape = shape_remove(shape, 1);
    return build_move_axis(g, build_reshape(g, volume, shape), -1, 1);
}

static Node *to_channels_last(Graph *g, Node *x, DType dtype) {
    Node *image = build_move_axis(g, build_promote(g, x, dtype), 1, -1);
    Shape shape = image->shape;
    while (shape.rank < IMAGE_RANK)
        shape = shape_insert(g, shape, 1, SYM_ONE);
    return build_reshape(g, image, shape);
}

static Node *add_pool(Graph *g, Node *volume, Node *weights, PoolMode mode, Window window,
                      bool rounds_up) {
    Node node = {PRIM_POOL, mode == POOL_MAX_INDEX ? DTYPE_I32 : DTYPE_F32, volume->shape,
                 .pool = {window, mode}};
    for (int i = 0; i < SPATIAL_AXES; i++)
        node.shape.dims[1 + i] = window_count(g, volume->shape.dims[1 + i], &window, i, rounds_up);
    return graph_add(g, node, (Node *[]){volume, weights}, weights ? 2 : 1);
}

Node *build_pool(Graph *g, Node *x, PoolMode mode, Window window, bool rounds_up) {
    if (!require_rank(g, x, 3, IMAGE_RANK)) return x;
    Node *pooled = add_pool(g, to_channels_last(g, x, DTYPE_F32), NULL, mode, window, rounds_up);
    return from_channels_last(g, pooled, x->shape.rank);
}

/* `weights` are [G, A, B, KD, KH, KW], where A counts outputs, or inputs if transposed. */
static Node *add_convolution(Graph *g, Node *volume, Node *weights,
                             const Convolution *convolution) {
    const Sym *in = volume->shape.dims;
    Sym groups = weights->shape.dims[0];
    weights = build_permute(
        g, weights, convolution->is_transposed ? ORDER(0, 3, 4, 5, 1, 2) : ORDER(0, 3, 4, 5, 2, 1));
    Node *grouped = build_reshape(
        g, volume, SHAPE(in[0], in[1], in[2], in[3], groups, size_of(g, weights, -2)));
    grouped = build_move_axis(g, grouped, -2, 0);

    Node node = {PRIM_CONV, dtype_computed(volume->dtype), grouped->shape,
                 .conv = {convolution->window, convolution->is_transposed}};
    Sym *out = node.shape.dims;
    for (int i = 0; i < SPATIAL_AXES; i++)
        out[2 + i] = convolution->is_transposed
                         ? transposed_count(g, in[1 + i], convolution, i)
                         : window_count(g, in[1 + i], &convolution->window, i, false);
    out[5] = size_of(g, weights, -1);
    Node *result = build_move_axis(g, graph_add(g, node, (Node *[]){grouped, weights}, 2), 0, -2);
    return build_reshape(g, result,
                         SHAPE(out[1], out[2], out[3], out[4], sym_mul(g, groups, out[5])));
}

Node *build_convolution(Graph *g, Node *x, Node *weights, Convolution convolution) {
    int rank = x->shape.rank;
    if (!require_rank(g, x, 3, IMAGE_RANK) || !require_rank(g, weights, rank, rank)) return x;
    if (convolution.groups < 1) return GRAPH_INVALID(g, "the number of groups must be positive");
    Node *shortcut = build_subpixel_convolution(g, x, weights, convolution);
    if (shortcut) return shortcut;

    DType dtype = node_is_float(x) || node_is_float(weights) ? DTYPE_F32 : DTYPE_I32;
    weights = to_volume(g, build_promote_weights(g, weights, dtype));
    Node *volume = to_channels_last(g, x, dtype);
    if (!graph_ok(g)) return x;

    const Sym *w = weights->shape.dims;
    for (int i = 0; i < SPATIAL_AXES; i++)
        convolution.window.kernel[i] = w[2 + i];
    Sym groups = sym_int(g, convolution.groups);
    graph_require_equal(g, x->shape.dims[1],
                        convolution.is_transposed ? w[0] : sym_mul(g, w[1], groups),
                        "the input has %lld channels and the weights take %lld; pass that many");

    Node *result;
    bool is_depthwise = w[0] == groups && w[1] == SYM_ONE && !convolution.is_transposed;
    if (is_depthwise && dtype == DTYPE_F32) {
        Node *taps =
            build_move_axis(g, build_reshape(g, weights, SHAPE(w[0], w[2], w[3], w[4])), 0, -1);
        result = add_pool(g, volume, taps, POOL_WEIGHTED, convolution.window, false);
    } else {
        Shape by_group = SHAPE(groups, sym_div(g, w[0], groups), w[1], w[2], w[3], w[4]);
        result = add_convolution(g, volume, build_reshape(g, weights, by_group), &convolution);
    }
    return from_channels_last(g, result, rank);
}
