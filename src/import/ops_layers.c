/* Matrix products, convolution, pooling and resampling. */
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

static Node *lower_addmm(Call *c) {
    Graph *g = c->g;
    Node *sum = scaled_by_argument(c, build_matmul(g, arg_tensor(c, 1), arg_tensor(c, 2)), 4);
    /* With a beta of 0, not even the NaNs of the first argument count. */
    if (!arg_equals(c, 3, 0))
        sum = build_binary(g, OP_ADD, sum, scaled_by_argument(c, arg_tensor(c, 0), 3));
    return build_narrow(g, sum, result_dtype(c));
}

static Node *lower_linear(Call *c) {
    Graph *g = c->g;
    Node *y = build_matmul(g, arg_tensor(c, 0), build_transpose(g, arg_tensor(c, 1), 0, -1));
    return arg_is_none(c, 2) ? y : build_binary(g, OP_ADD, y, arg_tensor(c, 2));
}

void read_spatial(Call *c, int index, int axes, Sym field[SPATIAL_AXES]) {
    int length = list_length(c, index);
    for (int axis = 0, item = 0; axis < SPATIAL_AXES && length; axis++)
        if (axis >= SPATIAL_AXES - axes) field[axis] = list_size(c, index, length > 1 ? item++ : 0);
}

/* From the stride at `index`, and the five arguments after it. */
static Convolution arg_convolution(Call *c, int index, int axes) {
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
    if (arg_is_none(c, 2)) return y;
    return build_binary(g, OP_ADD, y, build_along_axis(g, arg_tensor(c, 2), 1, x->shape.rank));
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

static Node *lower_convolution_backward(Call *c) {
    Graph *g = c->g;
    Node *dy = arg_tensor(c, 0);
    Node *x = arg_tensor(c, 1);
    Node *weights = arg_tensor(c, 2);
    int rank = x->shape.rank;
    if (!require_rank(g, x, 3, 2 + SPATIAL_AXES) || !require_rank(g, dy, rank, rank) ||
        !require_rank(g, weights, rank, rank))
        return x;
    Convolution convolution = arg_convolution(c, 4, rank - 2);
    unsigned all_but_channels = (1U << rank) - 1 - 2;
    Node *gradients[] = {
        build_input_gradient(g, dy, x->shape, weights, convolution),
        build_weight_gradient(g, dy, x, weights->shape, convolution),
        build_drop_axes(g, build_reduce(g, dy, OP_ADD, all_but_channels), all_but_channels),
    };
    for (int i = 0; i < (int)COUNT_OF(gradients); i++)
        if (list_int(c, 10, i)) set_result(c, i, gradients[i]);
    return NULL;
}

/* The variant is the number of spatial axes. */
static Window arg_pool_window(Call *c) {
    Window window = window_identity();
    read_spatial(c, 1, c->variant, window.kernel);
    read_spatial(c, list_length(c, 2) ? 2 : 1, c->variant, window.stride);
    read_spatial(c, 3, c->variant, window.padding);
    return window;
}

static Node *pool(Call *c, PoolMode mode, Window window, bool rounds_up) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, c->variant + 1, c->variant + 2)) return x;
    bool lacks_batch = x->shape.rank == c->variant + 1;
    Node *y = build_pool(g, lacks_batch ? build_unsqueeze(g, x, 0) : x, mode, window, rounds_up);
    return build_drop_axes(g, y, lacks_batch);
}

static Node *lower_max_pool(Call *c) {
    Window window = arg_pool_window(c);
    read_spatial(c, 4, c->variant, window.dilation);
    if (c->results.count > 1) set_result(c, 1, pool(c, POOL_MAX_INDEX, window, arg_flag(c, 5)));
    return pool(c, POOL_MAX, window, arg_flag(c, 5));
}

static Node *lower_avg_pool(Call *c) {
    Window window = arg_pool_window(c);
    bool rounds_up = arg_flag(c, 4);
    if (arg_is_none(c, 6))
        return pool(c, arg_flag(c, 5) ? POOL_MEAN_WITH_PADDING : POOL_MEAN, window, rounds_up);
    return build_binary(c->g, OP_DIV, pool(c, POOL_SUM, window, rounds_up),
                        arg_operand(c, 6, DTYPE_F32));
}

/* The windows that pool an axis down to a count, each padded to the length of the longest. */
typedef struct Cells {
    Node *positions; /* [count, longest]; padding repeats a window's last position */
    Node *is_inside; /* [count, longest] */
    Node *lengths;   /* [count, 1] */
} Cells;

