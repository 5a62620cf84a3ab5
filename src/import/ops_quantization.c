/* Operators that turn real numbers into small integers and back, or choose how to. */
#include <float.h>
#include <string.h>

#include "import/operators.h"
#include "import/quantization.h"

/* A tensor cut into blocks, each with a scale and a zero point of its own. */
typedef struct Blocks {
    Shape split;      /* the tensor's, with two axes for one that holds several blocks */
    Shape parameters; /* the same, with 1 for each axis within a block */
    Shape counts;     /* how many blocks lie along each of the tensor's axes */
    unsigned within;  /* the axes of `split` within a block */
} Blocks;

static void add_axis(Graph *g, Blocks *blocks, Sym size, bool is_within) {
    int axis = blocks->split.rank;
    blocks->split = shape_insert(g, blocks->split, axis, size);
    blocks->parameters = shape_insert(g, blocks->parameters, axis, is_within ? SYM_ONE : size);
    blocks->within |= (unsigned)is_within << axis;
}

static Blocks cut_into_blocks(Graph *g, const Node *x, Shape block) {
    Blocks blocks = {.counts = x->shape};
    if (!require_rank(g, x, block.rank, block.rank)) return blocks;
    for (int axis = 0; axis < block.rank; axis++) {
        Sym size = x->shape.dims[axis];
        Sym length = block.dims[axis];
        blocks.counts.dims[axis] = length == size ? SYM_ONE : sym_div(g, size, length);
        if (length != size || length == SYM_ONE)
            add_axis(g, &blocks, blocks.counts.dims[axis], false);
        if (length != SYM_ONE) add_axis(g, &blocks, length, true);
    }
    return blocks;
}

/* What shares a scale. The variant of a row is one of these, and can add DEQUANTIZES. */
typedef enum Sharing { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_BLOCK } Sharing;
enum { DEQUANTIZES = 1 << 2 };

/* Where each kind of operator has its scale, which the zero point follows, and its two bounds. */
static const struct {
    int scale;
    int bounds;
} POSITIONS[] = {
    [PER_TENSOR] = {1, 3}, [PER_CHANNEL] = {1, 4}, [PER_TOKEN] = {1, 3}, [PER_BLOCK] = {2, 5}};

static Blocks arg_blocks(Call *c, const Node *x, Sharing sharing, int index) {
    Graph *g = c->g;
    int channel = sharing == PER_CHANNEL ? normalize_axis(g, arg_int(c, 3), x->shape.rank) : -1;
    Shape block = x->shape;
    for (int axis = 0; axis < block.rank; axis++) {
        if (axis == channel || (sharing == PER_TOKEN && axis < block.rank - 1))
            block.dims[axis] = SYM_ONE;
        if (sharing != PER_BLOCK) continue;
        Sym length = list_size(c, index, axis);
        bool is_whole = length != SYM_ONE && length == sym_int(g, arg_declared(c, 0)->sizes[axis]);
        if (!is_whole) block.dims[axis] = length;
    }
    return cut_into_blocks(g, x, block);
}

static Node *arg_per_block(Call *c, int index, const Blocks *blocks) {
    if (arg_is_none(c, index)) return NULL;
    Node *parameters = arg_operand(c, index, DTYPE_F32);
    return parameters->shape.rank ? build_reshape(c->g, parameters, blocks->parameters)
                                  : parameters;
}

/* Bounds that are None are those of the type. */
static void read_bounds(Call *c, int index, Grid *grid) {
    if (!arg_is_none(c, index)) grid->lowest = arg_operand(c, index, DTYPE_F32);
    if (!arg_is_none(c, index + 1)) grid->highest = arg_operand(c, index + 1, DTYPE_F32);
}

