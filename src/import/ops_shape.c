/* Operators that only rearrange the elements of tensors. */
#include "import/operators.h"

/* Copies and changes of memory format mean nothing in a graph that chooses its own layouts. */
static Node *lower_identity(Call *c) {
    return arg_tensor(c, 0);
}

static Node *lower_view(Call *c) {
    if (!arg_is_list(c, 1))
        return graph_fail(c->g, PTERON_ERROR_UNSUPPORTED,
                          "a tensor cannot be viewed as another dtype; convert it instead");
    return build_reshape(c->g, arg_tensor(c, 0), arg_shape(c, 1));
}

static Node *lower_unsqueeze(Call *c) {
    return build_unsqueeze(c->g, arg_tensor(c, 0), arg_int(c, 1));
}

/* Which axes go was settled at export, when the result got its rank. */
static Node *lower_squeeze(Call *c) {
    Node *x = arg_tensor(c, 0);
    if (result_rank(c) == x->shape.rank) return x;
    return build_drop_axes(c->g, x, arg_unit_axes(c, 1, x->shape.rank));
}

static Node *lower_permute(Call *c) {
    Node *x = arg_tensor(c, 0);
    int order[MAX_RANK] = {0};
    for (int i = 0; i < x->shape.rank; i++)
        order[i] = normalize_axis(c->g, list_int(c, 1, i), x->shape.rank);
    return build_permute(c->g, x, order);
}

static Node *lower_transpose(Call *c) {
    if (arg_is_none(c, 1)) return build_transpose(c->g, arg_tensor(c, 0), 0, -1);
    return build_transpose(c->g, arg_tensor(c, 0), arg_int(c, 1), arg_int(c, 2));
}

static Node *lower_expand(Call *c) {
    Node *x = arg_tensor(c, 0);
    Shape shape = arg_shape(c, 1);
    Sym unchanged = sym_int(c->g, -1);
    for (int back = MIN(x->shape.rank, shape.rank); back > 0; back--)
        if (shape.dims[shape.rank - back] == unchanged)
            shape.dims[shape.rank - back] = x->shape.dims[x->shape.rank - back];
    return build_expand(c->g, x, shape);
}

static Node *lower_repeat(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Shape repeats = arg_shape(c, 1);
    if (!require_rank(g, x, 0, repeats.rank)) return x;
    Shape shape = x->shape;
    while (shape.rank < repeats.rank)
        shape = shape_insert(g, shape, 0, SYM_ONE);

    for (int axis = 0; axis < shape.rank; axis++) {
        if (repeats.dims[axis] == SYM_ONE) continue;
        Shape flat = SHAPE(sym_product(g, shape.dims, axis), SYM_ONE,
                           sym_product(g, shape.dims + axis, shape.rank - axis));
        x = build_expand(g, build_reshape(g, x, flat),
                         SHAPE(flat.dims[0], repeats.dims[axis], flat.dims[2]));
        shape.dims[axis] = sym_mul(g, shape.dims[axis], repeats.dims[axis]);
    }
    return build_reshape(g, x, shape);
}

static Node *lower_flip(Call *c) {
    Node *x = arg_tensor(c, 0);
    for (int i = 0; i < list_length(c, 1); i++)
        x = build_flip(c->g, x, list_int(c, 1, i));
    return x;
}

/* By the sizes at `index`, and the strides and offset after them. */
static Node *strided(Call *c, Node *x, int index) {
    Graph *g = c->g;
    Node *stored = build_permute(g, x, arg_declared(c, 0)->order);
    Shape shape = arg_shape(c, index);
    Sym strides[MAX_RANK];
    for (int i = 0; i < shape.rank; i++)
        strides[i] = list_size(c, index + 1, i);
    return build_restride(g, stored, shape, strides, arg_size_or(c, index + 2, SYM_ZERO));
}

static Node *lower_as_strided(Call *c) {
    return strided(c, arg_tensor(c, 0), 1);
}

static void row_major_strides(Graph *g, const Shape *shape, Sym *strides) {
    for (int i = 0; i < shape->rank; i++)
        strides[i] = sym_product(g, shape->dims + i + 1, shape->rank - i - 1);
}

static Node *lower_unfold(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    int axis = normalize_axis(g, arg_int(c, 1), x->shape.rank);
    Sym size = arg_size(c, 2);
    Sym step = arg_size(c, 3);
    Sym strides[MAX_RANK + 1] = {SYM_ONE};
    row_major_strides(g, &x->shape, strides);
    strides[x->shape.rank] = strides[axis];
    strides[axis] = sym_mul(g, strides[axis], step);

    Shape shape = x->shape;
    shape.dims[axis] = sym_add(g, sym_div(g, sym_sub(g, size_of(g, x, axis), size), step), SYM_ONE);
    return build_restride(g, x, shape_insert(g, shape, shape.rank, size), strides, SYM_ZERO);
}

/* By the offset at `index`, and the two axes after it. */
static Node *diagonal(Call *c, Node *x, int index) {
    Graph *g = c->g;
    if (!require_rank(g, x, 2, MAX_RANK)) return x;
    int rank = x->shape.rank;
    int first = normalize_axis(g, arg_int(c, index + 1), rank);
    int second = normalize_axis(g, arg_int(c, index + 2), rank);
    x = build_move_axis(g, build_move_axis(g, x, first, -1), second - (second > first), -1);
    if (!graph_ok(g)) return x;

    Sym row = sym_max(g, sym_sub(g, SYM_ZERO, arg_size(c, index)), SYM_ZERO);
    Sym column = sym_max(g, arg_size(c, index), SYM_ZERO);
    Sym width = size_of(g, x, -1);
    Sym strides[MAX_RANK];
    row_major_strides(g, &x->shape, strides);
    strides[rank - 2] = sym_add(g, width, SYM_ONE);
    Shape shape = shape_remove(x->shape, rank - 1);
    Sym length = sym_min(g, sym_sub(g, size_of(g, x, -2), row), sym_sub(g, width, column));
    shape.dims[rank - 2] = sym_max(g, length, SYM_ZERO);
    return build_restride(g, x, shape, strides, sym_add(g, sym_mul(g, row, width), column));
}

