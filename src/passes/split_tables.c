#include "passes/passes.h"

enum { MAX_PIECES = 64, ROW_ALIGNMENT = 8 };

typedef struct Pieces {
    Node *items[MAX_PIECES];
    int64_t first_rows[MAX_PIECES + 1];
    int count; /* 0 if the node is no table that needs cutting */
} Pieces;

static int64_t fixed_size(const Graph *g, const Node *node, int axis) {
    return constant_of(g, node->shape.dims[axis]);
}

/* The cut depends on the table alone, so that all its readers share the same pieces. */
static Pieces cut(Graph *g, const Node *table, uint64_t max_bytes) {
    Pieces pieces = {0};
    if (table->primitive != PRIM_CONSTANT || table->shape.rank != 2) return pieces;
    int64_t rows = fixed_size(g, table, 0);
    int64_t width = fixed_size(g, table, 1);
    DType held = dtype_widened(dtype_computed(table->dtype),
                               table->is_wide); /* transposing a table widens it */
    if (dtype_bytes(held, rows * width) <= max_bytes) return pieces;
    int64_t step = (int64_t)(max_bytes / dtype_bytes(held, width)) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    if (step == 0 || ceil_div(rows, step) > MAX_PIECES) return pieces;

    DType dtype = table->constant.dtype;
    for (int64_t first = 0; first < rows; first += step) {
        int64_t count = MIN(step, rows - first);
        FileRange range = table->constant.range;
        range.offset += dtype_bytes(dtype, first * width);
        range.size = dtype_bytes(dtype, count * width);
        Shape shape = SHAPE(sym_int(g, count), table->shape.dims[1]);
        pieces.items[pieces.count++] = build_constant(g, range, dtype, shape);
        pieces.first_rows[pieces.count] = first + count;
    }
    return pieces;
}

/* Every piece is asked, and the right answer kept. Only the outer ends are left unclamped, so that
 * a bad index still fails. */
static Node *gather_from_pieces(Graph *g, const Pieces *pieces, Node *index, int axis) {
    Node *result = NULL;
    for (int i = 0; i < pieces->count; i++) {
        Node *first = build_integer(g, pieces->first_rows[i]);
        Node *local = build_binary(g, OP_SUB, index, first);
        if (i > 0) local = build_unary(g, OP_RELU, local);
        if (i + 1 < pieces->count)
            local = build_binary(g, OP_MINIMUM, local,
                                 build_integer(g, fixed_size(g, pieces->items[i], 0) - 1));
        Node *rows = build_gather(g, build_move_axis(g, pieces->items[i], 0, axis), local, axis);
        result = result ? build_where(g, build_binary(g, OP_GE, index, first), rows, result) : rows;
    }
    return result;
}

static Node *slice_from_pieces(Graph *g, const Node *slice, Pieces *pieces) {
    Sym length = slice->shape.dims[slice->slice.axis];
    if (slice->slice.axis == 1) {
        for (int i = 0; i < pieces->count; i++)
            pieces->items[i] =
                build_slice(g, pieces->items[i], 1, slice->slice.start, length, slice->slice.step);
        return build_concat(g, pieces->items, pieces->count, 0);
    }
    Node *every_row = build_iota(g, sym_int(g, pieces->first_rows[pieces->count]));
    Node *rows = build_slice(g, every_row, 0, slice->slice.start, length, slice->slice.step);
    return gather_from_pieces(g, pieces, build_reshape(g, rows, SHAPE(length, SYM_ONE)), 0);
}

static Node *columns_of(Graph *g, Node *by_group, Sym first, Sym count) {
    return by_group ? build_slice(g, by_group, 1, first, count, 1) : NULL;
}

static Node *multiply_by_pieces(Graph *g, const Node *product, Pieces *pieces) {
    for (int i = 0; i < pieces->count; i++) {
        Sym first = sym_int(g, pieces->first_rows[i]);
        Sym count = pieces->items[i]->shape.dims[0];
        Matrices piece = matrices_of(product);
        piece.levels = build_transpose(g, pieces->items[i], 0, 1);
        piece.scales = columns_of(g, piece.scales, first, count);
        piece.zero_points = columns_of(g, piece.zero_points, first, count);
        pieces->items[i] = build_product(g, product->inputs[0], piece);
        pieces->items[i]->allows_half = product->allows_half;
    }
    return build_concat(g, pieces->items, pieces->count, -1);
}

static const Node *untransposed(const Node *node) {
    return node->primitive == PRIM_PERMUTE ? node->inputs[0] : NULL;
}

/* The matrix whose rows `node` looks up, slices or multiplies by, or NULL. */
static const Node *table_of(const Node *node) {
    switch (node->primitive) {
    case PRIM_GATHER: return node->axis == 0 ? node->inputs[0] : untransposed(node->inputs[0]);
    case PRIM_SLICE: return node->inputs[0];
    case PRIM_MATMUL: return untransposed(node->inputs[1]);
    default: return NULL;
    }
}

static Node *read_from_pieces(Graph *g, const Node *node, Pieces *pieces) {
    switch (node->primitive) {
    case PRIM_GATHER: return gather_from_pieces(g, pieces, node->inputs[1], node->axis);
    case PRIM_SLICE: return slice_from_pieces(g, node, pieces);
    default: return multiply_by_pieces(g, node, pieces);
    }
}

bool split_tables(Graph *g, uint64_t max_bytes) {
    for (size_t i = 0, count = g->nodes.count; i < count; i++) {
        Node *node = g->nodes.items[i];
        const Node *table = table_of(node);
        if (!table) continue;
        graph_move_cursor(g, node);
        Pieces pieces = cut(g, table, max_bytes);
        if (pieces.count == 0) continue;
        node->replacement = read_from_pieces(g, node, &pieces);
    }
    return graph_tidy(g);
}