/* Exporters store the zero points of symmetric weights, which are all 0. */
static bool is_stored_zeros(Call *c, int index) {
    static const uint8_t ZEROS[8192];
    if (!arg_is_tensor(c, index)) return arg_equals(c, index, 0);
    const Node *stored = arg_tensor(c, index);
    ONLY_IF(stored->primitive == PRIM_CONSTANT);
    uint8_t bytes[sizeof ZEROS];
    for (FileRange rest = stored->constant.range; rest.size;) {
        FileRange piece = rest;
        piece.size = MIN(rest.size, sizeof bytes);
        ONLY_IF(frame_read(c->frame, piece, bytes));
        ONLY_IF(memcmp(bytes, ZEROS, (size_t)piece.size) == 0);
        rest.offset += piece.size;
        rest.size -= piece.size;
    }
    return true;
}

static Node *lower_conversion(Call *c) {
    Graph *g = c->g;
    Sharing sharing = (Sharing)(c->variant & ~DEQUANTIZES);
    Node *x = arg_tensor(c, 0);
    Blocks blocks = arg_blocks(c, x, sharing, 1);
    Node *scale = arg_per_block(c, POSITIONS[sharing].scale, &blocks);
    if (!scale) return GRAPH_INVALID(g, "it has no scale");
    int zero_points = POSITIONS[sharing].scale + 1;
    Node *zero_point =
        is_stored_zeros(c, zero_points) ? NULL : arg_per_block(c, zero_points, &blocks);

    Node *split = build_reshape(g, x, blocks.split);
    if (c->variant & DEQUANTIZES)
        return build_reshape(g, dequantize(g, split, (Grid){scale, zero_point}), x->shape);
    Grid grid = grid_of_type(g, result_dtype(c), scale, zero_point);
    read_bounds(c, POSITIONS[sharing].bounds, &grid);
    return build_reshape(g, build_promote(g, quantize(g, split, grid), DTYPE_I32), x->shape);
}

/* The least and greatest element of each block, widened to hold 0. */
typedef struct Extent {
    Node *least;
    Node *greatest;
} Extent;

static Extent extent_of(Graph *g, Node *x, const Blocks *blocks) {
    Node *split = build_reshape(g, x, blocks->split);
    Node *zero = build_float(g, 0);
    return (Extent){
        build_binary(g, OP_MINIMUM, build_reduce(g, split, OP_MINIMUM, blocks->within), zero),
        build_binary(g, OP_MAXIMUM, build_reduce(g, split, OP_MAXIMUM, blocks->within), zero),
    };
}

static Node *steps_of(Graph *g, const Grid *grid) {
    return build_binary(g, OP_SUB, grid->highest, grid->lowest);
}

static void fit_asymmetric(Graph *g, Grid *grid, Extent extent, Node *epsilon) {
    Node *span = build_binary(g, OP_SUB, extent.greatest, extent.least);
    grid->scale =
        build_binary(g, OP_MAXIMUM, build_binary(g, OP_DIV, span, steps_of(g, grid)), epsilon);
    Node *below = build_unary(g, OP_ROUND, build_binary(g, OP_DIV, extent.least, grid->scale));
    grid->zero_point =
        build_binary(g, OP_MINIMUM, build_binary(g, OP_SUB, grid->lowest, below), grid->highest);
}

static void fit_symmetric(Graph *g, Grid *grid, Extent extent, Node *epsilon, bool can_clip) {
    Node *half = build_binary(g, OP_MUL, steps_of(g, grid), build_float(g, 0.5));
    Node *below = build_binary(g, OP_DIV, extent.least,
                               can_clip ? build_unary(g, OP_NEG, half) : grid->lowest);
    Node *above = build_binary(g, OP_DIV, extent.greatest, can_clip ? half : grid->highest);
    grid->scale = build_binary(g, OP_MAXIMUM, build_binary(g, OP_MAXIMUM, below, above), epsilon);
    Node *middle =
        build_binary(g, OP_ADD, build_binary(g, OP_ADD, grid->lowest, half), build_float(g, 0.5));
    grid->zero_point = build_expand(g, build_unary(g, OP_TRUNC, middle), grid->scale->shape);
}

static Node *set_parameters(Call *c, const Grid *grid, Shape shape) {
    set_result(c, 1, build_reshape(c->g, grid->zero_point, shape));
    return build_reshape(c->g, grid->scale, shape);
}

