/* A Vulkan blob declares int64 as int32. Where the model's type is unknown, a value that leaves 32
 * bits may have been meant to wrap, so it fails the run. */
#include "import/hidden_int64.h"

static bool can_grow(const Node *node) {
    switch (node->primitive) {
    case PRIM_MAP: break;
    case PRIM_REDUCE: return node->reduce.op == OP_ADD || node->reduce.op == OP_MUL;
    default: return node_is_product(node) || node->primitive == PRIM_SCAN;
    }
    switch (node->expression.steps[node->expression.count - 1].op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_NEG:
    case OP_ABS:
    case OP_POW:
    case OP_SHIFT_LEFT:
    case OP_DIV_FLOOR:
    case OP_DIV_TRUNC: return true;
    default: return false;
    }
}

static Node *fits_word(Graph *g, Node *x) {
    return build_binary(g, OP_EQ, x, build_held_as(g, x, DTYPE_I32));
}

Node *check_hidden_growth(Call *c, Node *x) {
    Graph *g = c->g;
    bool has_grown = false;
    for (size_t i = c->first_node; i < g->nodes.count; i++)
        has_grown |= !node_is_float(g->nodes.items[i]) && can_grow(g->nodes.items[i]);
    if (!has_grown || node_is_float(x)) return x;
    Node *is_wrong = build_unary(g, OP_IS_ZERO, fits_word(g, x));
    /* An operand that is beyond 32 bits already was cast from a float, and so is an int64. */
    for (int i = 0; x->primitive == PRIM_MAP && i < x->input_count; i++)
        if (x->inputs[i]->id < c->first_node && !node_is_float(x->inputs[i]))
            is_wrong = build_binary(g, OP_AND, is_wrong, fits_word(g, x->inputs[i]));
    return build_check(g, x, is_wrong, FAULT_OVERFLOW);
}

Node *check_hidden_cast(Graph *g, Node *x) {
    if (node_is_float(x) || !x->is_wide) return x;
    const Node *source = x;
    while (primitive_is_view(source->primitive) && source->primitive != PRIM_CHOOSE)
        source = source->inputs[0];
    if (source->primitive != PRIM_INPUT)
        return build_check(g, x, build_unary(g, OP_IS_ZERO, fits_word(g, x)), FAULT_OVERFLOW);
    Sym bound = sym_leaf(&g->symbols, SYM_INPUT_BOUND, source->index, SYM_ZERO, true);
    graph_require(g, sym_at_most(g, bound, sym_real(g, 0x1p31)), BEYOND_32_BITS, SYM_ZERO,
                  SYM_ZERO);
    return x;
}
