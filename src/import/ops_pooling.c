/* Operators that sum up windows of an image. */
#include "import/layers.h"
#include "import/operators.h"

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
