/* The XNNPACK nodes that multiply matrices or slide windows. Their images are [B, H, W, C]; the
 * permutes to and from the builders' order cancel those that the exporter put in the blob. */
#include "import/layers.h"
#include "import/operators.h"
#include "import/quantization.h"
#include "import/xnnpack_values.h"

enum { FLAG_TRANSPOSED = 1, FLAG_ALIGN_CORNERS = 8 };

/* Bytes are multiplied as they are, and their scales are applied to the sums. */
typedef struct Filter {
    Node *weights;
    Node *scales; /* NULL if the weights are real numbers */
} Filter;

static Filter arg_filter(Call *c, int index, int output_axis) {
    const FileTensor *declared = arg_declared(c, index);
    const Quantization *quantization = declared->quantization;
    if (quantization && declared->has_data && !quantization->is_4_bit &&
        !quantization->zero_point) {
        Node *scales = scales_of(c->frame, quantization);
        if (scales->shape.rank == 0 || quantization->axis == output_axis)
            return (Filter){arg_tensor(c, index), scales};
    }
    return (Filter){.weights = arg_real(c, index)};
}

static Node *finish_layer(Call *c, Node *sums, Node *scales, int bias) {
    if (scales) sums = build_binary(c->g, OP_MUL, sums, scales);
    if (!arg_is_none(c, bias)) sums = build_binary(c->g, OP_ADD, sums, arg_real_operand(c, bias));
    return finish_node(c, sums);
}

static Node *fully_connect(Call *c) {
    Graph *g = c->g;
    Node *x = arg_real(c, 0);
    bool has_outputs_last = arg_int(c, 3) & FLAG_TRANSPOSED;
    const Quantization *quantization = arg_declared(c, 1)->quantization;
    if (quantization && quantization->is_4_bit && !has_outputs_last) {
        Node *scales = scales_of(c->frame, quantization);
        return finish_layer(c, multiply_by_nibbles(g, x, arg_tensor(c, 1), false, scales), NULL, 2);
    }

    Filter filter = arg_filter(c, 1, has_outputs_last);
    if (!has_outputs_last && filter.scales && filter.scales->shape.rank)
        return finish_layer(c, multiply_by_levels(g, x, (Matrices){filter.weights, filter.scales}),
                            NULL, 2);
    if (!has_outputs_last) filter.weights = build_transpose(g, filter.weights, 0, -1);
    return finish_layer(c, build_matmul(g, x, filter.weights), filter.scales, 2);
}

static Node *lower_fully_connected(Call *c) {
    Node *y = fully_connect(c);
    if (arg_declared(c, 0)->is_quantized_as_it_runs) allow_half(c);
    return y;
}

static Node *lower_batch_matrix_multiply(Call *c) {
    Node *a = arg_real(c, 0);
    Node *b = arg_real(c, 1);
    if (arg_int(c, 2) & FLAG_TRANSPOSED) b = build_transpose(c->g, b, -2, -1);
    return finish_node(c, build_matmul(c->g, a, b));
}

/* Queries, keys and values are [B, H, S, D], and the scale has an element for each of D. */
static Node *lower_attention(Call *c) {
    Graph *g = c->g;
    Node *q = build_transpose(g, build_binary(g, OP_MUL, arg_real(c, 0), arg_real(c, 3)), 1, 2);
    Node *k = build_transpose(g, arg_real(c, 1), 1, 2);
    Node *v = build_transpose(g, arg_real(c, 2), 1, 2);
    Node *y = build_attention(g, q, k, v, arg_real(c, 4), sym_real(g, 1), NULL);
    return finish_node(c, build_transpose(g, y, 1, 2));
}

static Node *arg_image(Call *c, int index) {
    Node *x = arg_real(c, index);
    return require_rank(c->g, x, 4, 4) ? build_move_axis(c->g, x, -1, 1) : x;
}

static Node *channels_last(Graph *g, Node *image) {
    return build_move_axis(g, image, 1, -1);
}

/* Every window starts with these arguments. */
enum { PAD_TOP, PAD_RIGHT, PAD_BOTTOM, PAD_LEFT, AFTER_PADDING };
enum { HEIGHT = SPATIAL_AXES - 2, WIDTH };

static void read_pair(Call *c, int index, Sym field[SPATIAL_AXES]) {
    field[HEIGHT] = arg_size(c, index);
    field[WIDTH] = arg_size(c, index + 1);
}

/* Whether there is more padding after the image than before it, by less than `slack`. */
static bool read_padding(Call *c, Window *window, const Sym *slack) {
    static const int BEFORE[] = {[HEIGHT] = PAD_TOP, [WIDTH] = PAD_LEFT};
    static const int AFTER[] = {[HEIGHT] = PAD_BOTTOM, [WIDTH] = PAD_RIGHT};
    Graph *g = c->g;
    bool is_uneven = false;
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        window->padding[axis] = arg_size(c, BEFORE[axis]);
        Sym extra = sym_sub(g, arg_size(c, AFTER[axis]), window->padding[axis]);
        if (extra == SYM_ZERO) continue;
        if (!slack ||
            sym_and(g, sym_less(g, SYM_ZERO, extra), sym_less(g, extra, slack[axis])) != SYM_ONE)
            graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                       "its padding differs between two sides; export with no delegate");
        is_uneven = true;
    }
    return is_uneven;
}