static Node *lower_choose_per_tensor(Call *c) {
    Node *x = arg_tensor(c, 0);
    Blocks blocks = arg_blocks(c, x, PER_TENSOR, 0);
    Grid grid = {.lowest = arg_operand(c, 1, DTYPE_F32), .highest = arg_operand(c, 2, DTYPE_F32)};
    fit_asymmetric(c->g, &grid, extent_of(c->g, x, &blocks), arg_operand(c, 3, DTYPE_F32));
    return set_parameters(c, &grid, SHAPE(SYM_ONE));
}

static Node *lower_choose_per_token(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Blocks blocks = arg_blocks(c, x, PER_TOKEN, 0);
    Grid grid = grid_of_type(g, DTYPE_I8, NULL, NULL);
    fit_asymmetric(g, &grid, extent_of(g, x, &blocks), build_float(g, FLT_EPSILON));
    return set_parameters(c, &grid, blocks.counts);
}

/* A blob does not say the target type, so bounds that are None are taken for int8's. */
static Node *lower_choose_per_block(Call *c) {
    enum { MAPPING = 1, BLOCK, BOUNDS = 4, EPSILON = 6 };
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Blocks blocks = arg_blocks(c, x, PER_BLOCK, BLOCK);
    Grid grid = grid_of_type(g, DTYPE_I8, NULL, NULL);
    read_bounds(c, BOUNDS, &grid);
    Node *epsilon =
        arg_is_none(c, EPSILON) ? build_float(g, FLT_MIN) : arg_operand(c, EPSILON, DTYPE_F32);

    const char *mapping = arg_string(c, MAPPING);
    Extent extent = extent_of(g, x, &blocks);
    if (strcmp(mapping, "ASYMMETRIC") == 0)
        fit_asymmetric(g, &grid, extent, epsilon);
    else
        fit_symmetric(g, &grid, extent, epsilon, strcmp(mapping, "SYMMETRIC") == 0);
    bool keeps_axes = result_declared(c, 0)->rank == x->shape.rank;
    return set_parameters(c, &grid,
                          keeps_axes ? blocks.counts
                                     : build_drop_axes(g, grid.scale, blocks.within)->shape);
}

/* The variant is the number of bits. Only the rows that are looked up are dequantized. */
static Node *lower_embedding(Call *c) {
    Graph *g = c->g;
    Node *table = arg_tensor(c, 0);
    Node *ids = arg_tensor(c, 5);
    if (!require_rank(g, table, 2, 2)) return table;
    Node *rows = build_take(g, table, build_flatten(g, ids), 0);
    if (c->variant < 8) rows = unpack_fields(g, rows, 8 / c->variant, c->variant, false);
    return dequantize_rows(g, rows, ids, arg_tensor(c, 1), arg_optional_tensor(c, 2));
}

const Operator QUANTIZATION_OPERATORS[] = {
    {"quantized_decomposed.choose_qparams", lower_choose_per_tensor},
    {"quantized_decomposed.choose_qparams_per_token_asymmetric", lower_choose_per_token},
    {"quantized_decomposed.dequantize_per_channel", lower_conversion, PER_CHANNEL | DEQUANTIZES},
    {"quantized_decomposed.dequantize_per_tensor", lower_conversion, PER_TENSOR | DEQUANTIZES},
    {"quantized_decomposed.dequantize_per_token", lower_conversion, PER_TOKEN | DEQUANTIZES},
    {"quantized_decomposed.embedding_2bit", lower_embedding, 2},
    {"quantized_decomposed.embedding_byte", lower_embedding, 8},
    {"quantized_decomposed.quantize_per_channel", lower_conversion, PER_CHANNEL},
    {"quantized_decomposed.quantize_per_tensor", lower_conversion, PER_TENSOR},
    {"quantized_decomposed.quantize_per_token", lower_conversion, PER_TOKEN},
    {"torchao.choose_qparams_affine", lower_choose_per_block},
    {"torchao.dequantize_affine", lower_conversion, PER_BLOCK | DEQUANTIZES},
    {"torchao.quantize_affine", lower_conversion, PER_BLOCK},
    {0},
};
