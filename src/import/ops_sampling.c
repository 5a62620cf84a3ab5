/* Reading an image at the positions of a grid. */
#include <math.h>

#include "import/interpolation.h"
#include "import/operators.h"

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

const Operator SAMPLING_OPERATORS[] = {
    {"aten.grid_sampler_2d", lower_grid_sampler, 2},
    {"aten.grid_sampler_3d", lower_grid_sampler, 3},
    {"et_vk.grid_priors", lower_grid_priors},
    {0},
};
