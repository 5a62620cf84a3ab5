/* After a header come panels of eight columns. A panel holds a record for each group of rows: its
 * levels, a scale for each column, and a sum for each. Levels come in tiles of eight rows, a column
 * at a time. Of nibbles, a byte holds one row of two columns that are two apart. */
#include "import/torchao_weights.h"

#include <string.h>

enum { PANEL = 8, TILE = 8, SHORTEST_GROUP = 16 };
enum { HEADER_BYTES = 64, TRAILER_BYTES = 2 * PANEL * 4 };
enum { MAGIC = 6712, UNIVERSAL = 1 };

typedef struct Packing {
    Graph *g;
    FileRange range;
    Sym matrices;
    int64_t matrix_bytes;
    int64_t panels;
    int64_t groups;
    int64_t level_bytes; /* of a record */
} Packing;

static bool has_header(Call *c, FileRange range, int32_t bits) {
    const int32_t expected[] = {MAGIC,        UNIVERSAL, bits,           /* zero points */ 0,
                                /* bias */ 0, PANEL,     SHORTEST_GROUP, 2};
    int32_t header[COUNT_OF(expected)];
    ONLY_IF(range.size >= HEADER_BYTES);
    range.size = sizeof header;
    return frame_read(c->frame, range, header) && memcmp(header, expected, sizeof header) == 0;
}

static Node *last_axis_part(Graph *g, Node *x, int64_t start, int64_t length) {
    return build_slice(g, x, -1, sym_int(g, start), sym_int(g, length), 1);
}

/* Those bytes of each record, as [matrices, groups, panels, elements]. */
static Node *field_of(const Packing *p, DType dtype, int64_t start, int64_t bytes) {
    Graph *g = p->g;
    int64_t unit = dtype_bits(dtype) / 8;
    int64_t record = (p->level_bytes + TRAILER_BYTES) / unit;
    Shape rows = SHAPE(p->matrices, sym_int(g, p->matrix_bytes / unit));
    Node *x = last_axis_part(g, build_constant(g, p->range, dtype, rows), HEADER_BYTES / unit,
                             saturating_mul(p->panels * p->groups, record));
    x = build_reshape(
        g, x, SHAPE(p->matrices, sym_int(g, p->panels), sym_int(g, p->groups), sym_int(g, record)));
    return build_transpose(g, last_axis_part(g, x, start / unit, bytes / unit), 1, 2);
}

static Node *as_matrices(const Packing *p, Node *x) {
    Graph *g = p->g;
    return build_reshape(g, x, SHAPE(p->matrices, sym_int(g, -1), sym_int(g, p->panels * PANEL)));
}

static Node *bytes_of(const Packing *p) {
    Graph *g = p->g;
    Node *x = field_of(p, DTYPE_I8, 0, p->level_bytes);
    const Sym *dims = x->shape.dims;
    x = build_reshape(
        g, x,
        SHAPE(dims[0], dims[1], dims[2], sym_int(g, -1), sym_int(g, PANEL), sym_int(g, TILE)));
    return as_matrices(p, build_permute(g, x, ORDER(0, 1, 3, 5, 2, 4)));
}

/* Brings the low nibbles of a word's bytes together in its low half. */
static Node *gather_nibbles(Graph *g, Node *words) {
    static const int32_t MASKS[] = {0x00ff00ff, 0x0000ffff};
    words = build_binary(g, OP_AND, words, build_integer(g, 0x0f0f0f0f));
    for (size_t i = 0; i < COUNT_OF(MASKS); i++) {
        Node *moved = build_binary(g, OP_SHIFT_RIGHT, words, build_integer(g, 4 << i));
        words = build_binary(g, OP_AND, build_binary(g, OP_OR, words, moved),
                             build_integer(g, MASKS[i]));
    }
    return words;
}

/* A column of a tile becomes one word. */
static Node *nibbles_of(const Packing *p) {
    Graph *g = p->g;
    Node *x = field_of(p, DTYPE_I32, 0, p->level_bytes);
    const Sym *dims = x->shape.dims;
    Sym two = sym_int(g, 2);
    /* After the tile come the three bits of the column, of which the middle one picks the nibble.
     */
    x = build_reshape(g, x,
                      SHAPE(dims[0], dims[1], dims[2], sym_int(g, -1), two, SYM_ONE, two, two));
    x = build_transpose(g, x, 2, 3);
    Node *shifts = build_binary(g, OP_MUL, build_iota(g, two), build_integer(g, 4));
    Node *halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] =
            gather_nibbles(g, build_binary(g, OP_SHIFT_RIGHT, build_select(g, x, -1, sym_int(g, i)),
                                           build_unsqueeze(g, shifts, 1)));
    Node *upper = build_binary(g, OP_SHIFT_LEFT, halves[1], build_integer(g, 16));
    return as_matrices(p, build_binary(g, OP_OR, halves[0], upper));
}

static bool is_valid(TorchaoLayout layout) {
    return (layout.bits == 4 || layout.bits == 8) && layout.columns > 0 &&
           layout.columns < MAX_ELEMENTS && layout.depth > 0 && layout.depth < MAX_ELEMENTS &&
           layout.group_size > 0 && layout.group_size % SHORTEST_GROUP == 0 &&
           layout.depth % layout.group_size == 0;
}

Matrices arg_torchao_matrices(Call *c, int index, TorchaoLayout layout) {
    Graph *g = c->g;
    const Node *bytes = arg_tensor(c, index);
    if (bytes->primitive != PRIM_CONSTANT || bytes->shape.rank != 2 ||
        dtype_bits(bytes->dtype) != 8 || constant_of(g, bytes->shape.dims[1]) % 4 ||
        !is_valid(layout))
        return (Matrices){GRAPH_INVALID(g, "its weights are not packed matrices of those sizes")};
    if (!has_header(c, bytes->constant.range, (int32_t)layout.bits))
        return (Matrices){graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                                     "its weights are not in torchao's universal layout; pack them "
                                     "for the target \"universal\", with no zero points or bias")};

    Packing p = {g,
                 bytes->constant.range,
                 .matrices = bytes->shape.dims[0],
                 .matrix_bytes = constant_of(g, bytes->shape.dims[1]),
                 .panels = ceil_div(layout.columns, PANEL),
                 .groups = layout.depth / layout.group_size,
                 .level_bytes = PANEL * layout.group_size * layout.bits / 8};
    bool is_packed = layout.bits == 4;
    Node *scales = as_matrices(&p, field_of(&p, DTYPE_F32, p.level_bytes, TRAILER_BYTES / 2));
    return (Matrices){
        last_axis_part(g, is_packed ? nibbles_of(&p) : bytes_of(&p), 0, layout.columns),
        last_axis_part(g, scales, 0, layout.columns), .is_packed = is_packed};
}
