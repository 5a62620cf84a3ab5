#include "import/quantization.h"

Grid grid_of_type(Graph *g, DType dtype, Node *scale, Node *zero_point) {
    bool is_unsigned = dtype == DTYPE_U8 || dtype == DTYPE_U16;
    int64_t count = INT64_C(1) << MIN(dtype_bits(dtype), 32);
    int64_t lowest = is_unsigned ? 0 : -count / 2;
    return (Grid){scale, zero_point, build_float(g, (double)lowest),
                  build_float(g, (double)(lowest + count - 1))};
}

/* That of a number is found here, since on the GPU it would take a dispatch of its own. */
static Node *inverse_of(Graph *g, Node *scale) {
    if (node_is_fill(scale) && scale->shape.rank == 0) {
        const SymEntry *entry = sym_entry(&g->symbols, number_of(scale));
        if (entry->op == SYM_CONSTANT) return build_float(g, 1 / (float)entry->constant.real);
    }
    return build_binary(g, OP_DIV, build_float(g, 1), scale);
}

/* Multiplying by the inverse, as PyTorch does, rounds near-ties the same way. */
Node *quantize(Graph *g, Node *x, Grid grid) {
    x = build_unary(g, OP_ROUND, build_binary(g, OP_MUL, x, inverse_of(g, grid.scale)));
    if (grid.zero_point) x = build_binary(g, OP_ADD, x, grid.zero_point);
    return build_binary(g, OP_MINIMUM, build_binary(g, OP_MAXIMUM, x, grid.lowest), grid.highest);
}

Node *dequantize(Graph *g, Node *integers, Grid grid) {
    if (grid.zero_point) integers = build_binary(g, OP_SUB, integers, grid.zero_point);
    return build_binary(g, OP_MUL, integers, grid.scale);
}

Node *dequantize_rows(Graph *g, Node *rows, Node *ids, Node *scales, Node *zero_points) {
    Node *list = build_flatten(g, ids);
    Sym count = element_count(g, ids);
    Sym width = size_of(g, rows, -1);
    Sym groups = scales->shape.rank == 2 ? scales->shape.dims[1] : SYM_ONE;
    Shape per_group = SHAPE(count, groups, SYM_ONE);
    Grid grid = {.scale = build_reshape(g, build_take(g, scales, list, 0), per_group)};
    if (zero_points)
        grid.zero_point = build_reshape(g, build_take(g, zero_points, list, 0), per_group);
    rows = dequantize(g, build_reshape(g, rows, SHAPE(count, groups, sym_div(g, width, groups))),
                      grid);
    return build_reshape(g, rows, shape_insert(g, ids->shape, ids->shape.rank, width));
}

Node *unpack_fields(Graph *g, Node *units, int count, int bits, bool swaps_pairs) {
    Sym per_unit = sym_int(g, count);
    Node *places = build_binary(g, OP_XOR, build_iota(g, per_unit), build_integer(g, swaps_pairs));
    Node *shifts = build_binary(g, OP_MUL, places, build_integer(g, bits));
    Node *fields = build_binary(g, OP_SHIFT_RIGHT, build_unsqueeze(g, units, -1), shifts);
    fields = build_binary(g, OP_AND, fields, build_integer(g, (1 << bits) - 1));
    fields = build_binary(g, OP_SUB, fields, build_float(g, 1 << (bits - 1)));
    Shape shape = units->shape;
    shape.dims[normalize_axis(g, -1, shape.rank)] = sym_mul(g, size_of(g, units, -1), per_unit);
    return build_reshape(g, fields, shape);
}

Node *as_words(Graph *g, Node *bytes) {
    if (bytes->primitive != PRIM_CONSTANT || bytes->shape.rank != 2 ||
        dtype_bits(bytes->dtype) != 8)
        return GRAPH_INVALID(g, "its 4-bit weights are not a constant matrix of bytes");
    int64_t width = constant_of(g, bytes->shape.dims[1]);
    if (width % 4) return bytes;
    return build_constant(g, bytes->constant.range, DTYPE_I32,
                          SHAPE(bytes->shape.dims[0], sym_int(g, width / 4)));
}

/* Rows that end inside a word are packed afresh, once, at load. */
static Node *pad_to_words(Graph *g, Node *bytes, Sym rows, int64_t width) {
    Sym four = sym_int(g, 4);
    Node *zeros = build_fill(g, SYM_ZERO, DTYPE_I32, SHAPE(rows, sym_int(g, 4 - width % 4)));
    Node *padded = build_concat(g, (Node *[]){bytes, zeros}, 2, 1);
    Node *quads = build_reshape(g, padded, SHAPE(rows, sym_int(g, ceil_div(width, 4)), four));
    Node *shifts = build_binary(g, OP_MUL, build_iota(g, four), build_integer(g, 8));
    Node *placed = build_binary(g, OP_SHIFT_LEFT, build_narrow(g, quads, DTYPE_U8), shifts);
    return build_select(g, build_reduce(g, placed, OP_ADD, 1U << 2), 2, SYM_ZERO);
}

static Node *swap_nibbles(Graph *g, Node *words) {
    Node *four = build_integer(g, 4);
    Node *lows = build_integer(g, 0x0f0f0f0f);
    Node *lowered = build_binary(g, OP_AND, build_binary(g, OP_SHIFT_RIGHT, words, four), lows);
    Node *raised = build_binary(g, OP_SHIFT_LEFT, build_binary(g, OP_AND, words, lows), four);
    return build_binary(g, OP_OR, lowered, raised);
}

Node *multiply_by_levels(Graph *g, Node *x, Matrices rows) {
    Shape by_group = SHAPE(size_of(g, rows.levels, 0), sym_int(g, -1));
    rows.levels = build_transpose(g, rows.levels, 0, -1);
    rows.scales = build_transpose(g, build_reshape(g, rows.scales, by_group), 0, 1);
    return build_product(g, x, rows);
}

Node *multiply_by_nibbles(Graph *g, Node *x, Node *bytes, bool is_high_first, Node *scales) {
    Node *words = as_words(g, bytes);
    if (!graph_ok(g)) return x;
    Sym pairs = sym_div(g, sym_add(g, size_of(g, x, -1), SYM_ONE), sym_int(g, 2));
    graph_require_equal(g, pairs, bytes->shape.dims[1],
                        "rows of %lld pairs cannot be multiplied by columns of %lld; pass the "
                        "exported width");

    Sym rows = bytes->shape.dims[0];
    if (words == bytes) words = pad_to_words(g, bytes, rows, constant_of(g, bytes->shape.dims[1]));
    if (is_high_first) words = swap_nibbles(g, words);
    return multiply_by_levels(g, x, (Matrices){words, scales, .is_packed = true});
}