enum { CONVOLUTION_PLAIN, CONVOLUTION_DEPTHWISE, CONVOLUTION_TRANSPOSED };

static Node *lower_convolution(Call *c) {
    enum { STRIDE = AFTER_PADDING, DILATION = STRIDE + 2, GROUPS = DILATION + 2, ADJUSTMENT };
    enum { INPUT = ADJUSTMENT + 2, FILTER, BIAS };
    Graph *g = c->g;
    Convolution convolution = {window_identity(), .groups = arg_int(c, GROUPS),
                               .is_transposed = c->variant == CONVOLUTION_TRANSPOSED};
    read_pair(c, STRIDE, convolution.window.stride);
    read_pair(c, DILATION, convolution.window.dilation);
    read_pair(c, ADJUSTMENT, convolution.output_padding);
    read_padding(c, &convolution.window, NULL);

    bool is_depthwise = c->variant == CONVOLUTION_DEPTHWISE;
    Filter filter = arg_filter(c, FILTER, is_depthwise ? 3 : 0);
    if (is_depthwise) filter.weights = build_transpose(g, filter.weights, 0, -1);
    Node *sums = convolve_by_pixels(g, arg_image(c, INPUT), filter.weights, convolution);
    return finish_layer(c, channels_last(g, sums), filter.scales, BIAS);
}

/* The exporter spells ceil_mode as more padding after the image. */
static Node *lower_pooling(Call *c) {
    enum {
        KERNEL = AFTER_PADDING,
        STRIDE = KERNEL + 2,
        DILATION = STRIDE + 2,
        INPUT = DILATION + 2
    };
    PoolMode mode = (PoolMode)c->variant;
    Window window = window_identity();
    read_pair(c, KERNEL, window.kernel);
    read_pair(c, STRIDE, window.stride);
    if (mode == POOL_MAX) read_pair(c, DILATION, window.dilation);
    bool rounds_up = read_padding(c, &window, window.stride);
    Node *pooled = build_pool(c->g, arg_image(c, INPUT), mode, window, rounds_up);
    return finish_node(c, channels_last(c->g, pooled));
}

static Node *place_in_window(Graph *g, Node *coordinate, const Window *window, int axis) {
    coordinate = build_binary(g, OP_ADD, coordinate, build_number(g, window->padding[axis]));
    return build_binary(g, OP_FMOD, coordinate, build_number(g, window->kernel[axis]));
}

/* The windows tile the image, and an index counts down the columns of its own window. */
static Node *lower_argmax_pooling(Call *c) {
    enum { KERNEL = AFTER_PADDING, INPUT = KERNEL + 2 };
    Graph *g = c->g;
    Window window = window_identity();
    read_pair(c, KERNEL, window.kernel);
    read_pair(c, KERNEL, window.stride);
    read_padding(c, &window, NULL);
    Node *image = arg_image(c, INPUT);

    Node *pixel = channels_last(g, build_pool(g, image, POOL_MAX_INDEX, window, false));
    Node *width = build_number(g, size_of(g, image, -1));
    Node *row = place_in_window(g, build_binary(g, OP_DIV_TRUNC, pixel, width), &window, HEIGHT);
    Node *column = place_in_window(g, build_binary(g, OP_FMOD, pixel, width), &window, WIDTH);
    Node *before = build_binary(g, OP_MUL, column, build_number(g, window.kernel[HEIGHT]));
    set_result(c, 1, build_binary(g, OP_ADD, before, row));
    return finish_node(c, channels_last(g, build_pool(g, image, POOL_MAX, window, false)));
}

static Node *lower_global_average_pooling(Call *c) {
    enum { ROWS_AND_COLUMNS = 1U << 1 | 1U << 2 };
    Node *x = arg_real(c, 0);
    if (!require_rank(c->g, x, 4, 4)) return x;
    Node *mean = build_mean(c->g, x, ROWS_AND_COLUMNS);
    if (result_declared(c, 0)->rank < 4) mean = build_drop_axes(c->g, mean, ROWS_AND_COLUMNS);
    return finish_node(c, mean);
}

static Node *lower_resize_bilinear(Call *c) {
    Node *resized = resize_bilinear(c->g, arg_image(c, 2), arg_size(c, 0), arg_size(c, 1),
                                    arg_int(c, 3) & FLAG_ALIGN_CORNERS);
    return finish_node(c, channels_last(c->g, resized));
}

const Operator XNNPACK_LAYER_OPERATORS[] = {
    {"xnnpack.argmax_pooling", lower_argmax_pooling},
    {"xnnpack.average_pooling", lower_pooling, POOL_MEAN},
    {"xnnpack.batch_matrix_multiply", lower_batch_matrix_multiply},
    {"xnnpack.convolution", lower_convolution, CONVOLUTION_PLAIN},
    {"xnnpack.deconvolution", lower_convolution, CONVOLUTION_TRANSPOSED},
    {"xnnpack.depthwise_convolution", lower_convolution, CONVOLUTION_DEPTHWISE},
    {"xnnpack.fully_connected", lower_fully_connected},
    {"xnnpack.global_average_pooling", lower_global_average_pooling},
    {"xnnpack.max_pooling", lower_pooling, POOL_MAX},
    {"xnnpack.resize_bilinear", lower_resize_bilinear},
    {"xnnpack.scaled_dot_product_attention", lower_attention},
    {0},
};
