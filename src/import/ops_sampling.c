/* Operators that read an image at positions which they work out. */
#include <math.h>

#include "graph/arithmetic.h"
#include "import/layers.h"
#include "import/operators.h"

/* 1 at a distance of 0, falling to 0 at a distance of 1. */
static Node *triangle(Graph *g, Node *distance) {
    Node *falling = build_binary(g, OP_SUB, build_float(g, 1), build_unary(g, OP_ABS, distance));
    return build_unary(g, OP_RELU, falling);
}

/* Keys' cubic, for distances of up to 2, with a slope of `a` at 1. */
static Node *cubic(Graph *g, Node *distance, double a) {
    Node *t = build_unary(g, OP_ABS, distance);
    Node *square = build_binary(g, OP_MUL, t, t);
    Node *near = build_plus(
        g, build_binary(g, OP_MUL, build_plus(g, build_times(g, t, a + 2), -a - 3), square), 1);
    Node *rest = build_plus(g, t, -2);
    Node *far = build_binary(g, OP_MUL, build_binary(g, OP_MUL, rest, rest), build_plus(g, t, -1));
    return build_where(g, build_binary(g, OP_LE, t, build_float(g, 1)), near,
                       build_times(g, far, a));
}

/* Grid sampling */

enum { SAMPLE_BILINEAR, SAMPLE_NEAREST, SAMPLE_BICUBIC };
enum { BEYOND_ZEROS, BEYOND_BORDER, BEYOND_REFLECTION };

typedef struct Sampler {
    int64_t mode;
    int64_t beyond;
    bool aligns_corners;
} Sampler;

/* The pixels that each sample reads along one axis, as [batch, samples, taps]. */
typedef struct Taps {
    Node *index;
    Node *weight;
    Node *is_inside;
} Taps;

static Node *clamp_to_axis(Graph *g, Node *position, Sym size) {
    Node *last = build_number(g, sym_sub(g, size, SYM_ONE));
    return build_binary(g, OP_MINIMUM, build_unary(g, OP_RELU, position), last);
}

/* The grid's -1 lies at `-margin`, and its 1 lies `span` further on. */
static Node *grid_span(Graph *g, Sampler sampler, Sym size) {
    return build_number(g, sym_sub(g, size, sym_int(g, sampler.aligns_corners)));
}

static double grid_margin(Sampler sampler) {
    return sampler.aligns_corners ? 0 : 0.5;
}

static Node *bring_inside(Graph *g, Sampler sampler, Node *position, Sym size) {
    if (sampler.beyond == BEYOND_ZEROS) return position;
    if (sampler.beyond == BEYOND_REFLECTION) {
        Node *span = build_binary(g, OP_MAXIMUM, grid_span(g, sampler, size), build_float(g, 1));
        Node *phase = build_binary(g, OP_REMAINDER, build_plus(g, position, grid_margin(sampler)),
                                   build_times(g, span, 2));
        Node *short_of_end = build_unary(g, OP_ABS, build_binary(g, OP_SUB, phase, span));
        position =
            build_plus(g, build_binary(g, OP_SUB, span, short_of_end), -grid_margin(sampler));
    }
    return clamp_to_axis(g, position, size);
}

static Taps find_taps(Graph *g, Sampler sampler, Node *coordinate, Sym size) {
    Node *position = build_binary(g, OP_MUL, build_times(g, build_plus(g, coordinate, 1), 0.5),
                                  grid_span(g, sampler, size));
    position = build_plus(g, position, -grid_margin(sampler));
    Node *pixel;
    Taps taps;
    if (sampler.mode == SAMPLE_BICUBIC) {
        pixel = build_binary(g, OP_ADD, build_unary(g, OP_FLOOR, position),
                             build_plus(g, build_iota(g, sym_int(g, 4)), -1));
        taps.weight = cubic(g, build_binary(g, OP_SUB, pixel, position), -0.75);
        pixel = bring_inside(g, sampler, pixel, size);
    } else if (sampler.mode == SAMPLE_BILINEAR) {
        position = bring_inside(g, sampler, position, size);
        pixel = build_binary(g, OP_ADD, build_unary(g, OP_FLOOR, position),
                             build_iota(g, sym_int(g, 2)));
        taps.weight = triangle(g, build_binary(g, OP_SUB, pixel, position));
    } else {
        pixel = build_unary(g, OP_ROUND, bring_inside(g, sampler, position, size));
        taps.weight = build_fill(g, SYM_ONE, DTYPE_F32, pixel->shape);
    }
    taps.index = clamp_to_axis(g, build_promote(g, pixel, DTYPE_I32), size);
    taps.is_inside = build_binary(g, OP_EQ, pixel, taps.index);
    return taps;
}