static Cells cut_adaptively(Graph *g, Sym size, Sym count) {
    Node *to = build_number(g, count);
    Node *cell = build_unsqueeze(g, build_iota(g, count), 1);
    Node *scaled = build_binary(g, OP_MUL, cell, build_number(g, size));
    Node *start = build_binary(g, OP_DIV_TRUNC, scaled, to);
    Node *reach = build_binary(g, OP_ADD, scaled, build_number(g, sym_sub(g, size, SYM_ONE)));
    Node *last = build_binary(g, OP_DIV_TRUNC, reach, to);

    /* A window that does not start and end evenly takes up to one more element at each end. */
    Sym overlap = sym_min(g, sym_binary(g, SYM_MOD, size, count), sym_int(g, 2));
    Node *steps = build_iota(g, sym_add(g, sym_div(g, size, count), overlap));
    Node *positions = build_binary(g, OP_ADD, start, steps);
    Node *span = build_binary(g, OP_SUB, last, start);
    return (Cells){build_binary(g, OP_MINIMUM, positions, last),
                   build_binary(g, OP_LE, positions, last),
                   build_binary(g, OP_ADD, span, build_integer(g, 1))};
}

static Node *lower_adaptive_avg_pool(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    for (int i = 0; i < c->variant; i++) {
        int axis = normalize_axis(g, i - c->variant, x->shape.rank);
        Sym count = list_size(c, 1, i);
        if (count == size_of(g, x, axis)) continue;
        Cells cells = cut_adaptively(g, size_of(g, x, axis), count);
        Node *windows = build_take(g, build_move_axis(g, x, axis, -1), cells.positions, -1);
        windows = build_where(g, cells.is_inside, windows, build_float(g, 0));
        unsigned within = 1U << x->shape.rank;
        x = build_binary(g, OP_DIV, build_reduce(g, windows, OP_ADD, within), cells.lengths);
        x = build_move_axis(g, build_drop_axes(g, x, within), -1, axis);
    }
    return x;
}

/* One axis at a time, from the last, which finds the first of equal maxima as PyTorch does. */
static Node *lower_adaptive_max_pool(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, c->variant + 1, c->variant + 2)) return x;
    int first = x->shape.rank - c->variant;
    Shape image = x->shape;
    for (int axis = 0; axis < first; axis++)
        image.dims[axis] = SYM_ONE;
    Node *indices = build_reshape(g, build_iota(g, sym_product(g, image.dims, image.rank)), image);

    for (int axis = image.rank - 1; axis >= first; axis--) {
        Node *windows =
            cut_adaptively(g, image.dims[axis], list_size(c, 1, axis - first)).positions;
        unsigned window = 1U << (axis + 1);
        x = build_take(g, x, windows, axis);
        Node *best = build_reduce(g, x, OP_MAXIMUM, window);
        indices = build_label_of(g, x, best, build_take(g, indices, windows, axis), window);
        indices = build_drop_axes(g, indices, window);
        x = build_drop_axes(g, best, window);
    }
    set_result(c, 1, indices);
    return x;
}

/* How one axis is resampled: to `count` positions, `ratio` input positions apart. */
typedef struct Resampling {
    Sym count;
    Sym ratio;
} Resampling;

static Resampling arg_resampling(Call *c, int scales_index, int item, Sym size) {
    Graph *g = c->g;
    if (!arg_is_none(c, 1)) {
        Sym count = list_size(c, 1, item);
        return (Resampling){count, sym_binary(g, SYM_TRUE_DIV, size, count)};
    }
    Sym scale = list_number(c, scales_index, item);
    return (Resampling){sym_unary(g, SYM_TRUNC, sym_mul(g, size, scale)),
                        sym_binary(g, SYM_TRUE_DIV, SYM_ONE, scale)};
}

static Node *take_floor(Graph *g, Node *x, int axis, Node *position) {
    Node *last = build_number(g, sym_sub(g, size_of(g, x, axis), SYM_ONE));
    return build_take(
        g, x, build_binary(g, OP_MINIMUM, build_promote(g, position, DTYPE_I32), last), axis);
}

