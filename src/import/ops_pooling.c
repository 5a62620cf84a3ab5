/* Operators that sum up windows of an image. The variant is the number of spatial axes.
 *
 * The pooling kernel takes windows of one size, and floats. Adaptive pools and wide integers gather
 * their windows instead, one axis at a time. */
#include "import/layers.h"
#include "import/operators.h"

/* The windows along one axis, each padded to the length of the longest. */
typedef struct Cells {
    Node *positions; /* [count, longest]; padding repeats a window's last position */
    Node *is_inside; /* [count, longest] */
    Node *lengths;   /* [count, 1] */
} Cells;

static Node *sum_cells(Graph *g, Node *x, int axis, Cells cells) {
    Node *windows = build_take(g, build_move_axis(g, x, axis, -1), cells.positions, -1);
    windows = build_where(g, cells.is_inside, windows, build_integer(g, 0));
    return build_reduce(g, windows, OP_ADD, 1U << x->shape.rank);
}

/* From [..., count, 1], as sum_cells leaves it. */
static Node *put_axis_back(Graph *g, Node *sums, int axis) {
    return build_move_axis(g, build_select(g, sums, -1, SYM_ZERO), -1, axis);
}

/* From the last axis, which finds the first of equal maxima as PyTorch does. */
static Node *max_of_cells(Call *c, const Cells *cells) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, c->variant + 1, c->variant + 2)) return x;
    int first = x->shape.rank - c->variant;
    Shape image = x->shape;
    for (int axis = 0; axis < first; axis++)
        image.dims[axis] = SYM_ONE;
    Node *indices = build_reshape(g, build_iota(g, sym_product(g, image.dims, image.rank)), image);

    for (int axis = image.rank - 1; axis >= first; axis--) {
        Node *windows = cells[axis - first].positions;
        unsigned window = 1U << (axis + 1);
        /* An empty window's positions are -1. It has no index, so only asking for that fails. */
        x = build_take(g, x, build_binary(g, OP_MAXIMUM, windows, build_integer(g, 0)), axis);
        Node *best = build_reduce(g, x, OP_MAXIMUM, window);
        indices = build_label_of(g, x, best, build_take(g, indices, windows, axis), window);
        indices = build_drop_axes(g, indices, window);
        x = build_drop_axes(g, best, window);
    }
    if (c->results.count > 1) set_result(c, 1, indices);
    return x;
}

/* Windows of one size */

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

static bool has_wide_integers(Call *c) {
    return !dtype_is_float(result_dtype(c)) && dtype_bits(result_dtype(c)) >= 32;
}

/* The windows that give `pooled` its size along `axis`, which counts from the end. */
static Cells cut_evenly(Call *c, const Node *pooled, int axis, const Window *window,
                        bool counts_padding) {
    Graph *g = c->g;
    const unsigned within = 1U << 1;
    int at = SPATIAL_AXES + axis;
    Node *size = build_number(g, size_of(g, arg_tensor(c, 0), axis));
    Node *padding = build_number(g, window->padding[at]);
    Node *cell = build_unsqueeze(g, build_iota(g, size_of(g, pooled, axis)), 1);
    Node *start = build_binary(g, OP_MUL, cell, build_number(g, window->stride[at]));
    Node *steps = build_binary(g, OP_MUL, build_iota(g, window->kernel[at]),
                               build_number(g, window->dilation[at]));
    Node *positions = build_binary(g, OP_ADD, build_binary(g, OP_SUB, start, padding), steps);

    Node *none = build_integer(g, -1);
    Node *is_inside = build_binary(g, OP_AND, build_binary(g, OP_GT, positions, none),
                                   build_binary(g, OP_LT, positions, size));
    Node *last = build_reduce(g, build_where(g, is_inside, positions, none), OP_MAXIMUM, within);
    Node *is_counted =
        counts_padding ? build_binary(g, OP_LT, positions, build_binary(g, OP_ADD, size, padding))
                       : is_inside;
    return (Cells){build_where(g, is_inside, positions, last), is_inside,
                   build_reduce(g, is_counted, OP_ADD, within)};
}

/* A dilated window can lie wholly in the padding. It then gives the least number of its type. */
static Node *max_of_integers(Call *c, const Node *pooled, const Window *window) {
    Graph *g = c->g;
    Cells cells[SPATIAL_AXES] = {0};
    Node *area = build_integer(g, 1);
    for (int i = 0; i < c->variant; i++) {
        int axis = i - c->variant;
        cells[i] = cut_evenly(c, pooled, axis, window, false);
        area =
            build_binary(g, OP_MUL, area, build_along_axis(g, cells[i].lengths, axis, c->variant));
    }
    Node *is_empty = build_binary(g, OP_EQ, area, build_integer(g, 0));
    Node *largest = max_of_cells(c, cells);
    int64_t least = dtype_bits(result_dtype(c)) > 32 ? INT64_MIN : INT32_MIN;
    return build_where(g, is_empty, build_integer(g, least), largest);
}

