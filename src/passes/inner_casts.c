/* PyTorch computes a 16-bit norm or activation in float32, and casts it back. Where only 16-bit
 * products and attention take the result, that cast is one more of the roundings that Pteron leaves
 * out, and would keep kernels apart. */
#include "passes/matching.h"
#include "passes/passes.h"

static bool is_linear(const Node *node) {
    static const Op OPS[] = {OP_ADD, OP_SUB, OP_MUL, OP_NEG, OP_WHERE, OP_TO_HALF, OP_TO_BFLOAT};
    for (size_t i = 0; i < COUNT_OF(OPS); i++)
        if (argument_of(node, OPS[i], 0)) return true;
    return primitive_is_view(node->primitive) || node->primitive == PRIM_CONCAT ||
           node->primitive == PRIM_UPDATE || node->primitive == PRIM_SCATTER;
}

static bool is_norm_or_activation(const Node *node) {
    static const Op OPS[] = {OP_SIGMOID, OP_SILU, OP_GELU, OP_GELU_TANH};
    for (size_t i = 0; i < COUNT_OF(OPS); i++)
        if (argument_of(node, OPS[i], 0)) return true;
    return node && node->primitive == PRIM_NORMALIZE;
}

static bool is_inner_cast(const Node *node) {
    const Node *x = cast_argument(node);
    ONLY_IF(x && x->uses == 1); /* or another reader could take the difference */
    return is_norm_or_activation(x) || is_norm_or_activation(argument_of(x, OP_MUL, 0)) ||
           is_norm_or_activation(argument_of(x, OP_MUL, 1));
}

bool drop_inner_casts(Graph *g) {
    bool *shows_rounding = ARENA_NEW(g->arena, bool, g->nodes.count);
    TRY(shows_rounding);
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node) shows_rounding[g->outputs.items[i].node->id] = true;
    for (size_t i = 0; i < g->states.count; i++) {
        const Node *after = g->states.items[i].after;
        shows_rounding[after->id] |= after->uses == 1;
    }
    for (size_t i = g->nodes.count; i-- > 0;) {
        Node *node = g->nodes.items[i];
        for (int k = 0; !node->allows_half && k < node->input_count; k++)
            shows_rounding[node->inputs[k]->id] |= shows_rounding[i] || !is_linear(node);
        if (shows_rounding[i] || !is_inner_cast(node)) continue;
        node->replacement = cast_argument(node);
        graph_add_origins(g, &node->replacement->origins, node);
    }
    return graph_tidy(g);
}