static Node *lower_upsample_nearest(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Resampling axes[] = {arg_resampling(c, 2, 0, size_of(g, x, -2)),
                         arg_resampling(c, 2, 1, size_of(g, x, -1))};
    /* For a small result, PyTorch ignores the scale of an axis that keeps or doubles its size. */
    Sym is_small = sym_at_most(g, sym_add(g, axes[0].count, axes[1].count), sym_int(g, 128));
    for (int axis = -2; axis < 0; axis++) {
        Resampling to = axes[axis + 2];
        Sym size = size_of(g, x, axis);
        Sym is_whole =
            sym_or(g, sym_equal(g, to.count, size), sym_equal(g, to.count, sym_add(g, size, size)));
        to.ratio = sym_select(g, sym_and(g, is_small, is_whole),
                              sym_binary(g, SYM_TRUE_DIV, size, to.count), to.ratio);
        x = take_floor(g, x, axis,
                       build_binary(g, OP_MUL, build_iota(g, to.count), build_number(g, to.ratio)));
    }
    return x;
}

static Node *interpolate(Graph *g, Node *x, int axis, Resampling to, bool aligns_corners) {
    Sym size = size_of(g, x, axis);
    Sym gaps = sym_max(g, sym_sub(g, to.count, SYM_ONE), SYM_ONE);
    if (aligns_corners) to.ratio = sym_binary(g, SYM_TRUE_DIV, sym_sub(g, size, SYM_ONE), gaps);
    /* PyTorch copies an axis that keeps its size, whatever the scale. */
    to.ratio = sym_select(g, sym_equal(g, size, to.count), SYM_ONE, to.ratio);
    Node *center = build_float(g, aligns_corners ? 0 : 0.5);
    Node *position = build_binary(g, OP_ADD, build_iota(g, to.count), center);
    position = build_binary(g, OP_MUL, position, build_number(g, to.ratio));
    position = build_unary(g, OP_RELU, build_binary(g, OP_SUB, position, center));

    Node *floor = build_unary(g, OP_FLOOR, position);
    Node *low = take_floor(g, x, axis, floor);
    Node *high = take_floor(g, x, axis, build_binary(g, OP_ADD, floor, build_float(g, 1)));
    Node *weight = build_binary(g, OP_SUB, position, floor);
    if (axis == -2) weight = build_unsqueeze(g, weight, 1);
    low = build_binary(g, OP_MUL, low, build_binary(g, OP_SUB, build_float(g, 1), weight));
    return build_binary(g, OP_ADD, low, build_binary(g, OP_MUL, high, weight));
}

Node *resize_bilinear(Graph *g, Node *x, Sym height, Sym width, bool aligns_corners) {
    for (int axis = -2; axis < 0; axis++) {
        Sym count = axis == -2 ? height : width;
        Resampling to = {count, sym_binary(g, SYM_TRUE_DIV, size_of(g, x, axis), count)};
        x = interpolate(g, x, axis, to, aligns_corners);
    }
    return x;
}

static Node *lower_upsample_bilinear(Call *c) {
    Node *x = arg_tensor(c, 0);
    for (int axis = -2; axis < 0; axis++)
        x = interpolate(c->g, x, axis, arg_resampling(c, 3, axis + 2, size_of(c->g, x, axis)),
                        arg_flag(c, 2));
    return dtype_is_float(result_dtype(c)) ? x : build_unary(c->g, OP_ROUND, x);
}

const Operator LAYER_OPERATORS[] = {
    {"aten._adaptive_avg_pool2d", lower_adaptive_avg_pool, 2},
    {"aten._adaptive_avg_pool3d", lower_adaptive_avg_pool, 3},
    {"aten.adaptive_max_pool2d", lower_adaptive_max_pool, 2},
    {"aten.adaptive_max_pool3d", lower_adaptive_max_pool, 3},
    {"aten.addmm", lower_addmm},
    {"aten.avg_pool2d", lower_avg_pool, 2},
    {"aten.avg_pool3d", lower_avg_pool, 3},
    {"aten.bmm", lower_matmul},
    {"aten.convolution", lower_convolution},
    {"aten.convolution_backward", lower_convolution_backward},
    {"aten.linear", lower_linear},
    {"aten.max_pool2d", lower_max_pool, 2},
    {"aten.max_pool2d_with_indices", lower_max_pool, 2},
    {"aten.max_pool3d_with_indices", lower_max_pool, 3},
    {"aten.mm", lower_matmul},
    {"aten.upsample_bilinear2d", lower_upsample_bilinear},
    {"aten.upsample_nearest2d", lower_upsample_nearest},
    {"et_vk.conv_with_binary_add", lower_joined_convolution, OP_ADD},
    {"et_vk.conv_with_binary_div", lower_joined_convolution, OP_DIV},
    {"et_vk.conv_with_binary_mul", lower_joined_convolution, OP_MUL},
    {"et_vk.conv_with_binary_sub", lower_joined_convolution, OP_SUB},
    {"et_vk.conv_with_clamp", lower_clamped_convolution},
    {0},
};
