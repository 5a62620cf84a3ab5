/* The Hadamard transform, by which SpinQuant spreads outliers. Its matrix is a Kronecker product,
 * so it takes one small product for each factor. Their matrices are computed at load. */
#include "import/operators.h"

enum { FACTOR_BITS = 7, LARGEST_FACTOR = 1 << FACTOR_BITS };
enum { BLOCK = 7, BLOCKS = 4, ODD_FACTOR = BLOCK * BLOCKS };

static Node *with_number(Graph *g, Op op, Node *x, int64_t number) {
    return build_binary(g, op, x, build_integer(g, number));
}

static Node *signs_of(Graph *g, Node *bits) {
    return build_where(g, with_number(g, OP_AND, bits, 1), build_float(g, -1), build_float(g, 1));
}

/* An element is negative if its row and column have an odd number of bits in common. */
static Node *sylvester_matrix(Graph *g, int64_t size) {
    Node *places = build_iota(g, sym_int(g, size));
    Node *bits = build_binary(g, OP_AND, build_unsqueeze(g, places, 1), places);
    for (int shift = 1; shift < FACTOR_BITS; shift *= 2)
        bits = build_binary(g, OP_XOR, bits, with_number(g, OP_SHIFT_RIGHT, bits, shift));
    return signs_of(g, bits);
}

/* Williamson's matrix of order 28 is made of circulant blocks. */
static Node *williamson_matrix(Graph *g) {
    /* The negative elements of the first row of each band, from the lowest bit. */
    static const int32_t FIRST_ROWS[BLOCKS] = {0xcd69e7e, 0xb467f43, 0x87fb325, 0xfcf1299};
    Node *bands[BLOCKS];
    Node *columns = build_iota(g, sym_int(g, ODD_FACTOR));
    Node *rows = build_unsqueeze(g, build_iota(g, sym_int(g, BLOCK)), 1);
    Node *starts = build_binary(g, OP_SUB, columns, with_number(g, OP_REMAINDER, columns, BLOCK));
    Node *turns = with_number(g, OP_REMAINDER, build_binary(g, OP_SUB, columns, rows), BLOCK);
    Node *places = build_binary(g, OP_ADD, starts, turns);
    for (int i = 0; i < BLOCKS; i++)
        bands[i] =
            signs_of(g, build_binary(g, OP_SHIFT_RIGHT, build_integer(g, FIRST_ROWS[i]), places));
    return build_concat(g, bands, BLOCKS, 0);
}

/* Transforms the innermost factor of each row, and makes it the outermost. */
static Node *apply_factor(Graph *g, Node *x, Node *matrix) {
    Sym rows = sym_product(g, x->shape.dims, x->shape.rank - 1);
    Sym factor = size_of(g, matrix, 0);
    Node *runs = build_reshape(g, x, SHAPE(rows, sym_div(g, size_of(g, x, -1), factor), factor));
    runs = build_matmul(g, runs, build_transpose(g, matrix, 0, 1));
    return build_reshape(g, build_transpose(g, runs, 1, 2), x->shape);
}

/* As in ExecuTorch, only the power of two is normalized. */
static Node *lower_hadamard(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    if (!require_rank(g, x, 1, MAX_RANK)) return x;
    Sym declared = declared_width(g, arg_declared(c, 0));
    graph_require_equal(g, size_of(g, x, -1), declared,
                        "the input has width %lld and the transform takes %lld; pass that width");
    int64_t width = constant_of(g, declared);
    int64_t power = width % ODD_FACTOR ? width : width / ODD_FACTOR;
    if (power & (power - 1))
        return GRAPH_INVALID(g, "its width is neither a power of two nor 28 times one");

    for (int64_t rest = power; rest > 1; rest /= LARGEST_FACTOR)
        x = apply_factor(g, x, sylvester_matrix(g, MIN(rest, LARGEST_FACTOR)));
    if (power < width) x = apply_factor(g, x, williamson_matrix(g));
    return build_binary(g, OP_MUL, x, build_number(g, sym_unary(g, SYM_RSQRT, sym_int(g, power))));
}

const Operator HADAMARD_OPERATORS[] = {
    {"llama.fast_hadamard_transform", lower_hadamard},
    {0},
};
