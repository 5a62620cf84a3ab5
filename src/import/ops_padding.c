/* Operators that go past the ends of an axis: to wrap around, or to extend it. */
#include "import/operators.h"

static Node *lower_roll(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, 0);
    Shape shape = x->shape;
    bool is_flat = list_length(c, 2) == 0;
    if (is_flat) x = build_flatten(g, x);
    for (int i = 0; i < list_length(c, 1); i++) {
        int64_t axis = is_flat ? 0 : list_int(c, 2, i);
        Sym size = size_of(g, x, axis);
        Sym moved = sym_binary(g, SYM_MOD, list_size(c, 1, i), size);
        Sym kept = sym_sub(g, size, moved);
        Node *parts[] = {build_slice(g, x, axis, kept, moved, 1),
                         build_slice(g, x, axis, SYM_ZERO, kept, 1)};
        x = build_concat(g, parts, 2, axis);
    }
    return build_reshape(g, x, shape);
}

static Node *pad_with_value(Call *c, Node *x, int axis, Sym before, Sym after) {
    Sym value = arg_is_none(c, 2) ? SYM_ZERO : arg_number(c, 2);
    return build_pad(c->g, x, axis, before, after, value, result_dtype(c));
}

enum { PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE };

static Node *pad_from_edges(Call *c, Node *x, int axis, Sym before, Sym after) {
    Graph *g = c->g;
    Sym size = size_of(g, x, axis);
    Node *last = build_number(g, sym_sub(g, size, SYM_ONE));
    Node *index = build_iota(g, sym_add(g, size, sym_add(g, before, after)));
    index = build_binary(g, OP_SUB, index, build_number(g, before));
    if (c->variant == PAD_REFLECT) {
        Node *to_last = build_binary(g, OP_SUB, last, build_unary(g, OP_ABS, index));
        index = build_binary(g, OP_SUB, last, build_unary(g, OP_ABS, to_last));
    } else {
        index = build_binary(g, OP_MINIMUM, build_unary(g, OP_RELU, index), last);
    }
    return build_take(g, x, index, axis);
}

static Node *lower_pad(Call *c) {
    Node *x = arg_tensor(c, 0);
    for (int pair = 0; 2 * pair < list_length(c, 1) && require_rank(c->g, x, pair + 1, MAX_RANK);
         pair++) {
        Sym before = list_size(c, 1, 2 * pair);
        Sym after = list_size(c, 1, 2 * pair + 1);
        int axis = x->shape.rank - 1 - pair;
        if (before == SYM_ZERO && after == SYM_ZERO) continue;
        x = (c->variant == PAD_CONSTANT ? pad_with_value : pad_from_edges)(c, x, axis, before,
                                                                           after);
    }
    return x;
}

const Operator PADDING_OPERATORS[] = {
    {"aten.constant_pad_nd", lower_pad, PAD_CONSTANT},
    {"aten.reflection_pad1d", lower_pad, PAD_REFLECT},
    {"aten.reflection_pad2d", lower_pad, PAD_REFLECT},
    {"aten.reflection_pad3d", lower_pad, PAD_REFLECT},
    {"aten.replication_pad1d", lower_pad, PAD_REPLICATE},
    {"aten.replication_pad2d", lower_pad, PAD_REPLICATE},
    {"aten.replication_pad3d", lower_pad, PAD_REPLICATE},
    {"aten.roll", lower_roll},
    {0},
};
