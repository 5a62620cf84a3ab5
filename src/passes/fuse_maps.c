#include "passes/passes.h"

/* Leaves the planner room to join a map to the kernel before it. */
enum { MAX_FUSED_OPERANDS = MAX_OPERANDS - 1, MAX_FUSED_STEPS = MAX_STEPS / 2 };

static bool is_surely_broadcast(const Shape *from, const Shape *to) {
    for (int back = 1; back <= to->rank; back++) {
        Sym size = back <= from->rank ? from->dims[from->rank - back] : SYM_ONE;
        if (size == SYM_ONE && to->dims[to->rank - back] != SYM_ONE) return true;
    }
    return false;
}

/* Inlining is always right. It pays unless the work is then repeated, or was to be done at load. */
static bool should_inline(const Node *inner, const Node *outer, const bool *is_constant) {
    if (inner->primitive != PRIM_MAP) return false;
    if (inner->input_count == 0)
        return inner->expression.count + outer->expression.count <= MAX_STEPS;
    return inner->uses == 1 && inner->stage == outer->stage &&
           is_constant[inner->id] == is_constant[outer->id] &&
           inner->expression.count + outer->expression.count <= MAX_FUSED_STEPS &&
           !is_surely_broadcast(&inner->shape, &outer->shape);
}

typedef struct Operands {
    Node *items[2 * MAX_OPERANDS];
    int count;
} Operands;

static uint8_t place(Operands *operands, Node *node) {
    int at = 0;
    while (at < operands->count && operands->items[at] != node)
        at++;
    if (at == operands->count) operands->items[operands->count++] = node;
    return (uint8_t)at;
}

static bool try_inline(Graph *g, Node *outer, int index, bool *out_inlined) {
    Node *inner = outer->inputs[index];

    Operands operands = {0};
    uint8_t outer_map[MAX_OPERANDS] = {0};
    uint8_t inner_map[MAX_OPERANDS] = {0};
    for (int i = 0; i < inner->input_count; i++)
        inner_map[i] = place(&operands, inner->inputs[i]);
    for (int i = 0; i < outer->input_count; i++)
        if (i != index) outer_map[i] = place(&operands, outer->inputs[i]);
    if (operands.count > MAX_FUSED_OPERANDS) return true;

    for (int i = 0; i < outer->input_count; i++)
        outer->inputs[i]->uses--;
    for (int i = 0; i < inner->input_count; i++)
        inner->inputs[i]->uses--;
    for (int i = 0; i < operands.count; i++)
        operands.items[i]->uses++;
    TRY(expression_inline(outer->expression, outer_map, index, inner->expression, inner_map,
                          g->arena, &outer->expression));
    TRY(outer->inputs = arena_copy(g->arena, (const void *)operands.items,
                                   (size_t)operands.count * sizeof(Node *)));
    outer->input_count = operands.count;
    graph_add_origins(g, &outer->origins, inner);
    *out_inlined = true;
    return true;
}

/* From the last node back, so that a value read twice within a chain ends up with one reader. */
static bool sweep(Graph *g, const bool *is_constant) {
    for (size_t i = g->nodes.count; i-- > 0;) {
        Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_MAP || node->uses == 0) continue;
        for (int index = 0; index < node->input_count;) {
            bool inlined = false;
            if (should_inline(node->inputs[index], node, is_constant))
                TRY(try_inline(g, node, index, &inlined));
            index = inlined ? 0 : index + 1;
        }
    }
    return true;
}

/* A map that had too many operands in its pieces can have few enough once it is whole. */
bool fuse_maps(Graph *g) {
    const bool *is_constant = find_constants(g);
    return is_constant && sweep(g, is_constant) && sweep(g, is_constant) && graph_tidy(g);
}
