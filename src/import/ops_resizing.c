/* Resizing an image. */
#include <math.h>

#include "import/interpolation.h"
#include "import/layers.h"
#include "import/operators.h"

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

/* 0 unless that is a constant power of two, by which no position rounds. */
static int64_t repeats_of(Graph *g, Resampling to) {
    for (int64_t repeats = 2; repeats <= 8; repeats *= 2)
        if (to.ratio == sym_real(g, 1.0 / (double)repeats)) return repeats;
    return 0;
}

static Node *lower_upsample_nearest(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Resampling axes[] = {arg_resampling(c, 2, 0, size_of(g, x, -2)),
                         arg_resampling(c, 2, 1, size_of(g, x, -1))};
    int64_t repeats = repeats_of(g, axes[0]);
    if (repeats && repeats == repeats_of(g, axes[1]) && x->shape.rank == 4)
        return build_repeated_pixels(g, x, repeats);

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

/* Antialiased resizing */

/* How many input pixels lie between two of the result. */
static Sym arg_ratio(Call *c, int item, Sym size, Sym count) {
    Graph *g = c->g;
    if (arg_flag(c, 2)) {
        Sym gaps = sym_sub(g, count, SYM_ONE);
        Sym ratio = sym_binary(g, SYM_TRUE_DIV, sym_sub(g, size, SYM_ONE), gaps);
        return sym_select(g, gaps, ratio, SYM_ZERO);
    }
    if (arg_is_none(c, 3 + item)) return sym_binary(g, SYM_TRUE_DIV, size, count);
    Sym ratio = sym_binary(g, SYM_TRUE_DIV, SYM_ONE, arg_number(c, 3 + item));
    return sym_select(g, sym_equal(g, size, count), SYM_ONE, ratio);
}

/* Matrices with a row for each pixel of an axis, and a column for each pixel of the result. */
typedef struct Filter {
    Node *weights;
    Node *is_read;
} Filter;

/* The filter widens as the image shrinks. An axis that keeps its size is copied. */
static Filter make_filter(Graph *g, bool is_cubic, Sym size, Resampling to) {
    Node *centers = build_binary(g, OP_MUL, build_plus(g, build_iota(g, to.count), 0.5),
                                 build_number(g, to.ratio));
    Node *pixels = build_unsqueeze(g, build_plus(g, build_iota(g, size), 0.5), 1);
    Node *offset = build_binary(g, OP_SUB, pixels, centers);
    Sym stretch = sym_max(g, to.ratio, SYM_ONE);
    Node *reach = build_number(g, sym_select(g, sym_equal(g, size, to.count), sym_real(g, 0.5),
                                             sym_mul(g, stretch, sym_int(g, is_cubic ? 2 : 1))));
    Node *is_read = build_binary(
        g, OP_AND, build_binary(g, OP_GT, pixels, build_binary(g, OP_SUB, centers, reach)),
        build_binary(g, OP_LE, pixels, build_binary(g, OP_ADD, centers, reach)));

    Node *distance = build_binary(g, OP_DIV, offset, build_number(g, stretch));
    Node *weights = is_cubic ? cubic(g, distance, -0.5) : triangle(g, distance);
    weights = build_where(g, is_read, weights, build_float(g, 0));
    return (Filter){build_binary(g, OP_DIV, weights, build_reduce(g, weights, OP_ADD, 1)), is_read};
}

/* In a plain product, one NaN or infinity would spoil its whole row. So those are counted apart,
 * with and without their signs: a sum is infinite if they all agree, and otherwise NaN. */
static Node *filter_floats(Graph *g, Node *x, Filter filter) {
    Node *zero = build_float(g, 0);
    Node *is_infinite = build_unary(g, OP_IS_INF, x);
    Node *is_special = build_binary(g, OP_OR, is_infinite, build_unary(g, OP_IS_NAN, x));
    Node *sum = build_matmul(g, build_where(g, is_special, zero, x), filter.weights);
    Node *count = build_matmul(g, build_promote(g, is_special, DTYPE_F32),
                               build_promote(g, filter.is_read, DTYPE_F32));
    Node *balance = build_matmul(g, build_where(g, is_infinite, build_unary(g, OP_SIGN, x), zero),
                                 build_unary(g, OP_SIGN, filter.weights));
    Node *infinity = build_where(g, build_binary(g, OP_LT, balance, zero),
                                 build_float(g, -INFINITY), build_float(g, INFINITY));
    Node *agree = build_binary(g, OP_EQ, build_unary(g, OP_ABS, balance), count);
    return build_where(g, count, build_where(g, agree, infinity, build_float(g, NAN)), sum);
}

/* PyTorch rounds the weights to 16-bit fixed point, with as many bits as the largest leaves. */
static Node *filter_bytes(Graph *g, Node *x, Filter filter) {
    Node *largest = build_reduce(g, filter.weights, OP_MAXIMUM, 3);
    Node *room =
        build_unary(g, OP_LOG2, build_binary(g, OP_DIV, build_float(g, INT16_MAX + 0.5), largest));
    Node *bits = build_promote(g, build_plus(g, build_unary(g, OP_CEIL, room), -1), DTYPE_I32);
    bits = build_binary(g, OP_MINIMUM, bits, build_integer(g, 22));
    Node *one = build_binary(g, OP_SHIFT_LEFT, build_integer(g, 1), bits);
    Node *weights = build_unary(g, OP_ROUND, build_binary(g, OP_MUL, filter.weights, one));
    Node *sum = build_matmul(g, x, build_promote(g, weights, DTYPE_I32));
    sum = build_binary(g, OP_ADD, sum, build_binary(g, OP_SHIFT_RIGHT, one, build_integer(g, 1)));
    sum = build_unary(g, OP_RELU, build_binary(g, OP_SHIFT_RIGHT, sum, bits));
    return build_binary(g, OP_MINIMUM, sum, build_integer(g, UINT8_MAX));
}

/* Each axis is a product with a matrix. The variant says whether it is bicubic. */
static Node *lower_antialiased(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    for (int axis = -1; axis >= -2; axis--) {
        Sym size = size_of(g, x, axis);
        Sym count = list_size(c, 1, axis + 2);
        Resampling to = {count, arg_ratio(c, axis + 2, size, count)};
        Filter filter = make_filter(g, c->variant, size, to);
        x = build_move_axis(g, x, axis, -1);
        x = node_is_float(x) ? filter_floats(g, x, filter) : filter_bytes(g, x, filter);
        x = build_move_axis(g, x, -1, axis);
    }
    return x;
}

const Operator RESIZING_OPERATORS[] = {
    {"aten._upsample_bicubic2d_aa", lower_antialiased, true},
    {"aten._upsample_bilinear2d_aa", lower_antialiased, false},
    {"aten.upsample_bilinear2d", lower_upsample_bilinear},
    {"aten.upsample_nearest2d", lower_upsample_nearest},
    {0},
};