static Node *lower_diagonal(Call *c) {
    return diagonal(c, arg_tensor(c, 0), 1);
}

/* The same view of the elements' positions says where the values go. The variant says whether it is
 * a diagonal. */
static Node *lower_view_scatter(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Node *positions = build_reshape(g, build_iota(g, element_count(g, x)), x->shape);
    positions = (c->variant ? diagonal : strided)(c, positions, 2);
    Node *values = build_flatten(g, build_expand(g, arg_tensor(c, 1), positions->shape));
    Node *y = build_scatter(g, build_flatten(g, x), build_flatten(g, positions), values, 0,
                            SCATTER_REPLACE);
    return build_reshape(g, y, x->shape);
}

static Node *lower_resize(Call *c) {
    Graph *g = c->g;
    Node *x = build_flatten(g, arg_tensor(c, 0));
    Shape shape = arg_shape(c, 1);
    Sym more = sym_sub(g, sym_product(g, shape.dims, shape.rank), element_count(g, x));
    return build_reshape(g, build_pad(g, x, 0, SYM_ZERO, more, SYM_ZERO, result_dtype(c)), shape);
}

static Node *lower_pixel_shuffle(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, 3, MAX_RANK)) return x;
    Shape shape = x->shape;
    Sym *image = &shape.dims[shape.rank - 3];
    Sym batch = sym_product(g, shape.dims, shape.rank - 3);
    Sym factor = arg_size(c, 1);
    Sym area = sym_mul(g, factor, factor);
    bool is_inverse = c->variant;

    SymOp spatial = is_inverse ? SYM_FLOOR_DIV : SYM_MUL;
    Sym channels = sym_binary(g, is_inverse ? SYM_MUL : SYM_FLOOR_DIV, image[0], area);
    Sym height = sym_binary(g, spatial, image[1], factor);
    Sym width = sym_binary(g, spatial, image[2], factor);
    x = build_reshape(g, x,
                      is_inverse ? SHAPE(batch, image[0], height, factor, width, factor)
                                 : SHAPE(batch, channels, factor, factor, image[1], image[2]));
    x = build_permute(g, x, is_inverse ? ORDER(0, 1, 3, 5, 2, 4) : ORDER(0, 1, 4, 2, 5, 3));
    image[0] = channels;
    image[1] = height;
    image[2] = width;
    return build_reshape(g, x, shape);
}

static Node *join(Call *c, bool adds_axis) {
    int count = list_length(c, 0);
    Node **parts = ARENA_NEW(c->g->arena, Node *, (size_t)count);
    if (!parts) return graph_fail_for_memory(c->g);
    int64_t axis = arg_int(c, 1);
    for (int i = 0; i < count; i++) {
        parts[i] = list_tensor(c, 0, i);
        if (!parts[i]) return GRAPH_INVALID(c->g, "it cannot join None");
        if (adds_axis) parts[i] = build_unsqueeze(c->g, parts[i], axis);
    }
    return build_concat(c->g, parts, count, axis);
}

static Node *lower_cat(Call *c) {
    return join(c, false);
}

static Node *lower_stack(Call *c) {
    return join(c, true);
}

/* [C, H, W] becomes square tiles [N, C, size, size], row by row. */
static Node *lower_tile_crop(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, 3, 3)) return x;
    const Sym *dims = x->shape.dims;
    Sym size = arg_size(c, 1);
    Sym rows = sym_div(g, dims[1], size);
    Sym columns = sym_div(g, dims[2], size);
    Node *tiles = build_reshape(g, x, SHAPE(dims[0], rows, size, columns, size));
    tiles = build_permute(g, tiles, ORDER(1, 3, 0, 2, 4));
    return build_reshape(g, tiles, SHAPE(sym_mul(g, rows, columns), dims[0], size, size));
}

const Operator SHAPE_OPERATORS[] = {
    {"aten.alias_copy", lower_identity},
    {"aten.as_strided_copy", lower_as_strided},
    {"aten.as_strided_scatter", lower_view_scatter, false},
    {"aten.cat", lower_cat},
    {"aten.clone", lower_identity},
    {"aten.detach_copy", lower_identity},
    {"aten.diagonal_copy", lower_diagonal},
    {"aten.diagonal_scatter", lower_view_scatter, true},
    {"aten.expand_copy", lower_expand},
    {"aten.flip", lower_flip},
    {"aten.lift_fresh_copy", lower_identity},
    {"aten.permute", lower_permute},
    {"aten.permute_copy", lower_permute},
    {"aten.pixel_shuffle", lower_pixel_shuffle, false},
    {"aten.pixel_unshuffle", lower_pixel_shuffle, true},
    {"aten.repeat", lower_repeat},
    {"aten.resize", lower_resize},
    {"aten.squeeze_copy", lower_squeeze},
    {"aten.stack", lower_stack},
    {"aten.t_copy", lower_transpose},
    {"aten.transpose_copy", lower_transpose},
    {"aten.unfold_copy", lower_unfold},
    {"aten.unsqueeze_copy", lower_unsqueeze},
    {"aten.view_copy", lower_view},
    {"dim_order_ops._clone_dim_order", lower_identity},
    {"et_vk.prepack", lower_identity},
    {"executorch_prim.et_view", lower_view},
    {"preprocess.tile_crop", lower_tile_crop},
    {0},
};