/* Every tap of the axes so far with every tap of the next. */
static Node *cross(Graph *g, Op op, Node *outer, Node *inner) {
    Node *both = build_binary(g, op, build_unsqueeze(g, outer, 3), build_unsqueeze(g, inner, 2));
    const Sym *dims = both->shape.dims;
    return build_reshape(g, both, SHAPE(dims[0], dims[1], sym_mul(g, dims[2], dims[3])));
}

/* The variant is the number of spatial axes. A grid lists its coordinates from the last of them. */
static Node *lower_grid_sampler(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *grid = arg_tensor(c, 1);
    int axes = c->variant;
    if (!require_rank(g, x, axes + 2, axes + 2) || !require_rank(g, grid, axes + 2, axes + 2))
        return x;
    Sampler sampler = {arg_int(c, 2), arg_int(c, 3), arg_flag(c, 4)};
    const Sym *in = x->shape.dims;
    Sym batch = graph_require_equal(g, in[0], size_of(g, grid, 0),
                                    "%lld images cannot take %lld grids; pass one for each");
    Shape result = shape_insert(g, shape_remove(grid->shape, axes + 1), 1, in[1]);
    grid = build_reshape(g, grid,
                         SHAPE(batch, sym_product(g, result.dims + 2, axes), sym_int(g, axes)));
    Taps taps = {0};
    for (int axis = 0; axis < axes; axis++) {
        Sym size = in[2 + axis];
        Taps own = find_taps(g, sampler, build_at(g, grid, 2, sym_int(g, axes - 1 - axis)), size);
        taps = axis == 0 ? own
                         : (Taps){cross(g, OP_ADD, build_mul(g, taps.index, build_number(g, size)),
                                        own.index),
                                  cross(g, OP_MUL, taps.weight, own.weight),
                                  cross(g, OP_AND, taps.is_inside, own.is_inside)};
    }
    Node *pixels = build_reshape(g, x, SHAPE(batch, in[1], sym_product(g, in + 2, axes), SYM_ONE));
    pixels = build_gather(g, pixels, build_unsqueeze(g, taps.index, 1), 2);
    pixels = build_only(g, build_unsqueeze(g, taps.is_inside, 1), pixels);
    pixels = build_mul(g, pixels, build_unsqueeze(g, taps.weight, 1));
    return build_reshape(g, build_along(g, OP_ADD, pixels, 3), result);
}

/* [H * W, 2]: the column and the row of each pixel, shifted and then scaled. */
static Node *lower_grid_priors(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Sym width = size_of(g, x, -1);
    Node *pixels = build_unsqueeze(g, build_iota(g, sym_mul(g, size_of(g, x, -2), width)), 1);
    Node *coordinates = build_where(g, build_iota(g, sym_int(g, 2)),
                                    build_binary(g, OP_DIV_TRUNC, pixels, build_number(g, width)),
                                    build_binary(g, OP_FMOD, pixels, build_number(g, width)));
    coordinates = build_binary(g, OP_ADD, coordinates, arg_operand(c, 2, DTYPE_F32));
    return build_binary(g, OP_MUL, coordinates, arg_operand(c, 1, DTYPE_F32));
}

/* Resizing */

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

/* Each axis is a product with a matrix. The variant is the kind of interpolation. */
static Node *lower_antialiased(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    for (int axis = -1; axis >= -2; axis--) {
        Sym size = size_of(g, x, axis);
        Sym count = list_size(c, 1, axis + 2);
        Resampling to = {count, arg_ratio(c, axis + 2, size, count)};
        Filter filter = make_filter(g, c->variant == SAMPLE_BICUBIC, size, to);
        x = build_move_axis(g, x, axis, -1);
        x = node_is_float(x) ? filter_floats(g, x, filter) : filter_bytes(g, x, filter);
        x = build_move_axis(g, x, -1, axis);
    }
    return x;
}

const Operator SAMPLING_OPERATORS[] = {
    {"aten._upsample_bicubic2d_aa", lower_antialiased, SAMPLE_BICUBIC},
    {"aten._upsample_bilinear2d_aa", lower_antialiased, SAMPLE_BILINEAR},
    {"aten.grid_sampler_2d", lower_grid_sampler, 2},
    {"aten.grid_sampler_3d", lower_grid_sampler, 3},
    {"aten.upsample_bilinear2d", lower_upsample_bilinear},
    {"aten.upsample_nearest2d", lower_upsample_nearest},
    {"et_vk.grid_priors", lower_grid_priors},
    {0},
};