static Node *lower_max_pool(Call *c) {
    Window window = arg_pool_window(c);
    read_spatial(c, 4, c->variant, window.dilation);
    Node *pooled = pool(c, POOL_MAX, window, arg_flag(c, 5));
    if (has_wide_integers(c)) return max_of_integers(c, pooled, &window);
    if (c->results.count > 1) set_result(c, 1, pool(c, POOL_MAX_INDEX, window, arg_flag(c, 5)));
    return pooled;
}

static Node *average_integers(Call *c, const Node *pooled, const Window *window) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *area = build_integer(g, 1);
    for (int axis = -c->variant; axis < 0; axis++) {
        Cells cells = cut_evenly(c, pooled, axis, window, arg_flag(c, 5));
        x = put_axis_back(g, sum_cells(g, x, axis, cells), axis);
        area = build_binary(g, OP_MUL, area, build_along_axis(g, cells.lengths, axis, c->variant));
    }
    return build_binary(g, OP_DIV_TRUNC, x,
                        arg_is_none(c, 6) ? area : arg_operand(c, 6, DTYPE_I32));
}

static Node *lower_avg_pool(Call *c) {
    Window window = arg_pool_window(c);
    bool has_divisor = !arg_is_none(c, 6);
    PoolMode mean = arg_flag(c, 5) ? POOL_MEAN_WITH_PADDING : POOL_MEAN;
    Node *pooled = pool(c, has_divisor ? POOL_SUM : mean, window, arg_flag(c, 4));
    if (arg_equals(c, 6, 0)) return GRAPH_INVALID(c->g, "its divisor is zero");
    if (has_wide_integers(c)) return average_integers(c, pooled, &window);
    return has_divisor ? build_binary(c->g, OP_DIV, pooled, arg_operand(c, 6, DTYPE_F32)) : pooled;
}

/* Adaptive windows */

/* (cell * size + offset) / count, whose product can leave 32 bits. */
static Node *rescale(Graph *g, Node *cell, Sym size, Sym offset, Sym count) {
    Node *scaled = build_binary(g, OP_MUL, cell, build_fill(g, size, DTYPE_I64, (Shape){0}));
    scaled = build_binary(g, OP_ADD, scaled, build_number(g, offset));
    return build_held_as(g, build_binary(g, OP_DIV_TRUNC, scaled, build_number(g, count)),
                         DTYPE_I32);
}

static Cells cut_adaptively(Graph *g, Sym size, Sym count) {
    Node *cell = build_unsqueeze(g, build_iota(g, count), 1);
    Node *start = rescale(g, cell, size, SYM_ZERO, count);
    Node *last = rescale(g, cell, size, sym_sub(g, size, SYM_ONE), count);

    /* A window that does not start and end evenly takes up to one more element at each end. */
    Sym overlap = sym_min(g, sym_binary(g, SYM_MOD, size, count), sym_int(g, 2));
    Node *steps = build_iota(g, sym_add(g, sym_div(g, size, count), overlap));
    Node *positions = build_binary(g, OP_ADD, start, steps);
    return (Cells){
        build_binary(g, OP_MINIMUM, positions, last), build_binary(g, OP_LE, positions, last),
        build_binary(g, OP_ADD, build_binary(g, OP_SUB, last, start), build_integer(g, 1))};
}

static Node *lower_adaptive_avg_pool(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    for (int axis = -c->variant; axis < 0; axis++) {
        Sym count = list_size(c, 1, c->variant + axis);
        if (count == size_of(g, x, axis)) continue;
        Cells cells = cut_adaptively(g, size_of(g, x, axis), count);
        x = put_axis_back(g, build_binary(g, OP_DIV, sum_cells(g, x, axis, cells), cells.lengths),
                          axis);
    }
    return x;
}

static Node *lower_adaptive_max_pool(Call *c) {
    Cells cells[SPATIAL_AXES] = {0};
    for (int i = 0; i < c->variant; i++)
        cells[i] = cut_adaptively(c->g, size_of(c->g, arg_tensor(c, 0), i - c->variant),
                                  list_size(c, 1, i));
    return max_of_cells(c, cells);
}

const Operator POOLING_OPERATORS[] = {
    {"aten._adaptive_avg_pool2d", lower_adaptive_avg_pool, 2},
    {"aten._adaptive_avg_pool3d", lower_adaptive_avg_pool, 3},
    {"aten.adaptive_max_pool2d", lower_adaptive_max_pool, 2},
    {"aten.adaptive_max_pool3d", lower_adaptive_max_pool, 3},
    {"aten.avg_pool2d", lower_avg_pool, 2},
    {"aten.avg_pool3d", lower_avg_pool, 3},
    {"aten.max_pool2d", lower_max_pool, 2},
    {"aten.max_pool2d_with_indices", lower_max_pool, 2},
    {"aten.max_pool3d_with_indices", lower_max_pool, 3},
    {0},
};
